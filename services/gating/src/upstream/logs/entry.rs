//! Groups a file's lines into entries. Only an entry's first line is shown: the rest is traces, SQL and dumps.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{
    format::{self, Level},
    pattern, redact,
};

/// Bounds the lines looked at, since a window of very short lines would hold millions.
const LINES_SAMPLED: usize = 2_000;

/// Matches lines that never start an entry, even with a header: PHP gives each frame of a trace a time of its own.
static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[[^\]]{10,60}\] PHP (?:Stack trace:| *[0-9]+\. )"));
/// Matches lines that continue an entry, in a file whose entries have no header.
static SEQUEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:[\s{}()\]"']|#[0-9]|at |Caused by|Stack trace|Traceback|\[stacktrace|goroutine [0-9]|-----|[\w./*()-]+\(.*\)$|(?:FROM|WHERE|AND|OR|SET|VALUES|JOIN|LEFT|INNER|GROUP|ORDER|HAVING|LIMIT)\b)"#,
    )
});

pub(super) struct Entry {
    pub time: Option<String>,
    pub level: Option<Level>,
    pub message: String,
    pub more_lines: usize,
}

/// An entry after redaction, which may be shown to a caller.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Redacted {
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    level: Option<Level>,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines_left_out: Option<usize>,
}

impl Entry {
    pub fn redacted(self) -> Redacted {
        let Self { time, level, message, more_lines } = self;
        Redacted {
            time,
            level,
            message: redact::message(&message),
            lines_left_out: Some(more_lines).filter(|n| *n > 0),
        }
    }
}

impl Redacted {
    pub fn mentions(&self, lower_case: &str) -> bool {
        self.time.iter().chain([&self.message]).any(|shown| shown.to_lowercase().contains(lower_case))
    }
}

pub(super) fn has_headers(text: &str) -> bool {
    text.lines().take(LINES_SAMPLED).chain(text.lines().rev().take(LINES_SAMPLED)).any(|line| header(line).is_some())
}

fn header(line: &str) -> Option<Entry> {
    format::with_header(line.trim_start_matches('\u{feff}'))
}

/// In a `headed` file, a line without a header belongs to the entry above it. Unless `is_whole`, `text` starts in the
/// middle of a line, which is left out.
pub(super) fn newest_first(text: &str, is_whole: bool, headed: bool) -> impl Iterator<Item = Entry> {
    let text = if is_whole { text } else { text.split_once('\n').map_or("", |(_, rest)| rest) };
    // A file that was truncated while its writer had it open starts with NUL bytes.
    let lines = text.lines().rev().map(|line| line.rsplit('\0').next().unwrap_or(line));
    let mut more_lines = 0;
    lines.filter(|line| !line.trim().is_empty()).filter_map(move |line| {
        let plain = || (!headed && !SEQUEL.is_match(line)).then(|| format::plain(line.trim_start_matches('\u{feff}')));
        let Some(entry) = header(line).or_else(plain).filter(|_| !FRAME.is_match(line)) else {
            more_lines += 1;
            return None;
        };
        Some(Entry { more_lines: std::mem::take(&mut more_lines), ..entry })
    })
}
