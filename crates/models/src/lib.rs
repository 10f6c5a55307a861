//! Streaming clients for Anthropic Messages, OpenAI Responses and Chat Completions, behind one form of conversation.
//!
//! Neither its errors nor its log lines hold a provider's message, which may quote the prompt or the key.

mod api;
mod client;
mod conversation;
mod decoder;
mod draft;
mod ending;
mod endpoint;
mod error;
mod failure_log;
mod file;
mod history;
mod retry;
mod step;
mod tools;

pub use client::{Models, Reply};
pub use conversation::{ModelTurn, Piece, Prompt, ToolCall, ToolSpec, Turn, Usage};
pub use decoder::Decoder;
pub use endpoint::{Api, Endpoint};
pub use error::ModelError;
pub use file::{File, FileContent};
pub use tools::MAX_TOOLS;
