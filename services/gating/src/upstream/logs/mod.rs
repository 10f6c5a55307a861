//! A log file's last entries as an upstream. Time and memory depend on the limits here, never on the file's size.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolgate_policy::{LogRequest, Refusal};
use toolgate_secrets::pattern;

use self::{entry::Entry, format::Level};
use super::{Delivery, Prepared, file};
use crate::{
    records::Recorded,
    results::{Filter, Outcome, Output},
};

mod entry;
mod format;
#[cfg(test)]
mod fuzz;
mod redact;
#[cfg(test)]
mod tests;

/// Most calls are answered by the first window, and the second is the limit.
const FIRST_WINDOW: u64 = 256 << 10;
const LAST_WINDOW: u64 = 16 << 20;
/// Very short lines would otherwise cost far more than their bytes.
const MAX_LINES: usize = 200_000;
const DEFAULT_ENTRIES: u64 = 50;

/// A scan is bounded by the limits above, not by a timer. This is far longer than the largest takes.
const LONGEST_SCAN: Duration = Duration::from_secs(30);

static SCANS: Semaphore = Semaphore::const_new(2);

struct Wanted {
    level: Option<Level>,
    /// In lower case.
    text: String,
    entries: usize,
    bytes: usize,
}

struct Found {
    /// Newest first.
    entries: Vec<Value>,
    incomplete: Option<String>,
}

struct Scan<'a> {
    name: &'a str,
    path: PathBuf,
    wanted: Wanted,
    filter: Filter<'a>,
}

/// The answer's entries take at most `list_bytes`.
pub(crate) fn prepare(request: LogRequest<'_>, list_bytes: usize) -> Result<impl Prepared, Refusal> {
    let LogRequest { logs, arguments, result, .. } = request;
    let text = |name| arguments.get(name).and_then(Value::as_str);
    let log = text("log").map_or(logs.first(), |name| logs.get_key_value(name));
    let (name, path) = log.ok_or_else(|| Refusal::invalid("this tool reads no such log"))?;
    let wanted = Wanted {
        level: text("level").and_then(Level::named),
        text: text("text").unwrap_or_default().to_lowercase(),
        entries: arguments.get("limit").and_then(Value::as_u64).unwrap_or(DEFAULT_ENTRIES) as usize,
        bytes: list_bytes,
    };
    Ok(Scan { name, path: path.clone(), wanted, filter: Filter::new(result, None) })
}

#[async_trait]
impl Prepared for Scan<'_> {
    fn timeout(&self) -> Duration {
        LONGEST_SCAN
    }

    async fn send(self: Box<Self>, _: Recorded) -> Delivery {
        let Self { name, path, wanted, filter } = *self;
        let _permit = SCANS.acquire().await;
        let scan = move || search(&file::resolve(&path)?, &wanted).map_err(|error| error.kind().to_string());
        match tokio::task::spawn_blocking(scan).await.unwrap_or_else(|_| Err("the scan failed".into())) {
            Ok(Found { entries, incomplete }) => {
                let answer = json!({ "log": name, "order": "newest first", "entries": entries });
                Delivery::Answered(Outcome::sized(filter.data(Output::list(answer, entries.len(), incomplete))))
            }
            Err(cause) => Delivery::NotSent(format!("the log `{name}` cannot be read: {cause}").into()),
        }
    }
}

fn search(path: &Path, wanted: &Wanted) -> io::Result<Found> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    // The file's start is checked too: the tail may be one long entry, whose lines would look like a plain file's.
    let opens_with_headers = entry::has_headers(&part(&mut file, 0, FIRST_WINDOW.min(length))?);
    let mut scan = |window: u64| -> io::Result<(Found, bool)> {
        let start = length.saturating_sub(window);
        let tail = part(&mut file, start, length - start)?;
        let headed = opens_with_headers || entry::has_headers(&tail);
        let skipped = tail.rmatch_indices('\n').nth(MAX_LINES).map(|(at, _)| at);
        let is_whole = start == 0 && skipped.is_none();
        let found = select(entry::newest_first(tail.split_at(skipped.unwrap_or(0)).1, is_whole, headed), wanted);
        let is_final = is_whole || found.entries.len() == wanted.entries || found.incomplete.is_some();
        Ok((found, is_final))
    };
    if let (found, true) = scan(FIRST_WINDOW)? {
        return Ok(found);
    }
    let (mut found, is_final) = scan(LAST_WINDOW)?;
    if !is_final {
        let limit = format!("the last {} MiB or {MAX_LINES} lines", LAST_WINDOW >> 20);
        found.incomplete = Some(format!("The scan stopped at its limit, {limit}; older entries may match."));
    }
    Ok(found)
}

/// Shorter than asked if the file has just been rotated.
fn part(file: &mut File, start: u64, length: u64) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(length as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(String::from_utf8(bytes).unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into()))
}

fn select(entries: impl Iterator<Item = Entry>, wanted: &Wanted) -> Found {
    // Only redacted text is searched, so a match never reveals what was redacted.
    let shown = entries.filter(|entry| entry.level >= wanted.level).map(Entry::redacted);
    let mut found = Found { entries: Vec::new(), incomplete: None };
    let mut bytes = 0;
    for entry in shown.filter(|entry| entry.mentions(&wanted.text)).take(wanted.entries) {
        let entry = json!(entry);
        bytes += entry.to_string().len() + 1;
        if bytes > wanted.bytes {
            found.incomplete = Some("Older entries match too, but do not fit in an answer; narrow the filter.".into());
            break;
        }
        found.entries.push(entry);
    }
    found
}
