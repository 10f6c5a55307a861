//! Query, header and form parameters, each in the style that the document gives it.

use serde_json::{Map, Value, json};

use super::Builder;
use crate::document::{Lenient, Reason};
use crate::names::{among, brief};
use crate::schema::Shape;

/// A value that is sent as `name=value`, or as a header.
pub(super) struct Field<'a> {
    /// The template's key: `query`, `headers`, `form` or `multipart`.
    pub section: &'static str,
    pub name: &'a str,
    pub schema: &'a Value,
    /// The parameter or encoding object, which has the style.
    pub spec: &'a Value,
    pub is_required: bool,
    /// Whether the value is a text that holds JSON.
    pub is_json: bool,
}

/// Swagger writes a parameter's type on the parameter itself.
pub(super) fn schema_of(parameter: &Value) -> &Value {
    parameter.get("schema").unwrap_or(parameter)
}

pub(super) fn described(mut schema: Value, by: &Value) -> Value {
    let description = brief(by.text("description"), 160);
    if let Some(keys) = schema.as_object_mut().filter(|_| !description.is_empty()) {
        keys.insert("description".into(), description.into());
    }
    schema
}

impl<'a> Builder<'a, '_> {
    pub(super) fn parameter(&mut self, spec: &'a Value, form_section: &'static str) -> Result<(), Reason> {
        let (location, name, is_required) = (spec.text("in"), spec.text("name"), spec.flag("required"));
        let is_set_already = location == "header"
            && (among("accept content-type content-length host", &name.to_ascii_lowercase())
                || self.headers.get(name).is_some());
        if matches!(location, "path" | "body") || is_set_already || self.withholds(location, name, spec, is_required)? {
            return Ok(());
        }
        let section = match location {
            _ if name.is_empty() => return self.do_without("a parameter", is_required, "which has no name"),
            "query" => "query",
            "header" => "headers",
            "formData" => form_section,
            _ => {
                return self.do_without(
                    &format!("the {location} parameter `{name}`"),
                    is_required,
                    "which a tool cannot send",
                );
            }
        };
        if self.request.get(section).is_some_and(|constants| constants.get(name).is_some()) {
            return Ok(());
        }
        let is_json = spec.entries("content").any(|(media_type, _)| media_type.contains("json"));
        self.field(&Field { section, name, schema: schema_of(spec), spec, is_required, is_json })
    }

    pub(super) fn field(&mut self, field: &Field<'a>) -> Result<(), Reason> {
        let &Field { section, name, spec, is_required, .. } = field;
        if section == "multipart" {
            return self.part(field);
        }
        let source = self.document.resolve(field.schema)?;
        let shape = Shape::of(self.document, field.schema)?;
        let items = shape.items.map(|items| Shape::of(self.document, items)).transpose()?.unwrap_or_default();
        if shape.is_file || items.is_file {
            return Err(format!("it takes a file as `{name}`, where a request cannot carry one"));
        }
        let style = if field.is_json { Ok(None) } else { self.style(field, &shape, &items) };
        let style = match style {
            Ok(style) => style,
            Err(why) => return self.do_without(&format!("the parameter `{name}`"), is_required, why),
        };
        let schema = if field.is_json {
            json!({ "type": "string", "contentMediaType": "application/json" })
        } else if style == Some("spread") {
            self.spread_members(&shape, is_required)?
        } else {
            // The gate reads a list's type from the argument itself.
            self.schemas.convert(if shape.kind == Some("array") { source } else { field.schema })?
        };
        let argument = self.argument(section.trim_end_matches('s'), name, described(schema, spec), is_required);
        self.put(section, name, format!("${argument}"));
        if let Some(style) = style {
            self.put("styles", name, style);
        }
        Ok(())
    }

    fn style(
        &self,
        field: &Field<'a>,
        shape: &Shape<'a>,
        items: &Shape<'a>,
    ) -> Result<Option<&'static str>, &'static str> {
        let Field { spec, section, .. } = *field;
        let style = spec.text("style");
        let explodes = spec.at("explode").as_bool().unwrap_or(matches!(style, "" | "form"));
        let format = spec.at("collectionFormat").as_str();
        let format = format.unwrap_or(match style {
            _ if self.document.is_swagger || section == "headers" => "csv",
            _ if explodes => "multi",
            "spaceDelimited" => "ssv",
            "pipeDelimited" => "pipes",
            _ => "csv",
        });
        match (shape.kind, section) {
            (_, "query" | "form") if style == "deepObject" => Ok(Some("deep")),
            (Some("array"), _) if matches!(items.kind, Some("object" | "array")) => Err("a list of objects or lists"),
            (Some("array"), "headers") if format == "csv" => Ok(None),
            (Some("array" | "object"), "headers") => Err("a header with a structure"),
            (Some("array"), _) => Ok(match format {
                "multi" => None,
                "ssv" => Some("space"),
                "tsv" => Some("tab"),
                "pipes" => Some("pipe"),
                _ => Some("comma"),
            }),
            (Some("object"), _) if format == "csv" => Ok(Some("comma")),
            (Some("object"), _) if format != "multi" => Err("an object in a style that a tool cannot send"),
            (Some("object"), _) if shape.properties.is_empty() => Err("which would let a caller add any parameter"),
            (Some("object"), _) => Ok(Some("spread")),
            _ => Ok(None),
        }
    }

    /// Each member becomes a parameter of its own, so none may be withheld or undeclared.
    fn spread_members(&mut self, shape: &Shape<'a>, is_required: bool) -> Result<Value, Reason> {
        let mut properties = Map::new();
        for (name, sources) in &shape.properties {
            if !self.withholds("query", name, &Value::Null, is_required && shape.required.contains(name))? {
                properties.insert((*name).to_owned(), self.all_of(sources)?);
            }
        }
        let required: Vec<_> = properties.keys().filter(|name| shape.required.contains(name.as_str())).collect();
        Ok(json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }))
    }

    pub(super) fn all_of(&mut self, sources: &[&'a Value]) -> Result<Value, Reason> {
        let mut schemas = sources.iter().map(|source| self.schemas.convert(source)).collect::<Result<Vec<_>, _>>()?;
        schemas.dedup();
        Ok(if schemas.len() == 1 { schemas.remove(0) } else { json!({ "allOf": schemas }) })
    }
}
