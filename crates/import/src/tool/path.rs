//! An operation's path as a template. Each placeholder becomes a required argument, declared or not.

use std::collections::HashMap;

use serde_json::{Value, json};
use toolgate_manifest::InputSchema;

use super::Builder;
use super::parameters::{described, schema_of};
use crate::document::{Lenient, Reason};
use crate::operation::Operation;
use crate::route::bare_name;
use crate::schema::Shape;
use crate::wildcard::{self, Routes, Sign};

impl<'a> Builder<'a, '_> {
    pub(super) fn path(&mut self, parameters: &[&'a Value], routes: &Routes) -> Result<(), Reason> {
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
                filled.insert(name, self.placeholder(name, parameters, routes)?);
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

    fn placeholder(&mut self, name: &str, parameters: &[&'a Value], routes: &Routes) -> Result<String, Reason> {
        if self.security.withholds("path", name) {
            return Err(format!("its path takes `{name}`, which could change the user, route or method"));
        }
        let declared = parameters.iter().find(|it| it.text("in") == "path" && bare_name(it.text("name")) == name);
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
        let is_text = prefix.is_empty() && matches!(kind, None | Some("string"));
        let sign = wildcard::sign(&self.operation.route, name, parameter).filter(|_| is_text);
        let star = if sign.is_some_and(|sign| self.widen(name, sign, &mut schema, routes)) { "*" } else { "" };
        Ok(format!("{prefix}{{{}{star}}}", self.argument("path", name, schema, true)))
    }

    /// Whether a parameter that holds several segments may be sent as such.
    fn widen(&mut self, name: &str, sign: Sign, schema: &mut Value, routes: &Routes) -> bool {
        let (Operation { method, route, name: tool, .. }, Value::Object(keys)) = (self.operation, schema) else {
            return false;
        };
        let (own, path) = (format!("{{{name}}}"), route.template.split(['?', '#']).next().unwrap_or_default());
        let is_last = path.strip_suffix(&own).is_some_and(|start| start.ends_with('/') && !start.contains(&own));
        let objection = if is_last { routes.objection(method, path) } else { Some("it is not the path's last") };
        let Some(why) = objection else {
            keys.insert("type".into(), "string".into());
            return true;
        };
        // A router that takes several segments here may decode `%2F` before it chooses the route.
        if sign == Sign::Declared {
            keys.entry("not").or_insert(json!({ "type": "string", "pattern": "/" }));
        }
        self.remarks.notes.insert(format!("`{name}` of {tool} is sent as one segment, since {why}"));
        false
    }
}
