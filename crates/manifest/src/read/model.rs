//! Reads `assistant.model`: where the model is, and what is added to each request to it.

use std::collections::BTreeMap;

use http::HeaderName;
use serde_json::{Map, Value};

use super::field::{Field, Keys};
use super::upstream;
use crate::error::quoted;
use crate::template::steers_the_request;
use crate::{Model, ModelApi, ModelHeader};

const MAX_HEADERS: usize = 32;
const MAX_HEADER_BYTES: usize = 4 << 10;
const MAX_BODY_BYTES: usize = 16 << 10;
/// A header with one of these in its name is taken to hold a secret.
const SECRET_WORDS: [&str; 7] = ["auth", "key", "token", "secret", "password", "credential", "cookie"];
const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// The fields that `body` cannot have, and why.
const RESERVED: [(&[&str], &str); 7] = [
    (&["model"], "is set by `name`"),
    (&["system", "instructions", "prompt"], "would replace the system prompt, which `assistant.instructions` adds to"),
    (&["messages", "input"], "holds the chat, which toolgate writes"),
    (&["tools", "functions", "mcp_servers"], "would offer tools that do not pass the gate"),
    (&["stream", "n"], "would change the one streamed answer that toolgate reads"),
    (&["store", "background", "conversation", "previous_response_id"], "would keep chats at the provider"),
    (&["cache_control"], "is set by toolgate"),
];

pub(super) fn read(keys: &mut Keys<'_>) -> Option<Model> {
    let api = keys.required("api").and_then(|field| field.one_of(&ModelApi::ALL.map(|api| (api.name(), api))));
    let url = keys.required("url").and_then(upstream::url);
    let name = keys.required("name").and_then(Field::text);
    let key = keys.optional("key");
    let key_variable = key.and_then(|field| key_variable(field, "key", "the assistant"));
    let key_header = key.and(api).map(|api| if api == ModelApi::Anthropic { "x-api-key" } else { "authorization" });
    let headers = keys.optional("headers").and_then(|field| headers(field, key_header)).unwrap_or_default();
    let limit = keys.optional("max_output_tokens");
    let body = keys.optional("body").and_then(|field| body(field, api, limit.is_some())).unwrap_or_default();
    let max_output_tokens = limit.and_then(Field::count);
    Some(Model { api: api?, url: url?, name: name?, key_variable, headers, body, max_output_tokens })
}

/// No message repeats anything under the field, which may be the secret itself.
pub(super) fn key_variable(field: Field<'_>, secret: &str, service: &str) -> Option<String> {
    let env = field.children().find(|child| child.key == "env").filter(|_| field.children().count() == 1);
    let Some(env) = env else {
        let fix = format!("put the {secret} in that variable of {service}, never in the manifest");
        return field.must_be(&format!("`{{ env: NAME }}`; {fix}"));
    };
    let name = env.text()?;
    let fits = |letter: char| letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_';
    if !name.chars().all(fits) {
        env.must_be(&format!("the name of a variable, of A-Z, 0-9 and `_`, and not the {secret} itself"))
    } else if name.starts_with("TOOLGATE_") {
        env.must_be("a name that does not start with `TOOLGATE_`, since those hold toolgate's own secrets")
    } else {
        Some(name)
    }
}

fn headers(field: Field<'_>, key_header: Option<&str>) -> Option<BTreeMap<String, ModelHeader>> {
    if field.children().count() > MAX_HEADERS {
        return field.must_be(&format!("at most {MAX_HEADERS} headers"));
    }
    let mut headers = BTreeMap::new();
    for entry in field.entries()? {
        // A name that is none may be a whole header line, with its value.
        let Ok(name) = HeaderName::try_from(entry.key).map(|name| name.to_string()) else {
            entry.key_problem("this is not a header's name; write each header as `name: value`");
            continue;
        };
        let objection = if steers_the_request(&name) || matches!(name.as_str(), "content-type" | "accept") {
            "changes how the request is carried; remove it"
        } else if key_header == Some(&name) {
            "is where `key` is sent; remove one of the two"
        } else if headers.contains_key(&name) {
            "is already given in another case of letters; remove one"
        } else {
            headers.extend(header_value(entry, &name).map(|value| (name, value)));
            continue;
        };
        entry.key_problem(format!("the header {} {objection}", quoted(entry.key)));
    }
    Some(headers)
}

fn header_value(field: Field<'_>, name: &str) -> Option<ModelHeader> {
    if field.node.scalar().is_none() || SECRET_WORDS.iter().any(|word| name.contains(word)) {
        return key_variable(field, "value", "the assistant").map(ModelHeader::Variable);
    }
    let text = field.text()?;
    if text.len() <= MAX_HEADER_BYTES && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        Some(ModelHeader::Text(text))
    } else {
        field.must_be(&format!("one line of at most {MAX_HEADER_BYTES} ASCII characters"))
    }
}

fn body(field: Field<'_>, api: Option<ModelApi>, mut has_limit: bool) -> Option<Map<String, Value>> {
    let mut body = Map::new();
    for entry in field.entries()? {
        // Servers that are written in Go read a field's name in any case of letters.
        let (name, value) = (entry.key.to_lowercase(), entry.node.to_json());
        if let Some((_, why)) = RESERVED.iter().find(|(names, _)| names.contains(&name.as_str())) {
            entry.key_problem(format!("{} {why}; remove it from `body`", quoted(entry.key)));
        } else if OUTPUT_LIMITS.contains(&entry.key) {
            if std::mem::replace(&mut has_limit, true) {
                entry.key_problem(format!("{} sets the output limit a second time; remove one", quoted(entry.key)));
            } else if api == Some(ModelApi::Anthropic) && name != "max_tokens" {
                entry.key_problem("this API's output limit is `max_tokens`; set `max_output_tokens` beside `body`");
            } else {
                entry.count();
            }
        }
        body.insert(entry.key.to_owned(), value);
    }
    if field.node.to_json().to_string().len() > MAX_BODY_BYTES {
        return field.must_be(&format!("at most {} KiB as JSON", MAX_BODY_BYTES >> 10));
    }
    Some(body)
}
