//! What a request asks to be given: which resources, which page of them, and which attributes.

use scim_v2::{filter::PatchPath, schema_urns::LIST_RESPONSE};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use crate::{Error, Kind, filter::MAX_FILTER_BYTES, resource::member, schema::Path};

pub(crate) const MAX_COUNT: usize = 200;
const MAX_ATTRIBUTES: usize = 100;

pub struct Query {
    pub filter: Option<String>,
    /// Counted from 1.
    pub start_index: usize,
    pub count: usize,
    only: Vec<PatchPath>,
    excluded: Vec<PatchPath>,
}

impl Query {
    /// From a URL's query.
    pub fn parse(query: &str) -> Result<Self, Error> {
        Self::read(&form_urlencoded::parse(query.as_bytes()).collect())
    }

    /// From the body of a search.
    pub fn read(parameters: &Value) -> Result<Self, Error> {
        let given = |name| member(parameters, name).filter(|value| !value.is_null() && *value != "");
        let number = |name, default| {
            let Some(value) = given(name) else { return Ok(default) };
            let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
            let number = number.ok_or_else(|| Error::invalid_value(format!("{name} must be a whole number")))?;
            Ok(usize::try_from(number).unwrap_or(0))
        };
        let paths = |name| {
            let texts = given(name).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            let names = texts.unwrap_or_default().iter().filter_map(Value::as_str).flat_map(|text| text.split(','));
            let names = names.take(MAX_ATTRIBUTES).filter(|name| name.len() <= MAX_FILTER_BYTES);
            names.filter_map(|name| name.parse().ok()).collect()
        };
        let filter = given("filter").map(|filter| filter.as_str().map_or_else(|| filter.to_string(), String::from));
        Ok(Self {
            filter,
            start_index: number("startIndex", 1)?.max(1),
            count: number("count", 100)?.min(MAX_COUNT),
            only: paths("attributes"),
            excluded: paths("excludedAttributes"),
        })
    }

    /// Whether any of this attribute is given back.
    pub fn wants(&self, kind: Kind, name: &str) -> bool {
        let is_named = |path: &Path| path.first().is_some_and(|first| first.name == name);
        (self.only.is_empty() || resolved(kind, &self.only).iter().any(is_named))
            && !resolved(kind, &self.excluded).iter().any(|path| path.len() == 1 && is_named(path))
    }

    /// Cuts a resource down to the attributes that are asked for.
    pub fn select(&self, kind: Kind, mut resource: Value) -> Value {
        for (paths, keeps) in [(&self.only, true), (&self.excluded, false)] {
            let mut resolved = resolved(kind, paths);
            resolved.retain(|path| path.first().is_some_and(|first| first.name != "id"));
            let names = resolved.iter().map(|path| path.iter().map(|step| step.name.as_str()).collect());
            let names: Vec<Vec<_>> = names.chain([vec!["schemas"], vec!["id"]].into_iter().filter(|_| keeps)).collect();
            if !paths.is_empty() {
                narrow(&mut resource, &names.iter().map(Vec::as_slice).collect::<Vec<_>>(), keeps);
            }
        }
        resource
    }
}

fn resolved(kind: Kind, paths: &[PatchPath]) -> Vec<Path> {
    paths
        .iter()
        .filter_map(|path| if let PatchPath::Attr(named) = path { kind.root().resolve(named) } else { None })
        .collect()
}

/// Keeps only what is at `paths`, or else drops just that.
fn narrow(value: &mut Value, paths: &[&[&str]], keeps: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| narrow(item, paths, keeps)),
        Value::Object(members) => Map::retain(members, |name, value| {
            let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(&[name.as_str()])).collect();
            if below.is_empty() || below.iter().any(|rest| rest.is_empty()) {
                return below.is_empty() != keeps;
            }
            narrow(value, &below, keeps);
            true
        }),
        _ => {}
    }
}

/// One page of `total` resources.
pub fn list(total: usize, start_index: usize, resources: Vec<Value>) -> Value {
    let head = json!({
        "schemas": [LIST_RESPONSE], "totalResults": total, "startIndex": start_index, "itemsPerPage": resources.len(),
    });
    let head = head.as_object().cloned().unwrap_or_default();
    head.into_iter().chain([("Resources".into(), resources.into())]).collect()
}
