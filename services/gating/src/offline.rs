//! Steps 2 to 8 with no server, for `toolgate test`. The verdict is `explain`'s, which asks what a real call asks.

use std::{sync::Arc, time::SystemTime};

use http::{HeaderMap, Uri};
use serde_json::Value;
use toolgate_manifest::{BUILT_IN_TOOLS, Case, ExpectedRequest, Manifest, Switches, nearest};
use toolgate_proto::{Named, TokenKind};

use crate::{
    app_client::Reply,
    caller::Caller,
    catalog::{Catalog, Definitions},
    explain::{Plan, plan},
    rules::Read,
    tool::{Release, Upstream},
    wrapper::take_off,
};

pub struct OfflineGate {
    workspace: String,
    definitions: Arc<Definitions>,
    /// Of the manifest's tools and the gate's own.
    names: Vec<String>,
    on_at_first: Vec<String>,
}

/// What the gate made of a case.
pub struct Trial {
    /// `None` if the case misnames its tool, or a rule read something that it has no response for.
    pub verdict: Option<String>,
    /// The words of a refusal.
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
            definitions: Arc::new(Definitions::new(0, manifest)),
        }
    }

    /// `now` is for a case that gives no time of its own.
    pub fn try_case(&self, case: &Case, now: SystemTime) -> Trial {
        let mut unanswered = Vec::new();
        let canned = |Read { upstream, request }: &Read| {
            let path = below(upstream, request.uri());
            let Some(canned) = case.responses.get(&path) else {
                unanswered.push(format!("a rule reads {path}; add `{path}: {{ body: … }}` under `responses`"));
                return None;
            };
            Some(Reply { status: canned.status, headers: HeaderMap::new(), body: Ok(canned.body.to_string().into()) })
        };
        let arguments = case.arguments.to_string();
        let call = take_off(&case.tool, &arguments);
        if let Some(mistake) = self.misnaming(&call.name, case.absent) {
            return Trial { verdict: None, message: None, failures: vec![mistake] };
        }
        let catalog = self.catalog(case, &call.name);
        let planned = plan(&catalog, &self.caller(case), &call, case.now.unwrap_or(now), canned);
        if !unanswered.is_empty() {
            return Trial { verdict: None, message: None, failures: unanswered };
        }
        let verdict = planned.as_ref().map_or_else(|refusal| refusal.reason().name().to_owned(), |p| passage(p).into());
        let message = planned.as_ref().err().map(ToString::to_string);
        let (expect, said) = (&case.expect, message.as_deref().unwrap_or_default());
        let failures = match (&planned, &expect.request, &expect.message) {
            (Ok(_), ..) if verdict != expect.verdict => vec![format!("expected {}, got {verdict}", expect.verdict)],
            _ if verdict != expect.verdict => vec![format!("expected {}, got {verdict}: {said}", expect.verdict)],
            (Ok(plan), Some(request), _) => differences(request, plan),
            (_, _, Some(words)) if !said.contains(words) => vec![format!("expected the words \"{words}\" in: {said}")],
            _ => Vec::new(),
        };
        Trial { verdict: Some(verdict), message, failures }
    }

    /// A misspelt name is `unknown_tool` to everyone, so a case that expects as much would guard nothing.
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

    /// No switch matters but that of the tool called.
    fn catalog(&self, case: &Case, called: &str) -> Catalog {
        let enabled = [called.to_owned()].into_iter().filter(|name| match case.switches {
            Switches::On => true,
            Switches::Off => false,
            Switches::Initial => self.on_at_first.contains(name),
        });
        Catalog {
            revision: 0,
            definitions: self.definitions.clone(),
            enabled: enabled.collect(),
            read_only: case.read_only,
        }
    }

    fn caller(&self, case: &Case) -> Caller {
        Caller {
            workspace: self.workspace.clone(),
            user: case.user.clone(),
            admin: case.admin,
            token_id: String::new(),
            token_label: String::new(),
            scope: case.scope,
            surface: case.surface,
            kind: TokenKind::Api,
        }
    }
}

/// A confirmation is taken to follow its preview.
fn passage(plan: &Plan) -> &'static str {
    match plan.release {
        Some(Release::Approval) => "parks",
        Some(Release::LocalPreview | Release::RoutePreview) if !plan.confirmed => "preview",
        Some(Release::LocalPreview | Release::RoutePreview) | None => "runs",
    }
}

/// The path and query as the manifest's author sees them, without the upstream's own path.
fn below(upstream: &Upstream, uri: &Uri) -> String {
    let whole = uri.path_and_query().map_or("/", |whole| whole.as_str());
    whole.strip_prefix(upstream.settings.url.path().trim_end_matches('/')).unwrap_or(whole).into()
}

fn differences(expected: &ExpectedRequest, plan: &Plan) -> Vec<String> {
    let Some((upstream, request)) = &plan.request else {
        return vec!["this tool sends no request; remove `request`".into()];
    };
    let body = match request.body().as_str() {
        "" => Value::Null,
        // A form is compared as text.
        text => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    };
    let parts: [(_, Option<Value>, Value); 3] = [
        ("method", expected.method.clone().map(Into::into), request.method().as_str().into()),
        ("path", expected.path.clone().map(Into::into), below(upstream, request.uri()).into()),
        ("body", expected.body.clone(), body),
    ];
    let differing = parts.into_iter().filter_map(|(part, expected, actual)| {
        expected
            .filter(|expected| *expected != actual)
            .map(|expected| format!("expected the {part} {expected}, got {actual}"))
    });
    differing.collect()
}
