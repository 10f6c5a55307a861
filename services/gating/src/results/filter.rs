//! Applies a tool's `result` to what its upstream answered, and says in notes what that did.

use toolgate_manifest::ResultShape;
use toolgate_secrets::{HIDDEN, Redactor};

use super::{
    body::is_json_lines,
    output::{Content, Output},
    scope::Scope,
    table::hide_columns,
    walk::{MAX_DEPTH, Tally, walk, walk_text},
};

/// An answer that cannot be filtered is withheld, as it may hold the very fields that the filter removes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "The app's answer is not the JSON that this tool filters, and is left out. An operator can have the tool ask for JSON, or remove its `keep`, `drop` or `hide`."
)]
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
        let (mut tally, is_kept) = (Tally::default(), scope.keep.is_some());
        let table = (!is_kept).then(|| hide_columns(&text, &scope, &self.redactor)).flatten();
        let is_filtered = self.shape.fields.is_some() || scope.hide.may_be_in(&text);
        if is_filtered && table.is_none() && !is_json_lines(&text) {
            return Err(Withheld);
        }
        tally.hidden = usize::from(table.is_some());
        let text = table.unwrap_or(text);
        let shown = walk_text(&text, &scope, &self.redactor, &mut tally).unwrap_or(text);
        Ok(Output { notes: notes(tally), ..Output::text(shown) })
    }

    /// For well-formed JSON that a card or a preview shows parts of. What cannot be filtered becomes `null`.
    pub(crate) fn value(&self, json: &str) -> String {
        let walked = walk(json.trim(), &Scope::root(self.shape, false), &self.redactor);
        walked.map_or_else(|| "null".into(), |(edited, _)| edited.unwrap_or_else(|| json.trim().into()))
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
            "Part of the app's answer is left out: this tool passes only named fields, and not values that stand outside \
             any object with such fields ({not_objects} here)."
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
