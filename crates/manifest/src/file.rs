//! A file argument: `{ name, mediaType, base64 }`.

use std::{borrow::Cow, fmt};

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, general_purpose::PAD};
use mime::Mime;
use serde_json::{Value, json};

const KEYS: [&str; 3] = ["name", "mediaType", "base64"];
const MOST_NAME_BYTES: usize = 255;
pub(crate) const UNKNOWN_TYPE: &str = "application/octet-stream";
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent));

/// Its name and type are the caller's word.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub name: &'a str,
    pub media_type: &'a str,
    pub base64: &'a str,
}

impl<'a> File<'a> {
    /// `None` unless the value has `base64`, and nothing but text under a file's keys.
    pub fn of(value: &'a Value) -> Option<Self> {
        let members = value.as_object()?;
        let text = |key| members.get(key).and_then(Value::as_str);
        members.iter().all(|(key, value)| KEYS.contains(&key.as_str()) && value.is_string()).then_some(Self {
            name: text("name").unwrap_or("file"),
            media_type: text("mediaType").unwrap_or(UNKNOWN_TYPE),
            base64: text("base64")?,
        })
    }

    pub fn schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The file's name, with no folder." },
                "mediaType": { "type": "string", "description": "Such as image/png." },
                "base64": { "type": "string", "description": "The file's bytes, in base64." },
            },
            "required": KEYS,
            "additionalProperties": false,
        })
    }

    /// In bytes, once it is decoded.
    pub fn size(&self) -> usize {
        self.base64.split('\n').map(|line| line.trim_ascii().trim_end_matches('=').len()).sum::<usize>() * 3 / 4
    }

    /// Appends its bytes, if it can be sent. The error completes "argument `x` …".
    pub(crate) fn decode_into(&self, bytes: &mut Vec<u8>) -> Result<(), &'static str> {
        let breaks_out = |c: char| c.is_control() || matches!(c, '/' | '\\');
        if matches!(self.name.trim(), "" | "." | "..")
            || self.name.len() > MOST_NAME_BYTES
            || self.name.contains(breaks_out)
        {
            return Err("needs a file's `name` of 1 to 255 bytes, with no folder and no control character");
        }
        let is_type = |media_type: Mime| media_type.subtype() != "" && !self.media_type.contains('*');
        if self.media_type.len() > MOST_NAME_BYTES
            || !self.media_type.bytes().all(|byte| matches!(byte, b' '..=b'~'))
            || !self.media_type.parse().is_ok_and(is_type)
        {
            return Err("needs a `mediaType` such as `image/png`");
        }
        // The `base64` command breaks its lines.
        let unbroken: Cow<str> = if self.base64.contains('\n') {
            self.base64.split_ascii_whitespace().collect()
        } else {
            self.base64.into()
        };
        let decoded = BASE64.decode_vec(&*unbroken, bytes);
        decoded.or(Err(
            "has a `base64` that is not standard base64; give only the file's bytes, with no `data:` before them",
        ))
    }
}

/// What people are shown in place of its bytes.
impl fmt::Display for File<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<file {}, {}, {} bytes>", self.name, self.media_type, self.size())
    }
}
