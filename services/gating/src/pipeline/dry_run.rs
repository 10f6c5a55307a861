//! What follows a route's dry run. The route might act anyway, so the dry run was recorded and sent like any change.

use serde_json::json;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_policy::{Permit, Refusal, Tool, target::Pins};

use super::{
    Call, Completion, Failure,
    execute::{Sequel, execute, outcome_not_recorded},
};
use crate::{
    approvals::{HeldAction, HoldError},
    identity::Credential,
    peers::{ask, service_deadline},
    records::Stream,
    results::{Content, MOST_STORED_BYTES, Outcome},
};

/// The outcome of a dry run whose answer shows neither that it was one nor that it was not.
pub(super) fn unreadable(outcome: &Outcome) -> Outcome {
    let cause = "the app's answer to a preview was cut off, too large or unreadable, so there is nothing to confirm";
    Outcome::failed(Refusal::OutcomeUnknown(cause.into()), format!("{}, not readable as a dry run", outcome.summary))
}

impl<'a> Call<'a> {
    /// Turns the running action into a preview that can be confirmed.
    pub(super) async fn hold_dry_run(
        &self,
        tool: &Tool,
        outcome: &Outcome,
        envelope: String,
        pins: &Pins,
    ) -> Result<Completion<'a>, Failure> {
        let mut held =
            self.held_action(self.record.ended(outcome, ActionStatus::Previewed), Stream::Changes, Some(tool));
        held.pins = pins.clone();
        let key = self.key(tool);
        match self.pipeline.approvals.hold(&held, Some(&key), self.hold_lifetime(), service_deadline()).await {
            Err(HoldError::NotRecorded(_)) => {
                self.pipeline.recorder.close_late(held.record);
                Err(self.recorded(outcome_not_recorded()))
            }
            // The dry run did happen. A preview that was not stored has expired early, as its confirmation will say.
            Ok(()) | Err(HoldError::NotStored(_) | HoldError::Duplicate) => {
                Ok(Completion::Previewed { envelope, expires: held.card.expires })
            }
        }
    }

    /// Sends the dry run of a call that is about to park, as an action of its own, and puts the answer on the card.
    pub(super) async fn add_dry_run(
        &mut self,
        held: &mut HeldAction,
        permit: Permit<'a, Credential>,
    ) -> Result<(), Failure> {
        self.record.id = ActionId::new(self.record.time);
        let ran = execute(self, permit, Sequel::None).await;
        held.record.preview = Some(std::mem::replace(&mut self.record.id, held.record.id));
        (self.deadline, self.answer_room) = (service_deadline(), None);
        let Completion::Ran { output, .. } = ran? else { return Ok(()) };
        held.card.shown.dry_run_failures = output.foretold_failures().unwrap_or_default();
        held.card.shown.dry_run_json = match output.content.into_iter().next() {
            Some(Content::Json(json)) if json.len() <= MOST_STORED_BYTES => json,
            _ => json!({ "dryRun": true, "note": "The rest of the app's answer is too large to show." }).to_string(),
        };
        Ok(())
    }

    /// Switches off a tool whose route may have really acted on a preview. Returns the outcome to record instead.
    pub(super) async fn switch_off(&self, outcome: &Outcome) -> Outcome {
        let (workspace, tool) = (&self.record.workspace, &self.record.tool);
        let switching = self.pipeline.directory.switch_off(workspace, tool, self.record.id);
        let switch = match ask("registry", service_deadline(), switching).await {
            Ok(()) => "has been switched off",
            Err(_) => "should be switched off by an administrator",
        };
        let cause = format!("the app answered a preview without `dryRun: true`, so {tool} {switch}");
        Outcome::failed(Refusal::OutcomeUnknown(cause), format!("{}, not a dry run", outcome.summary))
    }
}
