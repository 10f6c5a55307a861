//! Exports made without a store.

use serde_json::json;
use toolgate_proof::*;

pub fn key() -> SigningKey {
    SigningKey::derive(&"k".repeat(32)).unwrap()
}

pub fn tiles_of(leaves: &[impl AsRef<[u8]>]) -> Tiles {
    let mut tiles = Tiles::default();
    (0..).zip(leaves).for_each(|(index, leaf)| tiles.push(index, record_hash(leaf.as_ref())).unwrap());
    tiles
}

pub struct Stream {
    pub name: &'static str,
    pub bodies: Vec<String>,
    /// Where each trimmed span ends.
    pub trimmed: Vec<u64>,
}

impl Stream {
    /// `calls` events, and then the record of the trim, if there was one.
    pub fn new(name: &'static str, calls: u64, trimmed: &[u64]) -> Self {
        let call = |n| json!({ "id": format!("act_{n}"), "source": "mcp", "user": "editor", "tool": "get_page" });
        let trim = trimmed.last().map(|to| {
            let arguments = json!({ "from": 0, "to": to });
            json!({ "id": "act_trim", "source": "admin", "user": TRIM_USER, "tool": TRIM_TOOL, "arguments": arguments })
        });
        let actions = (0..calls).map(call).chain(trim).enumerate();
        let bodies = actions.map(|(n, action)| json!({ "stream": name, "sequence": n, "action": action }).to_string());
        Self { name, bodies: bodies.collect(), trimmed: trimmed.into() }
    }

    pub fn note(&self, size: u64) -> String {
        let root = tiles_of(&self.bodies).root(size).unwrap();
        Checkpoint { origin: Checkpoint::origin("acme", self.name), size, root }.sign(&key()).unwrap()
    }

    /// Event `index` is the only one of the action.
    pub fn action_proof(&self, index: u64) -> String {
        let (tiles, size) = (tiles_of(&self.bodies), self.bodies.len() as u64);
        let mut writer = ExportWriter::new("acme", Some(&format!("act_{index}")));
        writer.checkpoint(&self.note(size));
        let (body, proof) = (self.bodies[index as usize].as_bytes(), tiles.inclusion_proof(index, size).unwrap());
        writer.proved_event(body, record_hash(body), &proof);
        finish(writer)
    }
}

pub fn export(streams: &[&Stream]) -> String {
    let mut writer = ExportWriter::new("acme", None);
    for stream in streams {
        let (tiles, mut from) = (tiles_of(&stream.bodies), 0);
        writer.checkpoint(&stream.note(stream.bodies.len() as u64));
        for &to in &stream.trimmed {
            writer.trimmed(&tiles.span(std::mem::replace(&mut from, to), to).unwrap());
        }
        for body in &stream.bodies[from as usize..] {
            writer.event(body.as_bytes(), record_hash(body.as_bytes()));
        }
    }
    finish(writer)
}

fn finish(mut writer: ExportWriter) -> String {
    writer.end(&key(), "2030-01-01T12:00:00Z").unwrap();
    String::from_utf8(writer.take()).unwrap()
}

pub fn check(export: impl AsRef<[u8]>, earlier_notes: &[String]) -> Result<Summary, Flaw> {
    let (key, mut earlier) = (key(), Earlier::default());
    for note in earlier_notes {
        earlier.read(checkpoint_line(note).to_string().as_bytes(), key.public()).unwrap();
    }
    verify(export.as_ref(), key.public(), &earlier)
}
