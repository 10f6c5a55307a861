//! One operation as a tool: its arguments, and the request template that sends them.

mod body;
mod call;
mod files;
mod media;
mod paging;
mod parameters;
mod path;

use std::collections::BTreeSet;
use std::mem::take;

use serde_json::{Map, Value, json};
use toolgate_manifest::SKIP_ARGUMENT;

use crate::document::{Document, Lenient, Reason};
use crate::judgement::Judgement;
use crate::operation::Operation;
use crate::schema::Schemas;
use crate::security::Security;
use crate::target::Found;
use crate::wildcard::Routes;
use crate::{FixedHeaders, digest, fixed_headers, marks, names};

/// The keys that an import writes, in the groups that an update replaces together.
pub const KEY_GROUPS: [&[&str]; 4] = [&["input", "request"], &["description"], &["result"], &["target"]];

pub struct Builder<'a, 'b> {
    document: &'a Document,
    operation: &'b Operation<'a>,
    security: &'b Security,
    headers: &'b FixedHeaders,
    schemas: &'b mut Schemas<'a>,
    properties: Map<String, Value>,
    required: Vec<String>,
    /// The fields of an optional body, each with those that it cannot be sent without.
    dependent: Map<String, Value>,
    request: Map<String, Value>,
    /// The location and name of a parameter that repeats the identity.
    credential: Option<(String, String)>,
    remarks: Remarks,
}

/// What a tool lacks.
#[derive(Default)]
pub struct Remarks {
    pub notes: BTreeSet<String>,
    /// The location and name of each part of signing in that the identity does not send.
    pub unsent: BTreeSet<(String, String)>,
}

/// It stands for `request` in the digests. The pin is left out, since an update always takes it.
fn unpinned_call(tool: &Value) -> Option<Value> {
    tool.get("call").map(|call| json!([call.at("name"), call.at("arguments")]))
}

/// A tool without a `target` has no digest of one, like those that were imported before there were targets.
pub fn digest_of(tool: &Value, keys: &[&str]) -> Option<String> {
    let call = unpinned_call(tool);
    let values: Vec<_> =
        keys.iter().map(|key| call.as_ref().filter(|_| *key == "request").unwrap_or(tool.at(key))).collect();
    (keys != ["target"] || tool.get("target").is_some()).then(|| digest::exact(&values))
}

/// Whether a person changed what a tool says, sends or asks, or added a key to it.
pub fn is_edited(tool: &Value, schemas: &Map<String, Value>) -> bool {
    const WRITTEN: &str =
        "description domain effect confirm sends_to surfaces admin input request call target result imported upstream";
    let asks_less = tool.text("effect") != "read" && tool.text("confirm") != "human";
    asks_less
        || marks::is_edited(tool, schemas)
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
        let (properties, required, dependent, request, credential, remarks) = Default::default();
        Self {
            document,
            operation,
            security,
            headers,
            schemas,
            properties,
            required,
            dependent,
            request,
            credential,
            remarks,
        }
    }

    /// `target_of` is given the request of a change.
    pub fn build(
        mut self,
        parameters: &[&'a Value],
        judgement: &Judgement,
        routes: &Routes,
        target_of: impl FnOnce(&Value) -> Option<Found>,
    ) -> Result<(Value, Remarks), Reason> {
        let (operation, effect) = (self.operation, judgement.effect);
        if !names::among("GET HEAD POST PUT PATCH DELETE", &operation.method) {
            return Err(format!("a tool cannot use the method {}", operation.method));
        }
        self.check_server()?;
        self.request.insert("method".into(), operation.method.as_str().into());
        self.path(parameters, routes)?;
        let form_section = self.form_section(parameters);
        parameters.iter().try_for_each(|parameter| self.parameter(parameter, form_section))?;
        if let Some(accept) = media::accept(self.document, operation) {
            self.put("headers", "Accept", accept);
        }
        self.headers.set_in(&mut self.request);
        self.body(parameters)?;
        self.supply_credential()?;

        let mut tool = self.opening(description(operation), judgement);
        let mut set = |key: &str, value: Value| tool.insert(key.to_owned(), value);
        let request = Value::from(self.request);
        let found = (effect != "read").then(|| target_of(&request)).flatten();
        set("request", request);
        let mut hide: BTreeSet<_> = judgement.secrets.to_hide().into_iter().cloned().collect();
        if let Some(found) = found {
            set("target", found.target);
            hide.extend(found.hide);
        }
        let mut result =
            if effect == "read" { paging::result(self.document, operation, parameters) } else { Map::new() };
        result.extend((!hide.is_empty()).then(|| ("hide".to_owned(), json!(hide))));
        if !result.is_empty() {
            set("result", result.into());
        }
        Ok((with_note(tool.into(), &operation.key), self.remarks))
    }

    /// The keys of a tool up to its `input`, which takes the arguments that were declared.
    fn opening(&mut self, description: String, judgement: &Judgement) -> Map<String, Value> {
        let (mut tool, effect) = (Map::new(), judgement.effect);
        let mut set = |key: &str, value: Value| tool.insert(key.to_owned(), value);
        set("description", description.into());
        if !self.document.is_mcp() {
            set("domain", self.operation.domain().into());
        }
        set("effect", effect.into());
        if effect != "read" {
            set("confirm", "human".into());
            set("surfaces", json!(["mcp", "assistant"]));
        }
        if !judgement.kinds.is_empty() {
            set("admin", true.into());
        }
        if !self.properties.is_empty() {
            let required = (!self.required.is_empty()).then(|| ("required", take(&mut self.required).into()));
            let dependent =
                (!self.dependent.is_empty()).then(|| ("dependentRequired", take(&mut self.dependent).into()));
            let keys = [("type", json!("object")), ("properties", take(&mut self.properties).into())].into_iter();
            set("input", keys.chain(required).chain(dependent).collect());
        }
        tool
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
        let is_taken = |name: &str| ["confirm", SKIP_ARGUMENT].contains(&name) || self.properties.contains_key(name);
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

    /// Whether a parameter is kept from the caller. An operation that cannot work without it is left out.
    fn withholds(&mut self, location: &str, name: &str, about: &Value, is_required: bool) -> Result<bool, Reason> {
        let (security, location) = (self.security, if location == "formData" { "form" } else { location });
        if !security.withholds(location, name) {
            return Ok(false);
        }
        if security.is_identity(location, name) {
            return Ok(true);
        }
        if security.repeats_identity(location, name, about.text("description")) {
            if is_required && self.credential.replace((location.to_owned(), name.to_owned())).is_some() {
                return Err(format!("it requires `{name}` and another credential, and a user has one for each app"));
            }
            return Ok(true);
        }
        if matches!(location, "body" | "form") && security.is_data(name, is_required) {
            return Ok(false);
        }
        let fix = fixed_headers::offer(location, name, &security.identity).unwrap_or_default();
        let danger = format!("could change the user, route or method{fix}");
        if !is_required {
            self.remarks.notes.insert(format!("`{name}` is never an argument: it {danger}"));
        } else if security.is_further_part(location, name) {
            self.remarks.unsent.insert((location.to_owned(), name.to_owned()));
        } else {
            return Err(format!("it requires `{name}`, which {danger}"));
        }
        Ok(true)
    }

    /// Has the gate supply the user's credential where the operation wants it.
    fn supply_credential(&mut self) -> Result<(), Reason> {
        let is_open = self.operation.spec.at("security").as_array().is_some_and(Vec::is_empty);
        let usual = self.security.query_key.clone().filter(|_| !is_open).map(|name| ("query".to_owned(), name));
        let Some((location, name)) = self.credential.take().or(usual) else { return Ok(()) };
        if location == "form" && self.request.contains_key("multipart") {
            return Err(format!("it requires the credential as the part `{name}`, which the gate cannot supply"));
        }
        if matches!(&*location, "form" | "body") {
            self.request.entry(&location).or_insert(json!({}));
            self.request.shift_remove("omit_empty_body");
        }
        let place = if location == "query" { "the URL, which the app may log" } else { &format!("the {location}") };
        self.remarks.notes.insert(format!("each user's credential is also sent as `{name}` in {place}"));
        self.put("credential", &location, name);
        Ok(())
    }

    /// The tool does without an optional part that cannot be expressed.
    fn do_without(&mut self, part: &str, is_required: bool, why: &str) -> Result<(), Reason> {
        if is_required {
            return Err(format!("it requires {part}, {why}"));
        }
        self.remarks.notes.insert(format!("{} lacks {part}, {why}", self.operation.name));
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
    let request =
        digest::exact(&[tool.at("effect"), unpinned_call(tool).as_ref().unwrap_or(tool.at("request"))]).into();
    let meaning = digest::meaning(&[tool.at("input"), &request]);
    [meaning]
        .into_iter()
        .chain(KEY_GROUPS.iter().filter_map(|keys| digest_of(tool, keys)))
        .collect::<Vec<_>>()
        .join("-")
}

/// False if the tool has no target.
pub fn drop_target(tool: &mut Value) -> bool {
    let had_one = tool.as_object_mut().and_then(|keys| keys.shift_remove("target")).is_some();
    let operation = tool.at("imported").text("operation").to_owned();
    *tool = with_note(tool.take(), &operation);
    had_one
}

fn with_note(mut tool: Value, operation: &str) -> Value {
    let digest = digests(&tool);
    if let Value::Object(keys) = &mut tool {
        keys.insert("imported".into(), json!({ "operation": operation, "digest": digest }));
    }
    tool
}
