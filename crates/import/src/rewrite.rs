//! Writes a changed manifest with the lines, and so the comments, of all that did not change.

use std::collections::HashMap;

use serde_json::Value;
use toolgate_manifest::Manifest;

use crate::document::parse_value;
use crate::{ImportError, Summary, yaml};

/// One key of a block mapping.
#[derive(Default)]
struct Entry<'a> {
    /// The comments and blank lines above it.
    lead: Vec<&'a str>,
    lines: Vec<&'a str>,
}

struct Mapping<'a> {
    indent: usize,
    entries: Vec<Entry<'a>>,
    tail: Vec<&'a str>,
}

/// A manifest as a value. YAML would read the comments of a JSON file as text.
pub fn read(source: &str) -> Result<Value, ImportError> {
    let (text, value) = (source.trim_start_matches('\u{feff}').trim_start(), parse_value(source));
    let is_misread = || !value.as_ref().is_ok_and(|it| Manifest::parse(&it.to_string()).is_ok());
    if text.starts_with(['{', '/']) && serde_json::from_str::<Value>(text).is_err() && is_misread() {
        let fix = "remove them, or write it in YAML";
        return Err(ImportError(format!("a manifest in JSON with comments cannot be rewritten; {fix}")));
    }
    value
}

/// The comment to write above a new tool, by its name.
type Headings = HashMap<String, String>;

/// Fails with a line for each problem that `check` finds in the result.
pub fn checked(
    source: &str,
    old: &Value,
    new: &Value,
    headings: &Headings,
    summary: &mut Summary,
) -> Result<String, String> {
    let text = rewrite(source, old, new, headings, summary);
    Manifest::parse(&text).map_err(|it| it.by_line().map(|(_, message)| format!("\n{message}")).collect::<String>())?;
    Ok(text)
}

/// Lines are told apart by their indentation alone, so the result is read back before it is trusted.
fn rewrite(source: &str, old: &Value, new: &Value, headings: &Headings, summary: &mut Summary) -> String {
    let lines: Vec<_> = source.trim_start_matches('\u{feff}').lines().collect();
    let patched = patch(&lines, old, new, headings).filter(|text| parse_value(text).is_ok_and(|read| read == *new));
    patched.unwrap_or_else(|| {
        summary.notes.insert("the manifest's layout could not be kept, so it is written anew, without comments".into());
        let mut text = String::new();
        new.as_object().into_iter().flatten().for_each(|(key, value)| yaml::entry(&mut text, 0, key, value));
        text
    })
}

fn is_remark(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#') || matches!(line.trim_end(), "---" | "...")
}

fn split<'a>(lines: &[&'a str]) -> Option<Mapping<'a>> {
    let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let indent = depth(lines.iter().find(|line| !is_remark(line))?);
    let (mut entries, mut remarks) = (Vec::<Entry<'_>>::new(), Vec::new());
    for &line in lines {
        if is_remark(line) {
            remarks.push(line);
        } else if depth(line) == indent && !line.trim_start().starts_with("- ") {
            entries.push(Entry { lead: std::mem::take(&mut remarks), lines: vec![line] });
        } else {
            entries.last_mut()?.lines.extend(remarks.drain(..).chain([line]));
        }
    }
    Some(Mapping { indent, entries, tail: remarks })
}

/// `None` unless the lines are a block mapping with just the keys of `old`.
fn patch(lines: &[&str], old: &Value, new: &Value, new_headings: &Headings) -> Option<String> {
    let (old, new) = (old.as_object()?, new.as_object().filter(|new| !new.is_empty())?);
    let Mapping { indent, entries, tail } = split(lines).filter(|mapping| mapping.entries.len() == old.len())?;
    let mut written = HashMap::new();
    let mut headings = Vec::new();
    for ((key, value), mut entry) in old.iter().zip(entries) {
        if new.contains_key(key) {
            entry.lead.splice(..0, headings.drain(..));
            written.insert(key, (value, entry));
        } else {
            // A comment that a blank line sets apart is a heading, and outlives the key under it.
            headings
                .extend(entry.lead.iter().take(entry.lead.iter().rposition(|it| it.trim().is_empty()).unwrap_or(0)));
        }
    }
    let mut out = String::new();
    let copy = |out: &mut String, lines: &[&str]| out.extend(lines.iter().flat_map(|line| [line, "\n"]));
    for (key, value) in new {
        let Some((before, Entry { lead, lines })) = written.get(key) else {
            out.extend((indent <= 2 && value.is_object()).then_some('\n'));
            if let Some(heading) = new_headings.get(key).filter(|_| value.get("effect").is_some()) {
                out.extend([&" ".repeat(indent), "# ", heading, "\n\n"]);
            }
            yaml::entry(&mut out, indent, key, value);
            continue;
        };
        copy(&mut out, lead);
        let (first, rest) = lines.split_first()?;
        if *before == value {
            copy(&mut out, lines);
        } else if let Some(inner) = patch(rest, before, value, new_headings).filter(|_| !first.contains(": {")) {
            out.extend([first, "\n", &inner]);
        } else if let Some(text) = extended(lines, before, value) {
            out.push_str(&text);
        } else {
            yaml::entry(&mut out, indent, key, value);
        }
    }
    copy(&mut out, &tail);
    Some(out)
}

/// An entry that only gains keys keeps its lines, even if it is in braces or merges in another mapping.
fn extended(lines: &[&str], old: &Value, new: &Value) -> Option<String> {
    let (old, new, (first, rest)) = (old.as_object()?, new.as_object()?, lines.split_first()?);
    if old.is_empty() || old.iter().any(|(key, value)| new.get(key) != Some(value)) {
        return None;
    }
    let added = || new.iter().filter(|(key, _)| !old.contains_key(*key));
    let mut text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
    let after_key = first.split_once(':')?.1;
    let inline = after_key.split_whitespace().find(|word| !word.starts_with('&')).filter(|it| !it.starts_with('#'));
    let next = rest.iter().find(|line| !is_remark(line)).map(|line| line.trim_start());
    if inline.or(next)?.starts_with('{') {
        // A large value reads better as a block, unless that would lose a comment.
        if added().any(|(_, value)| !value.is_string()) && !text.contains(" #") {
            return None;
        }
        let skipped = rest.iter().take_while(|line| is_remark(line)).chain([first]).map(|line| line.len() + 1);
        let start = if inline.is_some() { 0 } else { skipped.sum() };
        let members = added().map(|(key, value)| format!(" {},", yaml::in_braces(key, value)));
        text.insert_str(start + text.get(start..)?.find('{')? + 1, &members.collect::<String>());
    } else if inline.is_none() {
        let indent = split(rest)?.indent;
        added().for_each(|(key, value)| yaml::entry(&mut text, indent, key, value));
    } else {
        return None;
    }
    Some(text)
}
