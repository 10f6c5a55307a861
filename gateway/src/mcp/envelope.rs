//! Reads a JSON-RPC message in one pass, borrowing the parts that toolgate uses and keeping nothing else.
//!
//! A key given twice is refused, so that no other reader of the message can take it differently. `arguments` stays the
//! text that the client sent: gating judges it, and records its faults.

use std::{collections::BTreeSet, fmt};

use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{elicitation, failure::Failure};

pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const MAX_DEPTH: usize = 64;

#[derive(Debug, Default)]
pub struct Envelope<'a> {
    /// A string or a number, as it was written. A notification has none.
    pub id: Option<&'a RawValue>,
    pub method: String,
    pub name: Option<String>,
    pub arguments: Option<&'a RawValue>,
    pub cursor: Option<String>,
    pub task_id: Option<String>,
    /// What `initialize` asks for.
    pub wanted_version: Option<String>,
    pub meta_version: Option<String>,
    pub has_capabilities: bool,
    /// Whether the client declares URL elicitation.
    pub opens_urls: bool,
    /// Whether it declares the tasks extension.
    pub takes_tasks: bool,
    /// Whether this request follows an `input_required` result.
    pub is_retry: bool,
    /// The `action` in the answer to our elicitation.
    pub elicited: Option<String>,
    pub traceparent: Option<String>,
    /// A string or a number, as it was written, if the client asks for progress notifications.
    pub progress_token: Option<&'a RawValue>,
    jsonrpc: String,
}

impl<'a> Envelope<'a> {
    /// Fills `self` from `body`. After a failure, `id` is set if it was reached, so that the error can carry it.
    pub fn read(&mut self, body: &'a [u8]) -> Result<(), Failure> {
        let invalid = |message: String| Failure::bad_request(ErrorCode::INVALID_REQUEST, message);
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        if is_too_deep(body) {
            return Err(invalid(format!("the request's JSON is nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        if body.trim_ascii_start().starts_with(b"[") {
            return Err(invalid("batches are not served; send each message in a request of its own".into()));
        }
        let mut json = serde_json::Deserializer::from_slice(body);
        let read =
            json.deserialize_map(ValueVisitor { location: Location::Root, envelope: self }).and_then(|()| json.end());
        read.map_err(|error| match error.is_data() {
            true => invalid(format!("the message is not valid: {error}")),
            false => Failure::bad_request(ErrorCode::PARSE_ERROR, format!("the body is not JSON: {error}")),
        })?;
        if self.jsonrpc != "2.0" || self.method.is_empty() {
            return Err(invalid(r#"a message needs "jsonrpc": "2.0" and a "method""#.into()));
        }
        Ok(())
    }
}

/// serde_json sets no limit on the depth of a raw value, so the brackets are counted here.
pub fn is_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) if depth == MAX_DEPTH => return true,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

#[derive(Clone, Copy, PartialEq)]
enum Location {
    Root,
    Params,
    Meta,
    Capabilities,
    Elicitation,
    UrlMode,
    Extensions,
    Tasks,
    Responses,
    Response,
    Elsewhere,
}

impl Location {
    fn within(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "params") => Self::Params,
            (Self::Params, "_meta") => Self::Meta,
            (Self::Meta, CAPABILITIES_KEY) => Self::Capabilities,
            (Self::Capabilities, "elicitation") => Self::Elicitation,
            (Self::Elicitation, "url") => Self::UrlMode,
            (Self::Capabilities, "extensions") => Self::Extensions,
            (Self::Extensions, TASKS_EXTENSION_ID) => Self::Tasks,
            (Self::Params, "inputResponses") => Self::Responses,
            (Self::Responses, elicitation::KEY) => Self::Response,
            _ => Self::Elsewhere,
        }
    }
}

/// Visits one value of the message.
struct ValueVisitor<'a, 'e> {
    location: Location,
    envelope: &'e mut Envelope<'a>,
}

impl<'a> DeserializeSeed<'a> for ValueVisitor<'a, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($visit:ident($kind:ty)),+) => {$(
        fn $visit<E: Error>(self, _: $kind) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'a> Visitor<'a> for ValueVisitor<'a, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    ignore!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'a>>(self, mut items: S) -> Result<(), S::Error> {
        while items
            .next_element_seed(ValueVisitor { location: Location::Elsewhere, envelope: self.envelope })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<(), M::Error> {
        let Self { location, envelope } = self;
        envelope.has_capabilities |= location == Location::Capabilities;
        envelope.opens_urls |= location == Location::UrlMode;
        envelope.takes_tasks |= location == Location::Tasks;
        envelope.is_retry |= location == Location::Response;
        let mut seen = BTreeSet::new();
        while let Some(key) = members.next_key::<String>()? {
            if seen.contains(&key) {
                return Err(Error::custom(format_args!("the key `{key:.64}` is given twice")));
            }
            match (location, key.as_str()) {
                (Location::Root, "jsonrpc") => envelope.jsonrpc = members.next_value()?,
                (Location::Root, "id") => envelope.id = Some(request_id(members.next_value()?)?),
                (Location::Root, "method") => envelope.method = members.next_value()?,
                (Location::Params, "name") => envelope.name = members.next_value()?,
                (Location::Params, "arguments") => envelope.arguments = members.next_value()?,
                (Location::Params, "cursor") => envelope.cursor = members.next_value()?,
                (Location::Params, "taskId") => envelope.task_id = members.next_value()?,
                (Location::Params, "protocolVersion") => envelope.wanted_version = members.next_value()?,
                (Location::Meta, VERSION_KEY) => envelope.meta_version = members.next_value()?,
                (Location::Meta, "traceparent") => envelope.traceparent = members.next_value()?,
                (Location::Meta, "progressToken") => {
                    envelope.progress_token =
                        Some(members.next_value()?).filter(|token: &&RawValue| is_string_or_number(token))
                }
                (Location::Params, "requestState") => {
                    envelope.is_retry |= members.next_value::<Option<String>>()?.is_some()
                }
                (Location::Response, "action") => envelope.elicited = members.next_value()?,
                _ => members.next_value_seed(ValueVisitor { location: location.within(&key), envelope })?,
            }
            seen.insert(key);
        }
        Ok(())
    }
}

fn request_id<E: Error>(id: &RawValue) -> Result<&RawValue, E> {
    if is_string_or_number(id) { Ok(id) } else { Err(E::custom("`id` must be a string or a number")) }
}

fn is_string_or_number(value: &RawValue) -> bool {
    matches!(value.get().as_bytes().first(), Some(b'"' | b'-' | b'0'..=b'9'))
}

#[cfg(test)]
mod fuzz;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_id_and_the_arguments_stay_as_they_were_written() {
        let arguments = r#"{"n": 18446744073709551615, "x": 7.0, "y": 1e999}"#;
        let body = format!(
            r#"{{"params":{{"arguments": {arguments} }},"id": 9007199254740993,"jsonrpc":"2.0","method":"m"}}"#
        );
        let mut envelope = Envelope::default();
        envelope.read(body.as_bytes()).unwrap();
        assert_eq!(envelope.arguments.unwrap().get(), arguments);
        assert_eq!(envelope.id.unwrap().get(), "9007199254740993");
    }

    #[test]
    fn a_name_counts_only_directly_under_params() {
        let body = br#"{"jsonrpc":"2.0","method":"m","name":"a","params":[{"name":"b"}],"x":{"params":{"name":"c"}}}"#;
        let mut envelope = Envelope::default();
        envelope.read(body).unwrap();
        assert_eq!(envelope.name, None);
    }

    #[test]
    fn depth_is_that_of_the_structure_whatever_the_strings_hold() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let depth = random.usize(MAX_DEPTH - 3..MAX_DEPTH + 3);
            let nested = (0..depth).fold(Value::Null, |inner, _| {
                let text: String = (0..5).filter_map(|_| random.choice(['"', '\\', '[', '{', ']', '}', 'é'])).collect();
                if random.bool() { json!([text, inner]) } else { json!({ text: inner }) }
            });
            assert_eq!(is_too_deep(nested.to_string().as_bytes()), depth > MAX_DEPTH, "{nested}");
        }
    }
}
