//! Applies a tool's `result` to what its upstream answered, and says in notes what that did.

use toolgate_manifest::ResultShape;
use toolgate_secrets::{HIDDEN, Redactor};

use super::{
    output::{Content, Output},
    scope::Scope,
    walk::{MAX_DEPTH, Tally, walk},
};

/// An answer that cannot be filtered is withheld, as it may hold the very fields that the filter removes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("The app's answer is not the JSON that this tool filters, and is left out.")]
pub(super) struct Withheld;

pub(crate) struct Filter<'a> {
    pub(super) shape: &'a ResultShape,
    pub(super) redactor: Redactor<'a>,
}

impl<'a> Filter<'a> {
    /// `sent` are the credentials that the request carried.
    pub(crate) fn new(shape: &'a ResultShape, sent: impl IntoIterator<Item = &'a str>) -> Self {
        Self { shape, redactor: Redactor::new(sent, &shape.mask) }
    }

    /// `json` must be well formed.
    pub(super) fn json(&self, json: String) -> Result<Output, Withheld> {
        let (edited, tally) = walk(&json, &Scope::root(self.shape, false), &self.redactor).ok_or(Withheld)?;
        Ok(Output { notes: notes(tally), ..Output::json(edited.unwrap_or(json), tally.records) })
    }

    pub(super) fn text(&self, text: String) -> Result<Output, Withheld> {
        let scope = Scope::root(self.shape, false);
        if self.shape.fields.is_some() || scope.hide.may_be_in(&text) {
            return Err(Withheld);
        }
        Ok(match self.redactor.hide(&text, scope.context()) {
            Some(shown) => Output { notes: notes(Tally { hidden: 1, ..Tally::default() }), ..Output::text(shown) },
            None => Output::text(text),
        })
    }

    /// For words of the app's that a message quotes.
    pub(crate) fn words(&self, text: &str) -> String {
        self.redactor.hide(text, toolgate_secrets::Context::Any).unwrap_or_else(|| text.into())
    }

    /// For the answer of a database or log tool, which has no `keep` or `drop`.
    pub(crate) fn data(&self, output: Output) -> Output {
        let record_count = output.record_count;
        let filtered = match output.content.into_iter().next() {
            Some(Content::Json(json)) => self.json(json),
            other => self.text(other.as_ref().map_or("", Content::as_str).into()),
        };
        Output { record_count, ..filtered.unwrap_or_else(|withheld| Output::text(withheld.to_string())) }
    }
}

fn notes(Tally { hidden, not_objects, too_deep, has_kept, has_removed, .. }: Tally) -> Vec<String> {
    let mut notes = Vec::new();
    if hidden > 0 {
        notes.push(format!(
            "Secrets or personal data in this answer are hidden: each {HIDDEN} stands for a value that the app has. \
             Never write that text back."
        ));
    }
    if not_objects > 0 {
        notes.push(format!(
            "Part of the app's answer is left out: this tool passes only named fields, and {not_objects} of its \
             values are not in objects with such fields."
        ));
    } else if has_removed && !has_kept {
        notes.push(
            "The app's answer has none of the fields that this tool passes. Its other fields are left out.".into(),
        );
    }
    if too_deep > 0 {
        notes.push(format!("What is nested more than {MAX_DEPTH} deep is left out, with {HIDDEN} in its place."));
    }
    notes
}
