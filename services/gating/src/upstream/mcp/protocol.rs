//! Writes requests in either protocol: 2026-07-28, where each describes itself, and the earlier ones, with a session.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use crate::results::json_members;

pub(super) const NEWEST: &str = "2026-07-28";
/// Newest first.
pub(super) const WITH_SESSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// No capability is declared, so a server has no right to ask for input.
const META: &str = concat!(
    r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientCapabilities":{},"#,
    r#""io.modelcontextprotocol/clientInfo":{"name":"toolgate","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}}"#,
);
const MOST_MIRRORED: usize = 64;

/// How one user speaks to a server.
pub(super) enum Dialect {
    Newest,
    /// Before the server has answered `initialize`.
    Opening,
    Session {
        version: &'static str,
        id: Option<HeaderValue>,
    },
}

pub(super) struct Request {
    pub id: u64,
    pub headers: HeaderMap,
    pub body: String,
}

/// An argument that the tool's schema marks `x-mcp-header`, so that proxies can route by it.
pub(super) struct Mirrored {
    keys: Vec<String>,
    header: HeaderName,
}

impl Dialect {
    pub fn has_session(&self) -> bool {
        matches!(self, Self::Session { id: Some(_), .. })
    }

    /// Those that every message has.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(12);
        match self {
            Self::Newest => headers.extend([(VERSION, HeaderValue::from_static(NEWEST))]),
            Self::Opening => {}
            Self::Session { version, id } => {
                headers.insert(VERSION, HeaderValue::from_static(version));
                headers.extend(id.clone().map(|id| (SESSION_ID, id)));
            }
        }
        headers
    }

    /// `members` are those of `params`, as JSON with no braces around them.
    pub fn request(&self, method: &'static str, members: &[&str]) -> Request {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let (id, mut headers) = (LAST_ID.fetch_add(1, Relaxed) + 1, self.headers());
        let mut body = String::with_capacity(400 + members.iter().map(|part| part.len()).sum::<usize>());
        body.extend([r#"{"jsonrpc":"2.0","id":"#, &id.to_string(), r#","method":""#, method, r#"","params":{"#]);
        body.extend(members.iter().copied());
        if let Self::Newest = self {
            headers.insert(METHOD, HeaderValue::from_static(method));
            body.extend([if members.is_empty() { "" } else { "," }, META]);
        }
        body.push_str("}}");
        Request { id, headers, body }
    }

    /// `arguments` is a JSON object.
    pub fn call(&self, tool: &str, arguments: &str, mirrored: &[Mirrored]) -> Request {
        let name = Value::from(tool).to_string();
        let mut request = self.request("tools/call", &[r#""name":"#, &name, r#","arguments":"#, arguments]);
        if let Self::Newest = self {
            request.headers.extend(header_value(tool).map(|name| (NAME, name)));
            request.headers.extend(mirrored.iter().filter_map(|it| Some((it.header.clone(), it.value_in(arguments)?))));
        }
        request
    }
}

pub(super) fn initialize() -> Request {
    let client = json!({ "name": "toolgate", "version": env!("CARGO_PKG_VERSION") }).to_string();
    let [version, ..] = WITH_SESSIONS;
    Dialect::Opening
        .request("initialize", &[r#""protocolVersion":""#, version, r#"","capabilities":{},"clientInfo":"#, &client])
}

impl Mirrored {
    pub fn all_in(definition: &Value) -> Vec<Self> {
        let (mut found, mut open) =
            (Vec::new(), Vec::from_iter(definition.get("inputSchema").map(|it| (Vec::new(), it))));
        while let Some((keys, schema)) = open.pop().filter(|_| found.len() < MOST_MIRRORED) {
            let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
            open.extend(properties.map(|(key, inner)| ([&keys[..], &[key.as_str()]].concat(), inner)));
            let name = schema.get("x-mcp-header").and_then(Value::as_str);
            let header = name.and_then(|name| format!("mcp-param-{name}").parse().ok());
            found.extend(header.map(|header| Self { keys: keys.into_iter().map(String::from).collect(), header }));
        }
        found
    }

    fn value_in(&self, arguments: &str) -> Option<HeaderValue> {
        let member = |json, key: &String| json_members(json).find(|(name, _)| name == key).map(|(_, value)| value);
        match self.keys.iter().try_fold(arguments, member)? {
            json if json.starts_with('"') => header_value(&serde_json::from_str::<String>(json).ok()?),
            json if json == "null" || json.starts_with(['{', '[']) => None,
            scalar => header_value(scalar),
        }
    }
}

fn header_value(text: &str) -> Option<HeaderValue> {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !looks_encoded;
    if is_plain { text.parse().ok() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).parse().ok() }
}
