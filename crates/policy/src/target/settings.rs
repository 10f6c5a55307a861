//! Pairs what a request's body sets with the present values of its target.

use http::{Method, header::CONTENT_TYPE};
use serde_json::{Map, Value};
use toolgate_manifest::Target;

use crate::json::{MAX_DEPTH, Object};

/// One field that a request sets. The values are JSON.
pub struct Setting<'a> {
    /// Its path in the target, and in the request's body.
    pub field: String,
    pub key: String,
    /// `None` if the target has no such field.
    pub before: Option<&'a str>,
    pub after: &'a str,
}

/// A request's body as JSON, if it can set fields of this target. A form's `a[b]` is the field `a.b`.
pub fn fields_sent(request: &http::Request<String>, target: &Target) -> Option<String> {
    if target.is_parent || request.method() == Method::DELETE {
        return None;
    }
    let media_type = request.headers().get(CONTENT_TYPE)?;
    if let Some(read) = &target.call {
        // The arguments that name the object set nothing in it.
        let mut fields: Map<_, _> = serde_json::from_str(request.body()).ok()?;
        fields.retain(|key, _| read.body.as_ref().is_none_or(|naming| naming.get(key).is_none()));
        return Some(Value::Object(fields).to_string());
    }
    if media_type != "application/x-www-form-urlencoded" {
        let has_fields = |name: &str| name.to_ascii_lowercase().contains("json") || name.starts_with("multipart/");
        return media_type.to_str().is_ok_and(has_fields).then(|| request.body().clone());
    }
    let mut fields = Map::new();
    for (key, value) in url::form_urlencoded::parse(request.body().as_bytes()) {
        let key = key.trim_end_matches("[]").replace('[', ".").replace(']', "");
        match fields.get_mut(&key) {
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = Value::Array(vec![first.take(), value.into()]),
            None => _ = fields.insert(key, value.into()),
        }
    }
    Some(Value::Object(fields).to_string())
}

/// `present` is `None` for an object that does not exist yet.
pub fn settings<'a>(body: &'a str, present: Option<&Object<'a>>, target: &Target) -> Vec<Setting<'a>> {
    let mut settings = Vec::new();
    Object::parse(body).inspect(|body| pair(body, present, ("", 0), target, &mut settings));
    settings
}

fn pair<'a>(
    body: &Object<'a>,
    present: Option<&Object<'a>>,
    (prefix, depth): (&str, usize),
    target: &Target,
    settings: &mut Vec<Setting<'a>>,
) {
    for (key, after) in body.members() {
        let (path, inner) = (format!("{prefix}{key}"), present.and_then(|present| present.object(key)));
        let inside = format!("{path}.");
        let nested = body.object(key).filter(|after| after.members().next().is_some() && depth < MAX_DEPTH);
        if let (Some(nested), Some(_)) = (nested, inner) {
            pair(nested, inner, (&inside, depth + 1), target, settings);
            continue;
        }
        // An app may take `title` as text, and give it as `title.raw` beside `title.rendered`.
        let mut named = target.name.iter().chain(&target.show).chain(&target.pin).filter(|_| after.starts_with('"'));
        let part = named.find_map(|named| Some((named.clone(), Some(inner?.field(named.strip_prefix(&inside)?)?))));
        let (field, before) = part.unwrap_or_else(|| (path.clone(), present.and_then(|present| present.field(key))));
        settings.push(Setting { field, key: path, before, after });
    }
}
