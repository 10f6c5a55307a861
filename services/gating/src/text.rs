//! Text that a caller or an app made up, made fit to repeat.

/// The first `most` characters, on one line, with `…` if there were more.
pub(crate) fn cut_short(text: &str, most: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut short: String = characters.by_ref().take(most).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}

/// No tool has a longer name, so only made-up ones lose anything.
pub(crate) fn short_name(name: &str) -> String {
    cut_short(name, 64)
}
