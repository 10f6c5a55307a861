//! A stream's size and root at one moment, as a signed note (c2sp.org/tlog-checkpoint).

use signed_note::NoteError;
use tlog_tiles::Hash;

use crate::key::{KeyError, PublicKey, SigningKey};

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    /// Names the stream, so that its checkpoint cannot pass for another stream's.
    pub fn origin(workspace: &str, stream: &str) -> String {
        format!("toolgate/{workspace}/{stream}")
    }

    pub fn sign(&self, key: &SigningKey) -> Result<String, KeyError> {
        let text = tlog_tiles::Checkpoint::new(&self.origin, self.size, self.root, "");
        key.sign_note(&text.map_err(|_| NoteError::MalformedNote)?.to_bytes())
    }

    pub fn open(note: &str, key: &PublicKey) -> Result<Self, String> {
        let text = key.open(note).map_err(|why| format!("the checkpoint {why}"))?;
        let read = tlog_tiles::Checkpoint::from_bytes(&text).map_err(|_| "the signed note is not a checkpoint")?;
        Ok(Self { origin: read.origin().into(), size: read.size(), root: *read.hash() })
    }
}
