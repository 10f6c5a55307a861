//! A tree's hashes, 256 to a tile. Tier 0 holds the leaves, and each tier above the roots of the full tiles below, so a
//! tree takes little more than 32 bytes a leaf.

use std::collections::{BTreeMap, BTreeSet};

use tlog_tiles::{Hash, HashReader};

use crate::span::{Span, subtrees};

const HEIGHT: u32 = 8;
const WIDTH: u64 = 1 << HEIGHT;
/// Enough for 2^56 leaves.
const TIERS: u32 = 7;

/// The end of the leaves that a tile covers once it is full, plus its tier. Trimming frees tiles in key order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TileKey(pub u64);

impl TileKey {
    fn over(leaf: u64, tier: u32) -> Self {
        Self((leaf | ((WIDTH << (HEIGHT * tier)) - 1)).saturating_add(1 + u64::from(tier)))
    }

    /// The tiles over a leaf. Those over a tree's size give its root, and with those over a leaf they prove that leaf.
    pub fn path(leaf: u64) -> impl Iterator<Item = Self> {
        (0..TIERS).map(move |tier| Self::over(leaf, tier))
    }

    /// The tiles that hold these leaves.
    pub fn leaves(from: u64, to: u64) -> impl Iterator<Item = Self> {
        (from / WIDTH..to.div_ceil(WIDTH)).map(|index| Self::over(index * WIDTH, 0))
    }

    /// Once the leaves before `first` are trimmed, no tile with a lower key than this is needed.
    pub fn least_needed(first: u64) -> Self {
        Self::over(first, 0)
    }
}

/// Some of a tree's tiles. A method gives None if a hash that it needs is not among them.
#[derive(Default)]
pub struct Tiles {
    held: BTreeMap<TileKey, Vec<Hash>>,
    changed: BTreeSet<TileKey>,
}

impl FromIterator<(TileKey, Vec<Hash>)> for Tiles {
    fn from_iter<I: IntoIterator<Item = (TileKey, Vec<Hash>)>>(tiles: I) -> Self {
        Self { held: tiles.into_iter().collect(), changed: BTreeSet::new() }
    }
}

impl Tiles {
    /// Adds leaf number `index`. None unless the tiles over it end just there.
    pub fn push(&mut self, index: u64, mut hash: Hash) -> Option<()> {
        for tier in 0..TIERS {
            let key = TileKey::over(index, tier);
            let tile = self.held.entry(key).or_default();
            (tile.len() == slot(index, tier)).then(|| tile.push(hash))?;
            self.changed.insert(key);
            if (tile.len() as u64) < WIDTH {
                break;
            }
            hash = root_of(tile);
        }
        Some(())
    }

    /// The tiles that `push` has changed.
    pub fn changed(&self) -> impl Iterator<Item = (TileKey, &[Hash])> {
        self.changed.iter().filter_map(|key| Some((*key, self.held.get(key)?.as_slice())))
    }

    pub fn leaf(&self, index: u64) -> Option<Hash> {
        self.held.get(&TileKey::over(index, 0))?.get(slot(index, 0)).copied()
    }

    /// The first of the leaves `from..to` that is not the next of `hashes`.
    pub fn first_mismatch(&self, from: u64, to: u64, mut hashes: impl Iterator<Item = Hash>) -> Option<u64> {
        let differs = |&index: &u64| hashes.next().is_none_or(|hash| self.leaf(index) != Some(hash));
        (from..to).find(differs)
    }

    /// Whether each whole tile among the leaves `from..to` has the root that the tile above holds for it.
    pub fn agree_above(&self, from: u64, to: u64) -> bool {
        (from.div_ceil(WIDTH)..to / WIDTH).map(|index| index * WIDTH).all(|start| {
            self.held.get(&TileKey::over(start, 0)).map(|leaves| root_of(leaves)) == self.subtree(HEIGHT, start)
        })
    }

    pub fn span(&self, from: u64, to: u64) -> Option<Span> {
        Span::new(from, to, subtrees(from, to).map(|(level, start)| self.subtree(level, start)).collect::<Option<_>>()?)
    }

    pub fn root(&self, size: u64) -> Option<Hash> {
        Some(self.span(0, size)?.root())
    }

    pub fn inclusion_proof(&self, index: u64, size: u64) -> Option<Vec<Hash>> {
        tlog_tiles::prove_record(size, index, self).ok()
    }

    fn subtree(&self, level: u32, start: u64) -> Option<Hash> {
        let tier = Some(level / HEIGHT).filter(|&tier| tier < TIERS)?;
        let tile = self.held.get(&TileKey::over(start, tier))?;
        Some(root_of(tile.get(slot(start, tier)..)?.get(..1 << (level % HEIGHT))?))
    }
}

impl HashReader for Tiles {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let nodes = indexes.iter().map(|&stored| tlog_tiles::split_stored_hash_index(stored));
        let hashes = nodes.map(|(level, index)| self.subtree(level.into(), index << level));
        hashes.collect::<Option<_>>().ok_or(tlog_tiles::Error::IndexesNotInTree)
    }
}

fn slot(leaf: u64, tier: u32) -> usize {
    ((leaf >> (HEIGHT * tier)) % WIDTH) as usize
}

fn root_of(hashes: &[Hash]) -> Hash {
    let mut span = Span::default();
    hashes.iter().for_each(|&hash| span.push_leaf(hash));
    span.root()
}
