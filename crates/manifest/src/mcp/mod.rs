//! A tool of an MCP server, and the pin that binds the manifest to the definition that a person reviewed.

use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::difference::differences;
use crate::{Request, arguments::canonical, template::RESERVED};

mod difference;

/// Stands for the method wherever a call to a server's tool is shown as a request.
pub const METHOD: &str = "CALL";
const PIN_PREFIX: &str = "sha256:";
/// The parts of a definition that say what a tool does. Icons and `_meta` do not.
const PINNED: [&str; 6] = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/// A built request carries it as an extension, and has the tool's arguments as its body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServerTool {
    pub name: String,
    pub pin: String,
}

impl ServerTool {
    /// `arguments` is a template. Without one, the call's own arguments are sent.
    pub(crate) fn request(self, arguments: Option<Value>) -> Request {
        let path = format!("/{}", utf8_percent_encode(&self.name, RESERVED));
        Request { method: METHOD.into(), path, body: arguments, call: Some(self), ..Request::default() }
    }
}

/// The order of keys makes no difference, and `null` counts as absent.
pub fn pin(definition: &Value) -> String {
    format!("{PIN_PREFIX}{}", hex::encode(toolgate_ids::sha256(canonical(&pinned_parts(definition)).as_bytes())))
}

/// What a pin covers, as JSON in ASCII, so that a manifest can keep it and hold nothing invisible.
pub fn copy_of(definition: &Value) -> String {
    let mut copy = String::new();
    for unit in pinned_parts(definition).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => copy.push(byte.into()),
            _ => copy.push_str(&format!("\\u{unit:04x}")),
        }
    }
    copy
}

/// The definition in a manifest's copy, if it is the one that is pinned.
pub fn reviewed(copy: &str, pinned: &str) -> Option<Value> {
    copy.parse().ok().filter(|definition| pin(definition) == pinned)
}

fn pinned_parts(definition: &Value) -> Value {
    PINNED.iter().filter_map(|key| Some((*key, definition.get(key).filter(|it| !it.is_null())?.clone()))).collect()
}

pub(crate) fn is_pin(text: &str) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix(PIN_PREFIX).is_some_and(|digits| digits.len() == 64 && digits.bytes().all(is_digit))
}
