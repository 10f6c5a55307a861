//! `explain`: the trace of `decide` on a call that is not made, in words.

use tonic::Status;
use toolgate_domain::Surface;
use toolgate_manifest::{CredentialParameter, FieldFilter, is_open_to, nearest};
use toolgate_policy::{
    Call, Caller, Catalog, Confirmation, Decision, HttpRequest, Lookup, Quorum, Refusal, Route, Step, StepOutcome,
    Trace, decide,
};
use toolgate_proto as pb;

use crate::{
    approvals::caution,
    callers::{CallerContext, first_few},
    identity,
    pipeline::{Chat, Pipeline},
    simulation::{History, Simulation},
};

pub(super) async fn explain(
    pipeline: &Pipeline,
    context: &CallerContext<()>,
    request: pb::ExplainCallRequest,
) -> Result<pb::ExplainCallResponse, Status> {
    let (caller, catalog) = (&context.caller, context.catalog());
    let call = Call::from_client(&request.tool, &request.arguments_json);
    let history = &history(pipeline, context, &request.after, request.typed)?;
    let (holder, identities) = (pipeline.holder(context, ""), Some(&pipeline.identities));
    let mut facts =
        Simulation { now: pipeline.clock.now(), replies: |_: &Lookup| None, holder, identities, shown: None, history };
    let Decision { verdict, trace } = decide(caller, catalog, &call, &mut facts).await;

    let steps = Step::ALL.map(|step| {
        let (outcome, reason, detail) = match trace.outcome(step) {
            StepOutcome::Passed => (pb::Verdict::Passed, 0, String::new()),
            StepOutcome::NotReached => (pb::Verdict::NotReached, 0, String::new()),
            StepOutcome::AtCallTime => {
                let mut detail = at_call_time(step, &trace, call.name(), caller, catalog);
                detail.extend(why_cautious(&trace, history, catalog).filter(|_| step == Step::Confirmation));
                (pb::Verdict::AtCallTime, 0, detail)
            }
            StepOutcome::Refused(refusal) => {
                let detail = why_refused(refusal, call.name(), caller, catalog);
                (pb::Verdict::Refused, pb::Reason::encode(refusal.reason()), detail)
            }
        };
        pb::StepVerdict { step: step as u32, name: step.name().into(), verdict: outcome.into(), reason, detail }
    });
    let request = verdict.http_request().map(|request| planned(request, &caller.user));
    Ok(pb::ExplainCallResponse { steps: steps.into(), request })
}

/// On the assistant surface the call is made in a new chat, so only `after` exposes it.
fn history<'a>(
    pipeline: &'a Pipeline,
    context: &'a CallerContext<()>,
    after: &[String],
    typed: Vec<String>,
) -> Result<History<'a>, Status> {
    let (now, is_chat) = (pipeline.clock.now(), context.caller.surface == Surface::Assistant);
    if !is_chat && !typed.is_empty() {
        return Err(Status::invalid_argument(
            "only a chat has typed messages; add `--surface assistant`, for an administrator",
        ));
    }
    let mut read = Vec::new();
    for name in after.iter().rev() {
        let unknown = Refusal::UnknownTool(toolgate_policy::text::short_name(name));
        let unknown = || Status::not_found(why_refused(&unknown, name, &context.caller, context.catalog()));
        read.extend(context.catalog().tool(name).ok_or_else(unknown)?.is_untrusted().then(|| name.clone()));
    }
    let is_exposed = !read.is_empty() || (!is_chat && context.is_exposed(now));
    read.extend(context.untrusted_tools(now).into_iter().filter(|_| !is_chat));
    let Chat { untrusted_tools, typed } = pb::ChatFacts { untrusted_tools: first_few(read.iter()), typed }.into();
    Ok(History { untrusted_tools, is_exposed, typed, known: Vec::new(), user: Some((&pipeline.directory, context)) })
}

fn why_cautious(trace: &Trace, history: &History<'_>, catalog: &Catalog) -> Option<String> {
    let shown = caution::shown(*trace.caution.clone()?, history.untrusted_tools.clone(), catalog);
    let new = shown.destinations.iter().map(|it| format!("{} in `{}`", it.value, it.argument)).collect::<Vec<_>>();
    Some(format!(". {}{}{}", shown.because, if new.is_empty() { "" } else { " New: " }, new.join(", ")))
}

fn planned(HttpRequest { route, message, .. }: &HttpRequest<()>, user: &str) -> pb::PlannedRequest {
    let mut message = message.clone();
    if let Some(parameter) = message.extensions_mut().remove::<CredentialParameter>() {
        parameter.add_to(&mut message, "CREDENTIAL");
    }
    let headers = message.headers().iter();
    let headers = headers.map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
    pb::PlannedRequest {
        method: message.method().to_string(),
        url: message.uri().to_string(),
        headers: headers.chain(identity::describe(&route.upstream.settings.identity, user)).collect(),
        body: message.body().clone(),
        answer: handling(route),
    }
}

fn handling(route: &Route) -> Vec<String> {
    let result = &route.result;
    let of = |paths: &[String], what: &str| (!paths.is_empty()).then(|| format!("{what}: {}", paths.join(", ")));
    let masks: Vec<_> = result.mask.iter().map(|mask| mask.name().to_owned()).collect();
    let lines = [
        result.failed_when.as_ref().map(|condition| format!("a 2xx answer is a failure when: {condition}")),
        result.fields.as_ref().and_then(|fields| match fields {
            FieldFilter::Keep(paths) => of(paths, "only these fields pass").or(Some("no field passes".into())),
            FieldFilter::Drop(paths) => of(paths, "dropped at any depth"),
        }),
        of(&result.reveal, "secrets are hidden, except").or(Some("secrets are hidden".into())),
        of(&result.hide, "also hidden"),
        of(&masks, "masked"),
        route.is_untrusted().then(|| "it is untrusted, and exposes the caller".into()),
        of(&result.vouches, "these become known destinations"),
    ];
    lines.into_iter().flatten().collect()
}

/// Unlike a caller, the operator is told which cause made a tool unknown.
pub(crate) fn why_refused(refusal: &Refusal, name: &str, caller: &Caller, catalog: &Catalog) -> String {
    let Refusal::UnknownTool(shown) = refusal else { return refusal.for_operator() };
    match catalog.tool(name) {
        None => match nearest(name, catalog.definitions.tools.keys().map(String::as_str)) {
            Some(near) => format!("there is no tool {shown}; did you mean {near}?"),
            None => format!("there is no tool {shown}; `toolgate tool list` shows them"),
        },
        Some(tool) if !tool.surfaces.contains(&caller.surface) => {
            format!("{name} is not on the {} surface; its `surfaces` say where it is", caller.surface.name())
        }
        Some(tool) if !tool.is_open_to(caller) => {
            let lists = [&tool.groups].into_iter().chain(tool.route().map(|route| &route.upstream.settings.groups));
            let lacking = lists.filter(|groups| !is_open_to(groups, &caller.groups)).map(|groups| groups.join(" or "));
            format!("{name} is for the members of {}", lacking.collect::<Vec<_>>().join(" who are also in "))
        }
        Some(tool) => {
            let cause = match caller.role.highest_scope {
                None => format!("and {} is in no group that the manifest lists", caller.user),
                Some(highest) if highest < tool.least_scope => {
                    format!("and the groups of {} allow no more than {}", caller.user, highest.name())
                }
                Some(_) => format!("which {} does not cover", caller.token_scope.name()),
            };
            format!("{name} needs the scope {}, {cause}", tool.least_scope.name())
        }
    }
}

/// What a real call would still have to pass at this step.
fn at_call_time(step: Step, trace: &Trace, tool: &str, caller: &Caller, catalog: &Catalog) -> String {
    match step {
        Step::Token => format!("a live {} token of {}", caller.surface.name(), caller.user),
        Step::RateLimit => limits(tool, catalog),
        Step::Arguments => {
            let rules = trace.unchecked_rules.iter();
            let reads = rules
                .filter_map(|rule| Some(format!("`{}` on {} {}", rule.that, method(&rule.call), rule.get.as_ref()?)));
            format!("rules that read the app: {}", reads.collect::<Vec<_>>().join("; "))
        }
        Step::Confirmation => confirmation(trace, caller),
        Step::AppPermission => "the app decides".into(),
        _ => String::new(),
    }
}

/// That of a rule's or a target's read.
fn method<T>(call: &Option<T>) -> &'static str {
    if call.is_some() { toolgate_manifest::mcp::METHOD } else { "GET" }
}

fn confirmation(trace: &Trace, caller: &Caller) -> String {
    let quorum = Quorum::new(&caller.user, trace.questions.clone());
    let mut words = match trace.confirmation.filter(|_| trace.questions.is_empty() && trace.caution.is_none()) {
        Some(Confirmation::LocalPreview) => "a preview first, then `confirm: true`".into(),
        Some(Confirmation::DryRun) => "the route's dry run first, then `confirm: true`".into(),
        _ if quorum.groups().next().is_some() => format!("parked until it has the approval of {quorum}"),
        _ => format!("parked until {} approves it", caller.owner.as_ref().unwrap_or(&caller.user)),
    };
    words.extend(trace.lacks_target_for_rules.then_some(", counting each `ask` rule that looks at the target"));
    words.extend(trace.target.map(|target| format!("; bound to {} {}", method(&target.call), target.get)));
    words
}

fn limits(tool: &str, catalog: &Catalog) -> String {
    let limits = &catalog.definitions.limits;
    let mut all = vec![format!("{} calls a minute", limits.calls_per_minute)];
    if let Some(effect) = catalog.tool(tool).filter(|tool| !tool.is_built_in()).map(|tool| tool.effect) {
        all.extend(effect.changes_state().then(|| format!("{} changes a day", limits.changes_per_day())));
        all.extend(limits.budgets_for(effect).map(ToString::to_string));
    }
    all.join("; ")
}
