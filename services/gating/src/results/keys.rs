//! What a field's key says, remembered while one answer is read, since a list's records all have the same keys.

use toolgate_secrets::{Context, Mask, Name, Redactor};

const SLOTS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: Name,
    /// Whether it names personal data that is masked.
    pub is_masked: bool,
}

impl Key {
    pub(super) fn of(key: &str, masks: &[Mask]) -> Self {
        Self { name: Name::of(key), is_masked: masks.iter().any(|mask| mask.is_named_by(key)) }
    }
}

/// Keys that hold no secret themselves, as they are written. A new one takes the slot of an earlier one.
pub(super) struct PlainKeys<'a>([Option<(&'a str, Key)>; SLOTS]);

impl<'a> PlainKeys<'a> {
    pub(super) fn new() -> Self {
        Self([None; SLOTS])
    }

    /// `None` if the key itself has something to hide. `written` is `key` in JSON.
    pub(super) fn get(&mut self, written: &'a str, key: &str, redactor: &Redactor<'_>) -> Option<Key> {
        let hash = written.bytes().fold(0_usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let slot = self.0.get_mut(hash % SLOTS)?;
        if slot.is_none_or(|(known, _)| known != written) {
            *slot = redactor.hide(key, Context::Id).is_none().then(|| (written, Key::of(key, redactor.masks())));
        }
        slot.map(|(_, key)| key)
    }
}
