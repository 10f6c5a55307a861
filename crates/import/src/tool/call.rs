//! A tool of an MCP server: its arguments, and the `call` that sends them.

use serde_json::{Map, Value, json};

use super::{Builder, Remarks, with_note};
use crate::document::{Lenient, Reason};
use crate::judgement::Judgement;
use crate::mcp;
use crate::schema::{Facets, Shape};

impl Builder<'_, '_> {
    pub fn build_call(mut self, judgement: &Judgement) -> Result<(Value, Remarks), Reason> {
        let operation = self.operation;
        let input = operation.item.at("input");
        let shape = Shape::of(self.document, input)?;
        let is_listed = |name: &str| shape.properties.contains_key(name) || shape.read_only.contains(name);
        let has_others = Facets::of(self.document, input).properties().any(|(name, _)| !is_listed(name));
        if shape.is_open && (shape.properties.is_empty() || has_others) {
            return Err("it has no fixed list of arguments".to_owned());
        }
        self.fields(&shape)?;
        let arguments = self.request.shift_remove("body").unwrap_or_default();
        let mut call =
            Map::from_iter([("name".into(), operation.id().into()), ("pin".into(), operation.item.at("pin").clone())]);
        if arguments.as_object().into_iter().flatten().any(|(key, value)| *value != format!("${key}")) {
            call.insert("arguments".into(), arguments);
        }

        let (description, is_cut) = mcp::description(operation);
        self.remarks.notes.extend(is_cut.then(|| format!("the long description of {} is cut", operation.name)));
        let mut tool = self.opening(description, judgement);
        tool.insert("call".into(), call.into());
        let hide = judgement.secrets.to_hide();
        tool.extend((!hide.is_empty()).then(|| ("result".into(), json!({ "hide": hide }))));
        let mut tool = with_note(tool.into(), &operation.key);
        if let Some(Value::Object(note)) = tool.get_mut("imported") {
            note.insert("definition".into(), operation.item.at("copy").clone());
        }
        Ok((tool, self.remarks))
    }
}
