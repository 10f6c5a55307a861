//! What may be shown of one value in an answer, given the names of the fields around it.

use toolgate_manifest::{FieldFilter, Mask, ResultShape};
use toolgate_secrets::{Context, Name, describes_a_secret, is_secret_name};

use super::{keys::Key, paths::Paths};

/// The fields in which apps say what went wrong.
const MESSAGE_FIELDS: &str = "message messages msg error errors errorMessage errorMessages error_message \
    error_description error_code errorCode";
/// The same, but a record may have such a field too.
const AMBIGUOUS_FIELDS: &str = "code detail reason";
/// Inside an error, these say which field is at fault.
const PLACE_FIELDS: &str = "field loc param path pointer";

#[derive(Clone)]
pub(super) struct Scope<'a> {
    /// `None` lets every field pass.
    pub keep: Option<Paths<'a>>,
    /// Whether the value is, or leads to, an error's message. That passes although `keep` does not name it.
    pub is_message: bool,
    /// Whether it is in an error, or in a field such as `errors`.
    pub is_in_error: bool,
    pub drop: Paths<'a>,
    pub hide: Paths<'a>,
    pub reveal: Paths<'a>,
    pub secrecy: Secrecy,
    pub name: Name,
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Secrecy {
    /// Only its form can make it a secret.
    Open,
    /// Its text is secret, and so is a number that is too long to be a flag.
    Secret,
    /// Its text is secret. A number counts secrets, or describes one.
    SecretText,
    /// All of it is hidden, whatever it holds.
    Whole,
    Revealed,
}

impl<'a> Scope<'a> {
    pub(super) fn root(shape: &'a ResultShape, is_error: bool) -> Self {
        let (keep, drop) = match &shape.fields {
            Some(FieldFilter::Keep(paths)) => (Some(Paths::exact(paths)), Paths::default()),
            Some(FieldFilter::Drop(paths)) => (None, Paths::anywhere(paths)),
            None => (None, Paths::default()),
        };
        let reveals_all = shape.reveal.iter().any(|path| path == "*");
        Self {
            keep,
            is_message: is_error,
            is_in_error: is_error,
            drop,
            hide: Paths::anywhere(&shape.hide),
            reveal: Paths::exact(&shape.reveal),
            secrecy: if reveals_all { Secrecy::Revealed } else { Secrecy::Open },
            name: Name::Other,
            depth: 0,
        }
    }

    /// The scope of the field `key`. `None` if `drop` names it.
    pub(super) fn of_field(&self, key: &str, Key { name, is_masked }: Key) -> Option<Self> {
        let drop = self.drop.inside(key)?;
        let (hide, reveal) = (self.hide.inside(key), self.reveal.inside(key));
        let name = match name {
            Name::Secret if self.name == Name::Paging && key.eq_ignore_ascii_case("token") => Name::Cursor,
            name => name,
        };
        let secrecy = match (self.secrecy, name) {
            _ if hide.is_none() => Secrecy::Whole,
            _ if reveal.is_none() => Secrecy::Revealed,
            _ if is_masked => Secrecy::Secret,
            (Secrecy::Revealed, _) => Secrecy::Revealed,
            (_, Name::Secret) => Secrecy::Secret,
            (_, Name::Secrets) => Secrecy::SecretText,
            (Secrecy::Secret | Secrecy::SecretText, _) if !describes_a_secret(key) => Secrecy::SecretText,
            _ => Secrecy::Open,
        };
        Some(Self {
            keep: self.keep.as_ref().and_then(|keep| keep.inside(key)),
            is_message: self.is_message
                && (is_among(MESSAGE_FIELDS, key)
                    || is_among(AMBIGUOUS_FIELDS, key)
                    || (self.depth > 0 && is_among(PLACE_FIELDS, key))),
            is_in_error: self.is_in_error || key == "errors",
            drop,
            hide: hide.unwrap_or_default(),
            reveal: reveal.unwrap_or_default(),
            secrecy,
            name,
            depth: self.depth + 1,
        })
    }

    /// The secrecy of a value that `label` names, where that is more than the value's own key gives it.
    pub(super) fn of_label(&self, label: &str, masks: &[Mask]) -> Option<Secrecy> {
        match self.of_field(label, Key::of(label, masks)).map_or(Secrecy::Whole, |field| field.secrecy) {
            Secrecy::Open | Secrecy::Revealed => None,
            // Such values are text, so a count of a model's tokens cannot be told from a secret by its type.
            Secrecy::SecretText if !is_secret_name(label) || label.to_ascii_lowercase().ends_with("tokens") => None,
            secrecy => Some(secrecy),
        }
    }

    pub(super) fn of_items(&self) -> Self {
        Self {
            keep: self.keep.as_ref().map(Paths::inside_items),
            drop: self.drop.inside_items(),
            hide: self.hide.inside_items(),
            reveal: self.reveal.inside_items(),
            depth: self.depth + 1,
            ..*self
        }
    }

    /// Whether `keep` leaves nothing of the value.
    pub(super) fn is_unnamed(&self) -> bool {
        self.keep.as_ref().is_some_and(Paths::is_empty) && !self.is_message
    }

    /// Whether a path that is written for records could apply to the items of this list, in a wrapper around them.
    pub(super) fn could_unwrap(&self, list: &Self) -> bool {
        list.is_unnamed() || !self.reveal.is_empty()
    }

    /// Lets the paths of the whole answer apply to the items of `list`.
    pub(super) fn unwrap(&self, list: &mut Self) {
        if list.is_unnamed() {
            list.keep.clone_from(&self.keep);
        }
        if list.reveal.is_empty() {
            list.reveal = self.reveal.clone();
        }
    }

    pub(super) fn context(&self) -> Context {
        match (self.secrecy, self.name) {
            (Secrecy::Revealed, _) => Context::Revealed,
            (_, Name::Cursor | Name::Paging) => Context::Cursor,
            (_, Name::Id) => Context::Id,
            _ => Context::Any,
        }
    }
}

pub(super) fn may_be_a_records_field(key: &str) -> bool {
    is_among(AMBIGUOUS_FIELDS, key)
}

fn is_among(fields: &str, key: &str) -> bool {
    fields.split(' ').any(|field| key.eq_ignore_ascii_case(field))
}
