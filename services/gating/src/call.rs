//! The steps of a call, in order. Whatever comes of it is on record before its caller hears.

use std::time::Duration;

use tokio::time::Instant;
use toolgate_limits::Charge;
use toolgate_manifest::{Arguments, Surface};
use toolgate_proto::{self as pb, ActionStatus};

use crate::{
    Parts, answer,
    directory::Standing,
    dispatch::dispatch,
    held::take_confirm,
    identity::Identified,
    outcome::{Outcome, Output, response},
    policy::{self, Admitted},
    record::{Provenance, Record},
    refusal::Refusal,
    rules,
    seats::Seat,
    tool::{Kind, Release, Route},
    wrapper::{Unwrapped, Way},
};

/// What toolgate's own services may take before a dispatch, and again after it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(4);
/// The least time left for recording a refusal. With `PATIENCE`, it keeps `unavailable` within five seconds.
const LAST_WORD: Duration = Duration::from_millis(500);
/// About what a call holds besides its arguments.
const CALL_BYTES: usize = 32 << 10;

pub(crate) struct Call<'a> {
    pub gate: &'a Parts,
    pub standing: &'a Standing,
    pub from: Provenance,
    pub record: Record,
    /// When the steps before dispatch must be done.
    pub by: Instant,
    way: Way,
    /// As they were sent, from which those of a next page are made.
    arguments_json: &'a str,
    memory: Option<Charge>,
}

/// A call that has passed steps 1 to 7, but for the rules of one that `park_or_report` takes.
pub(crate) struct Checked<'a> {
    pub tool: Admitted<'a>,
    /// Without `confirm`.
    pub arguments: Arguments,
    pub confirmed: bool,
}

/// A call's answer. As an `Err`, a refusal that is not yet on record; an `Ok` may hold one that is.
pub(crate) type Progress = Result<pb::CallToolResponse, Refusal>;

impl<'a> Call<'a> {
    pub(crate) fn begin(gate: &'a Parts, standing: &'a Standing, tool: &str, from: Provenance, by: Instant) -> Self {
        let record = Record::begin(standing, tool, &from, gate.clock.now());
        Self { gate, standing, record, from, by, way: Way::Direct, arguments_json: "", memory: None }
    }

    pub(crate) async fn run(mut self, call: Unwrapped<'a>) -> pb::CallToolResponse {
        (self.way, self.arguments_json) = (call.way, call.arguments_json);
        match self.advance(&call.name, call.arguments_json).await {
            Ok(answered) => answered,
            Err(refusal) => match self.record_refusal(&refusal).await {
                Ok(action_id) => response(action_id, Err(refusal)),
                Err(unavailable) => response(String::new(), Err(unavailable)),
            },
        }
    }

    async fn advance(&mut self, name: &str, arguments_json: &str) -> Progress {
        let surface = self.standing.caller.surface;
        let call = match self.check(name, arguments_json).await {
            // The model learns no more from an unknown name than from a real one: both wait for a person.
            Err(Refusal::UnknownTool(_)) if surface == Surface::Assistant => {
                let arguments = Arguments::parse(arguments_json).map_err(Refusal::invalid)?;
                return Box::pin(self.park(None, &arguments)).await;
            }
            checked => checked?,
        };
        // The rarer paths are boxed, so that they do not swell the state of every call.
        let route = match &call.tool.get().kind {
            Kind::Route(route) => route,
            Kind::Data(data) => {
                let outcome = Box::pin(data.run(self, call.tool, &call.arguments)).await?;
                return Ok(self.release_read(outcome).await);
            }
            Kind::BuiltIn(built_in) => {
                let outcome = Box::pin(built_in.run(self, &call.arguments)).await;
                return Ok(self.release_read(outcome).await);
            }
        };
        let request = self.identify(route, call.tool.request(route, &call.arguments)?)?;
        match call.tool.release(surface) {
            None => self.run_at_once(call.tool, route, request).await,
            Some(Release::Approval) if surface == Surface::Mcp => Box::pin(self.park_or_report(&call)).await,
            Some(Release::Approval) => Box::pin(self.park(Some(call.tool), &call.arguments)).await,
            Some(_) if call.confirmed => Box::pin(self.confirm(&call, route, request)).await,
            Some(Release::LocalPreview) => Box::pin(self.preview_locally(&call)).await,
            Some(Release::RoutePreview) => Box::pin(self.preview_at_route(&call, route)).await,
        }
    }

    /// Steps 1 to 7.
    async fn check(&mut self, name: &str, arguments_json: &str) -> Result<Checked<'a>, Refusal> {
        let Standing { caller, catalog, .. } = self.standing;
        self.gate.limiter.admit_token(self.standing, self.by).await?;
        let memory = self.gate.memory.take((&caller.workspace, &caller.user), CALL_BYTES + arguments_json.len());
        self.memory = Some(memory.ok_or(Refusal::NoRoom)?);
        self.way.check_form()?;
        let admitted = policy::admit(catalog, caller, name);
        let release = admitted.as_ref().ok().and_then(|tool| tool.release(caller.surface));
        // Read even if the policy refuses, so that its refusals too are recorded with the arguments' names.
        let read = Arguments::parse(arguments_json).map_err(Refusal::invalid).and_then(|mut arguments| {
            let confirmed = take_confirm(release, &mut arguments);
            self.record.note_arguments(self.standing, &arguments, &self.gate.identities.keyring);
            Ok((confirmed?, arguments))
        });
        let (tool, (confirmed, arguments)) = (admitted?, read?);
        self.way.check_effect(tool)?;
        tool.check_schema(&arguments)?;
        // A repeat of a parked call is owed its result, which may be what broke the rule: see `park_or_report`.
        if (release, caller.surface) != (Some(Release::Approval), Surface::Mcp) {
            rules::enforce(self.gate, self.standing, &tool, &arguments, &mut self.by).await?;
        }
        Ok(Checked { tool, arguments, confirmed })
    }

    pub(crate) fn identify(&self, route: &Route, request: http::Request<String>) -> Result<Identified, Refusal> {
        self.gate.identities.attach(self.standing, &route.upstream, request)
    }

    pub(crate) async fn take_seat<'r>(&'r self, route: &'r Route) -> Result<Seat<'r>, Refusal> {
        route.upstream.seats.take(&self.standing.caller, self.by).await
    }

    /// Taken just before a dispatch, so that a hidden tool's limit shows nothing and a call that cannot run uses none.
    pub(crate) async fn take_tool_limit(&self, tool: Admitted<'_>) -> Result<(), Refusal> {
        self.gate.limiter.admit_tool(&self.standing.caller, &tool, self.by).await
    }

    async fn run_at_once(&self, tool: Admitted<'_>, route: &Route, request: Identified) -> Progress {
        let seat = self.take_seat(route).await?;
        self.take_tool_limit(tool).await?;
        if !tool.effect.changes_state() {
            return Ok(self.release_read(dispatch(&self.gate.app, &seat, route, tool.effect, request).await).await);
        }
        if let Err(refusal) = self.open(route).await {
            return Ok(self.abandon(refusal));
        }
        let outcome = dispatch(&self.gate.app, &seat, route, tool.effect, request).await;
        Ok(self.answer(self.close(outcome, ActionStatus::AutoRun).await))
    }

    /// A read on behalf of a built-in tool. It is a call of its own, with every step and its own record.
    pub(crate) async fn read_through_gate(&self, name: &str, arguments_json: &str) -> Result<Output, Refusal> {
        let mut read = Call::begin(self.gate, self.standing, name, self.from.clone(), Instant::now() + PATIENCE);
        let attempt = async {
            let Checked { tool, arguments, .. } = read.check(name, arguments_json).await?;
            let (Kind::Route(route), false) = (&tool.kind, tool.effect.changes_state()) else {
                return Err(Refusal::invalid(format!("{name} is not one of the app's tools that only read")));
            };
            let request = read.identify(route, route.build(&arguments)?)?;
            let seat = read.take_seat(route).await?;
            read.take_tool_limit(tool).await?;
            Ok(dispatch(&read.gate.app, &seat, route, tool.effect, request).await)
        };
        match attempt.await {
            Ok(outcome) => read.record_read(&outcome).await.and(outcome.answer),
            Err(refusal) => read.record_refusal(&refusal).await.and(Err(refusal)),
        }
    }

    /// Gives the id of the action that holds it.
    async fn record_refusal(&self, refusal: &Refusal) -> Result<String, Refusal> {
        let by = self.by.max(Instant::now() + LAST_WORD);
        let action = self.record.ended(&refusal.clone().into(), ActionStatus::Refused);
        match refusal {
            Refusal::RateLimited { .. } => self.gate.tallies.count(action, by).await,
            _ => self.gate.recorder.other(action, by).await.map(|()| self.record.action.id.clone()),
        }
    }

    async fn record_read(&self, outcome: &Outcome) -> Result<(), Refusal> {
        self.gate.recorder.other(self.record.ended(outcome, ActionStatus::AutoRun), Instant::now() + PATIENCE).await
    }

    async fn release_read(&self, outcome: Outcome) -> pb::CallToolResponse {
        match self.record_read(&outcome).await {
            Ok(()) => self.answer(outcome.answer),
            Err(unavailable) => response(String::new(), Err(unavailable)),
        }
    }

    /// Comes before a change is sent: a crash may leave a record with no call, but never a call with no record.
    pub(crate) async fn open(&self, route: &Route) -> Result<(), Refusal> {
        self.gate.recorder.open(self.record.with_status(ActionStatus::Running), longest_run(route), self.by).await
    }

    /// Gives up on a change whose opening was not acknowledged, and may yet be committed.
    pub(crate) fn abandon(&self, refusal: Refusal) -> pb::CallToolResponse {
        self.gate.recorder.close_late(self.record.ended(&refusal.clone().into(), ActionStatus::Refused));
        response(String::new(), Err(refusal))
    }

    /// Records the outcome of a change that was sent, and gives what its caller may be told.
    pub(crate) async fn close(&self, outcome: Outcome, success: ActionStatus) -> Result<Output, Refusal> {
        let closed = self.gate.recorder.close(self.record.ended(&outcome, success), Instant::now() + PATIENCE).await;
        closed.map_err(|_| unrecorded()).and(outcome.answer)
    }

    pub(crate) fn answer(&self, answer: Result<Output, Refusal>) -> pb::CallToolResponse {
        let name = &self.record.action.tool;
        let most = if self.from.cut_long_answer { answer::room(self.standing) } else { usize::MAX };
        let result = answer.and_then(|output| {
            let tool = self.standing.catalog.definitions.tools.get(name);
            let tool = tool.ok_or_else(|| Refusal::UnknownTool(name.clone()))?;
            Ok(answer::present(output, tool, self.arguments_json, most))
        });
        response(self.record.action.id.clone(), result)
    }
}

/// After this, audit takes a dispatch's answer for lost.
pub(crate) fn longest_run(route: &Route) -> Duration {
    route.upstream.settings.timeout + PATIENCE * 2
}

pub(crate) fn unrecorded() -> Refusal {
    Refusal::OutcomeUnknown("the call was sent to the app, but its outcome could not be recorded".into())
}
