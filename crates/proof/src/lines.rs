//! Reads a file one bounded line at a time, as people save it: with or without a BOM, CRLF and empty lines.

use std::io::{BufRead, Read};

/// Fits the largest event, even if JSON has to escape every byte of it.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The first thing that is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Flaw {
    /// From 1. One past the last if the file ends too soon.
    pub line: u64,
    pub problem: String,
}

/// Hands `read` each line and its number, then gives the number after the last.
pub(crate) fn each_line(
    mut file: impl BufRead,
    mut read: impl FnMut(&str, u64) -> Result<(), String>,
) -> Result<u64, Flaw> {
    let (mut bytes, mut line) = (Vec::new(), 0);
    loop {
        line += 1;
        bytes.clear();
        let flaw = |problem| Flaw { line, problem };
        match file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
            Ok(0) => return Ok(line),
            Ok(length) if (length as u64) < MAX_LINE_BYTES => {}
            Ok(_) => return Err(flaw(format!("no line of an export is {} MiB long", MAX_LINE_BYTES >> 20))),
            Err(error) => return Err(flaw(format!("it cannot be read: {error}"))),
        }
        let text = str::from_utf8(&bytes).map_err(|_| flaw("this is not UTF-8 text, as an export is".into()))?;
        let text = text.trim_start_matches('\u{feff}').trim_ascii();
        if !text.is_empty() {
            read(text, line).map_err(flaw)?;
        }
    }
}
