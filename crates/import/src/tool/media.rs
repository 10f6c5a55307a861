//! Media types: which of those that an operation takes a tool can write, and which it must ask for.

use serde_json::Value;

use crate::document::{Document, Lenient};
use crate::names::among;
use crate::operation::Operation;

pub const JSON: &str = "application/json";
const TEXTS: &str = "xml yaml x-yaml toml graphql sql x-ndjson ndjson jsonl jsonlines x-jsonlines javascript \
    sparql-query sparql-update";

/// How a body is written, from the most preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Encoding {
    Json,
    MergePatch,
    OtherJson,
    Form,
    /// Any type will do, so JSON is sent unless the schema is a file's.
    Any,
    Multipart,
    Text,
    File,
}

pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Encoding {
    /// `None` if a tool cannot write it.
    pub fn of(media_type: &str) -> Option<Self> {
        let essence = essence(media_type);
        let (kind, subtype) = essence.split_once('/')?;
        Some(match (kind, subtype, subtype.rsplit('+').next().unwrap_or_default()) {
            ("application", "json", _) => Self::Json,
            ("application", "merge-patch+json", _) => Self::MergePatch,
            (_, _, "json") => Self::OtherJson,
            ("application", "x-www-form-urlencoded", _) => Self::Form,
            ("*" | "application", "*", _) => Self::Any,
            ("multipart", "form-data", _) => Self::Multipart,
            ("multipart", ..) => return None,
            ("text", ..) => Self::Text,
            ("application", _, syntax) if among(TEXTS, syntax) => Self::Text,
            _ => Self::File,
        })
    }

    pub fn is_json(self) -> bool {
        self <= Self::OtherJson
    }
}

/// Swagger's `consumes` or `produces`. An operation's own list replaces the document's.
pub fn listed<'a>(document: &'a Document, spec: &'a Value, key: &'a str) -> Vec<&'a str> {
    if spec.get(key).is_some() { spec } else { &document.root }.texts(key).collect()
}

/// The `Accept` of an operation that answers with a file. The gate's own prefers JSON, which some apps then send.
pub fn accept<'a>(document: &'a Document, operation: &Operation<'a>) -> Option<String> {
    let responses = operation.responses(document, |status| status.starts_with('2'));
    let mut offers = listed(document, operation.spec, "produces");
    offers.extend(responses.iter().flat_map(|it| it.entries("content")).map(|(media_type, _)| &**media_type));
    let offers_one = |is: fn(Encoding) -> bool| offers.iter().filter_map(|it| Encoding::of(it)).any(is);
    if offers_one(Encoding::is_json) || !offers_one(|it| it == Encoding::File) {
        return None;
    }
    let is_token = |it: &String| it.chars().all(|c| c.is_ascii_alphanumeric() || "/*.+-_".contains(c));
    let types = offers.iter().map(|it| essence(it)).filter(|it| it != "*/*" && it.contains('/'));
    let types: indexmap::IndexSet<_> = types.filter(is_token).collect();
    // An error still comes in whatever type the app has for it.
    Some(types.into_iter().chain(["*/*;q=0.5".to_owned()]).collect::<Vec<_>>().join(", "))
}
