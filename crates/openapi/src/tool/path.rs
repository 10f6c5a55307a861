//! An operation's path as a template. Each placeholder becomes a required argument, declared or not.

use std::collections::HashMap;

use serde_json::{Value, json};
use toolgate_manifest::InputSchema;

use super::Builder;
use super::parameters::{described, schema_of};
use crate::document::{Lenient, Reason};
use crate::schema::Shape;

impl<'a> Builder<'a, '_> {
    pub(super) fn path(&mut self, parameters: &[&'a Value]) -> Result<(), Reason> {
        // Documents tell operations on one route apart by a fragment or a query.
        let written = self.operation.route.template.split('#').next().unwrap_or_default();
        let (route, query) = written.split_once('?').unwrap_or((written, ""));
        let mut path = if route.starts_with('/') { String::new() } else { "/".to_owned() };
        let mut filled: HashMap<&str, String> = HashMap::new();
        for part in route.split_inclusive('}') {
            let Some((constant, name)) = part.strip_suffix('}').and_then(|part| part.rsplit_once('{')) else {
                path.push_str(part);
                continue;
            };
            if !filled.contains_key(name) {
                filled.insert(name, self.placeholder(name, parameters)?);
            }
            path.push_str(constant);
            path.extend(filled.get(name).map(String::as_str));
        }
        self.request.insert("path".into(), path.replace("/${", "/%24{").into());
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if self.security.withholds("query", &key) {
                return Err(format!("its path sets `{key}`, which could change the user, route or method"));
            }
            let value = match value.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
                Some(_) if parameters.iter().any(|it| it.text("in") == "query" && it.text("name") == key) => continue,
                Some(name) => format!("${}", self.argument("query", name, json!({ "type": "string" }), true)),
                None => value.replace('$', "$$"),
            };
            self.put("query", &key, value);
        }
        Ok(())
    }

    fn placeholder(&mut self, name: &str, parameters: &[&'a Value]) -> Result<String, Reason> {
        if self.security.withholds("path", name) {
            return Err(format!("its path takes `{name}`, which could change the user, route or method"));
        }
        let declared = parameters.iter().find(|it| it.text("in") == "path" && it.text("name") == name);
        let parameter = declared.copied().unwrap_or(&Value::Null);
        let source = self.document.resolve(schema_of(parameter))?;
        let kind = Shape::of(self.document, source)?.kind;
        let prefix = match parameter.text("style") {
            "label" => ".".to_owned(),
            "matrix" => format!(";{name}="),
            _ => String::new(),
        };
        let has_commas = matches!(parameter.text("collectionFormat"), "" | "csv")
            && (prefix.is_empty() || !parameter.flag("explode"));
        if kind == Some("object") || (kind == Some("array") && !has_commas) {
            return Err(format!("its path parameter `{name}` is neither a single value nor a list with commas"));
        }
        let mut schema = described(self.schemas.convert(source)?, parameter);
        if let Value::Object(keys) = &mut schema
            && !keys.get("type").is_some_and(Value::is_string)
        {
            keys.insert("type".into(), kind.map_or(json!(["string", "integer"]), Value::from));
        }
        if let (Value::Object(keys), Some(pattern)) = (&mut schema, self.operation.route.patterns.get(name))
            && matches!(kind, None | Some("string"))
            && InputSchema::compile(&json!({ "pattern": pattern })).is_ok()
        {
            keys.entry("pattern").or_insert(pattern.as_str().into());
        }
        Ok(format!("{prefix}{{{}}}", self.argument("path", name, schema, true)))
    }
}
