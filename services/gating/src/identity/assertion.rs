//! Short-lived signed JWTs that name a user to an app.

use std::collections::HashMap;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::{Value, json};
use toolgate_clock::SharedClock;
use toolgate_keys::{KeyError, Keyring};
use toolgate_policy::{Caller, Refusal};

use crate::peers::unavailable;

const LIFETIME_SECS: i64 = 60;
/// Signing costs as much as the rest of a call, so an assertion is reused for this long.
const REUSE_SECS: i64 = 15;
const MOST_KEPT: usize = 4096;

pub(super) struct AssertionSigner {
    key: EncodingKey,
    header: Header,
    jwks: String,
    clock: SharedClock,
    /// By workspace, user and audience: when it was issued, and the assertion.
    recent: Mutex<HashMap<[String; 3], (i64, SecretString)>>,
}

impl AssertionSigner {
    pub(super) fn new(keyring: &Keyring, clock: SharedClock) -> Result<Self, KeyError> {
        let jwk = keyring.assertion_jwk();
        let mut header = Header::new(Algorithm::ES256);
        header.kid = jwk.get("kid").and_then(Value::as_str).map(String::from);
        let key = EncodingKey::from_ec_der(&keyring.expose_assertion_key()?);
        Ok(Self { key, header, jwks: json!({ "keys": [jwk] }).to_string(), clock, recent: Mutex::default() })
    }

    pub(super) fn jwks(&self) -> &str {
        &self.jwks
    }

    pub(super) fn sign(&self, caller: &Caller, audience: &str) -> Result<SecretString, Refusal> {
        let now = self.clock.now_ms() / 1000;
        let subject = [caller.workspace.clone(), caller.user.clone(), audience.into()];
        if let Some((issued, assertion)) = self.recent.lock().get(&subject)
            && (0..REUSE_SECS).contains(&(now - issued))
        {
            return Ok(assertion.clone());
        }
        let issuer = format!("urn:toolgate:workspace:{}", caller.workspace);
        let claims =
            json!({ "iss": issuer, "sub": caller.user, "aud": audience, "iat": now, "exp": now + LIFETIME_SECS });
        let signed = jsonwebtoken::encode(&self.header, &claims, &self.key);
        let assertion = SecretString::from(signed.map_err(|error| unavailable("assertion signer", error))?);

        let mut recent = self.recent.lock();
        if recent.len() >= MOST_KEPT {
            recent.clear();
        }
        recent.insert(subject, (now, assertion.clone()));
        Ok(assertion)
    }
}
