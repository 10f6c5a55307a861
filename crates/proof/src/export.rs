//! The lines of an export, and their writer. docs/proof.md describes them for other verifiers.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tlog_tiles::{Hash, record_hash};

use crate::{
    key::{KeyError, SigningKey},
    span::Span,
};

pub(crate) const VERSION: u64 = 1;
/// A workspace's streams, in the order of an export.
pub const STREAMS: [&str; 2] = ["changes", "others"];

/// The `user` and `tool` of the action that records a trim.
pub const TRIM_USER: &str = "(audit)";
pub const TRIM_TOOL: &str = "audit.trim";

/// That action's `arguments`: the events from `from` up to `to`, which stays, were removed.
#[derive(Serialize, Deserialize)]
pub struct Trim {
    pub from: u64,
    pub to: u64,
}

/// Any line but an event's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Line {
    Export(Header),
    Checkpoint(String),
    Trimmed { from: u64, to: u64, hashes: Vec<Hash> },
    End(String),
}

#[derive(Deserialize)]
pub(crate) struct Header {
    pub version: u64,
    pub workspace: String,
    pub action: Option<String>,
}

pub(crate) const EVENT_START: &str = r#"{"event":"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventLine<'a> {
    #[serde(borrow)]
    pub event: &'a RawValue,
    pub hash: Hash,
    pub proof: Option<Vec<Hash>>,
}

/// The text that an export's last line signs. `frame` has the earlier lines that no stream's root covers.
pub(crate) fn closing_text(frame: &Span, time: &str) -> String {
    format!("toolgate export\n{}\n{time}\n", frame.root())
}

pub fn checkpoint_line(note: &str) -> Value {
    json!({ "checkpoint": note })
}

/// Writes into a buffer, which its user empties as it goes.
#[derive(Default)]
pub struct ExportWriter {
    text: Vec<u8>,
    frame: Span,
}

impl ExportWriter {
    /// With `action`, the export proves that action alone.
    pub fn new(workspace: &str, action: Option<&str>) -> Self {
        let header = match action {
            Some(id) => json!({ "version": VERSION, "workspace": workspace, "action": id }),
            None => json!({ "version": VERSION, "workspace": workspace }),
        };
        let mut writer = Self::default();
        writer.framing(json!({ "export": header }).to_string().as_bytes());
        writer
    }

    pub fn checkpoint(&mut self, note: &str) {
        self.framing(checkpoint_line(note).to_string().as_bytes());
    }

    pub fn trimmed(&mut self, span: &Span) {
        let line = json!({ "trimmed": { "from": span.from(), "to": span.to(), "hashes": in_base64(span.hashes()) } });
        self.framing(line.to_string().as_bytes());
    }

    /// `leaf` comes from the tree, not from `body`, so that the verifier can name the line of an edited event.
    pub fn event(&mut self, body: &[u8], leaf: Hash) {
        for part in [EVENT_START.as_bytes(), body, format!(",\"hash\":\"{leaf}\"}}\n").as_bytes()] {
            self.text.extend_from_slice(part);
        }
    }

    pub fn proved_event(&mut self, body: &[u8], leaf: Hash, proof: &[Hash]) {
        let rest = format!(r#","hash":"{leaf}","proof":{}}}"#, in_base64(proof));
        self.framing(&[EVENT_START.as_bytes(), body, rest.as_bytes()].concat());
    }

    /// `time` is in RFC 3339.
    pub fn end(&mut self, key: &SigningKey, time: &str) -> Result<(), KeyError> {
        let note = key.sign_note(closing_text(&self.frame, time).as_bytes())?;
        self.framing(json!({ "end": note }).to_string().as_bytes());
        Ok(())
    }

    /// What has been written since the last time.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.text)
    }

    fn framing(&mut self, line: &[u8]) {
        self.frame.push_leaf(record_hash(line));
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }
}

fn in_base64(hashes: &[Hash]) -> Value {
    hashes.iter().map(Hash::to_string).collect()
}
