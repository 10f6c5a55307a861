//! Tells an app's words for a person from the data around them.

use toolgate_secrets::{HIDDEN, is_no_secret};

use super::{labels, scope::Scope};

fn is_a_fault(text: &str) -> bool {
    const FAULTS: &str = "must |should |already |is too |is not |is required|is missing|is invalid|is taken|can't be|\
        cannot be|may not be";
    FAULTS.split('|').any(|fault| text.contains(fault)) || matches!(text, "invalid" | "blank" | "taken")
}

/// Whether `json` starts with a form's errors for one field, as in `"email": ["is taken"]`.
pub(super) fn are_faults(json: &str) -> bool {
    let texts = labels::of_text_row(json);
    !texts.is_empty() && texts.iter().all(|text| is_a_fault(text))
}

/// A flag, a form's error as in `"password": "is too short"`, or a label as in `"Forgot your password?"`.
pub(super) fn is_about_a_secret(text: &str, scope: &Scope<'_>) -> bool {
    let is_sentence =
        || text.starts_with(char::is_uppercase) && !text.contains(|c: char| c.is_ascii_digit() || c == ':');
    is_no_secret(text)
        || text == HIDDEN
        || (scope.is_in_error && is_a_fault(text))
        || (text.trim_end_matches(['?', '.']).ends_with(" password") && is_sentence())
}

/// The words of a message before anything that looks like the start of a record.
pub(super) fn before_any_record(message: &str) -> &str {
    // PostgreSQL quotes a row as `Failing row contains (1, …)`.
    let row = message.find("contains (").map(|at| at + "contains ".len());
    match message.find(['{', '[', '<', '=', '\n']).into_iter().chain(row).min() {
        Some(at) => message.split_at(at).0.trim_end(),
        None => message,
    }
}
