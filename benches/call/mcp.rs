//! A `tools/call` in the newest MCP version, which must give back the app's answer.

use anyhow::{Context, ensure};
use hyper::{Request, header};
use serde_json::{Value, json};

use crate::{load::Exchange, upstream::ANSWER};

const VERSION: &str = "2026-07-28";

pub fn call(token: &str, tool: &str, arguments: &Value) -> anyhow::Result<Exchange> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": VERSION,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    let request = Request::post("/mcp")
        .header(header::AUTHORIZATION, format!("Bearer {token}"))
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::ACCEPT, "application/json, text/event-stream")
        .header("mcp-protocol-version", VERSION)
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
        .body(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string().into())?;
    Ok(Exchange { request, check })
}

fn check(body: &[u8]) -> anyhow::Result<()> {
    carries(body, &ANSWER)
}

/// Fails unless the reply holds the whole of `answer`, both as text and as structured content.
pub fn carries(body: &[u8], answer: &Value) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    ensure!(reply.pointer("/result/isError") != Some(&Value::Bool(true)), "the call failed");
    ensure!(reply.pointer("/result/structuredContent") == Some(answer), "the structured content is not the app's");
    let text = reply.pointer("/result/content/0/text").and_then(Value::as_str).context("there is no text")?;
    ensure!(serde_json::from_str::<Value>(text)? == *answer, "the text is not the app's");
    Ok(())
}
