//! Whatever is done to an export, the verifier refuses it, and names the line.

use fastrand::Rng;
use toolgate_proof::*;

use crate::sample::*;

fn streams() -> [Stream; 2] {
    [Stream::new("changes", 6, &[]), Stream::new("others", 20, &[5, 11])]
}

#[track_caller]
fn refused(outcome: Result<Summary, Flaw>, words: &str) {
    let flaw = outcome.unwrap_err().to_string();
    assert!(flaw.contains(words), "{flaw}");
}

#[test]
fn any_change_is_caught_and_no_earlier_line_is_blamed() {
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let [changes, others] = STREAMS.map(|name| {
            let calls = rng.u64(2..30);
            Stream::new(name, calls, &[1, rng.u64(2..=calls)][..rng.usize(..3)])
        });
        let is_whole = rng.u8(..5) > 0;
        let sound = if is_whole { export(&[&changes, &others]) } else { others.action_proof(1) };
        check(&sound, &[]).unwrap();

        let before: Vec<Vec<u8>> = sound.lines().map(Into::into).collect();
        let (mut lines, at, other) = (before.clone(), rng.usize(..before.len()), rng.usize(..before.len()));
        match rng.u8(..6) {
            0 => drop(lines.remove(at)),
            1 => lines.swap(at, other),
            2 => lines.insert(at + rng.usize(..2), before[other].clone()),
            3 => lines.truncate(at),
            4 => lines[at].truncate(rng.usize(1..before[at].len())),
            _ => lines[at][rng.usize(..before[at].len())] ^= 1 << rng.u8(..7),
        }
        if lines == before {
            continue;
        }
        let first_changed = lines.iter().zip(&before).take_while(|(now, was)| now == was).count();
        let flaw = check(lines.join(&b'\n'), &[]).err().unwrap_or_else(|| panic!("seed {seed} passed"));
        assert!(flaw.line > first_changed as u64, "seed {seed}: {flaw}");
        let is_event = |lines: &[Vec<u8>]| lines.get(first_changed).is_some_and(|line| line.starts_with(b"{\"event"));
        let both_streams_have_it =
            lines.get(first_changed) == Some(&before[other]) || lines[..].get(other) == Some(&before[at]);
        if is_whole && is_event(&before) && !both_streams_have_it {
            assert_eq!(flaw.line, first_changed as u64 + 1, "seed {seed}: {flaw}");
        }
    }
}

#[test]
fn an_edit_with_a_fresh_hash_is_caught_by_the_checkpoint() {
    let [changes, others] = streams();
    let (was, now) = (&changes.bodies[2], changes.bodies[2].replace("editor", "admin"));
    let [old_hash, new_hash] = [was, &now].map(|body| record_hash(body.as_bytes()).to_string());
    let forge = |export: String| export.replace(was, &now).replace(&old_hash, &new_hash);
    refused(check(forge(export(&[&changes, &others])), &[]), "line 9: stream changes does not match its checkpoint");
    refused(check(forge(changes.action_proof(2)), &[]), "line 3: this event is not in the log");
}

#[test]
fn even_the_signer_cannot_pass_off_a_cut_head_or_leave_a_stream_out() {
    let [changes, others] = streams();
    refused(check(export(&[&changes]), &[]), "line 9: stream others is left out");
    refused(check(export(&[&others]), &[]), "line 2: stream changes is left out");
    let cut = Stream { trimmed: vec![2], ..Stream::new("changes", 6, &[]) };
    refused(check(export(&[&cut, &others]), &[]), "the head of stream changes is cut");
    let cut = Stream { trimmed: vec![5, 12], ..others };
    refused(check(export(&[&changes, &cut]), &[]), "records of trimming it begins at event 11");
}

#[test]
fn a_stream_from_another_export_and_another_key_are_refused() {
    let [changes, others] = streams();
    let (sound, older) = (export(&[&changes, &others]), export(&[&Stream::new("changes", 0, &[]), &others]));
    let mixed: Vec<_> = older.lines().take(2).chain(sound.lines().skip(8)).collect();
    refused(check(mixed.join("\n"), &[]), "not the export that was signed");
    let stranger = SigningKey::derive(&"x".repeat(32)).unwrap();
    refused(verify(sound.as_bytes(), stranger.public(), &Earlier::default()), "line 2: the checkpoint is not signed");
}

#[test]
fn earlier_checkpoints_show_whether_the_log_only_grew() {
    let [changes, others] = streams();
    let sound = export(&[&changes, &others]);
    let summary = check(&sound, &[0, 5, 11, 12, 21].map(|size| others.note(size))).unwrap();
    assert_eq!(summary.streams[1].earlier_checkpoints, 5);
    refused(check(&sound, &[others.note(7)]), "cannot be checked");
    refused(check(&sound, &[Stream::new("changes", 7, &[]).note(7)]), "cut or rolled back");
    refused(check(others.action_proof(3), &[others.note(5)]), "export the whole log");

    let mut original = Stream::new("others", 20, &[]);
    original.bodies[3] = original.bodies[3].replace("editor", "admin");
    for size in [5, 11, 15] {
        refused(check(&sound, &[original.note(size)]), "the log was rewritten");
    }
    let elsewhere = Checkpoint { origin: Checkpoint::origin("other", "others"), size: 0, root: Span::default().root() };
    refused(check(&sound, &[elsewhere.sign(&key()).unwrap()]), "no earlier checkpoint is of this export's workspace");
}

#[test]
fn events_between_two_exports_are_counted() {
    let [changes, others] = streams();
    let (sound, key) = (export(&[&changes, &others]), key());
    let ending_at = |size| export(&[&changes, &Stream::new("others", size, &[])]);
    for (file, between) in [
        (ending_at(5), 6),
        (ending_at(15), 0),
        (ending_at(5) + &ending_at(11), 0),
        (ending_at(5) + &checkpoint_line(&others.note(11)).to_string(), 6),
        (ending_at(5) + &others.action_proof(3), 6),
        (checkpoint_line(&others.note(5)).to_string(), 0),
    ] {
        let mut earlier = Earlier::default();
        earlier.read(file.as_bytes(), key.public()).unwrap();
        let streams = verify(sound.as_bytes(), key.public(), &earlier).unwrap().streams;
        assert_eq!([streams[0].between_exports, streams[1].between_exports], [0, between], "{file}");
    }
}

#[test]
fn a_leaf_that_was_changed_with_its_event_disagrees_with_the_tile_above() {
    let tiles = tiles_of(&Stream::new("others", 300, &[]).bodies);
    assert!(tiles.agree_above(0, 256));
    let mut stored: Vec<_> = tiles.changed().map(|(key, hashes)| (key, hashes.to_vec())).collect();
    stored[0].1[7] = record_hash(b"edited");
    assert!(!Tiles::from_iter(stored).agree_above(0, 256));
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let [changes, others] = streams();
    let sound = export(&[&changes, &others]);
    let saved = format!("\u{feff}{}\r\n", sound.replace('\n', "\r\n"));
    assert_eq!(check(saved, &[]).unwrap(), check(sound, &[]).unwrap());
}
