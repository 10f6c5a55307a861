//! A tool's input as clients see it, and the way between their arguments and the manifest's.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolgate_manifest::{Arguments, ListedNames, SharedSchemas};

use super::Tool;
use crate::refusal::Refusal;

/// A manifest's shared schemas.
#[derive(Default)]
pub(super) struct Shared {
    pub written: SharedSchemas,
    listed: OnceLock<SharedSchemas>,
}

impl Shared {
    pub(super) fn new(written: SharedSchemas) -> Arc<Self> {
        Arc::new(Self { written, listed: OnceLock::new() })
    }
}

/// Each part is made at first use, once per manifest.
#[derive(Default)]
pub(super) struct Listed {
    input: OnceLock<Value>,
    names: OnceLock<Box<ListedNames>>,
}

impl Tool {
    /// The schema to show to a client or a model, with the shared schemas that it refers to.
    pub fn listed_input(&self) -> Value {
        let Shared { written, listed } = &*self.shared;
        let input = self.listed.input.get_or_init(|| written.list_input(&self.input));
        listed.get_or_init(|| written.listed()).complete(input)
    }

    pub fn argument_names(&self) -> &ListedNames {
        self.listed.names.get_or_init(|| Box::new(ListedNames::of_arguments(&self.input)))
    }

    /// Puts a client's arguments in the one form that is checked, recorded and sent: under the manifest's names, and
    /// with integers in place of strings of digits.
    pub fn to_original(&self, arguments: &mut Arguments) -> Result<(), Refusal> {
        self.argument_names().restore(arguments).map_err(Refusal::invalid)?;
        self.shared.written.read_integers(&self.input, arguments);
        Ok(())
    }

    /// The reverse, for arguments that a client is told to send: under the listed names, and with digits in place of
    /// an integer that JavaScript would round.
    pub fn to_listed(&self, arguments: &mut Arguments) {
        self.shared.written.spell_large_integers(&self.input, arguments);
        self.argument_names().list(arguments);
    }

    /// Names arguments as the caller's list of tools does.
    pub(crate) fn reword(&self, refusal: Refusal) -> Refusal {
        match refusal {
            Refusal::InvalidArguments(sentence) => Refusal::InvalidArguments(self.argument_names().reword(sentence)),
            other => other,
        }
    }
}
