//! What follows a route's dry run. The route might act anyway, so the dry run was recorded and sent like any change.

use toolgate_domain::ActionStatus;
use toolgate_policy::{Refusal, Tool};

use super::{Call, Completion, Failure, execute::outcome_not_recorded};
use crate::{
    approvals::{HoldError, wording},
    peers::{ask, service_deadline},
    records::Stream,
    results::{Outcome, Output},
};

/// The preview. `None` unless the answer says that it was a dry run.
pub(super) fn envelope(answer: &Output) -> Option<String> {
    (answer.says_dry_run == Some(true)).then(|| wording::route_preview(answer.body(), &answer.notes).ok())?
}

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
    ) -> Result<Completion<'a>, Failure> {
        let held = self.held_action(self.record.ended(outcome, ActionStatus::Previewed), Stream::Changes, Some(tool));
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
