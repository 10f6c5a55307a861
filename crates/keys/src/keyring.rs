//! The installation's keys: one seals credentials, held actions and chats, one digests arguments, one signs assertions.

use std::sync::Arc;

use aws_lc_rs::{
    digest::{SHA256, digest},
    hmac,
    rand::{self, SystemRandom},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    KeyError,
    sealing::{SealingKey, derive},
};

const KEYRING_CONTEXT: &[u8] = b"keyring";
const FORMAT: u32 = 1;

#[derive(Clone)]
pub struct MasterKey {
    key: Arc<SealingKey>,
    /// During a rotation, the keyring may be sealed with either.
    next: Option<Arc<SealingKey>>,
}

/// The same keyring, sealed with another master key.
pub struct Resealed {
    pub sealed: Vec<u8>,
    /// For [`Keyring::vouches_for`].
    pub proof: Vec<u8>,
}

impl MasterKey {
    pub fn new(text: &str) -> Result<Self, KeyError> {
        let text = text.trim();
        if text.chars().count() < 32 {
            return Err(KeyError::WeakMasterKey);
        }
        Ok(Self { key: Arc::new(SealingKey::derive(text.as_bytes(), "master")?), next: None })
    }

    /// Also opens a keyring that is sealed with `next`.
    pub fn or(self, next: Option<Self>) -> Self {
        Self { next: next.map(|next| next.key), ..self }
    }

    pub fn reseal_keyring(&self, stored: &[u8], next: &Self) -> Result<Resealed, KeyError> {
        let plain = self.unseal(stored)?;
        // A keyring that `next` already opens is left as it is, so that a retry is not a second rotation.
        let sealed = match next.unseal(stored) {
            Ok(_) => stored.to_vec(),
            Err(_) => next.key.seal(KEYRING_CONTEXT, &plain)?,
        };
        let proof = self.open_keyring(stored)?.rotations.seal(&[stored, &sealed].concat(), &[])?;
        Ok(Resealed { sealed, proof })
    }

    fn unseal(&self, sealed: &[u8]) -> Result<Vec<u8>, KeyError> {
        let mut keys = std::iter::once(&self.key).chain(&self.next);
        keys.find_map(|key| key.open(KEYRING_CONTEXT, sealed).ok()).ok_or(KeyError::WrongMasterKey)
    }

    /// Makes the keyring of a new installation, in its stored form.
    pub fn seal_new_keyring(&self) -> Result<Vec<u8>, KeyError> {
        let random = || rand::generate(&SystemRandom::new()).map(|bytes| bytes.expose()).or(Err(KeyError::Library));
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
        let assertion_pkcs8 = pair.or(Err(KeyError::Library))?.as_ref().to_vec();
        let material = Material { format: FORMAT, sealing: random()?, digest: random()?, assertion_pkcs8 };
        self.key.seal(KEYRING_CONTEXT, &serde_json::to_vec(&material).or(Err(KeyError::Library))?)
    }

    pub fn open_keyring(&self, sealed: &[u8]) -> Result<Keyring, KeyError> {
        let plain = self.unseal(sealed)?;
        let Versioned { format } = serde_json::from_slice(&plain).or(Err(KeyError::Unopenable))?;
        if format > FORMAT {
            return Err(KeyError::Newer(format));
        }
        let material: Material = serde_json::from_slice(&plain).or(Err(KeyError::Unopenable))?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &material.assertion_pkcs8);
        Ok(Keyring {
            credentials: SealingKey::derive(&material.sealing, "credentials")?,
            held: SealingKey::derive(&material.sealing, "held actions")?,
            rotations: SealingKey::derive(&material.sealing, "rotations")?,
            transcripts: derive(&material.sealing, "transcripts")?,
            digests: hmac::Key::new(hmac::HMAC_SHA256, &derive(&material.digest, "arguments")?),
            assertions: pair.or(Err(KeyError::Unopenable))?,
        })
    }
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Material {
    format: u32,
    sealing: [u8; 32],
    digest: [u8; 32],
    assertion_pkcs8: Vec<u8>,
}

/// What a credential was stored for. The credential cannot be opened for another slot, even if its row is copied.
#[derive(Clone, Copy, Debug)]
pub struct CredentialSlot<'a> {
    pub workspace: &'a str,
    pub user: &'a str,
    pub upstream: &'a str,
    pub origin: &'a str,
}

impl CredentialSlot<'_> {
    fn context(&self) -> Vec<u8> {
        [self.workspace, self.user, self.upstream, self.origin].join("\0").into_bytes()
    }
}

pub struct Keyring {
    credentials: SealingKey,
    held: SealingKey,
    rotations: SealingKey,
    transcripts: [u8; 32],
    digests: hmac::Key,
    assertions: EcdsaKeyPair,
}

impl Keyring {
    /// Whether someone who could open `stored` made `resealed` to replace it.
    pub fn vouches_for(&self, stored: &[u8], resealed: &Resealed) -> bool {
        let same_length = stored.len() == resealed.sealed.len();
        same_length && self.rotations.open(&[stored, &resealed.sealed].concat(), &resealed.proof).is_ok()
    }

    pub fn seal_credential(&self, slot: CredentialSlot, credential: &SecretString) -> Result<Vec<u8>, KeyError> {
        self.credentials.seal(&slot.context(), credential.expose_secret().as_bytes())
    }

    pub fn open_credential(&self, slot: CredentialSlot, sealed: &[u8]) -> Result<SecretString, KeyError> {
        let plain = self.credentials.open(&slot.context(), sealed)?;
        String::from_utf8(plain).map(SecretString::from).or(Err(KeyError::Unopenable))
    }

    /// Seals a held action. It opens only under the same `key`.
    pub fn seal_held(&self, key: &str, plain: &[u8]) -> Result<Vec<u8>, KeyError> {
        self.held.seal(key.as_bytes(), plain)
    }

    pub fn open_held(&self, key: &str, sealed: &[u8]) -> Result<Vec<u8>, KeyError> {
        self.held.open(key.as_bytes(), sealed)
    }

    /// What the assistant is given in place of the keyring. No other key can be worked out from it.
    pub fn transcript_secret(&self) -> &[u8] {
        &self.transcripts
    }

    /// A keyed digest, in hex. It differs between workspaces, so that their logs cannot be matched up.
    pub fn digest(&self, workspace: &str, canonical: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&self.digests);
        for part in [workspace.as_bytes(), b"\0", canonical] {
            context.update(part);
        }
        hex::encode(context.sign())
    }

    /// The public half of the assertion key, as a JSON Web Key whose `kid` is its RFC 7638 thumbprint.
    pub fn assertion_jwk(&self) -> Value {
        // An uncompressed point: one marker byte, then x and y.
        let mut halves = self.assertions.public_key().as_ref().rchunks(32).map(|half| BASE64.encode(half));
        let (y, x) = (halves.next(), halves.next());
        let required = json!({ "crv": "P-256", "kty": "EC", "x": x, "y": y });
        let kid = BASE64.encode(digest(&SHA256, required.to_string().as_bytes()));
        json!({ "kty": "EC", "crv": "P-256", "x": x, "y": y, "kid": kid, "alg": "ES256", "use": "sig" })
    }

    /// The private half, as PKCS #8.
    pub fn expose_assertion_key(&self) -> Result<Vec<u8>, KeyError> {
        self.assertions.to_pkcs8v1().map(|document| document.as_ref().to_vec()).or(Err(KeyError::Library))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOT: CredentialSlot =
        CredentialSlot { workspace: "w", user: "u", upstream: "app", origin: "https://a.test" };

    fn master(filler: &str) -> MasterKey {
        MasterKey::new(&filler.repeat(32)).unwrap()
    }

    fn keyring() -> Keyring {
        master("a").open_keyring(&master("a").seal_new_keyring().unwrap()).unwrap()
    }

    #[test]
    fn only_the_original_master_key_opens_a_keyring() {
        let sealed = master("a").seal_new_keyring().unwrap();
        assert_eq!(master("b").open_keyring(&sealed).err(), Some(KeyError::WrongMasterKey));
        assert_eq!(MasterKey::new(&"a".repeat(31)).err(), Some(KeyError::WeakMasterKey));
    }

    #[test]
    fn a_resealed_keyring_has_the_same_keys_and_its_proof_serves_once() {
        let stored = master("a").seal_new_keyring().unwrap();
        let (ours, resealed) =
            (master("a").open_keyring(&stored).unwrap(), master("a").reseal_keyring(&stored, &master("b")).unwrap());
        assert_eq!(master("a").open_keyring(&resealed.sealed).err(), Some(KeyError::WrongMasterKey));
        let opened = master("a").or(Some(master("b"))).open_keyring(&resealed.sealed).unwrap();
        assert_eq!(opened.digest("w", b"{}"), ours.digest("w", b"{}"));
        assert!(ours.vouches_for(&stored, &resealed));
        assert!(!ours.vouches_for(&resealed.sealed, &resealed));
        assert!(!keyring().vouches_for(&stored, &resealed));
    }

    #[test]
    fn a_newer_keyring_is_refused() {
        let sealed = master("a").key.seal(KEYRING_CONTEXT, br#"{"format":2}"#).unwrap();
        assert_eq!(master("a").open_keyring(&sealed).err(), Some(KeyError::Newer(2)));
    }

    #[test]
    fn a_credential_opens_only_in_its_own_slot() {
        let keyring = keyring();
        let sealed = keyring.seal_credential(SLOT, &"secret".into()).unwrap();
        assert_eq!(keyring.open_credential(SLOT, &sealed).unwrap().expose_secret(), "secret");
        for other in [
            CredentialSlot { workspace: "x", ..SLOT },
            CredentialSlot { user: "x", ..SLOT },
            CredentialSlot { upstream: "x", ..SLOT },
            CredentialSlot { origin: "https://b.test", ..SLOT },
        ] {
            assert_eq!(keyring.open_credential(other, &sealed).err(), Some(KeyError::Unopenable), "{other:?}");
        }
    }

    #[test]
    fn a_digest_depends_on_the_installation_and_the_workspace() {
        let ours = keyring();
        assert_eq!(ours.digest("w", b"{}"), ours.digest("w", b"{}"));
        assert_ne!(ours.digest("w", b"{}"), ours.digest("x", b"{}"));
        assert_ne!(ours.digest("w", b"{}"), keyring().digest("w", b"{}"));
    }
}
