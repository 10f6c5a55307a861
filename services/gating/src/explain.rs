//! Each step's verdict on a call that is not made. It asks the same functions that a real call does.

use std::time::SystemTime;

use toolgate_manifest::{Arguments, nearest};
use toolgate_proto::{self as pb, Verdict};

use crate::{
    Parts,
    app_client::Reply,
    caller::Caller,
    catalog::Catalog,
    directory::Standing,
    held::take_confirm,
    identity, policy,
    refusal::Refusal,
    rules::{Hearing, Read},
    tool::{Kind, Release, Upstream},
    wrapper::{Unwrapped, take_off},
};

const STEPS: [&str; 10] = [
    "token",
    "rate limit",
    "surface and scope",
    "edition",
    "read-only mode",
    "switch",
    "administrator",
    "arguments",
    "confirmation",
    "the app's permission",
];

pub(crate) fn explain(gate: &Parts, standing: &Standing, name: &str, arguments_json: &str) -> pb::ExplainCallResponse {
    let call = take_off(name, arguments_json);
    let (name, plan) = (call.name.as_str(), planned_request(gate, standing, &call));
    let stop = plan.as_ref().err().map(|refusal| (step_of(refusal), refusal));
    let steps = (0..).zip(STEPS).map(|(step, check)| {
        let (verdict, detail) = match stop {
            Some((at, Refusal::UnknownTool(shown))) if at == step => {
                (Verdict::Refused, why_unknown(standing, name, shown))
            }
            Some((at, refusal)) if at == step => (Verdict::Refused, refusal.to_string()),
            Some((at, _)) if at < step => (Verdict::NotReached, String::new()),
            _ => unrefused(step, standing, name),
        };
        let reason = stop.filter(|(at, _)| *at == step).map_or(0, |(_, refusal)| refusal.reason().into());
        pb::StepVerdict { step, name: check.into(), verdict: verdict.into(), reason, detail }
    });
    pb::ExplainCallResponse { steps: steps.collect(), request: plan.ok().flatten() }
}

/// A call that has passed steps 2 to 7.
pub(crate) struct Plan<'a> {
    pub release: Option<Release>,
    pub confirmed: bool,
    /// `None` for a tool that has no route.
    pub request: Option<(&'a Upstream, http::Request<String>)>,
}

/// `answer` stands in for the app. A rule whose read it does not answer is passed over.
pub(crate) fn plan<'a>(
    catalog: &'a Catalog,
    caller: &Caller,
    call: &Unwrapped,
    now: SystemTime,
    mut answer: impl FnMut(&Read) -> Option<Reply>,
) -> Result<Plan<'a>, Refusal> {
    call.way.check_form()?;
    let tool = policy::admit(catalog, caller, &call.name)?;
    let mut arguments = Arguments::parse(call.arguments_json).map_err(Refusal::invalid)?;
    let release = tool.release(caller.surface);
    let confirmed = take_confirm(release, &mut arguments)?;
    call.way.check_effect(tool)?;
    tool.check_schema(&arguments)?;
    if let Some(mut hearing) = Hearing::open(&tool, caller, &arguments) {
        while let Some(read) = hearing.advance(now)? {
            match answer(&read) {
                Some(reply) => hearing.answer(read.request.uri().clone(), reply),
                None => hearing.pass_over(),
            }
        }
    }
    if let Kind::Data(data) = &tool.kind {
        data.check(&arguments)?;
    }
    let Kind::Route(route) = &tool.get().kind else { return Ok(Plan { release, confirmed, request: None }) };
    let request = match release {
        Some(Release::RoutePreview) => route.build_with_confirm(&arguments, confirmed)?,
        _ => tool.request(route, &arguments)?,
    };
    Ok(Plan { release, confirmed, request: Some((&route.upstream, request)) })
}

fn planned_request(gate: &Parts, standing: &Standing, call: &Unwrapped) -> Result<Option<pb::PlannedRequest>, Refusal> {
    let plan = plan(&standing.catalog, &standing.caller, call, gate.clock.now(), |_| None)?;
    let Some((upstream, request)) = plan.request else { return Ok(None) };
    let headers = request.headers().iter();
    let headers = headers.map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
    let planned = pb::PlannedRequest {
        method: request.method().to_string(),
        url: request.uri().to_string(),
        headers: headers.chain(identity::describe(&upstream.settings.identity, &standing.caller.user)).collect(),
        body: request.body().clone(),
    };
    gate.identities.attach(standing, upstream, request)?;
    Ok(Some(planned))
}

/// What step 2 keeps from a caller. The operator may know it.
fn why_unknown(Standing { caller, catalog, .. }: &Standing, name: &str, shown: &str) -> String {
    let tools = &catalog.definitions.tools;
    match tools.get(name) {
        None => match nearest(name, tools.keys().map(String::as_str)) {
            Some(near) => format!("there is no tool {shown}; did you mean {near}?"),
            None => format!("there is no tool {shown}; `toolgate tool list` shows them"),
        },
        Some(tool) if !tool.surfaces.contains(&caller.surface) => {
            format!("{name} is not on the {} surface; its `surfaces` say where it is", caller.surface.name())
        }
        Some(tool) => {
            format!("{name} needs the scope {}, which {} does not cover", tool.least_scope.name(), caller.scope.name())
        }
    }
}

fn step_of(refusal: &Refusal) -> u32 {
    use pb::Reason::*;
    match refusal.reason() {
        RateLimited => 1,
        UnknownTool => 2,
        Edition => 3,
        ReadOnly => 4,
        Disabled => 5,
        AdminOnly => 6,
        InvalidArguments | Rule => 7,
        NotPreviewed => 8,
        NoIdentity | UpstreamRefused | UpstreamFailed | OutcomeUnknown | ResultTooLarge | Unavailable | Unspecified => {
            9
        }
    }
}

fn unrefused(step: u32, Standing { caller, catalog, .. }: &Standing, name: &str) -> (Verdict, String) {
    let tool = catalog.definitions.tools.get(name);
    let release = tool.and_then(|tool| tool.release(caller.surface));
    match step {
        0 => (Verdict::AtCallTime, format!("a live {} token of {}", caller.surface.name(), caller.user)),
        1 => (Verdict::AtCallTime, format!("{} calls a minute", catalog.definitions.limits.calls_per_minute)),
        7 => match tool.and_then(|tool| tool.rules.as_ref()?.left_to_call_time()) {
            Some(rules) => (Verdict::AtCallTime, format!("rules that read the app: {rules}")),
            None => (Verdict::Passed, String::new()),
        },
        8 => match release {
            Some(Release::LocalPreview) => (Verdict::AtCallTime, "a preview first, then `confirm: true`".into()),
            Some(Release::RoutePreview) => {
                (Verdict::AtCallTime, "the route's dry run first, then `confirm: true`".into())
            }
            Some(Release::Approval) => (Verdict::AtCallTime, format!("parked until {} approves it", caller.user)),
            None => (Verdict::Passed, String::new()),
        },
        9 => (Verdict::AtCallTime, "the app decides".into()),
        _ => (Verdict::Passed, String::new()),
    }
}
