//! The operations of an OpenAPI document or of an MCP server.

use crate::document::Document;
use crate::operation::{self, Operation};
use crate::{Summary, mcp};

pub fn operations<'a>(document: &'a Document, summary: &mut Summary) -> Vec<Operation<'a>> {
    summary.is_mcp = document.is_mcp();
    if document.is_mcp() { mcp::operations(document, summary) } else { operation::all(document, summary) }
}
