//! An MCP client connects by OAuth, with a person's consent.

mod client;
mod consent;
mod flow;
mod official_client;
