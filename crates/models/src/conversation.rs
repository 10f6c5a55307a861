//! A conversation in the form that every API shares.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::File;

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub turns: &'a [Turn],
    pub max_output_tokens: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    User(String),
    Model(ModelTurn),
    /// Answers a call of the latest model turn before it. Only a call's first result is sent.
    ToolResult {
        call_id: String,
        text: String,
        is_error: bool,
    },
    /// The files of that call's result or, with no call, of the user turn before it.
    Files {
        call_id: Option<String>,
        files: Vec<File>,
    },
}

/// A turn that the model finished. One that was cut short never takes this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelTurn {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Input and output together. Estimated from their size if the server reports none.
    pub tokens_used: u64,
    /// For telemetry only, so it is not stored with the turn.
    #[serde(skip)]
    pub usage: Usage,
    pub(crate) original: Option<Original>,
}

impl ModelTurn {
    pub fn from_text(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Whether the provider wrote this turn to its end, and so took the request before it.
    pub fn is_finished(&self) -> bool {
        self.original.is_some()
    }

    /// Gives each call the arguments that `replace` makes of its own, if any. A turn that is changed is no longer sent
    /// back as it came.
    pub fn replace_arguments(&mut self, replace: impl Fn(&str) -> Option<String>) {
        for call in &mut self.calls {
            let Some(arguments) = replace(&call.arguments) else { continue };
            call.arguments = arguments;
            self.original = self.original.take().map(|_| Original { binding: String::new(), parts: String::new() });
        }
    }
}

/// The tokens of one request, as the provider reported them. Both counts are zero if it reported none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Includes cached tokens.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// A turn as its provider wrote it, with the reasoning and signatures that it wants back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Original {
    /// A digest of all that must be the same for the provider to take it back.
    pub(crate) binding: String,
    /// A JSON array, kept as text so that no store reorders it.
    pub(crate) parts: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON. Never empty: no arguments are `{}`.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Done(ModelTurn),
}
