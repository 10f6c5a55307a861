//! Actions as CSV, in which nobody's text becomes a formula.

use anyhow::Result;
use csv::{QuoteStyle, WriterBuilder};
use serde_json::Value;
use toolgate_audit::action_json;
use toolgate_proto::Action;

use crate::output;

const COLUMNS: [&str; 29] = [
    "id",
    "time",
    "source",
    "workspace",
    "user",
    "tokenId",
    "client",
    "sessionId",
    "tool",
    "risk",
    "status",
    "reason",
    "argumentNames",
    "argumentsDigest",
    "arguments",
    "approvedBy",
    "previewId",
    "resultSummary",
    "recordCount",
    "durationMs",
    "traceId",
    "count",
    "effect",
    "target",
    "approvers",
    "lapsedApprovers",
    "askedGroups",
    "skippedBy",
    "notifies",
];

/// With the full-width forms, which spreadsheets in East Asian locales take for the same.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn print_headings() -> Result<()> {
    print_row(COLUMNS.map(String::from))
}

pub fn print_action(action: &Action) -> Result<()> {
    let fields = action_json(action);
    print_row(COLUMNS.map(|column| match fields.get(column) {
        Some(Value::String(text)) => inert(text),
        Some(other) => inert(&other.to_string()),
        None => String::new(),
    }))
}

fn print_row(cells: [String; COLUMNS.len()]) -> Result<()> {
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(cells)?;
    output::raw(String::from_utf8(writer.into_inner()?)?.trim_end())
}

/// Spells out control characters, and puts `'` before whatever could start a formula. In many locales a spreadsheet
/// starts a new cell at each semicolon, whatever the quotes say.
fn inert(text: &str) -> String {
    let is_formula =
        |part: &str| part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(FORMULA_STARTS);
    let text = output::visible(text);
    text.split_inclusive(';').flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_start_a_formula_is_marked_as_text() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            ("-2+3", "'-2+3"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("＋1", "'＋1"),
            ("\t=1\r\n=2", r"\t=1\r\n=2"),
            ("a;=1;\"+2;b", "a;'=1;'\"+2;b"),
            ("editor@example.com, 2030-01-01", "editor@example.com, 2030-01-01"),
        ] {
            assert_eq!(inert(text), cell);
        }
    }
}
