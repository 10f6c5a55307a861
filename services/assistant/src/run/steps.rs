//! The loop: ask the model, pass its words on, make its calls, and ask again.

use toolgate_ids::MessageId;
use toolgate_models::{Endpoint, ModelError, ModelTurn, Piece, Reply, ToolCall};

use super::Run;
use crate::{
    event::Event,
    failure::Failure,
    limits::{RUN_TOKENS, STEPS},
    telemetry::ModelSpan,
    transcript::{Entry, Label, OpenCall},
};

/// The person is shown what these tools give, so the model may have nothing to add.
const SHOWN_TOOLS: [&str; 2] = ["suggest_next_steps", "get_analytics_chart"];

impl Run<'_> {
    /// Ends when the model makes no call, or one parks.
    pub(super) async fn converse(&mut self) -> Result<(), Failure> {
        let endpoint = self.person.settings.model.endpoint()?;
        let (mut tokens, mut may_be_empty) = (0_u64, false);
        for _ in 0..STEPS {
            if tokens >= RUN_TOKENS {
                return Err(Failure::TokenLimit);
            }
            let span = ModelSpan::open(&endpoint);
            let step = self.next_turn(&endpoint).await.inspect_err(|failure| span.fail(failure));
            if let Err(Failure::Model(ModelError::Declined)) = step {
                Box::pin(self.withhold_suspects()).await?;
            }
            let (id, turn) = step?;
            span.finish(turn.usage);
            tokens = tokens.saturating_add(turn.tokens_used);
            if is_empty(&turn) && !may_be_empty {
                return Err(Failure::EmptyAnswer);
            }
            may_be_empty = turn.calls.iter().all(|call| SHOWN_TOOLS.contains(&call.name.as_str()));
            let calls = self.save_turn(id, turn).await?;
            if calls.is_empty() || Box::pin(self.make_calls(&calls)).await? {
                return Ok(());
            }
        }
        Err(Failure::StepLimit)
    }

    async fn next_turn(&mut self, endpoint: &Endpoint) -> Result<(MessageId, ModelTurn), Failure> {
        let (reply, withheld) = Box::pin(self.ask_model(endpoint)).await?;
        let id = MessageId::new(self.context.clock.now());
        let turn = self.pass_on(reply, id).await?;
        // Only a finished turn shows that the provider takes the chat without those entries.
        if !withheld.is_empty() {
            self.save(vec![Entry::withheld(withheld)]).await?;
        }
        Ok((id, turn))
    }

    /// Streams the model's text to the client. If the turn is cut short, that text is saved and its calls are not.
    async fn pass_on(&mut self, mut reply: Reply, id: MessageId) -> Result<ModelTurn, Failure> {
        let mut said = String::new();
        let failure = loop {
            match self.client.unless_cancelled(reply.next()).await {
                Ok(Ok(Piece::Text(text))) => {
                    said.push_str(&text);
                    self.client.send(Event::Text { message_id: id, text }).await;
                }
                Ok(Ok(Piece::Done(turn))) => return Ok(turn),
                Ok(Err(error)) => break Failure::Model(error),
                Err(cut_short) => break cut_short,
            }
        };
        drop(reply);
        self.save_turn(id, ModelTurn::from_text(said)).await?;
        Err(failure)
    }

    /// An empty turn is left out, because model APIs refuse one in a history.
    async fn save_turn(&mut self, id: MessageId, turn: ModelTurn) -> Result<Vec<OpenCall>, Failure> {
        if is_empty(&turn) {
            return Ok(Vec::new());
        }
        let labels = Box::pin(self.labels(&turn.calls)).await;
        let exact: Vec<_> = turn.calls.iter().map(|call| call.arguments.clone()).collect();
        let entry = Entry::model(id, turn, labels);
        let mut calls = entry.calls();
        calls.iter_mut().zip(exact).for_each(|(open, exact)| open.call.arguments_json = exact);
        self.save(vec![entry]).await?;
        Ok(calls)
    }

    /// A wrapped call is shown as the tool inside it. If the gate cannot say which that is, it is shown as it came.
    async fn labels(&self, calls: &[ToolCall]) -> Vec<Label> {
        let targets: Vec<_> = calls.iter().map(|call| self.preamble.unlisted_target(call)).collect();
        let names = targets.iter().flatten().cloned().collect();
        let found = self.context.gate.labels(&self.person, names).await.unwrap_or_default();
        let labels = calls.iter().zip(targets).map(|(call, target)| {
            target.and_then(|target| found.get(&target).cloned()).unwrap_or_else(|| self.preamble.label(&call.name))
        });
        labels.collect()
    }
}

fn is_empty(turn: &ModelTurn) -> bool {
    turn.calls.is_empty() && turn.text.trim().is_empty()
}
