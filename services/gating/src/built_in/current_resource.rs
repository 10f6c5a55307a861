//! `get_current_resource`: reads what the person is looking at, through the tool that the manifest maps to its URL.

use serde::Serialize;
use serde_json::{
    json,
    value::{RawValue, to_raw_value},
};
use toolgate_manifest::Surface;

use super::Definition;
use crate::{call::Call, outcome::Output, refusal::Refusal};

pub(super) fn definition() -> Definition {
    Definition {
        name: "get_current_resource",
        title: "Reading what is in view",
        description: "Read the page or other resource that the person is looking at now. Use it for \"this page\".",
        surfaces: &[Surface::Assistant],
        input: json!({ "type": "object", "properties": {} }),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InView {
    resource_type: String,
    resource_id: Option<String>,
    resource: Option<Box<RawValue>>,
}

pub(super) async fn read(call: &Call<'_>) -> Result<Output, Refusal> {
    let Some(view) = call.standing.catalog.definitions.assistant.view_of(&call.from.view_url) else {
        return Ok(Output::text("The page in view shows no known resource. Ask the person what they mean.".into()));
    };
    let resource = match &view.tool {
        Some(tool) => match call.read_through_gate(tool, &view.arguments.canonical()).await? {
            Output { text, is_json: true, .. } => RawValue::from_string(text).ok(),
            Output { text, .. } => to_raw_value(&text).ok(),
        },
        None => None,
    };
    let in_view = InView { resource_type: view.resource_type, resource_id: view.resource_id, resource };
    serde_json::to_string(&in_view).map(|text| Output::json(text, None)).map_err(Refusal::invalid)
}
