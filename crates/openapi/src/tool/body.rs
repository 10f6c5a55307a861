//! A request's body. An object's fields become arguments of their own; anything else is one argument, sent bare.

use serde_json::{Value, json};
use toolgate_manifest::SAFE_KEYS_EXCEPT;

use super::Builder;
use super::parameters::{Field, described};
use crate::document::{Lenient, Reason};
use crate::schema::{Facets, Shape};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Ranks a media type, the lowest being best. `None` if a tool cannot send it.
fn rank(media_type: &str) -> Option<u8> {
    match &*essence(media_type) {
        JSON => Some(0),
        "application/merge-patch+json" => Some(1),
        other if other.ends_with("+json") || other.ends_with("/json") => Some(2),
        FORM => Some(3),
        "*/*" | "application/*" => Some(4),
        _ => None,
    }
}

fn unsendable(media_types: &[&str]) -> Reason {
    format!("its body is {}, and a tool sends only JSON or a plain form", media_types.join(" or "))
}

impl<'a> Builder<'a, '_> {
    pub(super) fn body(&mut self, parameters: &[&'a Value]) -> Result<(), Reason> {
        let spec = self.operation.spec;
        let consumes: Vec<_> =
            if spec.get("consumes").is_some() { spec } else { &self.document.root }.texts("consumes").collect();
        let consumes_one = |wanted| consumes.iter().any(|media_type| essence(media_type) == wanted);
        if self.request.contains_key("form") && consumes_one("multipart/form-data") && !consumes_one(FORM) {
            return Err(unsendable(&consumes));
        }
        let (body, offers): (_, Vec<_>) = match parameters.iter().find(|it| it.text("in") == "body") {
            Some(&body) if consumes.is_empty() => (body, vec![(JSON, body)]),
            Some(&body) => (body, consumes.iter().map(|media_type| (*media_type, body)).collect()),
            None => {
                let body = self.document.resolve(spec.at("requestBody"))?;
                (body, body.entries("content").map(|(media_type, content)| (media_type.as_str(), content)).collect())
            }
        };
        if offers.is_empty() {
            return Ok(());
        }
        if matches!(&*self.operation.method, "GET" | "HEAD") {
            return self.do_without("a body", body.flag("required"), "which a GET or HEAD cannot carry");
        }
        let usable = offers.iter().filter(|(media_type, _)| rank(media_type).is_some());
        let Some(&(media_type, content)) = usable.min_by_key(|(media_type, _)| rank(media_type)) else {
            return Err(unsendable(&offers.iter().map(|(media_type, _)| *media_type).collect::<Vec<_>>()));
        };
        let shape = Shape::of(self.document, content.at("schema"))?;
        if shape.is_file {
            return Err(unsendable(&["a file"]));
        }
        let earlier = self.properties.len();
        if essence(media_type) == FORM {
            self.form(&shape, content)?;
            self.make_optional(body, earlier);
            return Ok(());
        }
        if essence(media_type) != JSON && !media_type.contains('*') {
            self.put("headers", "Content-Type", media_type.replace('$', "$$"));
        }
        let has_fields = !(shape.properties.is_empty() && shape.read_only.is_empty());
        if has_fields && !shape.is_open && shape.kind != Some("array") {
            self.fields(&shape)?;
            if self.make_optional(body, earlier) {
                self.request.insert("omit_empty_body".into(), true.into());
            }
            Ok(())
        } else {
            self.whole(&shape, content.at("schema"), body)
        }
    }

    /// The required fields of an optional body are required only once another of its fields is given. Its fields are
    /// the arguments after the `earlier` ones. Says whether there was such a field.
    fn make_optional(&mut self, body: &Value, earlier: usize) -> bool {
        let fields: Vec<_> = self.properties.keys().skip(earlier).cloned().collect();
        let is_needed = |name: &mut String| !body.flag("required") && fields.contains(name);
        let needed: Vec<_> = self.required.extract_if(.., is_needed).collect();
        for field in &fields {
            let others: Vec<_> = needed.iter().filter(|name| *name != field).collect();
            self.dependent.extend((!others.is_empty()).then(|| (field.clone(), json!(others))));
        }
        !needed.is_empty()
    }

    fn fields(&mut self, shape: &Shape<'a>) -> Result<(), Reason> {
        self.request.insert("body".into(), json!({}));
        let mut undeclared: Vec<_> = shape
            .required
            .iter()
            .filter(|it| !shape.properties.contains_key(*it) && !shape.read_only.contains(*it))
            .collect();
        undeclared.sort();
        let anything = vec![&Value::Null];
        for (name, sources) in shape.properties.iter().chain(undeclared.into_iter().map(|name| (name, &anything))) {
            let about = sources.first().copied().unwrap_or(&Value::Null);
            if !self.withholds("body", name, about, shape.required.contains(name))? {
                let schema = self.all_of(sources)?;
                let argument = self.argument("body", name, schema, shape.required.contains(name));
                self.put("body", name, format!("${argument}"));
            }
        }
        Ok(())
    }

    fn whole(&mut self, shape: &Shape<'a>, source: &'a Value, body: &Value) -> Result<(), Reason> {
        let mut schema = self.schemas.convert(source)?;
        if matches!(shape.kind, None | Some("object")) {
            schema = json!({ "allOf": [schema, self.guard(source)] });
        }
        let argument = self.argument("request", "body", described(schema, body), body.flag("required"));
        self.request.insert("body".into(), format!("${argument}").into());
        Ok(())
    }

    /// The shared guard of a body's keys, or one of its own if it declares a field that the shared one would refuse.
    fn guard(&mut self, body: &'a Value) -> Value {
        let (security, facets) = (self.security, Facets::of(self.document, body));
        let is_required = |name: &str| facets.0.iter().any(|it| it.texts("required").any(|other| other == name));
        let declared = facets.properties().map(|(name, _)| name).filter(|name| security.withholds("body", name));
        let data: indexmap::IndexSet<_> = declared.filter(|name| security.is_data(name, is_required(name))).collect();
        if data.is_empty() {
            return self.schemas.guard(|| security.guard());
        }
        let mut guard = security.guard();
        if let Value::Object(keys) = &mut guard {
            keys.insert(SAFE_KEYS_EXCEPT.into(), data.into_iter().cloned().collect());
        }
        guard
    }

    fn form(&mut self, shape: &Shape<'a>, content: &'a Value) -> Result<(), Reason> {
        if shape.properties.is_empty() && (shape.is_open || shape.kind.is_some_and(|kind| kind != "object")) {
            return Err("its form has no fixed list of fields".to_owned());
        }
        for (&name, sources) in &shape.properties {
            let about = sources.first().copied().unwrap_or(&Value::Null);
            let is_withheld = self.withholds("form", name, about, shape.required.contains(name))?;
            let Some(&schema) = sources.first().filter(|_| !is_withheld) else { continue };
            let spec = content.at("encoding").at(name);
            // With no style given, an object in a form is written as JSON.
            let has_style = spec.get("style").or(spec.get("explode")).is_some();
            let is_json = !has_style && Shape::of(self.document, schema)?.kind == Some("object");
            self.field(&Field {
                section: "form",
                name,
                schema,
                spec,
                is_required: shape.required.contains(name),
                is_json,
            })?;
        }
        Ok(())
    }
}
