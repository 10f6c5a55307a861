//! One tool as the gate holds it. Its schema and template are compiled at first use, once per manifest.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolgate_manifest::{self as manifest, Arguments, Effect, InputSchema, RequestTemplate, Risk, Scope, Surface};
use toolgate_proto as pb;

use crate::{
    built_in::BuiltIn,
    caller::wire,
    refusal::{Refusal, unavailable},
};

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
    pub input: Value,
    pub schema: OnceLock<Result<InputSchema, String>>,
    pub kind: Kind,
}

pub(crate) enum Kind {
    Route(Box<Route>),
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
}

impl Tool {
    pub(crate) fn from_manifest(name: String, tool: manifest::Tool, upstream: Arc<Upstream>) -> Self {
        Self {
            name,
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
            schema: OnceLock::new(),
            kind: Kind::Route(Box::new(Route::new(upstream, tool.request, tool.result))),
        }
    }

    pub(crate) fn check_schema(&self, arguments: &Arguments) -> Result<(), Refusal> {
        let schema = self.schema.get_or_init(|| InputSchema::compile(&self.input).map_err(|error| error.to_string()));
        schema.as_ref().map_err(|cause| unavailable("catalog", cause))?.check(arguments).map_err(Refusal::invalid)
    }

    pub(crate) fn asks_first(&self) -> bool {
        self.effect.risk() == Risk::High
    }

    pub(crate) fn listing(&self) -> pb::Tool {
        let mut schema = self.input.clone();
        if let Some(root) = schema.as_object_mut() {
            root.insert("additionalProperties".into(), false.into());
        }
        pb::Tool {
            name: self.name.clone(),
            title: self.title.clone(),
            description: self.description.clone(),
            domain: self.domain.clone(),
            effect: wire::<pb::Effect>(self.effect.name()),
            input_schema_json: schema.to_string(),
            read_only: !self.effect.changes_state(),
            destructive: self.effect.risk() == Risk::High,
        }
    }
}

impl Route {
    pub(crate) fn new(upstream: Arc<Upstream>, request: manifest::Request, result: manifest::ResultShape) -> Self {
        Self { upstream, result, request, template: OnceLock::new() }
    }

    /// The request for these arguments, with no identity on it yet.
    pub(crate) fn build(&self, arguments: &Arguments) -> Result<http::Request<String>, Refusal> {
        let compile = || RequestTemplate::compile(&self.request, &self.upstream.settings).map_err(|e| e.to_string());
        let template = self.template.get_or_init(compile).as_ref().map_err(|cause| unavailable("catalog", cause))?;
        template.build(arguments).map_err(Refusal::invalid)
    }
}
