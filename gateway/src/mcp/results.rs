//! The results that describe the server and its tools, in the shape of each era.

use std::sync::LazyLock;

use rmcp::model::{
    CacheScope, DiscoverResult, Implementation, InitializeResult, JsonObject, ListToolsResult, MetaObject,
    ProtocolVersion, ServerCapabilities, TASKS_EXTENSION_ID, Tool, ToolAnnotations, ToolsCapability,
};
use serde_json::json;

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

pub fn tool_list(tools: Vec<toolgate_proto::Tool>, era: Era) -> serde_json::Result<ListToolsResult> {
    let list = ListToolsResult::with_all_items(tools.into_iter().map(tool).collect::<Result<_, _>>()?);
    Ok(match era {
        Era::Modern => ListToolsResult {
            meta: Some(MetaObject(SERVER_META.clone())),
            ttl_ms: Some(TOOL_LIST_TTL_MS),
            cache_scope: Some(CacheScope::Private),
            ..list
        },
        Era::Legacy => ListToolsResult { result_type: None, ..list },
    })
}

fn tool(listed: toolgate_proto::Tool) -> serde_json::Result<Tool> {
    let schema: JsonObject = serde_json::from_str(&listed.input_schema_json)?;
    let annotations = ToolAnnotations::new().read_only(listed.read_only).destructive(listed.destructive);
    let mut tool = Tool::new(listed.name, listed.description, schema).with_annotations(annotations);
    tool.title = Some(listed.title).filter(|title| !title.is_empty());
    Ok(tool)
}
