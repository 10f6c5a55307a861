//! One operation as a tool: its arguments, and the request template that sends them.

mod body;
mod paging;
mod parameters;
mod path;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::document::{Document, Lenient, Reason};
use crate::operation::Operation;
use crate::schema::Schemas;
use crate::security::Security;
use crate::{FixedHeaders, digest, fixed_headers, names};

/// The keys that an import writes, in the groups that an update replaces together.
pub const KEY_GROUPS: [&[&str]; 3] = [&["input", "request"], &["description"], &["result"]];

pub struct Builder<'a, 'b> {
    document: &'a Document,
    operation: &'b Operation<'a>,
    security: &'b Security,
    headers: &'b FixedHeaders,
    schemas: &'b mut Schemas<'a>,
    properties: Map<String, Value>,
    required: Vec<String>,
    request: Map<String, Value>,
    notes: BTreeSet<String>,
}

pub fn digest_of(tool: &Value, keys: &[&str]) -> String {
    digest::exact(&keys.iter().map(|key| tool.at(key)).collect::<Vec<_>>())
}

/// Whether a person changed what a tool says, sends or asks, or added a key to it.
pub fn is_edited(tool: &Value) -> bool {
    const WRITTEN: &str = "description domain effect confirm surfaces admin input request result imported upstream";
    let asks_less = tool.text("effect") != "read" && tool.text("confirm") != "human";
    asks_less
        || tool.at("imported").text("digest") != digests(tool)
        || tool.as_object().into_iter().flat_map(Map::keys).any(|key| !names::among(WRITTEN, key))
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(
        document: &'a Document,
        operation: &'b Operation<'a>,
        security: &'b Security,
        headers: &'b FixedHeaders,
        schemas: &'b mut Schemas<'a>,
    ) -> Self {
        let (properties, required, request, notes) = Default::default();
        Self { document, operation, security, headers, schemas, properties, required, request, notes }
    }

    /// The tool, and notes on what it lacks.
    pub fn build(
        mut self,
        parameters: &[&'a Value],
        effect: &str,
        is_admin: bool,
    ) -> Result<(Value, BTreeSet<String>), Reason> {
        let operation = self.operation;
        if !names::among("GET HEAD POST PUT PATCH DELETE", &operation.method) {
            return Err(format!("a tool cannot use the method {}", operation.method));
        }
        self.check_server()?;
        self.request.insert("method".into(), operation.method.as_str().into());
        self.path(parameters)?;
        parameters.iter().try_for_each(|parameter| self.parameter(parameter))?;
        self.headers.set_in(&mut self.request);
        self.body(parameters)?;

        let mut tool = Map::new();
        let mut set = |key: &str, value: Value| tool.insert(key.to_owned(), value);
        set("description", description(operation).into());
        set("domain", operation.domain().into());
        set("effect", effect.into());
        if effect != "read" {
            set("confirm", "human".into());
            set("surfaces", json!(["mcp", "assistant"]));
        }
        if is_admin {
            set("admin", true.into());
        }
        if !self.required.is_empty() {
            set("input", json!({ "type": "object", "properties": self.properties, "required": self.required }));
        } else if !self.properties.is_empty() {
            set("input", json!({ "type": "object", "properties": self.properties }));
        }
        set("request", self.request.into());
        if let Some(result) = paging::result(self.document, operation, parameters).filter(|_| effect == "read") {
            set("result", result);
        }
        Ok((with_note(tool.into(), &operation.key), self.notes))
    }

    fn check_server(&self) -> Result<(), Reason> {
        let own = [self.operation.spec, self.operation.item]
            .into_iter()
            .map(|it| it.list("servers"))
            .find(|it| !it.is_empty());
        let usual = self.document.root.list("servers").first().map(|server| server.text("url"));
        match (own, usual) {
            (Some(own), Some(usual)) if own.iter().all(|server| server.text("url") != usual) => {
                Err("it has a server of its own, which needs an upstream of its own".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Declares an argument, and gives its name. Whichever comes first keeps the plain name.
    fn argument(&mut self, location: &str, wanted: &str, schema: Value, is_required: bool) -> String {
        let is_taken = |name: &str| name == "confirm" || self.properties.contains_key(name);
        let mut name = names::safe(wanted);
        if is_taken(&name) || !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            name = names::safe(&format!("{location} {name}"));
        }
        let name = names::unused(&name, is_taken);
        self.properties.insert(name.clone(), schema);
        self.required.extend(is_required.then(|| name.clone()));
        name
    }

    fn put(&mut self, section: &str, key: &str, value: impl Into<Value>) {
        if let Value::Object(section) = self.request.entry(section).or_insert(json!({})) {
            section.insert(key.to_owned(), value.into());
        }
    }

    /// An operation that cannot work without what is withheld is left out.
    fn withholds(&mut self, location: &str, name: &str, is_required: bool) -> Result<bool, Reason> {
        if !self.security.withholds(location, name) {
            return Ok(false);
        }
        let can_be_fixed =
            location == "header" && fixed_headers::objection(name, "", &self.security.identity).is_none();
        let fix =
            if can_be_fixed { format!("; give it a fixed value with --header {name}=VALUE") } else { String::new() };
        if is_required && !self.security.is_scheme(location, name) {
            return Err(format!("it requires `{name}`, which could change the user, route or method{fix}"));
        }
        self.notes.insert(format!("`{name}` is never an argument: it could change the user, route or method{fix}"));
        Ok(true)
    }

    /// The tool does without an optional part that cannot be expressed.
    fn do_without(&mut self, part: &str, is_required: bool, why: &str) -> Result<(), Reason> {
        if is_required {
            return Err(format!("it requires {part}, {why}"));
        }
        self.notes.insert(format!("{} lacks {part}, {why}", self.operation.name));
        Ok(())
    }
}

fn description(operation: &Operation<'_>) -> String {
    let mut texts = ["summary", "description"].iter().map(|key| names::brief(operation.spec.text(key), 200));
    let text = texts.find(|text| !text.is_empty()).unwrap_or_else(|| operation.key.clone());
    if operation.spec.flag("deprecated") { format!("Deprecated. {text}") } else { text }
}

/// Digests of what the tool does, and then of each of `KEY_GROUPS` as it was written.
fn digests(tool: &Value) -> String {
    let request = digest::exact(&[tool.at("effect"), tool.at("request")]).into();
    let meaning = digest::meaning(&[tool.at("input"), &request]);
    [meaning].into_iter().chain(KEY_GROUPS.map(|keys| digest_of(tool, keys))).collect::<Vec<_>>().join("-")
}

fn with_note(mut tool: Value, operation: &str) -> Value {
    let digest = digests(&tool);
    if let Value::Object(keys) = &mut tool {
        keys.insert("imported".into(), json!({ "operation": operation, "digest": digest }));
    }
    tool
}
