//! One pass over a JSON answer, which removes the fields that do not pass and hides the secrets in the rest.

use std::{borrow::Cow, cell::LazyCell};

use toolgate_secrets::{Context, HIDDEN, Name, Redactor};

use super::{
    body,
    json::{self, Editor},
    keys::{Key, PlainKeys},
    labels,
    messages::{are_faults, before_any_record, is_about_a_secret},
    scope::{Scope, Secrecy, may_be_a_records_field},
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
    keys: PlainKeys<'a>,
    tally: Tally,
    is_error: bool,
}

/// The answer after the pass, unless it is unchanged. `None` if nothing of it may pass.
pub(super) fn walk(json: &str, scope: &Scope<'_>, redactor: &Redactor<'_>) -> Option<(Option<String>, Tally)> {
    let is_filtered = scope.keep.is_some() || !scope.drop.is_empty();
    let json = Editor::new(json, scope.depth == 0 && (is_filtered || scope.is_message));
    let mut walk = Walk { json, redactor, keys: PlainKeys::new(), tally: Tally::default(), is_error: scope.is_message };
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
        let shown: Option<Cow<'_, str>> = match (json::string(value), scope.secrecy) {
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
            (Some(text), Secrecy::Secret | Secrecy::SecretText) if !is_about_a_secret(&text, scope) => {
                Some(HIDDEN.into())
            }
            (Some(text), _) => self.text(value, &text, scope).map(Cow::Owned),
        };
        if let Some(shown) = shown {
            self.tally.hidden += 1;
            self.json.replace_value(value, &shown);
        }
        true
    }

    /// The text with its secrets hidden. JSON inside it is edited here, and counted as what it is.
    fn text(&mut self, value: &str, text: &str, scope: &Scope<'_>) -> Option<String> {
        if scope.keep.is_none()
            && let Some(quoted) = body::quoted_json(text)
        {
            let edited = walk_quoted(&quoted, scope, self.redactor, &mut self.tally);
            edited.inspect(|edited| self.json.replace_value(value, edited));
            return None;
        }
        // An error's message may quote a record in a form that cannot be filtered.
        let may_quote =
            self.is_error && (scope.keep.is_some() || scope.drop.may_be_in(text) || scope.hide.may_be_in(text));
        if let Some(words) = may_quote.then(|| before_any_record(text)).filter(|words| words.len() < text.len()) {
            return Some(format!(
                "{} {HIDDEN}",
                self.redactor.hide(words, scope.context()).as_deref().unwrap_or(words)
            ));
        }
        let edited = walk_text(text, scope, self.redactor, &mut self.tally);
        edited.inspect(|edited| self.json.replace_value(value, edited));
        None
    }

    fn object(&mut self, scope: &Scope<'_>) -> bool {
        let object = self.json.ahead();
        let is_wrapper = LazyCell::new(|| scope.depth == 0 && json::members(object).all(|(key, _)| key != "id"));
        let masks = self.redactor.masks();
        let of_pair =
            LazyCell::new(|| labels::of_pair(json::members(object)).find_map(|it| scope.of_label(&it, masks)));
        let columns = LazyCell::new(|| labels::of_columns(object));
        let (mut is_filled, mut has_id, mut lists, mut records, mut hidden_keys) = (false, false, 0, None, 0);
        self.json.punctuation();
        while let Some(entry) = self.json.next_entry(is_filled) {
            let before = self.tally;
            let (key, about) = self.key(scope, &mut hidden_keys);
            let ahead = self.json.ahead();
            let Some(mut inner) = scope.of_field(&key, about) else {
                self.json.value();
                self.json.remove(entry);
                self.tally = before;
                continue;
            };
            match inner.secrecy {
                Secrecy::Open if inner.name == Name::Value => inner.secrecy = of_pair.unwrap_or(Secrecy::Open),
                // As in an API's own description, where `/oauth/token` is a path.
                Secrecy::Secret if ahead.starts_with('{') && key.starts_with('/') => inner.secrecy = Secrecy::Open,
                _ => {}
            }
            if scope.is_message {
                let is_in_record = scope.depth == 0 && may_be_a_records_field(&key) && !*is_wrapper;
                inner.is_message = (inner.is_message && !is_in_record) || (scope.depth > 0 && are_faults(ahead));
            }
            let (is_list, was_unnamed) = (ahead.starts_with('['), inner.is_unnamed());
            if is_list && scope.could_unwrap(&inner) && *is_wrapper {
                scope.unwrap(&mut inner);
            }
            let is_table =
                is_list && inner.keep.is_none() && inner.secrecy != Secrecy::Whole && labels::has_rows(ahead);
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
    fn key(&mut self, scope: &Scope<'_>, hidden_keys: &mut usize) -> (Cow<'a, str>, Key) {
        let quoted = self.json.value();
        let key = json::string(quoted).unwrap_or_default();
        let context = if scope.secrecy == Secrecy::Revealed { Context::Revealed } else { Context::Id };
        let plain = self.keys.get(quoted, &key, self.redactor);
        if plain.is_none()
            && let Some(shown) = self.redactor.hide(&key, context)
        {
            (self.tally.hidden, *hidden_keys) = (self.tally.hidden + 1, *hidden_keys + 1);
            // A client would keep only one member of those whose keys have become equal.
            let shown = if *hidden_keys > 1 { format!("{shown} {hidden_keys}") } else { shown };
            self.json.replace_value(quoted, &shown);
        }
        self.json.punctuation();
        let about = plain.unwrap_or_else(|| Key::of(&key, self.redactor.masks()));
        (key, about)
    }

    /// An item that is a list is a row, whose cells `columns` name, or else its own first cell or the first row.
    fn list(&mut self, scope: &Scope<'_>, columns: &[Cow<'_, str>]) -> bool {
        let (inner, masks, mut kept, mut all) = (scope.of_items(), self.redactor.masks(), 0, 0);
        let is_held_back = |name: &Cow<'_, str>| inner.of_label(name, masks).is_some();
        let (mut columns, mut option) = (Cow::Borrowed(columns), None);
        self.json.punctuation();
        while let Some(entry) = self.json.next_entry(kept > 0) {
            let ahead = self.json.ahead();
            let is_row = ahead.starts_with('[') && inner.keep.is_none() && inner.depth < MAX_DEPTH;
            let texts = if is_row && columns.is_empty() { labels::of_text_row(ahead) } else { Vec::new() };
            let of_option = std::mem::replace(&mut option, labels::of_option(ahead)).filter(|_| option.is_none());
            all += 1;
            match (&texts[..], of_option.and_then(|name| inner.of_label(name, masks))) {
                _ if is_row && !columns.is_empty() => self.row(&inner, &columns),
                ([name, _], _) if is_held_back(name) => self.row(&inner, &[Cow::default(), name.clone()]),
                (_, Some(secrecy)) if inner.keep.is_none() => _ = self.value(&Scope { secrecy, ..inner.clone() }),
                _ if self.value(&inner) => {
                    if all == 1 && texts.iter().any(is_held_back) {
                        columns = texts.into();
                    }
                }
                _ => {
                    self.json.remove(entry);
                    continue;
                }
            }
            kept += 1;
        }
        self.tally.records = Some(kept);
        kept > 0 || all == 0 || scope.depth == 0
    }

    /// Each cell is the field that its column names. A dropped one is hidden, so that the others keep their places.
    fn row(&mut self, scope: &Scope<'_>, columns: &[Cow<'_, str>]) {
        let (row, masks) = (self.json.ahead(), self.redactor.masks());
        let fields = || columns.iter().cloned().zip(json::items(row));
        let of_pair = LazyCell::new(|| labels::of_pair(fields()).find_map(|label| scope.of_label(&label, masks)));
        let mut names = columns.iter();
        self.json.punctuation();
        while self.json.next_entry(true).is_some() {
            let name = names.next().map_or("", |name| name);
            let cell = scope.of_field(name, Key::of(name, masks));
            let mut cell = cell.unwrap_or_else(|| Scope { secrecy: Secrecy::Whole, ..scope.clone() });
            if cell.name == Name::Value && cell.secrecy == Secrecy::Open {
                cell.secrecy = of_pair.unwrap_or(Secrecy::Open);
            }
            self.value(&cell);
        }
    }
}

/// JSON that stands inside a text, after the same pass. `None` if it is unchanged.
fn walk_quoted(json: &str, scope: &Scope<'_>, redactor: &Redactor<'_>, tally: &mut Tally) -> Option<String> {
    let (edited, inner) = walk(json, &Scope { depth: scope.depth + QUOTED_DEPTH, ..scope.clone() }, redactor)?;
    tally.hidden += inner.hidden;
    tally.too_deep += inner.too_deep;
    tally.not_objects += inner.not_objects;
    tally.has_kept |= inner.has_kept;
    tally.has_removed |= inner.has_removed;
    edited
}

/// A text with its secrets hidden, and each JSON object in it filtered. `None` if it is unchanged.
pub(super) fn walk_text(text: &str, scope: &Scope<'_>, redactor: &Redactor<'_>, tally: &mut Tally) -> Option<String> {
    let (mut edited, mut copied) = (String::new(), 0);
    for object in body::objects_in(text) {
        if let Some(filtered) = walk_quoted(object, scope, redactor, tally) {
            let place = json::place_of(object, text);
            edited.extend([text.get(copied..place.start).unwrap_or_default(), &filtered]);
            copied = place.end;
        }
    }
    let edited = (copied > 0).then(|| edited + text.split_at(copied).1);
    let hidden = redactor.hide(edited.as_deref().unwrap_or(text), scope.context());
    tally.hidden += usize::from(hidden.is_some());
    hidden.or(edited)
}
