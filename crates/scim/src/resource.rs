//! A resource in its one form: attributes under their standard names, of their types, and none that is empty.

use serde_json::{Map, Value, json};
use toolgate_limits::parsed_size;

use crate::{Error, Kind, MAX_BODY_BYTES, schema::Attribute};

/// Of a user, or of a group without its members.
pub(crate) const MAX_RESOURCE_BYTES: usize = 16 << 10;
const MAX_PARSED_BYTES: usize = 48 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub kind: Kind,
    pub attributes: Map<String, Value>,
}

/// Reads a request's body, which is a JSON object.
pub fn parse_body(body: &[u8]) -> Result<Value, Error> {
    if body.len() > MAX_BODY_BYTES || parsed_size(body) > MAX_PARSED_BYTES {
        return Err(Error::new(
            413,
            "the body is over the limit of 4 MiB, or has too many values; send members in parts",
        ));
    }
    let parsed = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    parsed
        .map(Value::Object)
        .map_err(|cause| Error::bad_request("invalidSyntax", format!("the body is no JSON object: {cause:.200}")))
}

/// The member of an object with this name, in any case of letters.
pub(crate) fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

impl Resource {
    /// The body of a POST or a PUT. What no schema has is left out, as RFC 7644 allows.
    pub fn read(kind: Kind, body: &Value) -> Result<Self, Error> {
        let Some(Value::Object(attributes)) = normalize(kind.root(), body)? else {
            return Err(Error::invalid_value(format!("the body has no attribute of a {}", kind.name())));
        };
        let resource = Self { kind, attributes };
        resource.check("invalidValue").map(|()| resource)
    }

    /// `if_missing` is the type of the error for a required attribute.
    pub(crate) fn check(&self, if_missing: &'static str) -> Result<(), Error> {
        let mut required = self.kind.root().sub_attributes.iter().filter(|attribute| attribute.required);
        if let Some(missing) = required.find(|attribute| !self.attributes.contains_key(&attribute.name)) {
            return Err(Error::bad_request(if_missing, format!("a {} needs a {}", self.kind.name(), missing.name)));
        }
        let own = self.attributes.iter().filter(|(name, _)| *name != "members");
        match own.map(|(_, value)| value.to_string().len()).sum() {
            ..=MAX_RESOURCE_BYTES => Ok(()),
            _ => Err(Error::invalid_value("the attributes are over the limit of 16 KiB; send fewer")),
        }
    }

    /// Empty if it has none.
    pub fn text(&self, name: &str) -> &str {
        self.attributes.get(name).and_then(Value::as_str).unwrap_or_default()
    }

    /// The `value` of each item of a list, such as `emails`.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let items = self.attributes.get(name).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| item.get("value")?.as_str())
    }

    /// As it is served from `base`, with the times of its creation and its last change.
    pub fn into_json(self, base: &str, id: &str, [created, modified]: [String; 2]) -> Value {
        let Self { kind, attributes } = self;
        let extensions = attributes.keys().filter(|name| name.starts_with("urn:"));
        let schemas: Vec<_> = [&kind.root().name].into_iter().chain(extensions).collect();
        let location = format!("{base}/{}/{id}", kind.endpoint());
        let meta =
            json!({ "resourceType": kind.name(), "created": created, "lastModified": modified, "location": location });
        let head = [("schemas".to_owned(), json!(schemas)), ("id".to_owned(), id.into())];
        head.into_iter().chain(attributes).chain([("meta".to_owned(), meta)]).collect()
    }
}

/// `None` for a value that leaves the attribute unassigned.
pub(crate) fn normalize(attribute: &Attribute, value: &Value) -> Result<Option<Value>, Error> {
    // Entra puts a single value in a list, and a list's only item outside one.
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let items = items.iter().filter_map(|item| normalize_item(attribute, item).transpose());
    let mut items = items.collect::<Result<Vec<_>, _>>()?;
    match (attribute.multi_valued, items.len()) {
        (true, 1..) => Ok(Some(items.into())),
        (_, 0 | 1) => Ok(items.pop()),
        (false, _) => Err(Error::invalid_value(format!("{} takes one value, not a list", attribute.name))),
    }
}

pub(crate) fn normalize_item(attribute: &Attribute, value: &Value) -> Result<Option<Value>, Error> {
    let wrong = |wanted: &str| Err(Error::invalid_value(format!("{} must be {wanted}", attribute.name)));
    match (attribute.r#type.as_str(), value) {
        (_, Value::Null) => Ok(None),
        ("complex", Value::Object(given)) => {
            let mut kept = Map::new();
            for (name, value) in given {
                let Some(child) = attribute.child(name).filter(|child| child.is_stored()) else { continue };
                kept.extend(normalize(child, value)?.map(|value| (child.name.clone(), value)));
            }
            Ok((!kept.is_empty()).then(|| kept.into()))
        }
        // Entra gives a manager as the bare id.
        ("complex", Value::String(id)) if attribute.child("value").is_some() => {
            Ok((!id.is_empty()).then(|| json!({ "value": id })))
        }
        ("complex", _) => wrong("an object"),
        ("boolean", Value::Bool(_)) => Ok(Some(value.clone())),
        // Entra sends "True" and "False".
        ("boolean", Value::String(text)) => match text.to_lowercase().parse::<bool>() {
            Ok(flag) => Ok(Some(flag.into())),
            Err(_) => wrong("true or false"),
        },
        ("boolean", _) => wrong("true or false"),
        (_, Value::String(_)) => Ok(Some(value.clone())),
        _ => wrong("a string"),
    }
}
