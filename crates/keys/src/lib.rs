//! The master key and the keyring that it seals.
//!
//! The master key is never stored. It seals one keyring, which the registry keeps; every other secret at rest is
//! sealed with a key from that ring.

mod keyring;
mod sealing;
mod stamp;
mod transcripts;

pub use keyring::{CredentialSlot, Keyring, MasterKey, Resealed};
pub use transcripts::{ChatKey, TranscriptKey};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("TOOLGATE_MASTER_KEY must be 32 characters or more; `openssl rand -hex 32` makes such a value")]
    WeakMasterKey,
    #[error("the master key is not the one that this data was stored with; set TOOLGATE_MASTER_KEY to the right key")]
    WrongMasterKey,
    #[error("the keyring is of format {0}, newer than this toolgate's; upgrade toolgate")]
    Newer(u32),
    #[error("the sealed value is damaged, or was stored for something else")]
    Unopenable,
    #[error("the cryptography library failed")]
    Library,
}
