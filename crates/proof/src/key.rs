//! The Ed25519 key that signs notes (c2sp.org/signed-note), and its public half.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};
use signed_note::{Note, NoteError, StandardVerifier, Verifier, VerifierList};

const NAME: &str = "toolgate";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("TOOLGATE_AUDIT_KEY must be 32 characters or more; `openssl rand -hex 32` makes such a value")]
    TooShort,
    #[error(
        "this is not a public key; give the whole word that `toolgate audit key` prints, not the file `audit-key` or \
         TOOLGATE_AUDIT_KEY, which are secret"
    )]
    NotPublicKey,
    #[error("cannot sign a note: {0}")]
    Signing(#[from] NoteError),
}

pub struct SigningKey {
    secret: ed25519_dalek::SigningKey,
    public: PublicKey,
}

impl SigningKey {
    /// The same text always gives the same key.
    pub fn derive(secret: &str) -> Result<Self, KeyError> {
        if secret.len() < 32 {
            return Err(KeyError::TooShort);
        }
        let seed = Sha256::new().chain_update("toolgate audit key\n").chain_update(secret).finalize();
        let secret = ed25519_dalek::SigningKey::from_bytes(&seed.into());
        let public = signed_note::new_ed25519_verifier_key(NAME, &secret.verifying_key()).parse()?;
        Ok(Self { secret, public })
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub(crate) fn sign_note(&self, text: &[u8]) -> Result<String, KeyError> {
        let mut note = Note::new(text, &[])?;
        note.add_sigs(&[self])?;
        Ok(String::from_utf8_lossy(&note.to_bytes()).into_owned())
    }
}

impl signed_note::Signer for SigningKey {
    fn name(&self) -> &str {
        NAME
    }

    fn key_id(&self) -> u32 {
        self.public.verifier.key_id()
    }

    fn sign(&self, text: &[u8]) -> Result<Vec<u8>, ed25519_dalek::SignatureError> {
        Ok(ed25519_dalek::Signer::try_sign(&self.secret, text)?.to_vec())
    }
}

/// Written as one word, a signed note's verifier key.
#[derive(Clone)]
pub struct PublicKey {
    word: String,
    verifier: StandardVerifier,
}

impl PublicKey {
    /// The text of a note that this key signed. Otherwise, what is wrong with the note.
    pub(crate) fn open(&self, note: &str) -> Result<Vec<u8>, &'static str> {
        let note = Note::from_bytes(note.as_bytes()).map_err(|_| "is not a signed note")?;
        match note.verify(&VerifierList::new(vec![Box::new(self.verifier.clone())])) {
            Ok(_) => Ok(note.text().to_vec()),
            Err(NoteError::UnverifiedNote) => Err("is not signed with this key"),
            Err(_) => Err("was changed after it was signed"),
        }
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(word: &str) -> Result<Self, KeyError> {
        let word = word.trim_start_matches('\u{feff}').trim();
        Ok(Self { word: word.into(), verifier: StandardVerifier::new(word).map_err(|_| KeyError::NotPublicKey)? })
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.word)
    }
}
