//! The mistakes of a manifest file, each with its line and column.

use std::fmt;

/// Counted from 1, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub line: u64,
    pub column: u64,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

/// At least one mistake, in the order of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub(crate) Vec<(Position, String)>);

impl Problems {
    pub(crate) fn one(at: Position, message: impl Into<String>) -> Self {
        Self(vec![(at, message.into())])
    }

    pub fn by_line(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0.iter().map(|(at, message)| (at.line as usize, message.as_str()))
    }

    /// One `file:line:column: message` a line.
    pub fn render(&self, file: &str) -> String {
        let lines = self.0.iter().map(|(at, message)| format!("{file}:{}:{}: {message}", at.line, at.column));
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render("manifest"))
    }
}

impl std::error::Error for Problems {}
