//! Checks a request against its operation: each thing described arrives, spelt as described, and nothing else does.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::{document::Document, sample::list};
use crate::harness::Seen;

/// Parameters that must never become arguments, beside the credentials that a document declares.
const WITHHELD: [&str; 7] = ["sudo", "token", "access_token", "authorization", "_method", "api-key", "api-username"];

type Pairs = Vec<(String, String)>;

struct Comparison<'a> {
    document: &'a Document,
    /// The arguments that have not been found in the request yet.
    unclaimed: Map<String, Value>,
}

pub fn compare(document: &Document, operation: &str, arguments: &Value, seen: &Seen) -> Result<(), String> {
    let mut comparison = Comparison { document, unclaimed: arguments.as_object().unwrap().clone() };
    let (method, template) = operation.split_once(' ').unwrap();
    let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
    same("method", &seen.method.as_str(), &method)?;

    let mut expected = format!("{}{template}", document.base_path());
    for name in template.split('{').skip(1).map(|rest| rest.split('}').next().unwrap()) {
        let value = comparison.claim(name)?;
        let (placeholder, text) = (format!("{{{name}}}"), texts(&value).join(","));
        let is_files_path = name.ends_with("path") && template.ends_with(&format!("/files/{placeholder}"));
        expected = expected.replace(&placeholder, &if is_files_path { text } else { text.replace('/', "\0") });
    }
    let segments = path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy().replace('/', "\0"));
    same("path", &segments.collect::<Vec<_>>().join("/"), &expected)?;

    same("query", &decoded(query), &comparison.pairs(document.parameters(operation, "query"))?)?;
    for (name, _) in document.parameters(operation, "header") {
        let expected = comparison.claim_unless_withheld(name)?.map(|value| texts(&value).join(","));
        if let Some(expected) = expected {
            same(name, &seen.header(&name.to_lowercase()), &Some(&expected))?;
        }
    }
    comparison.body(operation, seen)?;
    same("arguments that went nowhere", &comparison.unclaimed, &Map::new())
}

impl Comparison<'_> {
    /// The argument for what the document calls `name`: the shortest argument name that contains its letters.
    fn claim(&mut self, name: &str) -> Result<Value, String> {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let alike = self.unclaimed.keys().filter(|argument| letters(argument).contains(&letters(name)));
        let argument = alike.min_by_key(|argument| (*argument != name, argument.len())).cloned();
        argument.and_then(|key| self.unclaimed.shift_remove(&key)).ok_or(format!("no argument stands for {name}"))
    }

    fn claim_unless_withheld(&mut self, name: &str) -> Result<Option<Value>, String> {
        let is_withheld = WITHHELD.contains(&name.to_lowercase().as_str()) || self.document.is_credential(name);
        if is_withheld { Ok(None) } else { self.claim(name).map(Some) }
    }

    fn pairs(&mut self, parameters: BTreeMap<&str, &Value>) -> Result<Pairs, String> {
        let mut pairs = Pairs::new();
        for (name, parameter) in parameters {
            let Some(value) = self.claim_unless_withheld(name)? else { continue };
            self.document.check(parameter.get("schema").unwrap_or(parameter), &value)?;
            pairs.extend(spelt(name, parameter, &value));
        }
        pairs.sort();
        Ok(pairs)
    }

    /// Each as its name, followed by the name of its file if the document declares one, and its content.
    fn parts(&mut self, members: BTreeMap<&str, &Value>) -> Result<Pairs, String> {
        let mut expected = Pairs::new();
        for (name, schema) in members {
            let Some(value) = self.claim_unless_withheld(name)? else { continue };
            let schema = self.document.resolve(schema);
            let is_file = [schema, &schema["items"]].iter().any(|it| it["type"] == "file" || it["format"] == "binary");
            for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                same(&format!("{name} is a file"), &file_content(item).is_some(), &is_file)?;
                expected.push(match file_content(item) {
                    Some(content) => (format!("{name} {}", item["name"].as_str().unwrap()), content),
                    None => (name.to_owned(), item.as_str().map_or(item.to_string(), String::from)),
                });
            }
        }
        expected.sort();
        Ok(expected)
    }

    fn body(&mut self, operation: &str, seen: &Seen) -> Result<(), String> {
        const FORM: &str = "application/x-www-form-urlencoded";
        let (document, sent_as) = (self.document, seen.header("content-type").unwrap_or_default());
        let (fields, bodies) = (document.parameters(operation, "formData"), document.bodies(operation));
        let boundary = sent_as.strip_prefix("multipart/form-data; boundary=");
        if let Some(boundary) = boundary {
            let body = bodies.iter().find(|body| body.media_type == "multipart/form-data");
            let members = body.map_or(fields, |body| document.members(body.schema));
            return same("parts", &parts(&seen.body, boundary), &self.parts(members)?);
        }
        if !fields.is_empty() {
            same("media type", &sent_as, &FORM)?;
            return same("form", &decoded(&seen.body), &self.pairs(fields)?);
        }
        // HTTP gives the body of a GET no meaning, so a tool does without an optional one.
        if bodies.is_empty() || (seen.method == "GET" && !document.requires_body(operation)) {
            return same("body", &seen.body.as_str(), &"");
        }
        let body = bodies.iter().find(|body| [sent_as, "*/*"].contains(&body.media_type));
        let schema = body.ok_or(format!("the operation does not take `{sent_as}`"))?.schema;
        let members = document.members(schema);
        if sent_as == FORM {
            let mut expected = Pairs::new();
            for name in members.into_keys() {
                let value = self.claim_unless_withheld(name)?.unwrap_or_default();
                expected.extend(texts(&value).into_iter().map(|text| (name.to_owned(), text)));
            }
            expected.sort();
            return same("form", &decoded(&seen.body), &expected);
        }
        if !sent_as.contains("json") {
            let (_, only) = self.unclaimed.iter().next().ok_or("no argument stands for the body")?;
            let expected = file_content(only).or(only.as_str().map(String::from));
            self.unclaimed = self.unclaimed.clone().into_iter().skip(1).collect();
            return same("body", &Some(&seen.body), &expected.as_ref());
        }
        let sent: Value = serde_json::from_str(&seen.body).map_err(|error| format!("the body is no JSON: {error}"))?;
        document.check(schema, &sent)?;
        if self.unclaimed.len() == 1 && self.unclaimed.values().next() == Some(&sent) {
            self.unclaimed.clear();
            let missing = members.keys().find(|name| sent.get(name).is_none());
            return same("missing member", &missing, &None);
        }
        let mut expected = Map::new();
        for name in members.into_keys() {
            expected.extend(self.claim_unless_withheld(name)?.map(|value| (name.to_owned(), value)));
        }
        same("body", &sent, &expected.into())
    }
}

fn file_content(argument: &Value) -> Option<String> {
    Some(String::from_utf8(BASE64_STANDARD.decode(argument["base64"].as_str()?).unwrap()).unwrap())
}

fn parts(body: &str, boundary: &str) -> Pairs {
    let read = |part: &str| {
        let (head, content) = part.strip_suffix("\r\n")?.split_once("\r\n\r\n")?;
        Some((head.split('"').skip(1).step_by(2).collect::<Vec<_>>().join(" "), content.to_owned()))
    };
    let mut parts: Pairs = body.split(&format!("--{boundary}")).filter_map(read).collect();
    parts.sort();
    parts
}

/// By the tables of `collectionFormat` in Swagger 2.0 and of `style` in OpenAPI 3.
fn spelt(name: &str, parameter: &Value, value: &Value) -> Pairs {
    let style = match parameter.get("schema") {
        None => parameter["collectionFormat"].as_str().unwrap_or("csv"),
        Some(_) => parameter["style"].as_str().unwrap_or("form"),
    };
    let explodes = parameter["explode"].as_bool().unwrap_or(matches!(style, "form" | "multi"));
    let separator = match style {
        "ssv" | "spaceDelimited" => " ",
        "pipes" | "pipeDelimited" => "|",
        "tsv" => "\t",
        _ => ",",
    };
    let each = |key: String, value: &Value| texts(value).into_iter().map(move |text| (key.clone(), text));
    match value {
        Value::Object(members) if style == "deepObject" => {
            members.iter().flat_map(|(key, value)| each(format!("{name}[{key}]"), value)).collect()
        }
        Value::Object(members) if explodes => {
            members.iter().flat_map(|(key, value)| each(key.clone(), value)).collect()
        }
        _ if explodes => each(name.to_owned(), value).collect(),
        _ => vec![(name.to_owned(), texts(value).join(separator))],
    }
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(_) => list(value).iter().flat_map(texts).collect(),
        Value::Object(members) => {
            members.iter().flat_map(|(key, value)| [vec![key.clone()], texts(value)].concat()).collect()
        }
        _ => vec![value.to_string()],
    }
}

fn decoded(pairs: &str) -> Pairs {
    let mut pairs: Pairs = url::form_urlencoded::parse(pairs.as_bytes()).into_owned().collect();
    pairs.sort();
    pairs
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, sent: &T, expected: &T) -> Result<(), String> {
    if sent == expected { Ok(()) } else { Err(format!("{what}: {sent:?}, not {expected:?}")) }
}
