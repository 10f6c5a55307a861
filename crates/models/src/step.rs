//! The steps of a conversation from which each API writes its request, and the ids of their calls.

use std::collections::HashSet;

use serde_json::Value;

pub(crate) enum Step<'a> {
    User(&'a str),
    /// A turn in the API's own form, and a result for each of its calls.
    Model {
        parts: Vec<Value>,
        results: Vec<CallResult<'a>>,
    },
}

pub(crate) struct CallResult<'a> {
    pub(crate) id: String,
    pub(crate) text: &'a str,
    pub(crate) is_error: bool,
}

/// Adds `wanted` to `taken` and returns it, or a new id if it is empty or already taken.
pub(crate) fn claim_id(wanted: &str, taken: &mut HashSet<String>) -> String {
    let (mut id, mut number) = (wanted.to_owned(), taken.len());
    while id.is_empty() || !taken.insert(id.clone()) {
        number += 1;
        id = format!("call{number:05}");
    }
    id
}
