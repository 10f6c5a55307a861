//! The results that describe the server and its tools, in the shape of each era.

use std::sync::LazyLock;

use rmcp::model::{
    CacheScope, DiscoverResult, Implementation, InitializeResult, JsonObject, ProtocolVersion, ServerCapabilities,
    TASKS_EXTENSION_ID, ToolAnnotations, ToolsCapability,
};
use serde::Serialize;
use serde_json::{json, value::RawValue};

use super::version::{Era, SERVED};

const DISCOVERY_TTL_MS: u64 = 60_000;
/// Short, since an operator may switch a tool at any time. A stale list permits nothing: each call is judged anew.
const TOOL_LIST_TTL_MS: u64 = 5_000;

/// What every modern result has in its `_meta`.
pub static SERVER_META: LazyLock<JsonObject> =
    LazyLock::new(|| JsonObject::from_iter([("io.modelcontextprotocol/serverInfo".into(), json!(server()))]));

fn server() -> Implementation {
    Implementation::new("toolgate", env!("CARGO_PKG_VERSION"))
}

fn capabilities() -> ServerCapabilities {
    let mut capabilities = ServerCapabilities::default();
    capabilities.tools = Some(ToolsCapability::default());
    capabilities
}

pub fn initialize(version: ProtocolVersion) -> InitializeResult {
    InitializeResult::new(capabilities()).with_protocol_version(version).with_server_info(server())
}

pub fn discover() -> DiscoverResult {
    let mut capabilities = capabilities();
    capabilities.extensions = Some([(TASKS_EXTENSION_ID.into(), JsonObject::new())].into());
    let mut result = DiscoverResult::new(SERVED.into(), capabilities).with_server_info(server());
    result.ttl_ms = DISCOVERY_TTL_MS;
    result.cache_scope = CacheScope::Public;
    result
}

/// Appends the `result` object to `out`. Each schema is copied, and never parsed into values.
pub fn write_tool_list(out: &mut Vec<u8>, tools: &[toolgate_proto::Tool], era: Era) -> serde_json::Result<()> {
    let tools = tools.iter().map(Tool::try_from).collect::<Result<_, _>>()?;
    let modern = (era == Era::Modern).then(|| Modern {
        result_type: "complete",
        meta: &SERVER_META,
        ttl_ms: TOOL_LIST_TTL_MS,
        cache_scope: CacheScope::Private,
    });
    serde_json::to_writer(out, &ToolList { modern, tools })
}

#[derive(Serialize)]
struct ToolList<'a> {
    #[serde(flatten)]
    modern: Option<Modern>,
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Modern {
    result_type: &'static str,
    #[serde(rename = "_meta")]
    meta: &'static JsonObject,
    ttl_ms: u64,
    cache_scope: CacheScope,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tool<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    title: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
    annotations: ToolAnnotations,
}

impl<'a> TryFrom<&'a toolgate_proto::Tool> for Tool<'a> {
    type Error = serde_json::Error;

    fn try_from(tool: &'a toolgate_proto::Tool) -> serde_json::Result<Self> {
        Ok(Self {
            name: &tool.name,
            title: &tool.title,
            description: &tool.description,
            input_schema: serde_json::from_str(&tool.input_schema_json)?,
            annotations: ToolAnnotations::new().read_only(tool.read_only).destructive(tool.destructive),
        })
    }
}
