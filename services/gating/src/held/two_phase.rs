//! Preview, then confirm. A confirmation acts once, and only after the same token previewed exactly that call.

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use toolgate_manifest::{Arguments, ResultShape};
use toolgate_proto::{self as pb, ActionStatus, Stream, call_tool_response::Outcome as Wire};

use super::wording;
use crate::{
    call::{Call, Checked, PATIENCE, Progress, longest_run, unrecorded},
    dispatch::{dispatch, dispatch_shaped},
    identity::Identified,
    outcome::{Outcome, Output, response},
    refusal::{Refusal, ask},
    shaping,
    tool::{Release, Route},
};

/// Takes `confirm` out of a two-phase call's arguments. Any other tool refuses it, as an undeclared argument.
pub(crate) fn take_confirm(release: Option<Release>, arguments: &mut Arguments) -> Result<bool, Refusal> {
    match release.filter(|release| release.is_two_phase()).and_then(|_| arguments.remove("confirm")) {
        None | Some(Value::Null) => Ok(false),
        Some(Value::Bool(confirmed)) => Ok(confirmed),
        Some(_) => Err(Refusal::invalid("`confirm` must be a boolean: true or false, with no quotes")),
    }
}

fn preview_key(sameness: &str) -> String {
    format!("preview:{sameness}")
}

impl Call<'_> {
    pub(crate) async fn preview_locally(&self, call: &Checked<'_>) -> Progress {
        let (sameness, previewed) = (self.sameness(call), self.record.with_status(ActionStatus::Previewed));
        let key = preview_key(&sameness);
        if let Err(refusal) =
            self.gate.recorder.hold(previewed, Stream::Others, self.lifetime(), sameness, self.by).await
        {
            return Ok(response(String::new(), Err(refusal)));
        }
        Ok(match self.gate.held.put(&key, &self.record.action.id, self.lifetime(), self.by).await {
            Ok(()) => self.preview(wording::local_preview(&call.tool, &call.arguments)),
            Err(refusal) => self.withdraw(Stream::Others, refusal).await,
        })
    }

    /// The route may not keep its word, so its dry run is recorded and sent like any change.
    pub(crate) async fn preview_at_route(&self, call: &Checked<'_>, route: &Route) -> Progress {
        let request = self.identify(route, route.build_with_confirm(&call.arguments, false)?)?;
        let seat = self.take_seat(route).await?;
        if let Err(refusal) = self.open(route).await {
            return Ok(self.abandon(refusal));
        }
        let outcome =
            dispatch_shaped(&self.gate.app, &seat, route, &ResultShape::default(), call.tool.effect, request).await;
        let envelope = match outcome.answer.as_ref().map(|output| dry_run_envelope(output, route)) {
            Ok(Some(envelope)) => envelope,
            Ok(None) => return Ok(self.answer(self.close(self.trip(outcome).await, ActionStatus::Unknown).await)),
            Err(_) => return Ok(self.answer(self.close(outcome, ActionStatus::Errored).await)),
        };
        let (sameness, by) = (self.sameness(call), Instant::now() + PATIENCE);
        let (key, previewed) = (preview_key(&sameness), self.record.ended(&outcome, ActionStatus::Previewed));
        if self.gate.recorder.hold(previewed.clone(), Stream::Changes, self.lifetime(), sameness, by).await.is_err() {
            self.gate.recorder.close_late(previewed);
            return Ok(self.answer(Err(unrecorded())));
        }
        // The dry run did happen. If it cannot be stored it has expired early, and its confirmation will say so.
        let _ = self.gate.held.put(&key, &self.record.action.id, self.lifetime(), by).await;
        Ok(self.preview(envelope))
    }

    /// Switches off a tool whose route may really have acted on a preview.
    async fn trip(&self, outcome: Outcome) -> Outcome {
        let tripped = ask("registry", Instant::now() + PATIENCE, self.gate.directory.trip(&self.record.action)).await;
        let switch =
            if tripped.is_ok() { "has been switched off" } else { "should be switched off by an administrator" };
        let cause =
            format!("the app answered a preview without `dryRun: true`, so {} {switch}", self.record.action.tool);
        Outcome::failed(Refusal::OutcomeUnknown(cause), format!("{}, not a dry run", outcome.summary))
    }

    pub(crate) async fn confirm(&mut self, call: &Checked<'_>, route: &Route, request: Identified) -> Progress {
        let not_previewed = || Refusal::NotPreviewed(call.tool.name.clone());
        let preview_id: Option<String> = self.gate.held.get(&preview_key(&self.sameness(call)), self.by).await?;
        let preview_id = preview_id.ok_or_else(not_previewed)?;
        let seat = route.upstream.seats.take(&self.standing.caller, self.by).await?;
        self.take_tool_limit(call.tool).await?;

        let running = pb::Action { preview_id: preview_id.clone(), ..self.record.with_status(ActionStatus::Running) };
        match self.gate.recorder.claim_to_run(&preview_id, running, longest_run(route), self.by).await {
            Ok(true) => self.record.action.preview_id = preview_id,
            Ok(false) => return Err(not_previewed()),
            Err(refusal) => return Ok(self.abandon(refusal)),
        }
        let outcome = dispatch(&self.gate.app, &seat, route, call.tool.effect, request).await;
        Ok(self.answer(self.close(outcome, ActionStatus::Confirmed).await))
    }

    fn preview(&self, envelope_json: String) -> pb::CallToolResponse {
        let preview =
            pb::Preview { envelope_json, expire_time: Some((self.gate.clock.now() + self.lifetime()).into()) };
        pb::CallToolResponse { action_id: self.record.action.id.clone(), outcome: Some(Wire::Preview(preview)) }
    }
}

/// `None` unless the answer says that it was a dry run. That is read before the tool's filter can drop it.
fn dry_run_envelope(answer: &Output, route: &Route) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Word {
        dry_run: bool,
    }
    serde_json::from_str::<Word>(&answer.text).ok().filter(|word| word.dry_run)?;
    wording::route_preview(&shaping::shape(answer.text.clone(), route.result.fields.as_ref()).ok()?.text).ok()
}
