//! A turn while it is being written, and the bounds on its size.

use std::collections::HashSet;

use serde_json::Value;

use crate::conversation::{Original, Usage};
use crate::ending::{Ending, looks_whole};
use crate::{ModelError, ModelTurn, ToolCall};

/// A call with the longest arguments fits.
const MAX_TURN_BYTES: usize = toolgate_manifest::MAX_ARGUMENT_BYTES + (256 << 10);
/// The limit on a turn's calls, blocks or items, whichever the API has.
const MAX_PARTS: usize = 256;

#[derive(Default)]
pub(crate) struct Draft {
    text: String,
    passed_on: usize,
    bytes: usize,
    parts: usize,
    pub(crate) usage: Usage,
    pub(crate) ending: Ending,
    /// The offered names of the tools that take no arguments.
    pub(crate) without_arguments: HashSet<String>,
}

impl Draft {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn say(&mut self, text: &str) -> Result<(), ModelError> {
        self.count_bytes(text.len())?;
        self.text.push_str(text);
        Ok(())
    }

    pub(crate) fn fresh_text(&mut self) -> Option<String> {
        let fresh = self.text.get(self.passed_on..).filter(|fresh| !fresh.is_empty())?.to_owned();
        self.passed_on = self.text.len();
        Some(fresh)
    }

    /// A reader calls this for all that it keeps, so that a turn's size is bounded.
    pub(crate) fn count_bytes(&mut self, bytes: usize) -> Result<(), ModelError> {
        self.bytes += bytes;
        if self.bytes > MAX_TURN_BYTES { Err(ModelError::TooLong) } else { Ok(()) }
    }

    pub(crate) fn count_part(&mut self) -> Result<(), ModelError> {
        self.parts += 1;
        if self.parts > MAX_PARTS { Err(ModelError::TooLong) } else { Ok(()) }
    }

    /// Fails for a reason that says that the turn is not whole.
    pub(crate) fn note_reason(&mut self, reason: &str) -> Result<(), ModelError> {
        if Ending::of(reason)? == Ending::Whole {
            self.ending = Ending::Whole;
        }
        Ok(())
    }

    pub(crate) fn turn(&self, mut calls: Vec<ToolCall>, parts: Vec<Value>) -> Result<ModelTurn, ModelError> {
        if self.ending == Ending::Unstated && !looks_whole(&self.text, &calls, &self.without_arguments) {
            return Err(ModelError::CutOff);
        }
        let mut ids = HashSet::new();
        if calls.iter().any(|call| call.name.is_empty() || call.id.is_empty() || !ids.insert(&call.id)) {
            return Err(ModelError::Malformed);
        }
        for call in calls.iter_mut().filter(|call| call.arguments.trim().is_empty()) {
            "{}".clone_into(&mut call.arguments);
        }
        let original = Original { binding: String::new(), parts: Value::from(parts).to_string() };
        let usage = self.usage;
        Ok(ModelTurn { text: self.text.clone(), calls, tokens_used: usage.total(), usage, original: Some(original) })
    }
}
