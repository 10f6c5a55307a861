//! Reads the JSON-RPC messages with which a server answers one request.

use std::borrow::Cow;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::results::{mcp::Reply, without_lone_surrogates};

pub(super) enum Message<T> {
    /// The answer to the request.
    Response(Reply<T>),
    /// The server's own request. It holds the id as JSON.
    Request {
        id: String,
        is_ping: bool,
    },
    ToolsHaveChanged,
    /// Another notification, or the answer to something else.
    Other,
}

#[derive(Deserialize)]
struct Envelope<'a, T> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    result: Option<T>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl<T: DeserializeOwned> Message<T> {
    /// `None` if it is not JSON-RPC. An error with no id counts as the answer only if `takes_any_error`.
    pub fn read(text: &str, request: u64, takes_any_error: bool) -> Option<Self> {
        let text = Some(text.trim_start_matches('\u{feff}').trim_ascii()).filter(|text| text.starts_with('{'))?;
        let repaired = without_lone_surrogates(text);
        let Envelope { id, method, result, error } = serde_json::from_str(repaired.as_deref().unwrap_or(text)).ok()?;
        let is_ours = id.is_some_and(|id| id.get().trim_matches('"').parse() == Ok(request));
        Some(match (method.as_deref(), id, error, result) {
            (Some(method), Some(id), ..) => Self::Request { id: id.get().into(), is_ping: method == "ping" },
            (Some("notifications/tools/list_changed"), ..) => Self::ToolsHaveChanged,
            (Some(_), ..) => Self::Other,
            (None, _, Some(error), _) if is_ours || (takes_any_error && id.is_none()) => {
                Self::Response(Reply::Error(error.get().into()))
            }
            (None, _, None, Some(result)) if is_ours => {
                Self::Response(Reply::Result { result, is_damaged: repaired.is_some() })
            }
            (None, Some(_), ..) if !is_ours => Self::Other,
            _ if error.is_some() => Self::Other,
            _ => return None,
        })
    }
}
