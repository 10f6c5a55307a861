//! One tool. Its schema is compiled at first use, once per manifest.

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::{Arc, LazyLock, OnceLock},
};

use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_domain::{Effect, Risk, Scope, Surface};
use toolgate_ids::sha256;
use toolgate_manifest::{self as manifest, Arguments, Ask, Confirm, InputSchema, ResultShape, SendsTo};

use super::{
    Database,
    asks::Asks,
    built_in::BuiltIn,
    listed::{Listed, Shared},
    route::Route,
    rules::Rules,
    sending::Sending,
    target::ToolTarget,
};
use crate::{caller::Caller, refusal::Refusal};

pub struct Tool {
    pub name: String,
    pub title: String,
    pub description: String,
    pub domain: String,
    pub effect: Effect,
    pub least_scope: Scope,
    pub surfaces: Vec<Surface>,
    pub calls_per_minute: Option<u32>,
    pub audit_values: Vec<String>,
    pub input: Value,
    /// The importer's copy of an MCP tool's pinned definition.
    pub reviewed: Option<Box<str>>,
    pub kind: Kind,
    pub groups: Vec<String>,
    pub(crate) admin_only: bool,
    pub(crate) editions: Option<Vec<String>>,
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) asks: Option<Arc<Asks>>,
    target: Option<Box<ToolTarget>>,
    sending: Option<Box<Sending>>,
    holding: Option<Holding>,
    data_result: Option<Box<ResultShape>>,
    /// The schemas that `input` may refer to.
    pub(super) shared: Arc<Shared>,
    pub(super) listed: Listed,
    schema: OnceLock<Result<InputSchema, String>>,
}

/// What answers a tool's calls. No step before the request is built depends on it, so every kind gets the same checks.
pub enum Kind {
    Route(Box<Route>),
    SqlSchema(Arc<Database>),
    SqlQuery(Arc<Database>),
    Logs(IndexMap<String, PathBuf>),
    BuiltIn(BuiltIn),
}

/// What must happen before a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// toolgate previews the call, and the client confirms it.
    LocalPreview,
    /// The app's dry run is the preview, and the client confirms it.
    DryRun,
    /// A person approves the call.
    Approval,
}

impl Confirmation {
    /// Whether the client confirms, by repeating the call with `confirm: true`.
    pub fn is_two_phase(self) -> bool {
        self != Self::Approval
    }
}

/// What a tool has if its calls can be held: it is high risk, or has `ask` rules or `sends_to`.
struct Holding {
    confirm: Option<Confirm>,
    preview: Option<manifest::Preview>,
    /// A digest of the tool's and its upstream's definitions.
    definition: [u8; 32],
    /// A digest of `definition` and the shared schemas that the tool refers to.
    fingerprint: OnceLock<[u8; 32]>,
}

impl Tool {
    pub(super) fn from_manifest(name: String, mut tool: manifest::Tool, shared: Arc<Shared>, kind: Kind) -> Self {
        // Spelled out, so that a new kind must say whose rules it inherits and what else its fingerprint covers.
        let upstream = match &kind {
            Kind::Route(route) => Some(&route.upstream),
            Kind::SqlSchema(_) | Kind::SqlQuery(_) | Kind::Logs(_) | Kind::BuiltIn(_) => None,
        };
        // These change nothing about what a call does, so they stay out of the fingerprint.
        let reviewed = tool.imported.take().and_then(|note| note.definition).map(Into::into);
        tool.enabled = None;
        let groups = std::mem::take(&mut tool.groups);
        let asks = Asks::of(&tool.ask, upstream);
        let may_be_held = tool.effect.risk() == Risk::High || asks.is_some() || tool.sends_to.is_some();
        let holding = may_be_held.then(|| Holding {
            confirm: tool.confirm.clone(),
            preview: tool.preview.clone(),
            fingerprint: OnceLock::new(),
            definition: sha256(json!([tool, upstream.map(|upstream| &upstream.settings)]).to_string().as_bytes()),
        });
        let target = match (tool.target.take(), &kind) {
            (Some(target), Kind::Route(route)) => {
                Some(ToolTarget::new(*target, &route.request, route.upstream.clone()))
            }
            _ => None,
        };
        Self {
            name,
            holding,
            sending: tool.sends_to.take().map(|written| Box::new(Sending::new(written))),
            asks,
            target: target.map(Box::new),
            rules: Rules::of(&tool.require, upstream),
            least_scope: tool.least_scope(),
            title: tool.title.unwrap_or_default(),
            description: tool.description,
            domain: tool.domain.unwrap_or_default(),
            effect: tool.effect,
            surfaces: tool.surfaces,
            groups,
            admin_only: tool.admin,
            editions: tool.editions,
            calls_per_minute: tool.calls_per_minute,
            audit_values: tool.audit_values,
            input: tool.input,
            reviewed,
            data_result: tool.data_result,
            shared,
            listed: Listed::default(),
            schema: OnceLock::new(),
            kind,
        }
    }

    pub(super) fn built_in(built_in: BuiltIn) -> Self {
        let definition = built_in.definition();
        Self {
            reviewed: None,
            name: definition.name.into(),
            title: definition.title.into(),
            description: definition.description.into(),
            domain: "toolgate".into(),
            effect: Effect::Read,
            least_scope: Scope::Read,
            surfaces: definition.surfaces.into(),
            groups: Vec::new(),
            admin_only: false,
            editions: None,
            calls_per_minute: None,
            audit_values: Vec::new(),
            holding: None,
            sending: None,
            asks: None,
            target: None,
            rules: None,
            input: definition.input,
            data_result: None,
            shared: Arc::default(),
            listed: Listed::default(),
            schema: OnceLock::new(),
            kind: Kind::BuiltIn(built_in),
        }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.kind, Kind::BuiltIn(_))
    }

    pub fn route(&self) -> Option<&Route> {
        if let Kind::Route(route) = &self.kind { Some(route) } else { None }
    }

    /// Whether both its own `groups` and its upstream's let the caller see it.
    pub fn is_open_to(&self, caller: &Caller) -> bool {
        manifest::is_open_to(&self.groups, &caller.groups)
            && self.route().is_none_or(|route| route.upstream.settings.is_open_to(&caller.groups))
    }

    /// Whether the user could call it with a token of the right scope.
    pub(crate) fn is_within_role_of(&self, caller: &Caller) -> bool {
        let role = caller.role;
        role.highest_scope >= Some(self.least_scope) && self.is_open_to(caller) && (role.admin || !self.admin_only)
    }

    /// Whether a built-in tool may call this one.
    pub fn is_read_route(&self) -> bool {
        self.route().is_some() && !self.effect.changes_state()
    }

    /// What becomes of its answer.
    pub fn result(&self) -> &ResultShape {
        static DEFAULT: LazyLock<ResultShape> = LazyLock::new(ResultShape::default);
        self.route().map(|route| &route.result).or(self.data_result.as_deref()).unwrap_or(&DEFAULT)
    }

    /// Whether outsiders can write its answers, its errors and its dry runs.
    pub fn is_untrusted(&self) -> bool {
        self.result().is_untrusted(self.route().map(|route| &route.upstream.settings))
    }

    /// A target is read from another route than the tool's own, so `untrusted: false` on the tool does not cover it.
    pub fn has_untrusted_target(&self) -> bool {
        self.target().is_some_and(|target| target.upstream.settings.untrusted || self.is_untrusted())
    }

    pub fn sends_to(&self) -> Option<&SendsTo> {
        self.sending.as_ref().map(|sending| &sending.written)
    }

    /// Whether it sends things elsewhere, or is hard to undo.
    pub(crate) fn may_do_harm(&self) -> bool {
        self.sending.is_some() || self.effect.risk() == Risk::High
    }

    /// For a tool with `sends_to`, the names of the fields that its schema declares.
    pub(crate) fn declared_fields(&self) -> Option<&HashSet<String>> {
        Some(self.sending.as_ref()?.declared(|| self.whole_input()))
    }

    /// Whether it has the gate's own argument by which a cut list is read on.
    pub fn takes_skip(&self) -> bool {
        !self.effect.changes_state() && !self.is_built_in()
    }

    /// The title, or the name if there is none.
    pub fn heading(&self) -> &str {
        if self.title.is_empty() { &self.name } else { &self.title }
    }

    /// The manifest's text for previews and cards.
    pub fn preview(&self) -> Option<&manifest::Preview> {
        self.holding.as_ref()?.preview.as_ref()
    }

    pub fn target(&self) -> Option<&ToolTarget> {
        self.target.as_deref()
    }

    /// Its upstream's, and then its own.
    pub fn ask_rules(&self) -> &[Ask] {
        self.asks.as_ref().map_or(&[], |asks| &asks.written)
    }

    /// `input`, with the shared schemas that it refers to. It is not cached, as many tools may refer to large ones.
    fn whole_input(&self) -> Value {
        self.shared.written.complete(&self.input)
    }

    pub fn check_schema(&self, arguments: &Arguments) -> Result<(), Refusal> {
        let schema =
            self.schema.get_or_init(|| InputSchema::compile(&self.whole_input()).map_err(|error| error.to_string()));
        schema.as_ref().map_err(Refusal::broken_catalog)?.check(arguments).map_err(Refusal::invalid)
    }

    /// What a held call is bound to. It is empty for a tool that is never held, so no held call matches one.
    pub fn fingerprint(&self) -> &[u8] {
        let Some(Holding { definition, fingerprint, .. }) = &self.holding else { return &[] };
        fingerprint.get_or_init(|| sha256(json!([definition, self.whole_input()]).to_string().as_bytes()))
    }

    /// Whether the app takes `confirm` in the request's body. Only a route can.
    pub(crate) fn has_dry_run(&self) -> bool {
        self.route().is_some() && self.holding.as_ref().is_some_and(|it| it.confirm == Some(Confirm::Route))
    }

    /// Whether a call of it can park there, whatever its caller has read.
    pub(crate) fn may_park_on(&self, surface: Surface) -> bool {
        self.surfaces.contains(&surface)
            && (self.asks.is_some() || self.own_confirmation_on(surface) == Some(Confirmation::Approval))
    }

    pub(crate) fn takes_confirm_on(&self, surface: Surface) -> bool {
        self.own_confirmation_on(surface).is_some_and(Confirmation::is_two_phase)
    }

    /// What every call needs. A rule with a condition may ask for more.
    pub(crate) fn confirmation_on(&self, surface: Surface) -> Option<Confirmation> {
        let always_asks = self.ask_rules().iter().any(|rule| rule.when.is_none());
        always_asks.then_some(Confirmation::Approval).or_else(|| self.own_confirmation_on(surface))
    }

    fn own_confirmation_on(&self, surface: Surface) -> Option<Confirmation> {
        match (surface, &self.holding.as_ref().filter(|_| self.effect.risk() == Risk::High)?.confirm) {
            (Surface::Assistant, _) | (Surface::Mcp, Some(Confirm::Human) | None) => Some(Confirmation::Approval),
            (Surface::Mcp, Some(Confirm::Route)) if self.has_dry_run() => Some(Confirmation::DryRun),
            (Surface::Mcp, Some(Confirm::Local | Confirm::Route)) => Some(Confirmation::LocalPreview),
            (Surface::Mcp, Some(Confirm::Exempt(_))) => None,
        }
    }
}
