//! Shortens text from a caller or an app, so that a message or a record can quote it.

/// The first `most` characters, on one line, with `…` if there were more.
pub fn cut_short(text: &str, most: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut short: String = characters.by_ref().take(most).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

/// Cuts at the longest name that a tool may have, so a real name is never changed.
pub fn short_name(name: &str) -> String {
    cut_short(name, 64)
}
