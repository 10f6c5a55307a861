//! Authenticated encryption. A sealed value is a random nonce, then AES-256-GCM-SIV ciphertext bound to a context.

use aws_lc_rs::{
    aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    hkdf::{HKDF_SHA256, Salt},
};

use crate::KeyError;

pub(crate) struct SealingKey(RandomizedNonceKey);

impl SealingKey {
    pub(crate) fn derive(secret: &[u8], purpose: &str) -> Result<Self, KeyError> {
        RandomizedNonceKey::new(&AES_256_GCM_SIV, &derive(secret, purpose)?).map(Self).map_err(|_| KeyError::Library)
    }

    pub(crate) fn seal(&self, context: &[u8], plain: &[u8]) -> Result<Vec<u8>, KeyError> {
        let mut body = plain.to_vec();
        let nonce = self.0.seal_in_place_append_tag(Aad::from(context), &mut body).map_err(|_| KeyError::Library)?;
        Ok([nonce.as_ref().as_slice(), &body].concat())
    }

    pub(crate) fn open(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>, KeyError> {
        let (nonce, body) = sealed.split_first_chunk::<NONCE_LEN>().ok_or(KeyError::Unopenable)?;
        let mut body = body.to_vec();
        let opened = self.0.open_in_place(Nonce::from(nonce), Aad::from(context), &mut body);
        let length = opened.map_err(|_| KeyError::Unopenable)?.len();
        body.truncate(length);
        Ok(body)
    }
}

/// A key for one purpose, by HKDF-SHA-256.
pub(crate) fn derive(secret: &[u8], purpose: &str) -> Result<[u8; 32], KeyError> {
    let mut key = [0; 32];
    let extracted = Salt::new(HKDF_SHA256, b"toolgate").extract(secret);
    extracted
        .expand(&[purpose.as_bytes()], HKDF_SHA256)
        .and_then(|out| out.fill(&mut key))
        .or(Err(KeyError::Library))?;
    Ok(key)
}
