//! Checks on the names that callers send, which end up in tables, terminals and the log.

use tonic::Status;
use toolgate_domain::is_unprintable;

/// Fits any e-mail address.
const MAX_BYTES: usize = 254;
const MAX_LISTED: usize = 20;

/// Passes text that is safe to look up, to store and to quote in a message.
pub(crate) fn check_text(what: &str, text: &str) -> Result<(), Status> {
    if text.len() > MAX_BYTES {
        return Err(Status::invalid_argument(format!("{what} is at most {MAX_BYTES} bytes long")));
    }
    match text.chars().find(|&character| is_unprintable(character)) {
        Some(character) => Err(Status::invalid_argument(format!(
            "{what} cannot hold control or invisible characters; remove U+{:04X}",
            u32::from(character)
        ))),
        None => Ok(()),
    }
}

pub(crate) fn check_user_name(name: &str) -> Result<(), Status> {
    check_text("a user's name", name)?;
    if name.is_empty() || name.trim() != name || name.contains(['(', ')']) {
        return Err(Status::invalid_argument(
            "a user's name cannot be empty, start or end with a space, or hold parentheses; \
             use their login or e-mail address",
        ));
    }
    Ok(())
}

/// The first few names, for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    match names.count() {
        0 if first.is_empty() => "none".to_owned(),
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
