//! An MCP server's tools as the operations of a document, so that they are judged, named and merged like any others.

mod risk;
mod vetting;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;

use serde_json::{Value, json};
use toolgate_manifest::mcp::{METHOD, copy_of, pin};

pub use self::risk::{Claims, HINTS};
use crate::document::{Document, Lenient};
use crate::operation::Operation;
use crate::parts::{self, Part};
use crate::route::Route;
use crate::summary::some_of;
use crate::{Access, Summary, digest, effect, names, unseen};

const TOOLS: &str = "x-tools";
/// A server writes its descriptions for models, so far more is kept than of a document's.
const LONGEST_DESCRIPTION: usize = 1_500;

/// What a server listed.
pub struct Server {
    pub name: Option<String>,
    /// The definitions as they came.
    pub tools: Vec<Value>,
    pub access: Access,
}

pub fn document(server: &Server) -> Document {
    let mut uses: HashMap<_, usize> = HashMap::new();
    server.tools.iter().for_each(|tool| *uses.entry(tool.text("name")).or_default() += 1);
    let (mut schemas, mut entries, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for raw in server.tools.iter().filter(|tool| tool.text("name").is_empty() || seen.insert(tool.text("name"))) {
        let mut tool = raw.clone();
        unseen::remove_from_prose(&mut tool);
        let objection = vetting::objection(&tool, uses.get(raw.text("name")).copied().unwrap_or_default());
        let [input, output] = ["inputSchema", "outputSchema"].map(|key| keep(&tool, key, &mut schemas));
        entries.push(json!({
            "path": format!("/{}", subject(tool.text("name"))),
            "spec": spec(&tool, &input, &output),
            "input": input,
            "annotations": tool.at("annotations"),
            "pin": pin(raw),
            "copy": copy_of(raw),
            "objection": objection,
            "hadHidden": tool != *raw,
        }));
    }
    // FastMCP makes up a new name at each start for a server that has none.
    let is_made_up = |name: &str| ["FastMCP-", "FastMCPProxy-"].iter().any(|start| name.starts_with(start));
    let name = server.name.as_deref().filter(|name| !is_made_up(name)).unwrap_or_default();
    let title = names::brief(&name.replace(unseen::is_hidden, ""), 100);
    let root = [("info", json!({ "title": title })), (TOOLS, entries.into()), (parts::KEY, schemas.into())];
    let access = Some(server.access.clone());
    Document { root: root.into_iter().collect(), is_swagger: false, unread: BTreeMap::new(), access }
}

/// Keeps one of a tool's schemas as a part, and gives a reference to it.
fn keep(tool: &Value, key: &str, schemas: &mut Vec<Value>) -> Value {
    let (part, mut schema) = (Part::new(schemas.len(), tool.text("name")), tool.at(key).clone());
    let Ok(_) = parts::each_reference(&mut schema, |reference| {
        if let Some(pointer) = reference.strip_prefix('#') {
            *reference = part.reference(pointer);
        }
        Ok::<_, Infallible>(())
    });
    // The gate gives a value without the `result` that wraps it, so its secrets' paths must not begin with that.
    let is_wrapped = key == "outputSchema" && schema.entries("properties").map(|(name, _)| name).eq(["result"]);
    schemas.push(part.entry("", schema));
    json!({ "$ref": part.reference(if is_wrapped { "/properties/result" } else { "" }) })
}

/// A name without its verb, which is what a path would say: `user_roles` for `listUserRoles`.
fn subject(name: &str) -> String {
    match &names::words(name)[..] {
        [verb, rest @ ..] if !rest.is_empty() && effect::is_verb(verb) => rest.join("_"),
        words => words.join("_"),
    }
}

/// The tool as OpenAPI would write it. The arguments are parameters too, since one may choose what the tool does.
fn spec(tool: &Value, input: &Value, output: &Value) -> Value {
    let content = |schema| json!({ "content": { "application/json": { "schema": schema } } });
    let schema = tool.at("inputSchema");
    let required: HashSet<_> = schema.texts("required").collect();
    let parameters = schema.entries("properties").map(|(name, schema)| {
        let about = json!({ "enum": schema.at("enum"), "description": schema.at("description") });
        json!({ "name": name, "in": "query", "required": required.contains(&**name), "schema": about })
    });
    let texts = [tool.text("description"), tool.text("title"), tool.at("annotations").text("title")];
    let description = texts.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default();
    json!({
        "operationId": tool.text("name"),
        "description": description,
        "parameters": Value::from_iter(parameters),
        "requestBody": content(input),
        "responses": { "200": content(output) },
    })
}

/// Each is a GET, so that its words alone say whether it seems to change something.
pub fn operations<'a>(document: &'a Document, summary: &mut Summary) -> Vec<Operation<'a>> {
    let (mut operations, mut with_hidden) = (Vec::new(), Vec::new());
    for (number, item) in (1_usize..).zip(document.root.list(TOOLS)) {
        let (spec, path) = (item.at("spec"), item.text("path"));
        let own = spec.text("operationId");
        if own.is_empty() {
            summary.left_out.push((format!("tool {number} of the list"), "it has no name".to_owned()));
            continue;
        }
        let name = Some(names::safe(own)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("tool_{}", digest::exact(&[&own.into()])));
        with_hidden.extend(item.flag("hadHidden").then(|| names::clip(own, 80)));
        let key = format!("{METHOD} {}", names::clip(own, vetting::LONGEST_NAME));
        operations.push(Operation { method: "GET".into(), path, route: Route::of(path), key, name, spec, item });
    }
    summary.warnings.extend((!with_hidden.is_empty()).then(|| {
        format!(
            "The descriptions of these tools had characters that a person cannot see, which are removed. They can \
             carry instructions to a model, so find out why: {}.",
            some_of(&with_hidden)
        )
    }));
    operations
}

/// All its paragraphs on one line, and whether that had to be cut.
pub fn description(operation: &Operation<'_>) -> (String, bool) {
    let line = Vec::from_iter(operation.spec.text("description").split_whitespace()).join(" ");
    let kept = names::brief(&line, LONGEST_DESCRIPTION);
    if kept.is_empty() { (operation.id().to_owned(), false) } else { (kept.clone(), kept != line) }
}
