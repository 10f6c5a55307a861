//! A tool's `sends_to`, with what is needed to find the destinations in a call's arguments.

use std::{collections::HashSet, sync::OnceLock};

use serde_json::Value;
use toolgate_manifest::{SendsTo, property_names};

pub(crate) struct Sending {
    pub written: SendsTo,
    declared: OnceLock<HashSet<String>>,
}

impl Sending {
    pub(super) fn new(written: SendsTo) -> Self {
        Self { written, declared: OnceLock::new() }
    }

    /// The names of the fields that the tool's schema declares. Any other key was chosen by the caller.
    pub(super) fn declared(&self, whole_input: impl FnOnce() -> Value) -> &HashSet<String> {
        self.declared.get_or_init(|| property_names(&whole_input()).into_iter().map(String::from).collect())
    }
}
