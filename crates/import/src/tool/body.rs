//! A request's body. An object's fields become arguments of their own; anything else is one argument, sent bare.

use serde_json::{Value, json};
use toolgate_manifest::SAFE_KEYS_EXCEPT;

use super::Builder;
use super::files::is_file;
use super::media::{self, Encoding, JSON};
use super::parameters::{Field, described, schema_of};
use crate::document::{Lenient, Reason};
use crate::schema::{Facets, Shape};

/// A media type that an operation takes, and what has its schema.
type Offer<'a> = (&'a str, &'a Value);

impl<'a> Builder<'a, '_> {
    /// The template's key for Swagger's `formData`.
    pub(super) fn form_section(&self, parameters: &[&'a Value]) -> &'static str {
        let consumes = media::listed(self.document, self.operation.spec, "consumes");
        let takes = |wanted| consumes.iter().any(|media_type| Encoding::of(media_type) == Some(wanted));
        let has_file =
            parameters.iter().any(|it| it.text("in") == "formData" && is_file(self.document, schema_of(it), it));
        if has_file || (takes(Encoding::Multipart) && !takes(Encoding::Form)) { "multipart" } else { "form" }
    }

    /// How an offer would be written. `None` if it cannot be.
    fn encoding(&self, (media_type, content): Offer<'a>) -> Option<Encoding> {
        // A broken schema is reported once its offer is chosen.
        let shape = Shape::of(self.document, content.at("schema")).unwrap_or_default();
        let has_file = || shape.properties.values().flatten().any(|it| is_file(self.document, it, &Value::Null));
        match Encoding::of(media_type)? {
            Encoding::Any if shape.is_file => Some(Encoding::File),
            Encoding::Form if shape.is_file || has_file() => None,
            encoding if encoding.is_json() && shape.is_file => None,
            // Such as Protocol Buffers: no caller has these bytes at hand.
            Encoding::File if !shape.properties.is_empty() => None,
            encoding => Some(encoding),
        }
    }

    pub(super) fn body(&mut self, parameters: &[&'a Value]) -> Result<(), Reason> {
        let spec = self.operation.spec;
        let consumes = media::listed(self.document, spec, "consumes");
        let (body, offers): (_, Vec<_>) = match parameters.iter().find(|it| it.text("in") == "body") {
            Some(&body) if consumes.is_empty() => {
                let is_file = Shape::of(self.document, body.at("schema"))?.is_file;
                (body, vec![(if is_file { "*/*" } else { JSON }, body)])
            }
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
        let usable: Vec<_> = offers.iter().filter_map(|offer| Some((self.encoding(*offer)?, *offer))).collect();
        let Some(&(encoding, (media_type, content))) = usable.iter().min_by_key(|(encoding, _)| *encoding) else {
            let media_types: Vec<_> = offers.iter().map(|(media_type, _)| *media_type).collect();
            return Err(format!("a tool cannot write its body as {}", media_types.join(" or ")));
        };
        let shape = Shape::of(self.document, content.at("schema"))?;
        let earlier = self.properties.len();
        match encoding {
            Encoding::Form | Encoding::Multipart => {
                self.form(if encoding == Encoding::Form { "form" } else { "multipart" }, &shape, content)?;
                self.make_optional(body, earlier);
                return Ok(());
            }
            Encoding::Text => return self.text(media_type, &shape, body),
            Encoding::File => {
                self.file(&Vec::from_iter(usable.iter().map(|(_, (media_type, _))| *media_type)), body);
                return Ok(());
            }
            Encoding::MergePatch | Encoding::OtherJson if !media_type.contains('*') => {
                self.set_content_type(media_type)
            }
            Encoding::Json | Encoding::MergePatch | Encoding::OtherJson | Encoding::Any => {}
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

    pub(super) fn fields(&mut self, shape: &Shape<'a>) -> Result<(), Reason> {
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

    fn form(&mut self, section: &'static str, shape: &Shape<'a>, content: &'a Value) -> Result<(), Reason> {
        let is_open = shape.is_open || section == "multipart" || shape.kind.is_some_and(|kind| kind != "object");
        if shape.properties.is_empty() && is_open {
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
            self.field(&Field { section, name, schema, spec, is_required: shape.required.contains(name), is_json })?;
        }
        Ok(())
    }
}
