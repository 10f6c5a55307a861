//! `toolgate test`: runs `decide` on a case with no server, and compares the verdict with what the case expects.

use std::{sync::Arc, time::SystemTime};

use futures::executor::block_on;
use http::{HeaderMap, Uri};
use indexmap::IndexMap;
use serde_json::Value;
use toolgate_manifest::{
    BUILT_IN_TOOLS, CannedResponse, Case, Expectation, ExpectedRequest, Manifest, Switches, nearest,
};
use toolgate_policy::{
    Call, Caller, Catalog, Decision, Definitions, HttpRequest, Lookup, Member, Refusal, Reply, Route, Tool, Upstream,
    Verdict, decide,
};

use crate::{
    api::why_refused,
    identity::Holder,
    results::{Output, SentRequest, decode},
    simulation::Simulation,
};

mod held;
mod history;

type SimulatedVerdict<'a> = Verdict<'a, (), std::convert::Infallible>;

pub struct OfflineGate {
    workspace: String,
    definitions: Arc<Definitions>,
    /// Of the manifest's tools and the gate's own.
    names: Vec<String>,
    on_at_first: Vec<String>,
}

/// What the gate made of a case.
pub struct Trial {
    /// `None` if the case misnames its tool, or the call read something that it has no response for.
    pub verdict: Option<String>,
    /// A refusal's message.
    pub message: Option<String>,
    /// Each way in which that is not what the case expects.
    pub failures: Vec<String>,
}

impl OfflineGate {
    pub fn new(manifest: Manifest) -> Self {
        let on_at_first = manifest.tools.iter().filter(|(_, tool)| tool.on_at_first());
        Self {
            workspace: manifest.workspace.clone(),
            names: manifest.tools.keys().cloned().chain(BUILT_IN_TOOLS.iter().map(|&name| name.into())).collect(),
            on_at_first: on_at_first.map(|(name, _)| name.clone()).collect(),
            definitions: Arc::new(Definitions::new(manifest)),
        }
    }

    /// `now` is for a case that gives no time of its own.
    pub fn try_case(&self, case: &Case, now: SystemTime) -> Trial {
        let arguments = case.arguments.to_string();
        let call = Call::from_client(&case.tool, &arguments);
        if let Some(mistake) = self.misnaming(call.name(), case.absent).or_else(|| self.misspelt_group(case)) {
            return Trial { verdict: None, message: None, failures: vec![mistake] };
        }
        let history = &match history::of(case, &self.definitions) {
            Ok(history) => history,
            Err(mistake) => return Trial { verdict: None, message: None, failures: vec![mistake] },
        };
        let catalog = self.catalog(case, call.name());
        let caller = self.caller(case);
        let now = case.now.unwrap_or(now);
        let mut unanswered = Vec::new();
        let mut run = |call: &Call<'_>, shown, later: Option<&IndexMap<String, CannedResponse>>| {
            let mut unread = Vec::new();
            let replies = |Lookup { upstream, message, .. }: &Lookup| {
                let path = below(upstream, message.uri());
                let canned = later.and_then(|later| later.get(&path)).or(case.responses.get(&path));
                unread.extend(canned.is_none().then_some(path));
                canned.map(reply)
            };
            let holder = Holder { caller: &caller, credentials: &[], public_url: "" };
            let mut facts = Simulation { now, replies, holder, identities: None, shown, history };
            let Decision { verdict, trace } = block_on(decide(&caller, &catalog, call, &mut facts));
            // The target is read last. A case need not answer that read unless something depends on it.
            let is_needed = trace.lacks_target_for_rules || case.on_release.is_some() || case.expect.target.is_some();
            let of_rules = if trace.target.is_some() { trace.unchecked_rules.len() } else { unread.len() };
            unread.truncate(if is_needed { unread.len() } else { of_rules });
            let hint = |(number, path)| {
                let reader = if number < of_rules { "a rule reads" } else { "the target is" };
                format!("{reader} {path}; add `{path}: {{ body: … }}` under `responses`")
            };
            unanswered.extend(unread.into_iter().enumerate().map(hint).filter(|_| later.is_none()));
            verdict
        };
        let first = run(&call, None, None);
        let mut as_held = held::differences(&case.expect, &first);
        let later = case.on_release.as_ref();
        let released =
            later.map(|_| held::release(&first, (&call, &caller), now, |call, shown| run(call, shown, later)));
        as_held.extend(
            matches!(released, Some(None)).then(|| "this call is not held, so `on_release` tests nothing".into()),
        );
        let unknown = later.into_iter().flat_map(IndexMap::keys).filter(|path| !case.responses.contains_key(*path));
        as_held.extend(unknown.map(|path| format!("`on_release` has {path}, which is not among `responses`")));
        let decided = released.flatten().unwrap_or(first);
        if !unanswered.is_empty() {
            return Trial { verdict: None, message: None, failures: unanswered };
        }
        let answered = case.answer.as_ref().and_then(|answer| told_of(answer, &decided, catalog.tool(call.name())?));
        let refusal = match (&decided, &answered) {
            (Verdict::Refuse(refusal), _) | (_, Some(Err(refusal))) => Some(refusal),
            _ => None,
        };
        let message = refusal.map(Refusal::to_string);
        let verdict = refusal.map_or(name_of(&decided), |refusal| refusal.reason().name());
        let (expect, said) = (&case.expect, message.as_deref().unwrap_or_default());
        let mut failures = match (refusal, &expect.request, &expect.message) {
            (None, ..) if verdict != expect.verdict => vec![format!("expected {}, got {verdict}", expect.verdict)],
            (Some(refusal), ..) if verdict != expect.verdict => {
                let why = why_refused(refusal, call.name(), &caller, &catalog);
                vec![format!("expected {}, got {verdict}: {why}", expect.verdict)]
            }
            (None, Some(request), _) => differences(request, &decided),
            (_, _, Some(words)) if !said.contains(words) => vec![format!("expected the words \"{words}\" in: {said}")],
            _ => Vec::new(),
        };
        failures.extend(as_held);
        match answered {
            Some(told) => failures.extend(misplaced_texts(expect, told.as_deref().unwrap_or(said))),
            None if case.answer.is_some() => {
                failures.push("this call sends no request to an app, so `answer` tests nothing".into())
            }
            None => {}
        }
        Trial { verdict: Some(verdict.into()), message, failures }
    }

    /// A misspelt name is `unknown_tool` for every caller, so a case that expects that verdict would prove nothing.
    fn misnaming(&self, called: &str, is_meant_absent: bool) -> Option<String> {
        match (self.names.iter().any(|name| name == called), is_meant_absent) {
            (true, true) => Some(format!("the case says `absent: true`, but the tool `{called}` exists")),
            (false, false) => {
                let meant = nearest(called, self.names.iter().map(String::as_str));
                let guess = meant.map(|name| format!(" (did you mean `{name}`?)")).unwrap_or_default();
                Some(format!("the manifest has no tool `{called}`{guess}; if that is meant, add `absent: true`"))
            }
            _ => None,
        }
    }

    /// A user may be in groups that the manifest does not list, so only a near miss is taken for a slip.
    fn misspelt_group(&self, case: &Case) -> Option<String> {
        let listed = &self.definitions.groups;
        case.groups.iter().filter(|group| !listed.lists(group)).find_map(|group| {
            let meant = nearest(group, listed.0.keys().map(String::as_str))?;
            Some(format!("the manifest lists no group `{group}`; did you mean `{meant}`?"))
        })
    }

    /// No switch matters but that of the tool called.
    fn catalog(&self, case: &Case, called: &str) -> Catalog {
        let enabled = [called.to_owned()].into_iter().filter(|name| match case.switches {
            Switches::On => true,
            Switches::Off => false,
            Switches::Initial => self.on_at_first.contains(name),
        });
        Catalog { definitions: self.definitions.clone(), enabled: enabled.collect(), read_only: case.read_only }
    }

    fn caller(&self, case: &Case) -> Caller {
        let (workspace, user, groups) = (self.workspace.clone(), case.user.clone(), case.groups.clone());
        let member = Member { workspace, user, admin: case.admin, groups, ..Member::default() };
        Caller::new(member, &self.definitions.groups, case.scope, case.surface)
    }
}

fn reply(canned: &CannedResponse) -> Reply {
    Reply { status: canned.status, headers: HeaderMap::new(), body: Ok(canned.body.to_string().into()) }
}

/// What the caller is told if the app gives `answer` to the call, now or once it is released.
fn told_of(answer: &CannedResponse, verdict: &SimulatedVerdict, tool: &Tool) -> Option<Result<String, Refusal>> {
    let output = decoded(answer, verdict.http_request()?.route, tool);
    Some(output.map(|output| [output.body(), &output.notes.join("\n")].join("\n")))
}

fn decoded(answer: &CannedResponse, route: &Route, tool: &Tool) -> Result<Output, Refusal> {
    let is_change = tool.effect.changes_state();
    // A string stands for an answer in plain text.
    let body = answer.body.as_str().map_or_else(|| answer.body.to_string(), String::from);
    let outcome = decode(
        Reply { body: Ok(body.into()), ..reply(answer) },
        &SentRequest { route, url: "", secret: None, is_change, is_dry_run: false },
    );
    outcome.answer
}

fn misplaced_texts(expect: &Expectation, told: &str) -> Vec<String> {
    let missing = expect.shows.iter().filter(|text| !told.contains(*text)).map(|text| ("", text));
    let present = expect.omits.iter().filter(|text| told.contains(*text)).map(|text| ("no ", text));
    missing.chain(present).map(|(no, text)| format!("expected {no}\"{text}\" in: {}", told.trim_end())).collect()
}

/// The word for a verdict in a case's `expect`.
fn name_of(verdict: &SimulatedVerdict) -> &'static str {
    match verdict {
        Verdict::Run(_) => "runs",
        Verdict::Preview(_) => "preview",
        Verdict::Ask(_) | Verdict::Wait => "parks",
        Verdict::Repeat(never) => match *never {},
        Verdict::Refuse(refusal) => refusal.reason().name(),
    }
}

/// The path and query as the manifest's author sees them, without the upstream's own path.
fn below(upstream: &Upstream, uri: &Uri) -> String {
    let whole = uri.path_and_query().map_or("/", |whole| whole.as_str());
    upstream.below(whole).into()
}

fn differences(expected: &ExpectedRequest, verdict: &SimulatedVerdict) -> Vec<String> {
    let Some(HttpRequest { route, message: request, .. }) = verdict.http_request() else {
        return vec!["this tool sends no request; remove `request`".into()];
    };
    let body = match request.body().as_str() {
        "" => Value::Null,
        // A form is compared as text.
        text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    };
    let parts: [(_, Option<Value>, Value); 3] = [
        ("method", expected.method.clone().map(Into::into), request.method().as_str().into()),
        ("path", expected.path.clone().map(Into::into), below(&route.upstream, request.uri()).into()),
        ("body", expected.body.clone(), body),
    ];
    let differing = parts.into_iter().filter_map(|(part, expected, actual)| {
        expected
            .filter(|expected| *expected != actual)
            .map(|expected| format!("expected the {part} {expected}, got {actual}"))
    });
    differing.collect()
}
