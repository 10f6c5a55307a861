//! One pass over a JSON answer, which removes the fields that do not pass and hides the secrets in the rest.

use std::{borrow::Cow, cell::LazyCell};

use toolgate_secrets::{Context, HIDDEN, Name, Redactor, is_secret_name};

use super::{
    body,
    json::{self, Editor},
    scope::{Scope, Secrecy},
};

/// The official Python client cannot read a reply that is nested much deeper.
pub(super) const MAX_DEPTH: usize = 100;
/// JSON inside a string is read again, so it counts as this many levels.
const QUOTED_DEPTH: usize = 20;

/// What a pass has done to an answer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub hidden: usize,
    /// Values that stood where `keep` looks for an object.
    pub not_objects: usize,
    pub too_deep: usize,
    /// Whether `keep` has let a field pass, and whether it has left one out.
    pub has_kept: bool,
    pub has_removed: bool,
    /// The items of a list, or of the one list in an object that is a wrapper and, having no `id`, not a record itself.
    pub records: Option<u64>,
}

struct Walk<'a> {
    json: Editor<'a>,
    redactor: &'a Redactor<'a>,
    tally: Tally,
    is_error: bool,
}

/// The answer after the pass, unless it is unchanged. `None` if nothing of it may pass.
pub(super) fn walk(json: &str, scope: &Scope<'_>, redactor: &Redactor<'_>) -> Option<(Option<String>, Tally)> {
    let is_filtered = scope.keep.is_some() || !scope.drop.is_empty();
    let json = Editor::new(json, scope.depth == 0 && (is_filtered || scope.is_message));
    let mut walk = Walk { json, redactor, tally: Tally::default(), is_error: scope.is_message };
    walk.value(scope).then(|| (walk.json.finish(), walk.tally))
}

impl<'a> Walk<'a> {
    /// False if the value is to be removed.
    fn value(&mut self, scope: &Scope<'_>) -> bool {
        let is_container = self.json.ahead().starts_with(['{', '[']);
        if scope.is_unnamed() {
            self.json.value();
            self.tally.has_removed = true;
            return false;
        }
        self.tally.has_kept |= scope.keep.is_none();
        if is_container && scope.secrecy != Secrecy::Whole && scope.depth < MAX_DEPTH {
            return if self.json.ahead().starts_with('{') { self.object(scope) } else { self.list(scope, &[]) };
        }
        let value = self.json.value();
        let shown = match (json::string(value), scope.secrecy) {
            _ if value == "null" => None,
            _ if scope.keep.is_some() && !scope.is_message => {
                self.tally.not_objects += 1;
                return false;
            }
            _ if matches!(value, "true" | "false" | "\"\"") => None,
            (_, Secrecy::Whole) => Some(HIDDEN.into()),
            _ if is_container => {
                self.tally.too_deep += 1;
                self.json.replace_value(value, HIDDEN);
                None
            }
            (None, Secrecy::Secret) if value.len() >= 4 && !value.contains(['.', 'e']) => Some(HIDDEN.into()),
            (None, _) => None,
            (Some(text), Secrecy::Secret | Secrecy::SecretText) if !self.is_about_a_secret(&text) => {
                Some(HIDDEN.into())
            }
            (Some(text), _) => self.text(value, &text, scope),
        };
        if let Some(shown) = shown {
            self.tally.hidden += 1;
            self.json.replace_value(value, &shown);
        }
        true
    }

    /// A flag, or a form's error as in `"password": "is too short"`.
    fn is_about_a_secret(&self, text: &str) -> bool {
        const FAULTS: [&str; 8] =
            ["must ", "is too ", "is required", "can't be", "cannot be", "may not be", "is invalid", "should "];
        matches!(text, "true" | "false" | HIDDEN) || (self.is_error && FAULTS.iter().any(|fault| text.contains(fault)))
    }

    /// The text with its secrets hidden. JSON inside it is edited here, and counted as what it is.
    fn text(&mut self, value: &str, text: &str, scope: &Scope<'_>) -> Option<String> {
        if scope.keep.is_none()
            && let Some(quoted) = body::quoted_json(text)
        {
            let inner = Scope { depth: scope.depth + QUOTED_DEPTH, ..scope.clone() };
            let (edited, tally) = walk(&quoted, &inner, self.redactor)?;
            self.tally.hidden += tally.hidden;
            self.tally.too_deep += tally.too_deep;
            edited.inspect(|edited| self.json.replace_value(value, edited));
            return None;
        }
        // An error's message may quote a record in a form that cannot be filtered.
        let may_quote =
            self.is_error && (scope.keep.is_some() || scope.drop.may_be_in(text) || scope.hide.may_be_in(text));
        match may_quote.then(|| before_any_record(text)).filter(|words| words.len() < text.len()) {
            Some(words) => {
                Some(format!("{} {HIDDEN}", self.redactor.hide(words, scope.context()).as_deref().unwrap_or(words)))
            }
            None => self.redactor.hide(text, scope.context()),
        }
    }

    fn object(&mut self, scope: &Scope<'_>) -> bool {
        let object = self.json.ahead();
        let is_wrapper = LazyCell::new(|| scope.depth == 0 && json::members(object).all(|(key, _)| key != "id"));
        let names_a_secret = LazyCell::new(|| has_secret_label(json::members(object)));
        let columns = LazyCell::new(|| column_names(object));
        let (mut is_filled, mut has_id, mut lists, mut records) = (false, false, 0, None);
        self.json.punctuation();
        while let Some(entry) = self.json.next_entry(is_filled) {
            let before = self.tally;
            let key = self.key(scope);
            let ahead = self.json.ahead();
            let Some(mut inner) = scope.of_field(&key, self.redactor.masks()) else {
                self.json.value();
                self.json.remove(entry);
                self.tally = before;
                continue;
            };
            if inner.name == Name::Value && inner.secrecy == Secrecy::Open && *names_a_secret {
                inner.secrecy = Secrecy::Secret;
            }
            let (is_list, was_unnamed) = (ahead.starts_with('['), inner.is_unnamed());
            if is_list && scope.could_unwrap(&inner) && *is_wrapper {
                scope.unwrap(&mut inner);
            }
            let is_table = is_list && inner.keep.is_none() && inner.secrecy != Secrecy::Whole && has_rows(ahead);
            self.tally.has_kept &= !was_unnamed;
            let mut stays = if is_table { self.list(&inner, &columns) } else { self.value(&inner) };
            // A list that no path names stays only if it is empty, or holds the records that `keep` is written for.
            if was_unnamed && !self.tally.has_kept && (!stays || json::items(ahead).next().is_some()) {
                (stays, self.tally) = (false, Tally { has_removed: true, ..before });
            }
            self.tally.has_kept |= before.has_kept || (was_unnamed && stays);
            if !stays {
                self.json.remove(entry);
                self.tally.hidden = before.hidden;
                continue;
            }
            (is_filled, has_id) = (true, has_id || key == "id");
            if is_list {
                (lists, records) = (lists + 1, self.tally.records);
            }
        }
        self.tally.records = records.filter(|_| lists == 1 && !has_id);
        true
    }

    /// Passes a key and its colon. A map may be keyed by tokens or by email addresses.
    fn key(&mut self, scope: &Scope<'_>) -> Cow<'a, str> {
        let quoted = self.json.value();
        let key = json::string(quoted).unwrap_or_default();
        let context = if scope.secrecy == Secrecy::Revealed { Context::Revealed } else { Context::Id };
        if let Some(shown) = self.redactor.hide(&key, context) {
            self.tally.hidden += 1;
            self.json.replace_value(quoted, &shown);
        }
        self.json.punctuation();
        key
    }

    /// With `columns`, an item that is a list is a row of a table.
    fn list(&mut self, scope: &Scope<'_>, columns: &[Cow<'_, str>]) -> bool {
        let (inner, mut kept, mut all) = (scope.of_items(), 0, 0);
        self.json.punctuation();
        while let Some(entry) = self.json.next_entry(kept > 0) {
            all += 1;
            if !columns.is_empty() && self.json.ahead().starts_with('[') {
                self.row(&inner, columns);
            } else if !self.value(&inner) {
                self.json.remove(entry);
                continue;
            }
            kept += 1;
        }
        self.tally.records = Some(kept);
        kept > 0 || all == 0 || scope.depth == 0
    }

    /// Each cell is the field that its column names. A dropped one is hidden, so that the others keep their places.
    fn row(&mut self, scope: &Scope<'_>, columns: &[Cow<'_, str>]) {
        let row = self.json.ahead();
        let names_a_secret = LazyCell::new(|| has_secret_label(columns.iter().cloned().zip(json::items(row))));
        let mut names = columns.iter();
        self.json.punctuation();
        while self.json.next_entry(true).is_some() {
            let cell = scope.of_field(names.next().map_or("", |name| name), self.redactor.masks());
            let mut cell = cell.unwrap_or_else(|| Scope { secrecy: Secrecy::Whole, ..scope.clone() });
            if cell.name == Name::Value && cell.secrecy == Secrecy::Open && *names_a_secret {
                cell.secrecy = Secrecy::Secret;
            }
            self.value(&cell);
        }
    }
}

/// Whether the fields are a pair such as `{"name": "DB_PASSWORD", "value": "…"}`.
fn has_secret_label<'a>(mut fields: impl Iterator<Item = (Cow<'a, str>, &'a str)>) -> bool {
    fields.any(|(key, value)| {
        Name::of(&key) == Name::Label && json::string(value).is_some_and(|label| is_secret_name(&label))
    })
}

fn has_rows(list: &str) -> bool {
    list.strip_prefix('[').is_some_and(|items| items.trim_ascii_start().starts_with('['))
}

/// The names in an object's `columns`, which are strings or have a `name`.
fn column_names(object: &str) -> Vec<Cow<'_, str>> {
    let is_heading = |key: &str| matches!(key, "columns" | "cols" | "fields" | "headers" | "header");
    let list = json::members(object).find(|(key, _)| is_heading(key)).map_or("", |(_, list)| list);
    let name = |column| json::members(column).find(|(key, _)| key == "name").map_or(column, |(_, name)| name);
    json::items(list).map(|column| json::string(name(column)).unwrap_or_default()).collect()
}

/// The words of a message before anything that looks like the start of a record.
pub(super) fn before_any_record(message: &str) -> &str {
    match message.find(['{', '[', '<', '=', '\n']) {
        Some(at) => message.split_at(at).0.trim_end(),
        None => message,
    }
}
