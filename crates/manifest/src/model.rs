//! A checked manifest, with every default filled in. Its serde form is what the registry stores.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::{AssistantSettings, Effect, Scope, Surface};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub workspace: String,
    pub edition: Option<String>,
    pub limits: Limits,
    pub audit: AuditSettings,
    pub assistant: AssistantSettings,
    pub upstreams: IndexMap<String, Upstream>,
    pub tools: IndexMap<String, Tool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Per token.
    pub calls_per_minute: u32,
    /// Per user, across all their chats.
    pub assistant_messages: Window,
    pub approval_ttl: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub count: u32,
    pub per: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditSettings {
    pub arguments: ArgumentDetail,
    /// Actions that change state, and as many others.
    pub keep: u64,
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
    pub timeout: Duration,
    pub identity: Identity,
    /// The route on which the app gives its own account of a user's privileges.
    pub privileges: Option<Privileges>,
}

impl Upstream {
    /// Scheme, host and port: what a stored credential is bound to.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Privileges {
    /// A GET with no arguments.
    pub request: Request,
    pub result: ResultShape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Identity {
    /// The user's stored credential, in `header` (lower case), after `scheme` if there is one.
    Credential {
        header: String,
        scheme: Option<String>,
    },
    Assertion {
        audience: String,
    },
    None,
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
    /// `None` stands for all of them.
    pub editions: Option<Vec<String>>,
    /// Per user.
    pub calls_per_minute: Option<u32>,
    /// JSON Schema 2020-12, with `type: object` and `properties` at its root.
    pub input: Value,
    pub upstream: String,
    pub request: Request,
    pub result: ResultShape,
    pub audit_values: Vec<String>,
}

impl Tool {
    pub fn least_scope(&self) -> Scope {
        if self.admin { Scope::Full } else { self.effect.least_scope() }
    }

    pub fn on_at_first(&self) -> bool {
        !self.effect.changes_state() && !self.admin
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirm {
    Local,
    Route,
    Human,
    /// Holds the written reason.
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// In upper case.
    pub method: String,
    pub path: String,
    pub query: IndexMap<String, Value>,
    pub headers: IndexMap<String, Value>,
    pub body: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultShape {
    pub fields: Option<FieldFilter>,
    /// Whether the app's 403 and 404 are both answered with `[]`.
    pub forbidden_is_empty: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldFilter {
    Keep(Vec<String>),
    Drop(Vec<String>),
}
