//! The span of an MCP request. Its attributes are chosen from fixed lists, so none holds text from the request.

use http::HeaderMap;
use toolgate_telemetry::trace::SpanExt;
use tracing::Span;

use super::{
    envelope::Envelope,
    version::{SERVED, VERSION_HEADER, negotiate},
};
use crate::telemetry;

const METHODS: [&str; 10] = [
    "tools/call",
    "tools/list",
    "tasks/get",
    "tasks/update",
    "tasks/cancel",
    "server/discover",
    "initialize",
    "ping",
    "notifications/initialized",
    "notifications/cancelled",
];
/// OpenTelemetry's name for a value that is not in the list.
const OTHER: &str = "_OTHER";

pub fn open(envelope: &Envelope, headers: &HeaderMap) -> Span {
    let span = telemetry::span("mcp", envelope.traceparent.as_deref(), headers);
    if span.is_disabled() {
        return span;
    }
    span.attribute("mcp.method.name", || METHODS.into_iter().find(|known| *known == envelope.method).unwrap_or(OTHER));
    let version = match envelope.method.as_str() {
        "initialize" => Some(negotiate(envelope.wanted_version.as_deref())),
        _ => headers.get(VERSION_HEADER).and_then(|named| SERVED.into_iter().find(|served| named == served.as_str())),
    };
    if let Some(version) = version {
        span.attribute("mcp.protocol.version", || version.as_str().to_owned());
    }
    span
}
