//! Finds the time, the level and the message in a line. Every other field is context, and is dropped here.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::{entry::Entry, pattern};

/// A line's header is within this many bytes of its start.
const HEADER_BYTES: usize = 100;
const MAX_JSON_BYTES: usize = 1 << 20;
const TIME_KEYS: [&str; 6] = ["time", "timestamp", "@timestamp", "ts", "datetime", "t"];
const LEVEL_KEYS: [&str; 6] = ["level_name", "level", "levelname", "severity", "lvl", "log.level"];
const MESSAGE_KEYS: [&str; 3] = ["message", "msg", "event"];
const ERROR_KEYS: [&str; 2] = ["error", "err"];
const TIME: &str = concat!(
    r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9:.,]{5,18}(?:Z| ?[-+][0-9:]{2,5}| UTC| GMT)?",
    r"|[0-9]{2}-[A-Za-z]{3}-[0-9]{4} [0-9:.]{8,15}(?: [A-Za-z/_+-]{1,32})?",
    r"|(?:[A-Z][a-z]{2} )?[A-Z][a-z]{2} [ 0-9][0-9] [0-9:.]{8,15}(?: [0-9]{4})?",
);

/// Matches the headers of Monolog, Laravel, PHP, nginx's and Apache's error logs, syslog, Rails and most others.
static TIMED: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^(?:[A-Z], |[A-Z]{{4,8}} +)?\[?({TIME})\]?")));
static ONLY_TIME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^(?:{TIME}|[0-9.]{{9,20}})$")));
static ACCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\S+ \S+ \S+ \[([0-9]{2}/[A-Za-z]{3}/[0-9: +-]{13,20})\] "([^"?]*)[^"]*" ([0-9]{3}) "#)
});
static PAIR: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([A-Za-z_@][\w.@-]*)=("(?:[^"\\]|\\.)*"?|\S*)"#));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    Debug,
    Info,
    Warning,
    Error,
    Critical,
}

impl Level {
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.to_ascii_lowercase().as_str() {
            "trace" | "debug" => Self::Debug,
            "info" | "information" | "notice" | "deprecated" => Self::Info,
            "warn" | "warning" => Self::Warning,
            "err" | "error" | "severe" => Self::Error,
            "crit" | "critical" | "alert" | "emerg" | "emergency" | "fatal" | "panic" => Self::Critical,
            _ => return None,
        })
    }

    /// The first level that a line's opening words name.
    fn opening(text: &str) -> Option<Self> {
        let start = text.split_at(text.floor_char_boundary(HEADER_BYTES)).0;
        // A quote or an `=` may open a secret, which must not show through the level.
        let words = start.split(['"', '\'', '=', '{']).next()?.split_whitespace().take(6);
        words.flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric())).find_map(|word| match word {
            // Gitea's [E], [W] and so on.
            "E" | "W" | "I" | "D" | "F" if start.contains(&format!("[{word}]")) => {
                [Self::Error, Self::Warning, Self::Info, Self::Debug, Self::Critical].get("EWIDF".find(word)?).copied()
            }
            word => Self::named(word),
        })
    }

    /// A numeric level: pino's and Bunyan's below 100, and Monolog's from there on.
    fn numbered(number: u64) -> Self {
        match number {
            ..30 | 100..200 => Self::Debug,
            30..40 | 200..300 => Self::Info,
            40..50 | 300..400 => Self::Warning,
            50..60 | 400..500 => Self::Error,
            _ => Self::Critical,
        }
    }
}

pub(super) fn with_header(line: &str) -> Option<Entry> {
    if line.starts_with('{') {
        return json(line);
    }
    timed(line).or_else(|| logfmt(line)).or_else(|| access(line))
}

pub(super) fn plain(line: &str) -> Entry {
    Entry { time: None, level: Level::opening(line), message: line.into(), more_lines: 0 }
}

fn timed(line: &str) -> Option<Entry> {
    let found = TIMED.captures(line)?;
    let rest = line.get(found.get(0)?.end()..)?.trim_start();
    let entry = logfmt(rest).unwrap_or_else(|| plain(rest));
    let level = entry.level.or_else(|| Level::opening(found.get(0)?.as_str()));
    Some(Entry { time: Some(found.get(1)?.as_str().into()), level, ..entry })
}

fn access(line: &str) -> Option<Entry> {
    let (_, [time, request, status]) = ACCESS.captures(line)?.extract();
    let level = match status.as_bytes() {
        [b'5', ..] => Level::Error,
        [b'4', ..] => Level::Warning,
        _ => Level::Info,
    };
    let request = request.split(" HTTP/").next()?;
    Some(Entry { time: Some(time.into()), level: Some(level), message: format!("{request} {status}"), more_lines: 0 })
}

fn logfmt(line: &str) -> Option<Entry> {
    line.split(' ').next()?.split_once('=')?;
    let pairs = PAIR.captures_iter(line).take(100).map(|pair| {
        let (_, [key, value]) = pair.extract();
        let unquoted = serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('"').to_owned());
        (key.to_owned(), Value::String(unquoted))
    });
    from_fields(&pairs.collect())
}

fn json(line: &str) -> Option<Entry> {
    if line.len() > MAX_JSON_BYTES {
        return Some(plain("[an entry of more than 1 MiB is left out]"));
    }
    from_fields(&serde_json::from_str(line).ok()?)
}

/// `None` if the fields are not a log entry's, as with a request's body on a line of its own.
fn from_fields(fields: &Value) -> Option<Entry> {
    let field = |keys: &[&str]| keys.iter().find_map(|key| fields.get(key));
    let time = field(&TIME_KEYS).map(|time| time.as_str().map_or_else(|| time.to_string(), String::from));
    let time = time.filter(|time| ONLY_TIME.is_match(time));
    let level = field(&LEVEL_KEYS)
        .and_then(|level| level.as_u64().map(Level::numbered).or(level.as_str().and_then(Level::named)));
    let message = field(&MESSAGE_KEYS).or(fields.pointer("/fields/message")).and_then(Value::as_str);
    let error = field(&ERROR_KEYS).and_then(|error| error.get("message").unwrap_or(error).as_str());
    let message = message.into_iter().chain(error).collect::<Vec<_>>().join(": ");
    (level.is_some() || time.is_some()).then_some(Entry { time, level, message, more_lines: 0 })
}
