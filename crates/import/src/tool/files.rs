//! The bodies that are not JSON or a plain form: parts, a text and a file.

use serde_json::{Value, json};
use toolgate_manifest::File;

use super::Builder;
use super::media::{Encoding, essence};
use super::parameters::{Field, described};
use crate::document::{Document, Lenient, Reason};
use crate::names::clip;
use crate::schema::{Facets, Shape};

/// Whether a field of a form is a file or a list of files. `spec` is its parameter or encoding object.
pub(super) fn is_file<'a>(document: &'a Document, schema: &'a Value, spec: &Value) -> bool {
    let facets = Facets::of(document, schema);
    let is_bytes = |types: &str| types.split(',').any(|it| Encoding::of(it) == Some(Encoding::File));
    // OpenAPI 3.1 gives a file no format, and often no type.
    let is_raw = facets.text("contentEncoding").is_empty()
        && facets.text("format").is_empty()
        && facets.properties().next().is_none()
        && facets.types().all(|it| matches!(it, "string" | "array" | "null"));
    facets.has_type("file")
        || facets.0.iter().any(|it| it.text("format") == "binary")
        || (is_raw && (is_bytes(facets.text("contentMediaType")) || is_bytes(spec.text("contentType"))))
}

impl<'a> Builder<'a, '_> {
    pub(super) fn part(&mut self, field: &Field<'a>) -> Result<(), Reason> {
        let &Field { name, schema: source, spec, is_required, .. } = field;
        let is_list = Shape::of(self.document, source)?.kind == Some("array");
        let separator = match spec.text("collectionFormat") {
            _ if !is_list || spec.text("in") != "formData" => None,
            "multi" => None,
            "ssv" => Some("spaces"),
            "tsv" => Some("tabs"),
            "pipes" => Some("`|`"),
            _ => Some("commas"),
        };
        let schema = if is_file(self.document, source, spec) {
            let file = if is_list { json!({ "type": "array", "items": File::schema() }) } else { File::schema() };
            described(described(file, self.document.resolve(source)?), spec)
        } else if let Some(separator) = separator {
            // A list would be sent as one part for each item.
            let about = format!("Values separated by {separator}. {}", spec.text("description"));
            described(json!({ "type": "string" }), &json!({ "description": about }))
        } else {
            described(self.schemas.convert(source)?, spec)
        };
        let argument = self.argument("form", name, schema, is_required);
        self.put("multipart", name, format!("${argument}"));
        Ok(())
    }

    pub(super) fn text(&mut self, media_type: &str, shape: &Shape<'a>, body: &Value) -> Result<(), Reason> {
        if let Some(name) = shape.properties.keys().find(|name| self.security.withholds("body", name)) {
            return Err(format!("its body is a text with `{name}`, which could change the user, route or method"));
        }
        let fields = Vec::from_iter(shape.properties.keys().copied()).join(", ");
        let fields = if fields.is_empty() { fields } else { format!(", with {}", clip(&fields, 100)) };
        let about = format!("As {}{fields}. {}", essence(media_type), body.text("description"));
        let schema = described(json!({ "type": "string" }), &json!({ "description": about }));
        let argument = self.argument("request", "body", schema, body.flag("required"));
        self.request.insert("text".into(), format!("${argument}").into());
        if !media_type.contains('*') {
            self.set_content_type(media_type);
        }
        Ok(())
    }

    /// With one media type, that is sent. With several, the file's own must be one of them.
    pub(super) fn file(&mut self, media_types: &[&str], body: &Value) {
        let mut schema = described(File::schema(), body);
        let essences: Vec<_> = media_types.iter().map(|it| essence(it)).collect();
        match (media_types, schema.pointer_mut("/properties/mediaType")) {
            ([only], _) if !only.contains('*') => self.set_content_type(only),
            (_, Some(Value::Object(keys))) if essences.iter().all(|it| !it.contains('*')) => {
                keys.insert("enum".into(), essences.into());
            }
            (_, Some(Value::Object(keys))) if !essences.iter().any(|it| it == "*/*") => {
                keys.insert("description".into(), format!("One of {}.", essences.join(", ")).into());
            }
            _ => {}
        }
        let argument = self.argument("request", "file", schema, body.flag("required"));
        self.request.insert("file".into(), format!("${argument}").into());
    }

    pub(super) fn set_content_type(&mut self, media_type: &str) {
        self.put("headers", "Content-Type", media_type.replace('$', "$$"));
    }
}
