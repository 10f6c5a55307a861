//! The verifier against a key server whose keys the test controls.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{Json, Router, routing::get};
use jsonwebtoken::{EncodingKey, Header, jwk::Jwk};
use serde_json::{Value, json};

use super::*;

struct Signer {
    id: &'static str,
    key: EncodingKey,
}

impl Signer {
    fn new(id: &'static str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self { id, key: EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()) }
    }

    fn key_set(&self) -> Value {
        let mut jwk = Jwk::from_encoding_key(&self.key, Algorithm::ES256).unwrap();
        jwk.common.key_id = Some(self.id.into());
        json!({ "keys": [jwk] })
    }

    fn sign(&self, claims: &Value) -> String {
        let mut header = Header::new(Algorithm::ES256);
        header.kid = Some(self.id.into());
        jsonwebtoken::encode(&header, claims, &self.key).unwrap()
    }
}

fn claims() -> Value {
    let exp = jsonwebtoken::get_current_timestamp() + 60;
    json!({ "iss": "urn:toolgate:workspace:demo", "aud": "cms", "sub": "editor", "exp": exp })
}

struct KeyServer {
    answer: Value,
    fetches: usize,
}

async fn verifier_of(answer: Value) -> (Verifier, Arc<RwLock<KeyServer>>) {
    let server = Arc::new(RwLock::new(KeyServer { answer, fetches: 0 }));
    let served = server.clone();
    let keys = get(async move || {
        served.write().fetches += 1;
        Json(served.read().answer.clone())
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", keys)).into_future());
    (Verifier::new(url, "demo").unwrap(), server)
}

#[tokio::test]
async fn every_claim_is_required_and_checked() {
    let (signer, now) = (Signer::new("one"), Instant::now());
    let (verifier, _) = verifier_of(signer.key_set()).await;
    assert_eq!(verifier.user_name(&signer.sign(&claims()), now).await.as_deref(), Ok("editor"));

    let expired = jsonwebtoken::get_current_timestamp() - CLOCK_SKEW_SECONDS - 1;
    let wrong = json!({ "iss": "urn:toolgate:workspace:other", "aud": "shop", "sub": 7, "exp": expired });
    for (name, value) in wrong.as_object().unwrap() {
        let mut claims = claims();
        claims[name] = value.clone();
        assert_eq!(verifier.user_name(&signer.sign(&claims), now).await, Err(Rejection::Invalid), "wrong {name}");
        claims.as_object_mut().unwrap().remove(name);
        assert_eq!(verifier.user_name(&signer.sign(&claims), now).await, Err(Rejection::Invalid), "no {name}");
    }
}

#[tokio::test]
async fn another_key_or_algorithm_is_refused() {
    let signer = Signer::new("one");
    let (verifier, _) = verifier_of(signer.key_set()).await;
    let mut header = Header::new(Algorithm::HS256);
    header.kid = Some("one".into());
    let public_text = EncodingKey::from_secret(signer.key_set().to_string().as_bytes()).unwrap();
    let symmetric = jsonwebtoken::encode(&header, &claims(), &public_text).unwrap();
    for assertion in [Signer::new("one").sign(&claims()), symmetric, String::new()] {
        assert_eq!(verifier.user_name(&assertion, Instant::now()).await, Err(Rejection::Invalid));
    }
}

#[tokio::test]
async fn an_unknown_key_is_looked_for_once_an_interval() {
    let (old, new, start) = (Signer::new("old"), Signer::new("new"), Instant::now());
    let (verifier, server) = verifier_of(old.key_set()).await;
    assert!(verifier.user_name(&old.sign(&claims()), start).await.is_ok());
    server.write().answer = new.key_set();
    assert_eq!(verifier.user_name(&new.sign(&claims()), start).await, Err(Rejection::Invalid));
    assert_eq!(server.read().fetches, 1);

    let later = start + FETCH_TIMEOUT + FETCH_INTERVAL;
    assert!(verifier.user_name(&new.sign(&claims()), later).await.is_ok());
    assert_eq!(verifier.user_name(&old.sign(&claims()), later).await, Err(Rejection::Invalid));
    assert_eq!(server.read().fetches, 2);
}

#[tokio::test]
async fn keys_that_cannot_be_renewed_stop_working() {
    let (signer, start) = (Signer::new("one"), Instant::now());
    let (verifier, server) = verifier_of(signer.key_set()).await;
    let assertion = signer.sign(&claims());
    assert!(verifier.user_name(&assertion, start).await.is_ok());
    server.write().answer = json!("no key set");
    assert!(verifier.user_name(&assertion, start + KEY_LIFETIME / 2).await.is_ok());
    assert_eq!(verifier.user_name(&assertion, start + KEY_LIFETIME).await, Err(Rejection::KeysUnavailable));
}
