//! What commands print: tables for people and JSON Lines for scripts on standard output, the rest on standard error.

use std::{
    fmt::{self, Display},
    io::{self, Write},
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use anyhow::{Context, Result};
use comfy_table::{Table, presets::NOTHING};
use serde_json::{Value, json};
use tonic::Status;
use toolgate_domain::spell_out_unseen;
use toolgate_proto::Timestamp;
use toolgate_telemetry::Telemetry;

use crate::settings::Settings;

static NOTES_ARE_JSON: AtomicBool = AtomicBool::new(false);

/// The reader of standard output has closed the pipe, as `head` does. This is not a failure.
#[derive(Debug)]
struct PipeClosed;

impl Display for PipeClosed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

pub fn finish(outcome: Result<()>) -> ExitCode {
    match outcome {
        Err(error) if !error.is::<PipeClosed>() => {
            let causes = error.chain().map(|cause| match cause.downcast_ref::<Status>() {
                Some(status) => status.message().to_owned(),
                None => cause.to_string(),
            });
            let message = causes.collect::<Vec<_>>().join(": ");
            tell("ERROR", &format!("error: {message}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Prints a line exactly as it is.
pub fn raw(line: impl Display) -> Result<()> {
    printed(writeln!(io::stdout().lock(), "{line}"))
}

/// Prints part of a file.
pub fn bytes(part: &[u8]) -> Result<()> {
    printed(io::stdout().write_all(part))
}

fn printed(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(error).context(PipeClosed),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints text for a person.
pub fn text(text: &str) -> Result<()> {
    raw(visible_lines(text))
}

/// Tells a person something that is not the result.
pub fn note(text: &str) {
    tell("INFO", text);
}

/// Makes notes follow the log's format. Only servers call this: other commands print plain text even in a container.
pub fn use_log_format() {
    NOTES_ARE_JSON.store(Telemetry::logs_json(), Ordering::Relaxed);
}

/// Exits with a usage error, or with the help that was asked for.
pub fn exit_with_usage(error: &clap::Error) -> ! {
    if error.use_stderr() && NOTES_ARE_JSON.load(Ordering::Relaxed) {
        tell("ERROR", error.to_string().trim_end());
        std::process::exit(error.exit_code());
    }
    error.exit()
}

fn tell(level: &str, text: &str) {
    let line = if NOTES_ARE_JSON.load(Ordering::Relaxed) {
        let timestamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        json!({ "timestamp": timestamp, "level": level, "message": text }).to_string()
    } else {
        visible_lines(text)
    };
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr().lock(), "{line}");
}

/// Prints a command's one result, in the form that was asked for.
pub fn result(settings: &Settings, json: Value, words: &str) -> Result<()> {
    if settings.json { raw(json) } else { text(words) }
}

/// An item of a list, as a table row and as JSON.
pub trait Row {
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
    fn json(&self) -> Value;
}

pub fn list<R: Row>(settings: &Settings, rows: &[R]) -> Result<()> {
    if settings.json {
        return rows.iter().try_for_each(|row| raw(row.json()));
    }
    table(R::HEADINGS, rows.iter().map(Row::cells))
}

/// Prints a new secret: alone, or in JSON as the member `name` of its row, after the id.
pub fn secret(settings: &Settings, row: &impl Row, (name, secret): (&str, &str), advice: &str) -> Result<()> {
    let mut json = row.json();
    if let Some(members) = json.as_object_mut() {
        members.shift_insert(1, name.into(), secret.into());
    }
    if !settings.json {
        note(&format!("{advice} It is shown only this once."));
    }
    result(settings, json, secret)
}

pub fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(headings);
    for cells in rows {
        table.add_row(shown(&cells));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    raw(table.trim_fmt())
}

/// Prints one row without aligning it, for a list that is streamed.
pub fn line(cells: &[String]) -> Result<()> {
    raw(shown(cells).join("  "))
}

fn shown(cells: &[String]) -> Vec<String> {
    cells.iter().map(|cell| if cell.is_empty() { "-".to_owned() } else { spell_out_unseen(cell) }).collect()
}

fn visible_lines(text: &str) -> String {
    text.lines().map(spell_out_unseen).collect::<Vec<_>>().join("\n")
}

/// For a table: UTC, to the second.
pub fn time_cell(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}

pub fn time_json(time: Option<Timestamp>) -> Value {
    time.map(|time| time.to_string()).into()
}

pub fn on_off(on: bool) -> &'static str {
    if on { "on" } else { "off" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_characters_that_act_on_the_terminal_are_spelled_out() {
        assert_eq!(spell_out_unseen("a\u{1b}[2J\n\u{202e}\u{9b}b"), r"a\u{1b}[2J\n\u{202e}\u{9b}b");
        assert_eq!(spell_out_unseen("ünï 日本語 \"q\""), "ünï 日本語 \"q\"");
    }
}
