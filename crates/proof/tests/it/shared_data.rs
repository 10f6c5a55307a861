//! Agreement with the RFC 6962 test vectors of transparency-dev/merkle.

use serde_json::Value;
use toolgate_proof::*;

use crate::sample::tiles_of;

/// The leaves from which the vectors were made.
const LEAVES: [&[u8]; 8] = [b"", b"\0", b"\x10", b" !", b"01", b"@ABC", b"PQRSTUVW", b"`abcdefghijklmno"];

fn probes(name: &str) -> Vec<Value> {
    let path = format!("{}/../../../shared/vectors/rfc6962/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let probes: Vec<_> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(probes.len(), 98);
    probes
}

/// As in an export, a hash that is not 32 bytes long is refused when it is read.
fn hash(value: &Value) -> Option<Hash> {
    serde_json::from_value(value.clone()).ok()
}

fn proof(probe: &Value) -> Option<Vec<Hash>> {
    probe["proof"].as_array().into_iter().flatten().map(hash).collect()
}

#[test]
#[ignore = "needs ../shared: run scripts/test --shared"]
fn inclusion_proofs_are_judged_and_made_as_in_the_vectors() {
    let (tiles, mut made) = (tiles_of(&LEAVES), 0);
    for probe in probes("inclusion") {
        let [index, size] = ["leafIdx", "treeSize"].map(|name| probe[name].as_u64().unwrap());
        let judge = || {
            let checkpoint = Checkpoint { origin: String::new(), size, root: hash(&probe["root"])? };
            is_included(hash(&probe["leafHash"])?, index, proof(&probe)?, &checkpoint).then_some(())
        };
        assert_eq!(judge().is_none(), probe["wantErr"], "{probe}");
        if probe["desc"] == "happy path" {
            assert_eq!((tiles.inclusion_proof(index, size), tiles.root(size)), (proof(&probe), hash(&probe["root"])));
            made += 1;
        }
    }
    assert_eq!(made, 5);
}

/// An export shows growth by spans, not by a consistency proof. So a probe passes if its roots are those that joining
/// spans gives, and its proof is the one that our tiles give.
#[test]
#[ignore = "needs ../shared: run scripts/test --shared"]
fn growth_agrees_with_the_consistency_vectors() {
    let tiles = tiles_of(&LEAVES);
    // That one has placeholders of 12 bytes for roots.
    for probe in probes("consistency").iter().filter(|probe| !probe["file"].as_str().unwrap().contains(PLACEHOLDERS)) {
        let [older, newer] = ["size1", "size2"].map(|name| probe[name].as_u64().unwrap());
        let judge = || {
            let before = tiles.span(0, older)?;
            let roots = [before.root(), before.join(&tiles.span(older, newer)?)?.root()];
            let ours = (roots, tlog_tiles::prove_tree(newer, older, &tiles).ok()?);
            (ours == ([hash(&probe["root1"])?, hash(&probe["root2"])?], proof(probe)?)).then_some(())
        };
        assert_eq!(judge().is_none(), probe["wantErr"], "{probe}");
    }
}

const PLACEHOLDERS: &str = "sizes-are-equal-one-and-proof-is-empty";
