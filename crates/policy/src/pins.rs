//! What a held call is bound to: a digest of each field of its target that must not change.

use std::collections::BTreeMap;

use crate::{json::digest, refusal::Refusal, text::short_name};

/// Stands for whether the object exists. A manifest cannot name it, and a request's fields have a prefix.
const EXISTENCE: &str = "";
/// Stands for all of the object.
const WHOLE: &str = "*";
const MOST_NAMED: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pins(pub BTreeMap<String, Vec<u8>>);

impl Pins {
    pub(crate) fn of_object(exists: bool) -> Self {
        Self(BTreeMap::from([(EXISTENCE.into(), vec![exists.into()])]))
    }

    pub(crate) fn add(&mut self, field: &str, value: Option<&str>) {
        // A request may set a field with no name.
        self.0.entry(format!(".{field}")).or_insert_with(|| digest(value).into());
    }

    pub(crate) fn add_whole(&mut self, json: &str) {
        self.0.insert(WHOLE.into(), digest(Some(json)).into());
    }

    /// Refuses unless each of these pins was also among `shown`.
    pub(crate) fn check(&self, shown: &Self) -> Result<(), Refusal> {
        let mut differing = self.0.iter().filter(|(field, value)| shown.0.get(*field) != Some(value)).peekable();
        let how = match differing.peek() {
            None => return Ok(()),
            Some((field, exists)) if *field == EXISTENCE && **exists == [1] => "it exists now".into(),
            Some((field, _)) if *field == EXISTENCE => "it no longer exists".into(),
            Some((field, _)) if *field == WHOLE => {
                "all of it was compared, since it lacks a field that the target names".into()
            }
            Some(_) => {
                let names = differing.by_ref().take(MOST_NAMED).filter_map(|(field, _)| field.strip_prefix('.'));
                let names: Vec<_> = names.map(|name| format!("`{}`", short_name(name))).collect();
                format!("it differs in {}{}", names.join(", "), differing.next().map_or("", |_| " and more"))
            }
        };
        Err(Refusal::Changed(how))
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|(field, digest)| field.len() + digest.len()).sum()
    }
}
