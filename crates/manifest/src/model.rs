//! A checked manifest, with every default filled in. Its serde form is what the registry stores.

use std::{fmt, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{
    Ask, AssistantSettings, Channel, DataSources, DataTool, Effect, Groups, Identity, Mask, ResultShape, Scope,
    SendsTo, SharedSchemas, SignUp, Styles, Surface, Target, Trust,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub workspace: String,
    pub edition: Option<String>,
    pub limits: Limits,
    pub audit: AuditSettings,
    pub assistant: AssistantSettings,
    pub upstreams: IndexMap<String, Upstream>,
    #[serde(default)]
    pub schemas: SharedSchemas,
    #[serde(default)]
    pub sources: DataSources,
    #[serde(default, skip_serializing_if = "Groups::is_empty")]
    pub groups: Groups,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_up: Option<SignUp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<Channel>,
    #[serde(default, skip_serializing_if = "Trust::is_default")]
    pub trust: Trust,
    pub tools: IndexMap<String, Tool>,
}

impl Manifest {
    /// The newest [`Self::format`] that this toolgate enforces.
    pub const FORMAT: u32 = 5;

    /// The oldest format that has all of its restrictions. An older reader would pass over unknown keys.
    pub fn format(&self) -> u32 {
        if self.upstreams.values().any(Upstream::is_mcp) || self.tools.values().any(Tool::sends_files_or_paths) {
            return 5;
        }
        if self.can_expose() {
            return 4;
        }
        if self.upstreams.values().any(|upstream| !upstream.ask.is_empty())
            || self.tools.values().any(|tool| tool.target.is_some() || !tool.ask.is_empty())
            || !self.notify.is_empty()
        {
            return 3;
        }
        let mut lists = self.upstreams.values().map(|it| &it.groups).chain(self.tools.values().map(|it| &it.groups));
        if self.groups.is_empty() && lists.all(Vec::is_empty) { 1 } else { 2 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The limit on calls, per token.
    pub calls_per_minute: u32,
    /// The limit on messages, per user across all their chats.
    pub assistant_messages: Window,
    pub approval_ttl: Duration,
    /// A caller who may call more tools than this is given a few with which to find and call them.
    pub listed_tools: u32,
    /// The size at which an answer is cut for a model.
    pub answer_bytes: u32,
    pub budgets: Vec<Budget>,
}

impl Limits {
    /// The budget that every user has, over all their tokens.
    pub fn changes_per_day(&self) -> u32 {
        self.calls_per_minute.saturating_mul(100)
    }

    pub fn budgets_for(&self, effect: Effect) -> impl Iterator<Item = &Budget> {
        self.budgets.iter().filter(move |budget| budget.effects.contains(&effect))
    }
}

/// How many calls with any of these effects one user may make, over all their tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub effects: Vec<Effect>,
    pub count: u32,
    pub per: Duration,
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effects: Vec<_> = self.effects.iter().map(|effect| effect.name()).collect();
        let calls = if self.count == 1 { "call" } else { "calls" };
        write!(f, "{} {} {calls} in {}", self.count, effects.join(" or "), crate::error::written_duration(self.per))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub count: u32,
    pub per: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditSettings {
    pub arguments: ArgumentDetail,
    /// How many actions that change state are kept. As many other actions are kept too.
    pub keep: u64,
    /// No change younger than this is trimmed, whatever `keep` says.
    pub keep_for: Duration,
    /// Whether a change's method and path are recorded.
    pub targets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentDetail {
    Names,
    Full,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub url: Url,
    #[serde(default, skip_serializing_if = "Protocol::is_http")]
    pub protocol: Protocol,
    pub timeout: Duration,
    /// How many requests one gating replica may have in flight to this upstream.
    pub max_concurrent: u32,
    /// A PEM file on gating's machine, whose CAs are trusted for it in place of the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_file: Option<std::path::PathBuf>,
    /// Whether it is spoken to in HTTP/2 without asking first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub http2: bool,
    pub identity: Identity,
    /// The route on which the app gives its own account of a user's privileges.
    pub privileges: Option<Privileges>,
    /// Rules that each of its tools must meet before its own.
    #[serde(default)]
    pub require: Vec<crate::Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Ask>,
    /// Personal data to hide in the answers of all its tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mask: Vec<Mask>,
    /// Whether outsiders can write what it answers. A tool's `result` may say otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub untrusted: bool,
    /// Unless it is empty, its tools are hidden from everyone who is in none of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Http,
    Mcp,
}

impl Protocol {
    fn is_http(&self) -> bool {
        *self == Self::Http
    }
}

impl Upstream {
    pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
    pub(crate) const DEFAULT_MAX_CONCURRENT: u32 = 1024;

    /// An MCP server that is told of no user, with every default.
    pub fn of_server(url: Url) -> Self {
        Self {
            url,
            protocol: Protocol::Mcp,
            timeout: Self::DEFAULT_TIMEOUT,
            max_concurrent: Self::DEFAULT_MAX_CONCURRENT,
            ca_file: None,
            http2: false,
            identity: Identity::None,
            privileges: None,
            require: Vec::new(),
            ask: Vec::new(),
            mask: Vec::new(),
            untrusted: false,
            groups: Vec::new(),
        }
    }

    pub fn is_mcp(&self) -> bool {
        self.protocol == Protocol::Mcp
    }

    /// Scheme, host and port.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// What each user's stored credential is bound to, if it takes one: all the places it goes, with no white space.
    pub fn credential_binding(&self) -> Option<String> {
        match &self.identity {
            Identity::Credential { .. } => Some(self.origin()),
            Identity::Oauth(client) => {
                let id: String = url::form_urlencoded::byte_serialize(client.client_id.as_bytes()).collect();
                Some(format!("{}|{}|{id}", self.origin(), client.token_url))
            }
            Identity::Assertion { .. } | Identity::Impersonate(_) | Identity::Shared { .. } | Identity::None => None,
        }
    }

    pub fn is_open_to(&self, member_of: &[String]) -> bool {
        is_open_to(&self.groups, member_of)
    }
}

/// Whether a tool or an upstream with these `groups` is shown to a user.
pub fn is_open_to(groups: &[String], member_of: &[String]) -> bool {
    groups.is_empty() || groups.iter().any(|group| member_of.contains(group))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Privileges {
    /// A read with no arguments.
    pub request: Request,
    pub result: ResultShape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub title: Option<String>,
    pub description: String,
    pub domain: Option<String>,
    pub effect: Effect,
    pub surfaces: Vec<Surface>,
    pub confirm: Option<Confirm>,
    pub preview: Option<Preview>,
    pub admin: bool,
    /// `None` means every edition.
    pub editions: Option<Vec<String>>,
    /// The tool's own rate limit, per user.
    pub calls_per_minute: Option<u32>,
    /// JSON Schema 2020-12, with `type: object` and `properties` at its root. It may refer to shared schemas.
    pub input: Value,
    pub kind: ToolKind,
    /// The `result` of a database or log tool. A route has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_result: Option<Box<ResultShape>>,
    pub audit_values: Vec<String>,
    #[serde(default)]
    pub require: Vec<crate::Rule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Box<Target>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Ask>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sends_to: Option<SendsTo>,
    #[serde(default)]
    pub imported: Option<Imported>,
    /// Unless it is empty, the tool is hidden from everyone who is in none of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Where `apply` puts its switch, if the manifest says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
}

/// The importer's note of where a tool came from. It changes no behaviour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// `METHOD /path`
    pub operation: String,
    pub digest: String,
    /// A copy of what an MCP tool's pin covers, from which a change is described.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Route(Box<Route>),
    Data(DataTool),
}

/// One of an app's routes or of an MCP server's tools, and what to make of its answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub upstream: String,
    pub request: Request,
    pub result: ResultShape,
}

impl Tool {
    pub fn route(&self) -> Option<&Route> {
        match &self.kind {
            ToolKind::Route(route) => Some(route),
            ToolKind::Data(_) => None,
        }
    }

    pub fn result(&self) -> Option<&ResultShape> {
        self.route().map(|route| &route.result).or(self.data_result.as_deref())
    }

    fn sends_files_or_paths(&self) -> bool {
        let Some(Route { request, .. }) = self.route() else { return false };
        let target = self.target.iter().map(|target| &target.get);
        let mut paths = self.require.iter().flat_map(|rule| &rule.get).chain(target).chain([&request.path]);
        request.multipart.is_some()
            || request.text.is_some()
            || request.file.is_some()
            || paths.any(|it| it.contains("*}"))
    }

    pub fn least_scope(&self) -> Scope {
        if self.admin { Scope::Full } else { self.effect.least_scope() }
    }

    pub fn is_in_edition(&self, edition: Option<&str>) -> bool {
        self.editions.as_ref().is_none_or(|editions| editions.iter().any(|listed| Some(listed.as_str()) == edition))
    }

    pub fn on_at_first(&self) -> bool {
        self.enabled.unwrap_or(self.is_harmless())
    }

    /// Whether it is a read that any member may make, and so needs nobody's consent.
    pub fn is_harmless(&self) -> bool {
        !self.effect.changes_state() && !self.admin
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirm {
    Local,
    Route,
    Human,
    /// Holds the reason that the manifest gives for the exemption.
    Exempt(String),
}

impl Confirm {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Route => "route",
            Self::Human => "human",
            Self::Exempt(_) => "exempt",
        }
    }
}

/// The words of a local preview. `{name}` stands for an argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub summary: Option<String>,
    pub effects: Vec<String>,
}

/// A request template as the manifest spells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// In upper case.
    pub method: String,
    pub path: String,
    pub query: IndexMap<String, Value>,
    pub headers: IndexMap<String, Value>,
    pub body: Option<Value>,
    /// A form-encoded body, in place of `body`.
    #[serde(default)]
    pub form: Option<IndexMap<String, Value>>,
    /// The parts of a `multipart/form-data` body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multipart: Option<IndexMap<String, Value>>,
    /// `$name` or a constant, sent as the whole body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// `$name` of a file, whose bytes are the whole body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Set on an MCP upstream, where `body` is the template of the tool's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<crate::mcp::ServerTool>,
    #[serde(default)]
    pub styles: Styles,
    /// Whether a `body` that no argument has filled is not sent at all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub omit_empty_body: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<crate::CredentialParameter>,
}

impl Request {
    /// The parameters of the query and the form, which many apps read as one set.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.query.iter().chain(self.form.iter().flatten())
    }
}
