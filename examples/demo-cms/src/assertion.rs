//! Checks toolgate's signed assertions. This is all that an app needs in order to learn who is calling.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use parking_lot::RwLock;
use serde::Deserialize;

const AUDIENCE: &str = "cms";
const CLOCK_SKEW_SECONDS: u64 = 5;
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
/// Anyone can send a made-up key id, so that must not cost a fetch each time.
const FETCH_INTERVAL: Duration = Duration::from_secs(1);
/// How long a key that the gate has withdrawn can still be trusted here.
const KEY_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Debug, PartialEq)]
pub enum Rejection {
    Invalid,
    KeysUnavailable,
}

pub struct Verifier {
    jwks_url: String,
    client: reqwest::Client,
    validation: Validation,
    keys: RwLock<Option<Keys>>,
    /// Held during a fetch, so that concurrent requests share one.
    last_fetch: tokio::sync::Mutex<Option<Instant>>,
}

struct Keys {
    by_id: HashMap<String, Arc<DecodingKey>>,
    expires: Instant,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
}

impl Verifier {
    pub fn new(jwks_url: String, workspace: &str) -> reqwest::Result<Self> {
        let mut validation = Validation::new(Algorithm::ES256);
        // One key signs for every workspace of an installation, so only the issuer tells them apart.
        validation.set_issuer(&[format!("urn:toolgate:workspace:{workspace}")]);
        validation.set_audience(&[AUDIENCE]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        validation.leeway = CLOCK_SKEW_SECONDS;
        let mut client =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(FETCH_TIMEOUT);
        if jwks_url.starts_with("http://") {
            // Otherwise the client cannot be built on a machine with no CA certificates.
            client = client.tls_certs_only([]);
        }
        Ok(Self { jwks_url, client: client.build()?, validation, keys: RwLock::default(), last_fetch: None.into() })
    }

    /// The name of the user for whom `assertion` speaks. `now` times the key cache.
    pub async fn user_name(&self, assertion: &str, now: Instant) -> Result<String, Rejection> {
        let key_id = jsonwebtoken::decode_header(assertion).ok().and_then(|header| header.kid);
        let key = self.key(&key_id.ok_or(Rejection::Invalid)?, now).await?;
        let token = jsonwebtoken::decode::<Claims>(assertion, &key, &self.validation).or(Err(Rejection::Invalid))?;
        Ok(token.claims.sub)
    }

    async fn key(&self, id: &str, now: Instant) -> Result<Arc<DecodingKey>, Rejection> {
        if let Ok(key) = self.cached_key(id, now) {
            return Ok(key);
        }
        let mut last_fetch = self.last_fetch.lock().await;
        if last_fetch.is_none_or(|last| now >= last + FETCH_INTERVAL) {
            let started = Instant::now();
            match self.fetch_keys().await {
                Ok(by_id) => *self.keys.write() = Some(Keys { by_id, expires: now + KEY_LIFETIME }),
                Err(error) => tracing::warn!(%error, "the demo CMS cannot fetch toolgate's public keys"),
            }
            // The interval starts when the fetch ends, so that requests which queued behind a slow one do not each
            // start another.
            *last_fetch = Some(now + started.elapsed());
        }
        self.cached_key(id, now)
    }

    fn cached_key(&self, id: &str, now: Instant) -> Result<Arc<DecodingKey>, Rejection> {
        let keys = self.keys.read();
        let keys = keys.as_ref().filter(|keys| now < keys.expires).ok_or(Rejection::KeysUnavailable)?;
        keys.by_id.get(id).cloned().ok_or(Rejection::Invalid)
    }

    async fn fetch_keys(&self) -> reqwest::Result<HashMap<String, Arc<DecodingKey>>> {
        let set: JwkSet = self.client.get(&self.jwks_url).send().await?.error_for_status()?.json().await?;
        let usable = set.keys.iter().filter_map(|jwk| {
            let key = DecodingKey::from_jwk(jwk).ok()?;
            Some((jwk.common.key_id.clone()?, Arc::new(key)))
        });
        Ok(usable.collect())
    }
}

#[cfg(test)]
mod tests;
