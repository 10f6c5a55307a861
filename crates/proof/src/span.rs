//! A run of leaves, as the hashes of the fewest complete subtrees that cover it: at most two for each level.

use tlog_tiles::{EMPTY_HASH, Hash, node_hash};

/// The default is the empty span at the start of a tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Span {
    from: u64,
    to: u64,
    hashes: Vec<Hash>,
}

/// The level and the first leaf of each subtree that covers `from..to`, from left to right.
pub(crate) fn subtrees(mut from: u64, to: u64) -> impl Iterator<Item = (u32, u64)> {
    std::iter::from_fn(move || {
        let level = to.checked_sub(from)?.checked_ilog2()?.min(from.trailing_zeros());
        let start = from;
        from += 1 << level;
        Some((level, start))
    })
}

impl Span {
    /// None unless there is one hash for each subtree.
    pub fn new(from: u64, to: u64, hashes: Vec<Hash>) -> Option<Self> {
        (from <= to && subtrees(from, to).count() == hashes.len()).then_some(Self { from, to, hashes })
    }

    pub fn from(&self) -> u64 {
        self.from
    }

    pub fn to(&self) -> u64 {
        self.to
    }

    pub fn hashes(&self) -> &[Hash] {
        &self.hashes
    }

    pub fn push_leaf(&mut self, leaf: Hash) {
        self.push(0, leaf);
    }

    /// None unless `next` starts where this ends.
    pub fn join(mut self, next: &Self) -> Option<Self> {
        (self.to == next.from).then(|| {
            subtrees(next.from, next.to).zip(&next.hashes).for_each(|((level, _), &hash)| self.push(level, hash));
            self
        })
    }

    /// Of a span that starts at 0, the root of the tree.
    pub fn root(&self) -> Hash {
        self.hashes.iter().copied().rev().reduce(|right, left| node_hash(left, right)).unwrap_or(EMPTY_HASH)
    }

    fn push(&mut self, level: u32, mut hash: Hash) {
        let (mut start, mut width) = (self.to, 1 << level);
        self.to += width;
        // A right child whose sibling is in the span becomes their parent.
        while start & width != 0
            && start - width >= self.from
            && let Some(left) = self.hashes.pop()
        {
            hash = node_hash(left, hash);
            start -= width;
            width <<= 1;
        }
        self.hashes.push(hash);
    }
}
