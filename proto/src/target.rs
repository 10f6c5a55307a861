//! A target as JSON, which is how previews and the assistant's HTTP API give it.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

use crate::{ShownRequest, Target, TargetChange, TargetField};

/// Text that holds one JSON value. It is written as it is, so that no number is rounded.
struct Json<'a>(&'a str);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = if self.0.is_empty() { "null" } else { self.0 };
        serde_json::from_str::<&RawValue>(json).map_err(S::Error::custom)?.serialize(serializer)
    }
}

fn by_name<S: Serializer>(fields: &[TargetField], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().map(|it| (&it.field, Json(&it.value_json))))
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Form<'a> {
            name: &'a str,
            link: Option<&'a String>,
            #[serde(serialize_with = "by_name")]
            fields: &'a [TargetField],
            changes: &'a [TargetChange],
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            new: bool,
        }
        let Self { name, link, fields, changes, is_new } = self;
        Form { name, link: Some(link).filter(|it| !it.is_empty()), fields, changes, new: *is_new }.serialize(serializer)
    }
}

impl Serialize for TargetChange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Form<'a> {
            field: &'a str,
            before: Json<'a>,
            after: Json<'a>,
            #[serde(skip_serializing_if = "str::is_empty")]
            diff: &'a str,
        }
        let Self { field, before_json, after_json, diff } = self;
        Form { field, before: Json(before_json), after: Json(after_json), diff }.serialize(serializer)
    }
}

impl Serialize for ShownRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parts = [("method", &self.method), ("url", &self.url), ("body", &self.body)];
        serializer.collect_map(parts.into_iter().filter(|(_, text)| !text.is_empty()))
    }
}
