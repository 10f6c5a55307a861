//! A `multipart/form-data` body (RFC 7578). No value can end its part or begin another.

use http::HeaderValue;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Findings;
use super::value::{Leaf, Parameter, scalar_text};
use crate::error::quoted;
use crate::{ArgumentError, Arguments, File};

const MOST_PARTS: usize = 1000;
const MOST_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(super) struct Parts(Vec<(String, Parameter)>);

pub(super) struct Written {
    pub bytes: Vec<u8>,
    pub media_type: HeaderValue,
    /// A JSON object of the parts, with each file's name, type and size in its place.
    pub description: String,
}

impl Parts {
    pub fn compile(parts: &IndexMap<String, Value>, findings: &mut Findings) -> Self {
        let compile = |(name, value): (&String, &Value)| {
            findings.under(name, |findings| {
                findings.refuse_method_override(name);
                if name.is_empty() || name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')) {
                    findings
                        .fault(format!("{} cannot name a part; use no quote, backslash or line break", quoted(name)));
                }
                (name.clone(), Parameter::compile(value, findings))
            })
        };
        Self(parts.iter().map(compile).collect())
    }

    pub fn write(&self, arguments: &Arguments) -> Result<Written, ArgumentError> {
        // It is drawn after the arguments are fixed, so none of them can hold it.
        let boundary = format!("{:032x}", rand::random::<u128>());
        let (mut bytes, mut description, mut count) = (Vec::new(), Map::new(), 0);
        for (name, values) in &self.0 {
            let mut shown = Vec::new();
            for (leaf, value) in values.given(arguments) {
                let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for item in items.iter().filter(|item| !item.is_null()) {
                    let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
                    bytes.extend(head.as_bytes());
                    shown.push(write_part(item, leaf, &mut bytes)?);
                    bytes.extend(b"\r\n");
                    count += 1;
                    if count > MOST_PARTS || bytes.len() > MOST_BYTES {
                        return Err(leaf.refusal("takes the body over the limit of 1,000 parts or 16 MiB"));
                    }
                }
            }
            let shown = if shown.len() > 1 { Some(shown.into()) } else { shown.pop() };
            description.extend(shown.map(|shown| (name.clone(), shown)));
        }
        bytes.extend(format!("--{boundary}--\r\n").as_bytes());
        let media_type = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
        let media_type = media_type.map_err(|error| ArgumentError(error.to_string()))?;
        Ok(Written { bytes, media_type, description: Value::Object(description).to_string() })
    }
}

/// Continues the part's `Content-Disposition`, and returns what is shown for the part.
fn write_part(value: &Value, leaf: &Leaf, bytes: &mut Vec<u8>) -> Result<Value, ArgumentError> {
    if let Some(file) = File::of(value) {
        bytes.extend(
            format!("; filename={}\r\nContent-Type: {}\r\n\r\n", in_quotes(file.name), file.media_type).as_bytes(),
        );
        file.decode_into(bytes).map_err(|why| leaf.refusal(why))?;
        return Ok(file.to_string().into());
    }
    match scalar_text(value) {
        Some(text) => bytes.extend(["\r\n\r\n", &text].into_iter().flat_map(str::as_bytes)),
        None if value.get("base64").is_some() => {
            return Err(leaf.refusal("must be a file, with nothing but text under `name`, `mediaType` and `base64`"));
        }
        None => bytes.extend(format!("\r\nContent-Type: application/json\r\n\r\n{value}").as_bytes()),
    }
    Ok(value.clone())
}

/// A file's name as browsers write it.
pub(super) fn in_quotes(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22"))
}
