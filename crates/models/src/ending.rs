//! Whether a turn is whole, from the reason that its server gives for ending it, or from its calls if there is none.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::{ModelError, ToolCall};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Ending {
    /// The server gave no reason.
    #[default]
    Unstated,
    Whole,
}

impl Ending {
    /// Compatible servers pass on the word of whichever provider is behind them, so every API takes all of them.
    pub(crate) fn of(reason: &str) -> Result<Self, ModelError> {
        match reason.to_ascii_lowercase().as_str() {
            "" | "null" => Ok(Self::Unstated),
            "stop" | "stop_sequence" | "end" | "end_turn" | "eos" | "eos_token" | "complete" | "completed"
            | "tool_calls" | "tool_call" | "tool_use" | "function_call" => Ok(Self::Whole),
            "length" | "max_tokens" | "max_output_tokens" => Err(ModelError::TooLong),
            "model_length" | "model_context_window_exceeded" => Err(ModelError::ContextFull),
            "content_filter"
            | "content_filtered"
            | "refusal"
            | "safety"
            | "sensitive"
            | "recitation"
            | "blocklist"
            | "prohibited_content"
            | "guardrail_intervened" => Err(ModelError::Declined),
            _ => Err(ModelError::CutOff),
        }
    }
}

/// A proxy also ends a stream in good order when the one behind it breaks. A call without arguments may then have
/// lost them, unless its tool is one of `without_arguments`.
pub(crate) fn looks_whole(text: &str, calls: &[ToolCall], without_arguments: &HashSet<String>) -> bool {
    let is_whole = |call: &ToolCall| match call.arguments.trim() {
        "" => without_arguments.contains(&call.name),
        arguments => serde_json::from_str::<Map<String, Value>>(arguments).is_ok(),
    };
    if calls.is_empty() { !text.trim().is_empty() } else { calls.iter().all(is_whole) }
}
