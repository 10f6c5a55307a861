//! The keys of stored chats. Each chat has one of its own, so that erasing that small value makes the chat unreadable.

use aws_lc_rs::rand::{self, SystemRandom};

use crate::{KeyError, sealing::SealingKey};

/// Seals the keys of chats, and opens nothing else of the installation's.
pub struct TranscriptKey(SealingKey);

pub struct ChatKey(SealingKey);

impl TranscriptKey {
    /// `secret` is from [`crate::Keyring::transcript_secret`].
    pub fn new(secret: &[u8]) -> Result<Self, KeyError> {
        if secret.len() != 32 {
            return Err(KeyError::Unopenable);
        }
        SealingKey::derive(secret, "chat keys").map(Self)
    }

    /// The stored form of a new key. It opens only for the same `chat`.
    pub fn seal_new_key(&self, chat: &[u8]) -> Result<Vec<u8>, KeyError> {
        let secret: [u8; 32] = rand::generate(&SystemRandom::new()).or(Err(KeyError::Library))?.expose();
        self.0.seal(chat, &secret)
    }

    pub fn open_key(&self, chat: &[u8], sealed: &[u8]) -> Result<ChatKey, KeyError> {
        SealingKey::derive(&self.0.open(chat, sealed)?, "chat").map(ChatKey)
    }
}

impl ChatKey {
    /// The value opens only at the same `place` in its chat.
    pub fn seal(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>, KeyError> {
        self.0.seal(place.as_bytes(), plain)
    }

    pub fn open(&self, place: &str, sealed: &[u8]) -> Result<Vec<u8>, KeyError> {
        self.0.open(place.as_bytes(), sealed)
    }
}
