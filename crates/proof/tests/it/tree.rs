//! Tiles and spans, against the library's own tree.

use std::collections::BTreeMap;

use tlog_tiles::HashReader;
use toolgate_proof::*;

struct Plain(Vec<Hash>);

impl HashReader for Plain {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        Ok(indexes.iter().map(|&index| self.0[index as usize]).collect())
    }
}

#[test]
fn a_tree_that_is_grown_and_trimmed_in_steps_keeps_its_roots_and_proofs() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut plain, mut stored, mut trimmed) = (Plain(Vec::new()), BTreeMap::new(), Span::default());
    let load = |stored: &BTreeMap<TileKey, Vec<Hash>>, leaves: [u64; 2]| -> Tiles {
        let keys = leaves.into_iter().flat_map(TileKey::path);
        keys.filter_map(|key| Some((key, stored.get(&key)?.clone()))).collect()
    };
    let mut size = 0;
    while size < 70_000 {
        let mut tiles = load(&stored, [size; 2]);
        for _ in 0..rng.choice([1, 255, 256, 700, 4000]).unwrap() {
            let leaf = record_hash(&size.to_be_bytes());
            tiles.push(size, leaf).unwrap();
            plain.0.extend(tlog_tiles::stored_hashes_for_record_hash(size, leaf, &plain).unwrap());
            size += 1;
        }
        stored.extend(tiles.changed().map(|(key, hashes)| (key, hashes.to_vec())));
        assert_eq!(tiles.root(size), tlog_tiles::tree_hash(size, &plain).ok());

        while size - trimmed.to() > 1000 {
            let (from, to) = (trimmed.to(), trimmed.to() + rng.u64(1..=256));
            trimmed = trimmed.join(&load(&stored, [from, to]).span(from, to).unwrap()).unwrap();
            stored = stored.split_off(&TileKey::least_needed(to));
        }
        assert_eq!(trimmed.root(), tlog_tiles::tree_hash(trimmed.to(), &plain).unwrap());
        assert!(stored.len() <= 8);
        for index in [trimmed.to(), rng.u64(trimmed.to()..size)] {
            let proof = load(&stored, [index, size]).inclusion_proof(index, size).unwrap();
            assert_eq!(proof, tlog_tiles::prove_record(size, index, &plain).unwrap());
        }
    }
}
