//! What a caller learns about tools: lists, search, and the answers of the other built-in tools. It does no I/O.

use serde_json::{Map, Value};
use toolgate_policy::Admitted;

pub(crate) mod capabilities;
pub(crate) mod chart;
pub(crate) mod current_resource;
pub(crate) mod describe;
pub(crate) mod listing;
pub(crate) mod search;
mod views;

pub(crate) use search::SearchIndex;
pub(crate) use views::{View, Views};

/// How a built-in tool's answer refers to another tool.
fn brief(tool: Admitted<'_>) -> Map<String, Value> {
    Map::from_iter([
        ("name".into(), tool.name.as_str().into()),
        ("effect".into(), tool.effect.name().into()),
        ("asksFirst".into(), tool.confirmation().is_some().into()),
    ])
}
