//! Checking an ID token, as OpenID Connect Core asks in section 3.1.3.7.

use anyhow::{Context, Result, ensure};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, decode, decode_header, jwk::Jwk};
use serde::Deserialize;
use serde_json::Value;

use super::claims::Claims;

/// How far the provider's clock may be behind ours, or ahead.
const LEEWAY_SECONDS: f64 = 60.0;

#[derive(Deserialize)]
pub(super) struct KeySet {
    /// Read one by one, so that a key of an unknown type spoils no other.
    keys: Vec<Value>,
}

pub(super) struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
    pub now_ms: i64,
}

#[derive(Deserialize)]
struct Registered {
    iss: String,
    sub: String,
    exp: f64,
    nbf: Option<f64>,
    nonce: Option<String>,
    azp: Option<String>,
}

impl KeySet {
    pub(super) fn claims(&self, id_token: &str, expected: &Expected) -> Result<Claims> {
        let all = self.verified(id_token, expected.client_id).context("checking the ID token")?;
        let claims = Registered::deserialize(&all).context("reading the ID token")?;
        let now = expected.now_ms as f64 / 1000.0;
        ensure!(claims.iss == expected.issuer, "the ID token is from another issuer");
        ensure!(claims.azp.is_none_or(|party| party == expected.client_id), "the ID token is for another client");
        ensure!(claims.nonce.as_deref() == Some(expected.nonce), "the ID token is for another sign-in");
        ensure!(now < claims.exp + LEEWAY_SECONDS, "the ID token has expired; check both clocks");
        ensure!(claims.nbf.is_none_or(|start| start - LEEWAY_SECONDS <= now), "the ID token is not valid yet");
        ensure!(!claims.sub.is_empty(), "the ID token names nobody");
        Ok(Claims { subject: claims.sub, all })
    }

    fn verified(&self, id_token: &str, client_id: &str) -> Result<Value> {
        let header = decode_header(id_token)?;
        let is_symmetric = matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512);
        ensure!(!is_symmetric, "it is signed with {:?}; have the provider use a key pair, such as RS256", header.alg);
        let mut validation = Validation::new(header.alg);
        validation.set_audience(&[client_id]);
        validation.set_required_spec_claims(&["aud"]);
        // Times are checked against the registry's own clock.
        validation.validate_exp = false;

        let keys = self.keys.iter().filter_map(|key| Jwk::deserialize(key).ok());
        let named = keys.filter(|key| header.kid.is_none() || key.common.key_id == header.kid);
        let verdicts = named.map(|key| decode::<Value>(id_token, &DecodingKey::from_jwk(&key)?, &validation));
        Ok(verdicts.reduce(Result::or).context("none of the provider's keys signed it")??.claims)
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
    use jsonwebtoken::{EncodingKey, Header, encode};
    use serde_json::json;

    use super::*;

    const EXPECTED: Expected = Expected { issuer: "https://id.test", client_id: "gate", nonce: "n", now_ms: 1_000_000 };

    #[test]
    fn only_a_fresh_token_of_this_provider_for_this_attempt_passes() {
        let pair = || EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap().to_pkcs8v1().unwrap();
        let [key, other] = [pair(), pair()].map(|pair| EncodingKey::from_ec_der(pair.as_ref()));
        let public = json!(Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap());
        let keys = KeySet { keys: vec![json!({ "kty": "unheard-of" }), public] };
        let good = json!({ "iss": "https://id.test", "sub": "s", "aud": "gate", "exp": 1100, "nonce": "n" });
        let check = |algorithm, claims: &Value, key| {
            keys.claims(&encode(&Header::new(algorithm), claims, key).unwrap(), &EXPECTED).ok().map(|it| it.subject)
        };
        assert_eq!(check(Algorithm::ES256, &good, &key).as_deref(), Some("s"));
        assert_eq!(check(Algorithm::ES256, &good, &other), None);
        let shared = EncodingKey::from_secret(b"shared").unwrap();
        assert_eq!(check(Algorithm::HS256, &good, &shared), None);

        let wrong = json!({ "iss": "https://id.test/", "sub": "", "aud": "x", "azp": "x", "exp": 940, "nbf": 1061, "nonce": "m" });
        for (claim, value) in wrong.as_object().unwrap() {
            let mut claims = good.clone();
            claims[claim] = value.clone();
            assert_eq!(check(Algorithm::ES256, &claims, &key), None, "a wrong {claim}");
            claims.as_object_mut().unwrap().remove(claim);
            assert_eq!(check(Algorithm::ES256, &claims, &key).is_some(), claims == good, "no {claim}");
        }
    }
}
