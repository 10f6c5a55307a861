//! What makes the audit log provable. It opens no file, store or socket.
//!
//! Each stream's events are the leaves of an RFC 6962 tree, whose hashes are stored in `tiles`. A `checkpoint` is the
//! tree's size and root, signed with a `key`. A `span` stands in for events that were trimmed. `export` writes all of
//! that as JSON Lines, and `verify` reads it back.

mod checkpoint;
mod earlier;
mod export;
mod key;
mod lines;
mod span;
mod stream_check;
mod tiles;
mod verify;

pub use checkpoint::Checkpoint;
pub use earlier::Earlier;
pub use export::{ExportWriter, STREAMS, TRIM_TOOL, TRIM_USER, Trim, checkpoint_line};
pub use key::{KeyError, PublicKey, SigningKey};
pub use lines::Flaw;
pub use span::Span;
pub use stream_check::StreamSummary;
pub use tiles::{TileKey, Tiles};
pub use tlog_tiles::{Hash, record_hash};
pub use verify::{LatestEvent, Summary, is_included, verify};

/// Hashes end to end, as they are stored.
pub fn pack(hashes: &[Hash]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.0).collect()
}

pub fn unpack(bytes: &[u8]) -> Vec<Hash> {
    bytes.as_chunks().0.iter().copied().map(Hash).collect()
}
