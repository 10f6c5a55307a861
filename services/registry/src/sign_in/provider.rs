//! The OpenID Connect provider: its metadata and keys, and trading a code for the claims that it vouches for.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use toolgate_ids::sha256;
use toolgate_manifest::is_loopback;
use url::{Url, form_urlencoded::byte_serialize};

use super::{
    claims::Claims,
    id_token::{Expected, KeySet},
};
use crate::web::bounded_body;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const METADATA_LIFETIME_MS: i64 = 5 * 60 * 1000;

pub struct ProviderSettings {
    /// Exactly as the provider writes it in its tokens.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<SecretString>,
}

pub(super) struct Provider {
    settings: ProviderSettings,
    http: Client,
    /// With the time at which it was fetched.
    metadata: Mutex<Option<(i64, Arc<Metadata>)>>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// The values that tie a provider's answer to one attempt.
pub(super) struct Attempt {
    pub redirect_uri: String,
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

impl Provider {
    /// Sends nothing, so a provider that is down does not stop start-up.
    pub(super) fn new(settings: ProviderSettings) -> Result<Self> {
        let is_issuer = |url: Url| is_secure(&url) && url.query().is_none() && url.fragment().is_none();
        ensure!(
            settings.issuer.parse().is_ok_and(is_issuer),
            "TOOLGATE_OIDC_ISSUER must be an https URL with no query, such as https://id.example.com \
             (http only on loopback)"
        );
        ensure!(
            !settings.issuer.contains("/.well-known/"),
            "TOOLGATE_OIDC_ISSUER is the issuer alone; remove /.well-known/openid-configuration from it"
        );
        let http = Client::builder().redirect(Policy::none()).timeout(REQUEST_TIMEOUT).build()?;
        Ok(Self { settings, http, metadata: Mutex::default() })
    }

    pub(super) fn issuer(&self) -> &str {
        &self.settings.issuer
    }

    pub(super) async fn authorization_url(&self, attempt: &Attempt, scopes: &str, now_ms: i64) -> Result<Url> {
        let mut url = self.metadata(now_ms).await?.authorization_endpoint.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("scope", scopes),
            ("client_id", &self.settings.client_id),
            ("redirect_uri", &attempt.redirect_uri),
            ("state", &attempt.state),
            ("nonce", &attempt.nonce),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(sha256(attempt.verifier.as_bytes()))),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub(super) async fn claims(&self, attempt: &Attempt, code: &str, now_ms: i64) -> Result<Claims> {
        #[derive(Deserialize)]
        struct Tokens {
            id_token: String,
        }
        let metadata = self.metadata(now_ms).await?;
        let tokens: Tokens = fetch(self.token_request(&metadata, attempt, code)).await.context("trading the code")?;
        // Fetched for each sign-in, so that a new key works at once and a withdrawn one never does.
        let keys: KeySet = fetch(self.http.get(metadata.jwks_uri.clone())).await.context("fetching its keys")?;
        let ProviderSettings { issuer, client_id, .. } = &self.settings;
        keys.claims(&tokens.id_token, &Expected { issuer, client_id, nonce: &attempt.nonce, now_ms })
    }

    fn token_request(&self, metadata: &Metadata, attempt: &Attempt, code: &str) -> RequestBuilder {
        let offers = |method| metadata.token_endpoint_auth_methods_supported.iter().any(|offered| offered == method);
        let client_id = self.settings.client_id.as_str();
        let mut request = self.http.post(metadata.token_endpoint.clone());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.verifier),
        ];
        match self.settings.client_secret.as_ref().map(ExposeSecret::expose_secret) {
            None => form.push(("client_id", client_id)),
            Some(secret) if offers("client_secret_post") && !offers("client_secret_basic") => {
                form.extend([("client_id", client_id), ("client_secret", secret)]);
            }
            Some(secret) => {
                // RFC 6749, section 2.3.1.
                let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
            }
        }
        request.form(&form)
    }

    async fn metadata(&self, now_ms: i64) -> Result<Arc<Metadata>> {
        let known = self.metadata.lock().clone();
        if let Some((_, metadata)) = known.filter(|(fetched_at, _)| now_ms - fetched_at < METADATA_LIFETIME_MS) {
            return Ok(metadata);
        }
        let url = format!("{}/.well-known/openid-configuration", self.issuer().trim_end_matches('/'));
        let metadata: Metadata = fetch(self.http.get(&url)).await.with_context(|| format!("fetching {url}"))?;
        let Metadata { issuer, authorization_endpoint, token_endpoint, jwks_uri, .. } = &metadata;
        ensure!(issuer == self.issuer(), "it calls itself {issuer:?}; TOOLGATE_OIDC_ISSUER must be exactly that");
        for endpoint in [authorization_endpoint, token_endpoint, jwks_uri] {
            ensure!(is_secure(endpoint), "its endpoint {endpoint} is not https");
        }
        let metadata = Arc::new(metadata);
        *self.metadata.lock() = Some((now_ms, metadata.clone()));
        Ok(metadata)
    }
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response = request.header("accept", "application/json").send().await?;
    let status = response.status();
    let body = bounded_body(response, MAX_ANSWER_BYTES).await?;
    let body = body.with_context(|| format!("the answer is over {} MiB", MAX_ANSWER_BYTES >> 20))?;
    if !status.is_success() {
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let code = answer.get("error").and_then(Value::as_str).unwrap_or("no error code");
        bail!("it answered {status} ({:.100})", code.escape_debug().to_string());
    }
    Ok(serde_json::from_slice(&body)?)
}

fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}
