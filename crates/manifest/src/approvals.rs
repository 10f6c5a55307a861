//! What a manifest says about held calls: the object that is shown, who is asked, and who is told.

use indexmap::IndexMap;
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Arguments, CredentialParameter, Request,
    rule::split_get,
    template::{Findings, Mention, RESERVED, encoded_segments, scalar_text, written_placeholders},
};

/// What the name of a target's value starts with, after the `$` of a template.
pub const TARGET_PREFIX: &str = "target.";
/// As a field of a target, this names the header of the app's answer.
pub const ETAG: &str = "ETag";

/// The object that a tool acts on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// A path template, which may end in a constant query.
    pub get: String,
    /// On an MCP upstream, the read that `get` is the path of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<Request>>,
    /// Further parameters, which may take arguments.
    pub query: IndexMap<String, Value>,
    pub headers: IndexMap<String, Value>,
    pub credential: Option<CredentialParameter>,
    pub name: Option<String>,
    pub show: Vec<String>,
    /// Besides `name` and `show`.
    pub pin: Vec<String>,
    pub link: Option<Link>,
    pub may_be_absent: bool,
    /// Whether the call acts on something inside it, so that the request's fields are not its own.
    pub is_parent: bool,
}

impl Target {
    /// The read, without the constant query of `get`.
    pub(crate) fn request(&self) -> Request {
        if let Some(call) = &self.call {
            return (**call).clone();
        }
        let Self { query, headers, credential, .. } = self.clone();
        Request { query, headers, credential, ..split_get(&self.get).0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    /// A URL, with `{name}` for an argument.
    Template(String),
    /// The target's field that holds a URL.
    Field(String),
}

impl Link {
    /// `None` if an argument is not given.
    pub fn fill(template: &str, arguments: &Arguments) -> Option<String> {
        let filled = written_placeholders(template).map(|(constant, name)| {
            let text = |name| scalar_text(arguments.get(name)?);
            let value = match name.map(|name| (name, name.strip_suffix('*'))) {
                Some((_, Some(name))) => encoded_segments(&text(name)?)?,
                Some((name, None)) => utf8_percent_encode(&text(name)?, RESERVED).to_string(),
                None => String::new(),
            };
            Some(format!("{constant}{value}"))
        });
        filled.collect()
    }
}

impl Request {
    /// The fields of the target that it sends. Only a tool with a target has any.
    pub fn target_fields(&self) -> Vec<String> {
        let mentions = Findings::of(self, None).mentions.into_iter();
        let fields = mentions.filter_map(|(_, mention)| match mention {
            Mention::AsValue(name) => name.strip_prefix(TARGET_PREFIX).map(String::from),
            _ => None,
        });
        fields.collect()
    }
}

/// A rule that has people approve a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    /// A condition. Without one, the rule always applies.
    pub when: Option<String>,
    /// A group. Without one, the requester decides.
    pub approvers: Option<String>,
    pub count: u32,
    pub because: Option<String>,
}

/// Somewhere to send notifications. Each variable is one of gating's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel {
    pub url_variable: String,
    pub kind: ChannelKind,
    pub on: Vec<Occasion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelKind {
    Webhook { secret_variable: String },
    Slack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Pending,
    Decided,
    Unknown,
}

impl Occasion {
    pub const ALL: [Self; 3] = [Self::Pending, Self::Decided, Self::Unknown];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Decided => "decided",
            Self::Unknown => "unknown",
        }
    }
}
