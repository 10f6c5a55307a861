//! The loop: ask the model, pass its words on, make its calls, and ask again.

use toolgate_ids::MessageId;
use toolgate_models::{Endpoint, ModelError, ModelTurn, Piece, Prompt, Reply, ToolCall};
use toolgate_proto::{self as pb, run_response::Event};
use toolgate_telemetry::trace::{Service, Span};

use super::Run;
use crate::{
    entry::{Entry, OpenCall},
    failure::Failure,
    limits::{RUN_TOKENS, STEP_OUTPUT_TOKENS, STEPS},
    person::ask,
    preamble::Label,
};

impl Run<'_> {
    /// Ends when the model makes no call, or one parks.
    pub(super) async fn converse(&mut self) -> Result<(), Failure> {
        let endpoint = self.person.model()?;
        let mut tokens = 0_u64;
        for _ in 0..STEPS {
            if tokens >= RUN_TOKENS {
                return Err(Failure::TokenLimit);
            }
            let span = Span::client(Service::Assistant, "model");
            let reply = Box::pin(self.ask_model(&endpoint)).await.inspect_err(|_| span.fail())?;
            let id = MessageId::new(self.parts.clock.now()).to_string();
            let turn = self.pass_on(reply, &id).await.inspect_err(|_| span.fail())?;
            drop(span);
            tokens = tokens.saturating_add(turn.tokens_used);
            let calls = self.save_turn(id, turn).await?;
            if calls.is_empty() || Box::pin(self.make_calls(&calls)).await? {
                return Ok(());
            }
        }
        Err(Failure::StepLimit)
    }

    /// The history is read for each request and dropped after it, so an open stream's memory does not grow with it.
    async fn ask_model(&mut self, endpoint: &Endpoint) -> Result<Reply, Failure> {
        if self.chat.is_full() {
            return Err(Failure::ChatFull);
        }
        let turns = self.chat.turns().await?;
        self.client.still_wanted().await?;
        let (system, tools) = (&self.preamble.system, &self.preamble.tools);
        let prompt = Prompt { system, tools, turns: &turns, max_output_tokens: STEP_OUTPUT_TOKENS };
        // A request that is abandoned counts as heard: it may have cost tokens, so its repeat must not be free.
        self.unheard = false;
        let reply = self.client.while_wanted(self.parts.models.start(endpoint, prompt)).await?;
        let answered_badly = [ModelError::TooLong, ModelError::Declined, ModelError::CutOff, ModelError::TimedOut];
        self.unheard = reply.as_ref().is_err_and(|error| !answered_badly.contains(error));
        reply.map_err(Failure::Model)
    }

    /// Of a turn that is cut short, the words that the person saw are kept, and no call is.
    async fn pass_on(&mut self, mut reply: Reply, id: &str) -> Result<ModelTurn, Failure> {
        let mut said = String::new();
        let failure = loop {
            match self.client.while_wanted(reply.next()).await {
                Ok(Ok(Piece::Text(text))) => {
                    said.push_str(&text);
                    self.client.send(Event::Text(pb::TextDelta { message_id: id.into(), text })).await;
                }
                Ok(Ok(Piece::Done(turn))) => return Ok(turn),
                Ok(Err(error)) => break Failure::Model(error),
                Err(cut_short) => break cut_short,
            }
        };
        drop(reply);
        self.save_turn(id.into(), ModelTurn::from_text(said)).await?;
        Err(failure)
    }

    /// An empty turn is left out, because model APIs refuse one in a history.
    async fn save_turn(&mut self, id: String, turn: ModelTurn) -> Result<Vec<OpenCall>, Failure> {
        if turn.calls.is_empty() && turn.text.trim().is_empty() {
            return Ok(Vec::new());
        }
        let labels = Box::pin(self.labels(&turn.calls)).await;
        let entry = Entry::model(id, turn, labels);
        let calls = entry.calls();
        self.save(vec![entry]).await?;
        Ok(calls)
    }

    /// A wrapped call is shown as the tool inside it. If the gate cannot say which that is, it is shown as it came.
    async fn labels(&self, calls: &[ToolCall]) -> Vec<Label> {
        let targets: Vec<_> = calls.iter().map(|call| self.preamble.unlisted_target(call)).collect();
        let request = pb::ListToolsRequest { names: targets.iter().flatten().cloned().collect(), ..Default::default() };
        let found = match request.names.is_empty() {
            true => pb::ListToolsResponse::default(),
            false => ask("gate", self.parts.gating.list_tools(self.person.request(request))).await.unwrap_or_default(),
        };
        let labels = calls.iter().zip(targets).map(|(call, target)| {
            let tool = found.tools.iter().find(|tool| Some(&tool.name) == target.as_ref());
            tool.map_or_else(|| self.preamble.label(&call.name), Label::from)
        });
        labels.collect()
    }
}
