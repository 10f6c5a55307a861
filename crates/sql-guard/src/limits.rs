//! The bounds on the size of a statement.

pub(crate) const MAX_BYTES: usize = 16_384;
/// This also bounds the depth of a chain such as `1 + 1 + …`, which the parser's own limit does not count.
pub(crate) const MAX_TOKENS: usize = 1_000;
pub(crate) const MAX_DEPTH: usize = 16;
