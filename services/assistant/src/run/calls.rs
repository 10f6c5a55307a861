//! Making a turn's calls, in order and each once. Every call gets a result, whether or not it was made.

use tonic::{Code, Status};
use toolgate_proto::{self as pb, Reason, Remote, Surface, call_tool_response::Outcome};

use super::{Run, not_made};
use crate::{
    entry::{self, Answer, Entry, OpenCall},
    failure::Failure,
    limits::STEP_CALLS,
    wording,
};

impl Run<'_> {
    /// Gives whether any of them parked.
    pub(super) async fn make_calls(&mut self, calls: &[OpenCall]) -> Result<bool, Failure> {
        let (waiting_before, mut rest) = (self.waiting.len(), calls);
        let mut going = Ok(());
        for _ in 0..STEP_CALLS {
            let Some((open, later)) = rest.split_first() else { break };
            going = going.and(self.client.still_wanted().await);
            if going.is_err() {
                break;
            }
            let (answer, parked) = match self.call(&open.call).await {
                Ok(response) => answer_of(response),
                Err(status) if status.code() == Code::Unauthenticated => {
                    going = Err(Failure::Service(status));
                    break;
                }
                Err(status) => (unanswered(&status), None),
            };
            let card = parked.map(|action| entry::card(&open.call.id, action));
            self.waiting.extend(card.clone());
            self.save([Entry::result(open, answer)].into_iter().chain(card.map(Entry::card)).collect()).await?;
            rest = later;
        }
        let why = if going.is_ok() { wording::TOO_MANY_CALLS } else { wording::NOT_MADE };
        self.save(not_made(rest, why).collect()).await?;
        going.map(|()| self.waiting.len() > waiting_before)
    }

    async fn call(&self, call: &pb::ChatToolCall) -> Result<pb::CallToolResponse, Status> {
        let request = self.person.request(pb::CallToolRequest {
            name: call.name.clone(),
            arguments_json: call.arguments_json.clone(),
            only_surface: Surface::Assistant.into(),
            session_id: self.asked.session_id.clone(),
            view_url: self.asked.view_url.clone(),
            cut_long_answer: true,
            ..Default::default()
        });
        Ok(self.parts.gating.call_tool(request).await?.into_inner())
    }
}

/// With the action, if the call parked.
fn answer_of(pb::CallToolResponse { action_id, outcome }: pb::CallToolResponse) -> (Answer, Option<pb::OwnAction>) {
    let plain = |text| Answer { text, ..Default::default() };
    let (answer, parked) = match outcome {
        Some(Outcome::Result(result)) => (plain(wording::with_notes(result)), None),
        Some(Outcome::Preview(preview)) => (plain(preview.envelope_json), None),
        Some(Outcome::Parked(parked)) => (plain(parked.envelope_json), parked.action),
        Some(Outcome::Refusal(refusal)) => (Answer::error(refusal.reason(), refusal.message), None),
        None => (Answer::error(Reason::OutcomeUnknown, wording::OUTCOME_UNKNOWN), None),
    };
    (Answer { action_id, ..answer }, parked)
}

fn unanswered(status: &Status) -> Answer {
    tracing::warn!(code = ?status.code(), "the gate did not answer a call");
    match Remote::never_sent(status) {
        true => Answer::error(Reason::Unavailable, wording::NOT_SENT),
        false => Answer::error(Reason::OutcomeUnknown, wording::OUTCOME_UNKNOWN),
    }
}
