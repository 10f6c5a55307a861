//! Recognises secrets by a field's name or by their form in text, and personal data by its form. All of it takes
//! time in proportion to the text.

mod assignments;
mod forms;
mod names;
mod personal;
mod redactor;
mod replace;
mod sent;

pub use assignments::is_no_secret;
pub use forms::replace_known_forms;
pub use names::{Name, describes_a_secret, is_secret_name};
pub use personal::Mask;
pub use redactor::{Context, Redactor};

/// Stands for each hidden value.
pub const HIDDEN: &str = "[hidden by toolgate]";

/// Compiles a pattern with ASCII word boundaries, which the fast regex engine supports on non-ASCII text too.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests use each")]
pub fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}
