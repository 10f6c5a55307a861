//! What gating needs to know of a chat: which untrusted tools the model has read, and what the person has typed.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;
use toolgate_proto as pb;

use super::{Call, Entry, Shown};

/// Gating reads no more.
const MOST_TYPED_BYTES: usize = 64 << 10;

/// It is worked out from the whole transcript, which only grows, so a chat stays exposed for good.
#[derive(Default)]
pub(crate) struct ChatFacts {
    /// These two have the latest first.
    untrusted_tools: Vec<String>,
    typed: VecDeque<String>,
    typed_bytes: usize,
    /// The messages that the model has offered as buttons, each as its letters and digits.
    suggestions: HashSet<String>,
}

impl ChatFacts {
    pub(crate) fn add(&mut self, entry: &Entry) {
        match &entry.shown {
            Some(Shown::User(message)) if !self.suggestions.contains(&letters_and_digits(&message.text)) => {
                self.typed_bytes += message.text.len();
                self.typed.push_front(message.text.clone());
                while self.typed_bytes > MOST_TYPED_BYTES {
                    self.typed_bytes -= self.typed.pop_back().map_or(self.typed_bytes, |oldest| oldest.len());
                }
            }
            Some(Shown::Model(message)) => self.suggestions.extend(message.calls.iter().flat_map(suggestions)),
            Some(Shown::ToolResult(result)) => self.note_read(&result.answer.untrusted_tool),
            Some(Shown::Card(card)) if card.action.has_untrusted_ending() => self.note_read(card.action.tool()),
            Some(Shown::User(_) | Shown::Card(_)) | None => {}
        }
    }

    fn note_read(&mut self, tool: &str) {
        if !tool.is_empty() {
            self.untrusted_tools.retain(|earlier| earlier != tool);
            self.untrusted_tools.insert(0, tool.into());
        }
    }
}

impl From<&ChatFacts> for pb::ChatFacts {
    fn from(facts: &ChatFacts) -> Self {
        Self { untrusted_tools: facts.untrusted_tools.clone(), typed: facts.typed.iter().cloned().collect() }
    }
}

/// Those of `suggest_next_steps`, whether it was called directly or through a wrapper.
fn suggestions(call: &Call) -> Vec<String> {
    let may_suggest = call.name == "suggest_next_steps" || call.name == "call_read_tool";
    let arguments = may_suggest.then(|| serde_json::from_str::<Value>(&call.arguments_json).ok()).flatten();
    let lists = ["/suggestions", "/arguments/suggestions"].map(|at| arguments.as_ref()?.pointer(at)?.as_array());
    lists.into_iter().flatten().flatten().filter_map(Value::as_str).map(letters_and_digits).collect()
}

/// A panel may trim a suggestion, or tidy its white space, before it sends it.
fn letters_and_digits(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}
