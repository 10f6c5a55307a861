//! An MCP client connects by OAuth, with a person's consent.

pub mod client;
mod consent;
mod flow;
mod official_client;
mod staying_connected;
