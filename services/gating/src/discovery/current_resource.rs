//! `get_current_resource`: what the person is looking at, as read by the tool that the manifest maps to its URL.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use toolgate_manifest::InView;
use toolgate_policy::Refusal;

use crate::results::{Content, Output};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    resource_type: String,
    resource_id: Option<String>,
    resource: Option<Box<RawValue>>,
}

pub(crate) fn unknown() -> Output {
    Output::text("The page in view shows no known resource. Ask the person what they mean.".into())
}

/// `resource` is the answer of the view's tool, if it has one.
pub(crate) fn describe(view: InView, resource: Option<&Output>) -> Result<Output, Refusal> {
    let resource = resource.and_then(|output| match output.content.first()? {
        Content::Json(json) => RawValue::from_string(json.clone()).ok(),
        other => to_raw_value(other.as_str()).ok(),
    });
    let described = Described { resource_type: view.resource_type, resource_id: view.resource_id, resource };
    serde_json::to_string(&described).map(|text| Output::json(text, None)).map_err(Refusal::invalid)
}
