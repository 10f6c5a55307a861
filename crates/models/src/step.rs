//! The steps of a conversation from which each API writes its request, and the ids of their calls.

use std::{borrow::Cow, collections::HashSet};

use serde_json::Value;

use crate::file::Attached;

pub(crate) enum Step<'a> {
    User(Cow<'a, str>),
    /// They belong to the user step before it.
    Files(Vec<Attached<'a>>),
    /// A turn in the API's own form, and a result for each of its calls.
    Model {
        parts: Vec<Value>,
        results: Vec<CallResult<'a>>,
    },
}

pub(crate) struct CallResult<'a> {
    pub(crate) id: String,
    pub(crate) text: Cow<'a, str>,
    pub(crate) files: Vec<Attached<'a>>,
    pub(crate) is_error: bool,
}

impl Step<'_> {
    pub(crate) fn files(&self) -> Vec<Attached<'_>> {
        match self {
            Self::User(_) => Vec::new(),
            Self::Files(files) => files.clone(),
            Self::Model { results, .. } => results.iter().flat_map(|result| &result.files).copied().collect(),
        }
    }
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
