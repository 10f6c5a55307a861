//! The steps of a call, in order. Whatever comes of it is on record before its caller hears.

use std::time::Duration;

use tokio::time::Instant;
use toolgate_manifest::{Arguments, Risk};
use toolgate_proto::{self as pb, ActionStatus};

use crate::{
    Parts,
    directory::Standing,
    dispatch::dispatch,
    identity::Identified,
    outcome::{Outcome, response},
    policy::{self, Admitted},
    record::{Provenance, Record},
    refusal::Refusal,
    tool::{Kind, Route},
};

/// What toolgate's own services may take before a dispatch, and again after it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);
/// The least time left for recording a refusal. With `PATIENCE`, it keeps `unavailable` within five seconds.
const LAST_WORD: Duration = Duration::from_millis(500);

pub(crate) struct Call<'a> {
    pub gate: &'a Parts,
    pub standing: &'a Standing,
    pub record: Record,
    /// When the steps before dispatch must be done.
    pub by: Instant,
}

impl<'a> Call<'a> {
    pub(crate) fn begin(gate: &'a Parts, standing: &'a Standing, tool: &str, from: Provenance, by: Instant) -> Self {
        Self { gate, standing, record: Record::begin(standing, tool, from, gate.clock.now()), by }
    }

    pub(crate) async fn run(mut self, name: &str, arguments_json: &str) -> pb::CallToolResponse {
        let (tool, arguments) = match self.check(name, arguments_json).await {
            Ok(checked) => checked,
            Err(refusal) => return self.refuse(refusal).await,
        };
        let route = match &tool.kind {
            Kind::Route(route) => route,
            Kind::BuiltIn(built_in) => {
                let outcome = built_in.run(self.gate, self.standing, &arguments).await;
                return self.release_read(outcome).await;
            }
        };
        match self.prepare(tool, route, &arguments).await {
            Err(refusal) => self.refuse(refusal).await,
            Ok(request) if tool.effect.changes_state() => self.change(tool, route, request).await,
            Ok(request) => {
                let outcome = dispatch(&self.gate.app, route, tool.effect, request).await;
                self.release_read(outcome).await
            }
        }
    }

    /// Steps 1 to 7.
    async fn check(&mut self, name: &str, arguments_json: &str) -> Result<(Admitted<'a>, Arguments), Refusal> {
        let Standing { caller, catalog, .. } = self.standing;
        self.gate.limiter.admit_token(self.standing, self.by).await?;
        // Read before the policy is asked, so that its refusals too are recorded with the arguments' names.
        let arguments = Arguments::parse(arguments_json);
        if let Ok(arguments) = &arguments {
            self.record.note_arguments(self.standing, arguments, &self.gate.identities.keyring);
        }
        let tool = policy::admit(catalog, caller, name)?;
        let arguments = arguments.map_err(Refusal::invalid)?;
        tool.check_schema(&arguments)?;
        Ok((tool, arguments))
    }

    async fn prepare(&self, tool: Admitted<'_>, route: &Route, arguments: &Arguments) -> Result<Identified, Refusal> {
        let request = route.build(arguments)?;
        if tool.effect.risk() == Risk::High {
            return Err(Refusal::NotPreviewed(tool.name.clone()));
        }
        let request = self.gate.identities.attach(self.standing, &route.upstream, request)?;
        // Last, so that a hidden tool's limit shows nothing, and a call that cannot run uses none of it.
        self.gate.limiter.admit_tool(&self.standing.caller, &tool, self.by).await?;
        Ok(request)
    }

    async fn refuse(self, refusal: Refusal) -> pb::CallToolResponse {
        let by = self.by.max(Instant::now() + LAST_WORD);
        let is_shared = matches!(refusal, Refusal::RateLimited { .. });
        let outcome = Outcome::from(refusal);
        let action = self.record.ended(&outcome, ActionStatus::Refused);
        let id = action.id.clone();
        let recorded = match is_shared {
            true => self.gate.tallies.count(action, by).await,
            false => self.gate.recorder.other(action, by).await.map(|()| id),
        };
        answer_if_recorded(recorded, outcome)
    }

    async fn release_read(self, outcome: Outcome) -> pb::CallToolResponse {
        let action = self.record.ended(&outcome, ActionStatus::AutoRun);
        let id = action.id.clone();
        let recorded = self.gate.recorder.other(action, Instant::now() + PATIENCE).await;
        answer_if_recorded(recorded.map(|()| id), outcome)
    }

    async fn change(self, tool: Admitted<'_>, route: &Route, request: Identified) -> pb::CallToolResponse {
        let recorder = &self.gate.recorder;
        // Recorded first: a crash may leave a record with no call, but never a call with no record.
        let lasts = route.upstream.settings.timeout + PATIENCE * 2;
        if let Err(refusal) = recorder.open(self.record.running(), lasts, self.by).await {
            let outcome = Outcome::from(refusal);
            recorder.close_late(self.record.ended(&outcome, ActionStatus::Refused));
            return response(String::new(), outcome.answer);
        }
        let outcome = dispatch(&self.gate.app, route, tool.effect, request).await;
        let action = self.record.ended(&outcome, ActionStatus::AutoRun);
        let id = action.id.clone();
        match recorder.close(action, Instant::now() + PATIENCE).await {
            Ok(()) => response(id, outcome.answer),
            Err(_) => {
                let cause = "the call was sent to the app, but its outcome could not be recorded".into();
                response(id, Err(Refusal::OutcomeUnknown(cause)))
            }
        }
    }
}

fn answer_if_recorded(recorded: Result<String, Refusal>, outcome: Outcome) -> pb::CallToolResponse {
    match recorded {
        Ok(action_id) => response(action_id, outcome.answer),
        Err(unavailable) => response(String::new(), Err(unavailable)),
    }
}
