//! Makes reads of the tools that a person names. It is an edit like any other, so an update may raise the risk again.

use std::collections::HashMap;

use serde_json::{Map, Value};
use toolgate_manifest::nearest;

use crate::document::Lenient;
use crate::draft::operation_of;
use crate::judgement::Judgement;
use crate::names::among;
use crate::{ImportError, marks};

/// Each of `wanted` is a tool's name, its name on an MCP server, or `METHOD /path`. Returns the tools' names.
pub fn to_reads(
    tools: &mut Map<String, Value>,
    wanted: &[String],
    schemas: &Map<String, Value>,
    judgements: &HashMap<String, Judgement>,
) -> Result<Vec<String>, ImportError> {
    let mut lowered = Vec::new();
    for wanted in wanted.iter().filter(|it| !it.is_empty()) {
        let found = tools
            .iter_mut()
            .find(|(name, tool)| [name, operation_of(tool), tool.at("call").text("name")].contains(&&**wanted));
        let Some((name, tool)) = found else {
            let near = nearest(wanted, tools.keys().map(String::as_str));
            let fix = near.map_or("name a tool of the manifest".into(), |it| format!("did you mean `{it}`?"));
            return Err(ImportError(format!("--as-read names `{wanted}`, which is not imported; {fix}")));
        };
        let method = tool.at("request").text("method");
        if !among("GET HEAD POST", method) && tool.get("call").is_none() {
            return Err(ImportError(format!(
                "--as-read names `{wanted}`, but a read is a GET, HEAD or POST; remove it"
            )));
        }
        if tool.text("effect") == "delete" {
            let fix = "if it does not, set `effect: read` in the manifest";
            return Err(ImportError(format!("--as-read names `{wanted}`, which seems to delete something; {fix}")));
        }
        // Unless the document agrees that it only reads, it may still send what it is given.
        let sheds_its_mark =
            !marks::is_edited(tool, schemas) && judgements.get(operation_of(tool)).is_some_and(|it| it.is_likely_read);
        if let Value::Object(keys) = tool {
            keys.insert("effect".into(), "read".into());
            keys.retain(|key, _| !among("confirm preview target", key));
        }
        if sheds_its_mark {
            marks::set(tool, schemas);
        }
        lowered.push(name.clone());
    }
    Ok(lowered)
}
