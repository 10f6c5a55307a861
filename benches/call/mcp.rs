//! Requests in the newest MCP version. A `tools/call` must give back the app's answer.

use anyhow::{Context, ensure};
use http_body_util::Full;
use hyper::{Request, body::Bytes, header};
use serde_json::{Value, json};

use crate::{load::Exchange, upstream::ANSWER};

const VERSION: &str = "2026-07-28";

pub fn call(token: &str, tool: &str, arguments: &Value) -> anyhow::Result<Exchange> {
    let mut request = request(token, "tools/call", json!({ "name": tool, "arguments": arguments }))?;
    request.headers_mut().insert("mcp-name", tool.parse()?);
    Ok(Exchange { request, check })
}

pub fn request(token: &str, method: &str, mut params: Value) -> anyhow::Result<Request<Full<Bytes>>> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": VERSION,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    params.as_object_mut().context("params are an object")?.insert("_meta".into(), meta);
    let request = Request::post("/mcp")
        .header(header::AUTHORIZATION, format!("Bearer {token}"))
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::ACCEPT, "application/json, text/event-stream")
        .header("mcp-protocol-version", VERSION)
        .header("mcp-method", method);
    Ok(request.body(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string().into())?)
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
