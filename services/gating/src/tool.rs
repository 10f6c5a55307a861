//! One tool as the gate holds it. Its schema and template are compiled at first use, once per manifest.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{HeaderValue, header::CONTENT_TYPE};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_ids::sha256;
use toolgate_manifest::{
    self as manifest, Arguments, Confirm, Effect, InputSchema, RequestTemplate, Risk, Scope, SharedSchemas, Surface,
};
use toolgate_proto as pb;
use toolgate_rpc::Reloading;

use crate::{
    app_client::{AppClient, NoReply},
    built_in::BuiltIn,
    caller::wire,
    data::Data,
    held::wording,
    refusal::{Refusal, unavailable},
    rules::Rules,
    seats::Seats,
};

const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Tool {
    pub name: String,
    pub title: String,
    pub description: String,
    pub domain: String,
    pub effect: Effect,
    pub least_scope: Scope,
    pub surfaces: Vec<Surface>,
    pub admin_only: bool,
    pub editions: Option<Vec<String>>,
    pub calls_per_minute: Option<u32>,
    pub audit_values: Vec<String>,
    pub rules: Option<Arc<Rules>>,
    /// Set exactly for high-risk tools.
    pub guard: Option<Guard>,
    pub input: Value,
    /// What `input` may refer to.
    pub shared: Arc<SharedSchemas>,
    pub schema: OnceLock<Result<InputSchema, String>>,
    pub kind: Kind,
}

pub(crate) struct Guard {
    pub confirm: Option<Confirm>,
    pub preview: Option<manifest::Preview>,
    /// A digest of the tool's and its upstream's definitions.
    definition: [u8; 32],
    /// The same with the shared schemas that the tool reaches. A held call is bound to it.
    fingerprint: OnceLock<[u8; 32]>,
}

/// What must happen before a high-risk call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    LocalPreview,
    RoutePreview,
    Approval,
}

impl Release {
    pub(crate) fn is_two_phase(self) -> bool {
        self != Self::Approval
    }
}

pub(crate) enum Kind {
    Route(Box<Route>),
    Data(Data),
    BuiltIn(BuiltIn),
}

/// One of the app's routes, and what to make of its answer.
pub(crate) struct Route {
    pub upstream: Arc<Upstream>,
    pub result: manifest::ResultShape,
    request: manifest::Request,
    template: OnceLock<Result<RequestTemplate, String>>,
}

pub(crate) struct Upstream {
    pub name: String,
    pub origin: String,
    pub settings: manifest::Upstream,
    pub seats: Seats,
    own_client: Option<Reloading<AppClient, 1>>,
    last_warning: Mutex<Option<Instant>>,
}

impl Upstream {
    pub(crate) fn new(name: String, settings: manifest::Upstream) -> Self {
        let seats = Seats::new(name.clone(), settings.max_concurrent);
        let own_client = settings.ca_file.clone().map(|file| Reloading::new([("ca_file", file)], AppClient::trusting));
        Self { name, origin: settings.origin(), settings, seats, own_client, last_warning: Mutex::default() }
    }

    /// With a `ca_file` it has its own, so that no other upstream shares its trust or its connections.
    pub(crate) fn client<'a>(&self, usual: &'a AppClient) -> Result<Cow<'a, AppClient>, NoReply> {
        let Some(own) = &self.own_client else { return Ok(Cow::Borrowed(usual)) };
        own.get().map(Cow::Owned).map_err(|error| {
            self.warn_unreachable(&format!("{error:#}"));
            NoReply::NeverSent("its `ca_file` cannot be used".into())
        })
    }

    /// Tells the operator, but not on every call.
    pub(crate) fn warn_unreachable(&self, cause: &str) {
        let mut last = self.last_warning.lock();
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(upstream = self.name, origin = self.origin, cause, "an app cannot be reached");
        }
    }
}

impl Tool {
    pub(crate) fn from_manifest(
        name: String,
        mut tool: manifest::Tool,
        shared: Arc<SharedSchemas>,
        kind: Kind,
    ) -> Self {
        let upstream = if let Kind::Route(route) = &kind { Some(&route.upstream) } else { None };
        // The importer's note is no part of what a held call is bound to.
        tool.imported = None;
        let guard = (tool.effect.risk() == Risk::High).then(|| Guard {
            confirm: tool.confirm.clone(),
            preview: tool.preview.clone(),
            fingerprint: OnceLock::new(),
            definition: sha256(json!([tool, upstream.map(|upstream| &upstream.settings)]).to_string().as_bytes()),
        });
        Self {
            name,
            guard,
            rules: Rules::of(&tool.require, upstream),
            least_scope: tool.least_scope(),
            title: tool.title.unwrap_or_default(),
            description: tool.description,
            domain: tool.domain.unwrap_or_default(),
            effect: tool.effect,
            surfaces: tool.surfaces,
            admin_only: tool.admin,
            editions: tool.editions,
            calls_per_minute: tool.calls_per_minute,
            audit_values: tool.audit_values,
            input: tool.input,
            shared,
            schema: OnceLock::new(),
            kind,
        }
    }

    /// `input`, with the shared schemas that it reaches. It is not kept, since many tools may reach the same large ones.
    pub(crate) fn whole_input(&self) -> Value {
        self.shared.complete(&self.input)
    }

    pub(crate) fn check_schema(&self, arguments: &Arguments) -> Result<(), Refusal> {
        let schema =
            self.schema.get_or_init(|| InputSchema::compile(&self.whole_input()).map_err(|error| error.to_string()));
        schema.as_ref().map_err(|cause| unavailable("catalog", cause))?.check(arguments).map_err(Refusal::invalid)
    }

    /// `None` if a call from this surface runs at once.
    pub(crate) fn release(&self, surface: Surface) -> Option<Release> {
        match (surface, &self.guard.as_ref()?.confirm) {
            (Surface::Assistant, _) | (Surface::Mcp, Some(Confirm::Human) | None) => Some(Release::Approval),
            (Surface::Mcp, Some(Confirm::Local)) => Some(Release::LocalPreview),
            (Surface::Mcp, Some(Confirm::Route)) => Some(Release::RoutePreview),
            (Surface::Mcp, Some(Confirm::Exempt(_))) => None,
        }
    }

    /// Empty for a low-risk tool, so that a call held for a high-risk one never matches it.
    pub(crate) fn fingerprint(&self) -> &[u8] {
        let Some(guard) = &self.guard else { return &[] };
        guard.fingerprint.get_or_init(|| sha256(json!([guard.definition, self.whole_input()]).to_string().as_bytes()))
    }

    pub(crate) fn heading(&self) -> &str {
        if self.title.is_empty() { &self.name } else { &self.title }
    }

    /// The request that really does it, with no identity on it yet.
    pub(crate) fn request(&self, route: &Route, arguments: &Arguments) -> Result<http::Request<String>, Refusal> {
        match self.guard.as_ref().and_then(|guard| guard.confirm.as_ref()) {
            Some(Confirm::Route) => route.build_with_confirm(arguments, true),
            _ => route.build(arguments),
        }
    }

    pub(crate) fn listing(&self, surface: Surface) -> pb::Tool {
        let release = self.release(surface);
        let mut schema = self.whole_input();
        if release.is_some_and(Release::is_two_phase)
            && let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut)
        {
            properties.insert("confirm".into(), json!({ "type": "boolean", "description": wording::CONFIRM_ARGUMENT }));
        }
        if let Some(root) = schema.as_object_mut() {
            root.insert("additionalProperties".into(), false.into());
        }
        pb::Tool {
            name: self.name.clone(),
            title: self.title.clone(),
            description: match release {
                Some(release) => {
                    format!("{}\n\n{}", self.description.trim_end(), wording::how_it_asks(release, surface))
                }
                None => self.description.clone(),
            },
            domain: self.domain.clone(),
            effect: wire::<pb::Effect>(self.effect.name()),
            input_schema_json: schema.to_string(),
            read_only: !self.effect.changes_state(),
            destructive: self.effect.risk() == Risk::High,
            asks_first: release.is_some(),
            wraps: false,
        }
    }
}

impl Route {
    pub(crate) fn new(upstream: Arc<Upstream>, request: manifest::Request, result: manifest::ResultShape) -> Self {
        Self { upstream, result, request, template: OnceLock::new() }
    }

    pub(crate) fn query(&self) -> &indexmap::IndexMap<String, Value> {
        &self.request.query
    }

    /// The request for these arguments, with no identity on it yet.
    pub(crate) fn build(&self, arguments: &Arguments) -> Result<http::Request<String>, Refusal> {
        let compile = || RequestTemplate::compile(&self.request, &self.upstream.settings).map_err(|e| e.to_string());
        let template = self.template.get_or_init(compile).as_ref().map_err(|cause| unavailable("catalog", cause))?;
        template.build(arguments).map_err(Refusal::invalid)
    }

    /// The same, with `confirm` in its JSON body, for a route that has a dry run.
    pub(crate) fn build_with_confirm(
        &self,
        arguments: &Arguments,
        confirm: bool,
    ) -> Result<http::Request<String>, Refusal> {
        let mut request = self.build(arguments)?;
        let mut body: Map<_, _> = match request.body().as_str() {
            "" => Map::new(),
            body => {
                serde_json::from_str(body).map_err(|_| Refusal::invalid("this tool's body must be a JSON object"))?
            }
        };
        body.insert("confirm".into(), confirm.into());
        *request.body_mut() = Value::Object(body).to_string();
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        Ok(request)
    }
}
