//! The reasoning in a Chat Completions stream, joined into the form in which its server wants it back.

use serde_json::{Map, Value, json};

use super::{append, list, parts, text, words};
use crate::ModelError;
use crate::draft::Draft;

/// The fields of a detail that come in pieces.
const STREAMED: [&str; 2] = ["text", "summary"];

#[derive(Default)]
pub(super) struct Reasoning {
    fields: Map<String, Value>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Map<String, Value>>,
    /// The text and signature of Mistral's `thinking` parts.
    thinking: Map<String, Value>,
}

impl Reasoning {
    pub(super) fn read(&mut self, delta: &Value, draft: &mut Draft) -> Result<(), ModelError> {
        for key in ["reasoning_content", "reasoning"] {
            if let Some(more) = delta[key].as_str() {
                draft.count_bytes(more.len())?;
                append(&mut self.fields, key, more);
            }
        }
        if let Some(extra) = delta.get("extra_content").filter(|extra| !extra.is_null()) {
            draft.count_bytes(extra.to_string().len())?;
            self.fields.insert("extra_content".into(), extra.clone());
        }
        for part in parts(&delta["content"]).iter().filter(|part| part["type"] == "thinking") {
            let pieces = words(&part["thinking"]).map(|more| ("text", more));
            for (key, more) in pieces.chain(part["signature"].as_str().map(|more| ("signature", more))) {
                draft.count_bytes(more.len())?;
                append(&mut self.thinking, key, more);
            }
        }
        let mut pieces = list(delta, "reasoning_details").iter().filter(|piece| piece.is_object());
        pieces.try_for_each(|piece| self.add_detail(piece, draft))
    }

    /// A signature covers a detail's whole text, so the pieces are refused unless they are joined.
    fn add_detail(&mut self, piece: &Value, draft: &mut Draft) -> Result<(), ModelError> {
        let fields = piece.as_object().into_iter().flatten();
        let Some(open) = self.details.last_mut().filter(|last| continues(last, piece)) else {
            draft.count_bytes(piece.to_string().len())?;
            self.details.push(fields.map(|(key, value)| (key.clone(), value.clone())).collect());
            return Ok(());
        };
        for (key, value) in fields.filter(|(_, value)| is_set(value)) {
            if let Some(more) = value.as_str().filter(|_| STREAMED.contains(&key.as_str())) {
                draft.count_bytes(more.len())?;
                append(open, key, more);
            } else if open.get(key) != Some(value) {
                draft.count_bytes(key.len() + value.to_string().len())?;
                open.insert(key.clone(), value.clone());
            }
        }
        Ok(())
    }

    /// The fields of the assistant message that said `said`. They have a `content` only if it needs parts.
    pub(super) fn into_fields(self, said: &str) -> Map<String, Value> {
        let Self { mut fields, details, mut thinking } = self;
        // `reasoning` repeats either of the others.
        if !details.is_empty() || fields.contains_key("reasoning_content") {
            fields.shift_remove("reasoning");
        }
        if !details.is_empty() {
            fields.insert("reasoning_details".into(), details.into());
        }
        if let Some(thought) = thinking.shift_remove("text") {
            thinking.insert("type".into(), "thinking".into());
            thinking.insert("thinking".into(), json!([{ "type": "text", "text": thought }]));
            let said = (!said.is_empty()).then(|| json!({ "type": "text", "text": said }));
            fields.insert("content".into(), [thinking.into()].into_iter().chain(said).collect::<Vec<Value>>().into());
        }
        fields
    }
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && *value != ""
}

/// Encrypted details come whole, and some servers give every detail the index 0.
fn continues(last: &Map<String, Value>, piece: &Value) -> bool {
    let known = |key: &str| last.get(key).filter(|value| is_set(value));
    let agrees = |key: &str| !is_set(&piece[key]) || known(key).is_none_or(|value| *value == piece[key]);
    let follows_signature =
        known("signature").is_some() && !is_set(&piece["signature"]) && !text(piece, "text").is_empty();
    !is_set(&piece["data"]) && !follows_signature && ["type", "index", "id", "signature"].into_iter().all(agrees)
}
