//! Fuzzes the reader of an export.

use serde_json::{Value, json};
use toolgate_fuzz::Fuzzer;
use toolgate_proof::{
    Checkpoint, Earlier, ExportWriter, STREAMS, SigningKey, Span, TRIM_TOOL, TRIM_USER, record_hash, verify,
};

const WORDS: &str = r#"export version workspace action checkpoint trimmed from to hashes end event hash proof sequence AAAA ==
    "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=" "proof":[], "hash":"", "event":{}, \n — 9223372036854775808"#;

/// Four events, of which the last records that the first two were trimmed.
fn events() -> [String; 4] {
    let call = json!({ "id": "act_1", "source": "mcp", "user": "editor", "tool": "get_page" });
    let arguments = json!({ "from": 0, "to": 2 });
    let trim =
        json!({ "id": "act_2", "source": "admin", "user": TRIM_USER, "tool": TRIM_TOOL, "arguments": arguments });
    [0, 1, 2, 3].map(|n| json!({ "sequence": n, "action": if n == 3 { &trim } else { &call } }).to_string())
}

fn tree(events: &[String]) -> Span {
    let mut tree = Span::default();
    events.iter().for_each(|event| tree.push_leaf(record_hash(event.as_bytes())));
    tree
}

/// A whole export, and one action's proof.
fn exports(key: &SigningKey) -> [Vec<u8>; 2] {
    let events = events();
    let leaf = |n: usize| record_hash(events[n].as_bytes());
    let note = |stream, events: &[String]| {
        let origin = Checkpoint::origin("acme", stream);
        Checkpoint { origin, size: events.len() as u64, root: tree(events).root() }.sign(key).unwrap()
    };
    let mut whole = ExportWriter::new("acme", None);
    whole.checkpoint(&note(STREAMS[0], &events));
    whole.trimmed(&tree(&events[..2]));
    (2..4).for_each(|n| whole.event(events[n].as_bytes(), leaf(n)));
    whole.checkpoint(&note(STREAMS[1], &[]));

    let mut one = ExportWriter::new("acme", Some("act_1"));
    one.checkpoint(&note(STREAMS[0], &events));
    one.proved_event(events[2].as_bytes(), leaf(2), &[leaf(3), tree(&events[..2]).root()]);
    [whole, one].map(|mut export| {
        export.end(key, "2026-01-02T03:04:05Z").unwrap();
        export.take()
    })
}

/// What another program would read in the file, but for the last line's signatures and any `null`.
fn content(export: &[u8]) -> Vec<Value> {
    let lines = str::from_utf8(export).unwrap().lines().map(|line| line.trim_start_matches('\u{feff}').trim_ascii());
    let mut lines: Vec<Value> = lines.filter(|line| !line.is_empty()).map(|line| line.parse().unwrap()).collect();
    lines.iter_mut().for_each(|line| line.as_object_mut().unwrap().retain(|_, value| !value.is_null()));
    let end = &mut lines.last_mut().unwrap()["end"];
    *end = end.as_str().unwrap().rsplit_once("\n\n").unwrap().0.into();
    lines
}

#[test]
fn a_changed_export_never_verifies_with_other_content() {
    let key = SigningKey::derive(&"k".repeat(32)).unwrap();
    let seeds = exports(&key);
    let read = |export: &[u8]| Some((verify(export, key.public(), &Earlier::default()).ok()?, content(export)));
    let signed = seeds.each_ref().map(|export| read(export).unwrap());
    Fuzzer { seeds: &seeds, dictionary: WORDS, rounds: 3_000 }.bytes(|export, _| {
        read(export).inspect(|verified| assert!(signed.contains(verified), "{verified:?}")).is_some()
    });
}
