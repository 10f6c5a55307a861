//! Why a server's tool cannot be used at all.

use serde_json::Value;

use crate::document::{Lenient, Reason};
use crate::names::clip;
use crate::schema::keywords::types;
use crate::unseen;

/// In bytes, as a manifest allows.
pub const LONGEST_NAME: usize = 256;

/// `uses` is how many tools of the list have its name.
pub fn objection(tool: &Value, uses: usize) -> Option<Reason> {
    let (name, schema) = (tool.text("name"), tool.at("inputSchema"));
    let is_schema =
        |it: &Value| it.is_boolean() || (it.is_object() && (it.get("type").is_none() || !types(it).is_empty()));
    let lists_names = |it: &Value| it.is_null() || it.as_array().is_some_and(|all| all.iter().all(Value::is_string));
    Some(if uses > 1 {
        "the server lists several tools of this name".into()
    } else if name.len() > LONGEST_NAME || name.contains(|c: char| c.is_control() || unseen::is_hidden(c)) {
        "its name is too long, or has characters that a person cannot see".into()
    } else if tool.at("execution").text("taskSupport") == "required" {
        "it runs only as a task, which toolgate does not start".into()
    } else if !schema.is_object() || schema.get("type").is_some_and(|it| it != "object") {
        "its `inputSchema` is not the schema of an object".into()
    } else if !(schema.at("properties").is_null() || schema.at("properties").is_object()) {
        "the `properties` of its `inputSchema` are not a mapping".into()
    } else if !lists_names(schema.at("required")) {
        "the `required` of its `inputSchema` is not a list of names".into()
    } else if let Some((argument, _)) = schema.entries("properties").find(|(_, it)| !is_schema(it)) {
        format!("its argument `{}` has no valid schema", clip(argument, 80))
    } else if unseen::is_in(schema) {
        "a name or a value in its `inputSchema` has characters that a person cannot see".into()
    } else {
        return None;
    })
}
