//! The app's authorization server: where a browser is sent, and the requests to its token endpoint.

use std::{io, time::Duration};

use http_body_util::{BodyExt, Limited};
use oauth2::{
    AccessToken, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError,
    Scope, StandardRevocableToken, TokenResponse, TokenUrl,
    basic::{BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType},
};
use reqwest::Certificate;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::{Slot, Tokens};
use crate::{
    hosts::{client_builder, is_loopback, why_unanswered},
    identity::operator::variable,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A person waits for this one.
const CODE_TIMEOUT: Duration = Duration::from_secs(15);
/// Giving up on a refresh may lose a rotated token.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// How long before its end a token is refreshed, unless that is over half of its life.
const MARGIN_MS: i64 = 60_000;

type Client = oauth2::Client<
    BasicErrorResponse,
    Answer,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;

/// Each message completes "the token endpoint …".
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum EndpointError {
    #[error("answered invalid_grant")]
    InvalidGrant,
    #[error("{0}")]
    Failed(String),
}

impl EndpointError {
    pub(super) fn unusable() -> Self {
        Self::Failed("gave no usable token".into())
    }
}

/// What has to be remembered while a browser is away at the app. It is stored, sealed, for minutes.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub(crate) struct Authorization {
    #[prost(string, tag = "1")]
    verifier: String,
    #[prost(string, tag = "2")]
    redirect_uri: String,
    /// The page to return to.
    #[prost(string, tag = "3")]
    pub next: String,
}

/// Servers leave out `token_type`, and write `expires_in` as text. Refusing that would lose the tokens beside it.
#[derive(Debug, Deserialize, Serialize)]
struct Answer {
    access_token: AccessToken,
    refresh_token: Option<RefreshToken>,
    #[serde(default)]
    expires_in: Value,
}

impl TokenResponse for Answer {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        let seconds = self.expires_in.as_f64().or_else(|| self.expires_in.as_str()?.parse().ok())?;
        Duration::try_from_secs_f64(seconds).ok().filter(|lifetime| !lifetime.is_zero())
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref().filter(|token| !token.secret().is_empty())
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

impl Slot {
    /// Returns where to send the browser, and the `state` with which it will come back.
    pub(crate) fn authorize(
        &self,
        redirect_uri: Url,
        next: String,
    ) -> Result<(Url, String, Authorization), EndpointError> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let authorization =
            Authorization { verifier: verifier.into_secret(), redirect_uri: redirect_uri.to_string(), next };
        let client = self.oauth_client()?.set_redirect_uri(RedirectUrl::from_url(redirect_uri));
        let scopes = self.client.scopes.iter().cloned().map(Scope::new);
        let (url, state) =
            client.authorize_url(CsrfToken::new_random).add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url, state.into_secret(), authorization))
    }

    pub(super) async fn exchange_code(
        &self,
        begun: Authorization,
        code: String,
        now: i64,
    ) -> Result<Tokens, EndpointError> {
        let redirect_uri = RedirectUrl::new(begun.redirect_uri).map_err(|_| EndpointError::unusable())?;
        let (client, http) =
            (self.oauth_client()?.set_redirect_uri(redirect_uri), self.http_client(CODE_TIMEOUT).await?);
        let request =
            client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(PkceCodeVerifier::new(begun.verifier));
        read(request.request_async(&move |request| send(http.clone(), request)).await, now)
    }

    pub(super) async fn exchange_refresh_token(&self, token: &str, now: i64) -> Result<Tokens, EndpointError> {
        let (client, http) = (self.oauth_client()?, self.http_client(REFRESH_TIMEOUT).await?);
        let token = RefreshToken::new(token.into());
        read(
            client.exchange_refresh_token(&token).request_async(&move |request| send(http.clone(), request)).await,
            now,
        )
    }

    fn oauth_client(&self) -> Result<Client, EndpointError> {
        let client = oauth2::Client::new(ClientId::new(self.client.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(self.client.authorize_url.clone()))
            .set_token_uri(TokenUrl::from_url(self.client.token_url.clone()))
            .set_auth_type(if self.client.secret_in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
        let Some(name) = &self.client.secret_variable else { return Ok(client) };
        let unset = || EndpointError::Failed(format!("cannot be asked until an operator sets {name} for gating"));
        Ok(client.set_client_secret(ClientSecret::new(variable(name).ok_or_else(unset)?.expose_secret().into())))
    }

    /// A new one each time, so that no request goes into a connection that the server is closing.
    async fn http_client(&self, timeout: Duration) -> Result<reqwest::Client, EndpointError> {
        let (ca_file, is_local) = (self.ca_file.clone(), self.client.token_url.host_str().is_some_and(is_loopback));
        let building = tokio::task::spawn_blocking(move || {
            let builder = client_builder(is_local, timeout).connect_timeout(CONNECT_TIMEOUT);
            // The endpoint may be the app's own, or a public provider's.
            let own = ca_file.map(std::fs::read).transpose()?.unwrap_or_default();
            anyhow::Ok(builder.tls_certs_merge(Certificate::from_pem_bundle(&own)?).build()?)
        });
        building
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| EndpointError::Failed("cannot be trusted; check `ca_file`".into()))
    }
}

async fn send(client: reqwest::Client, request: HttpRequest) -> io::Result<HttpResponse> {
    let answer = async { client.execute(request.try_into()?).await }.await;
    let answer = answer.map_err(|error| io::Error::other(why_unanswered(&error)))?;
    let (head, body) = http::Response::from(answer).into_parts();
    if head.status.is_server_error() || head.status.is_redirection() || matches!(head.status.as_u16(), 404 | 405 | 429)
    {
        return Err(io::Error::other(format!("answered HTTP {}", head.status.as_u16())));
    }
    let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
    let body = body.map_err(|_| io::Error::other("gave an answer that was cut off, or too large"))?;
    Ok(http::Response::from_parts(head, body.to_bytes().into()))
}

/// Of a refusal only the code is repeated, because its description may quote a token.
fn read(
    answer: Result<Answer, RequestTokenError<io::Error, BasicErrorResponse>>,
    asked_at: i64,
) -> Result<Tokens, EndpointError> {
    let code = match answer {
        Ok(answer) => {
            let lifetime = answer.expires_in().and_then(|lifetime| i64::try_from(lifetime.as_millis()).ok());
            let expires_at = lifetime.map(|lifetime| asked_at.saturating_add(lifetime));
            return Ok(Tokens {
                refresh: answer.refresh_token().map(|token| token.secret().clone()),
                access: answer.access_token.into_secret(),
                refresh_at: expires_at.zip(lifetime).map(|(end, lifetime)| end - MARGIN_MS.min(lifetime / 2)),
                expires_at,
            });
        }
        Err(RequestTokenError::Request(cause)) => return Err(EndpointError::Failed(cause.to_string())),
        Err(RequestTokenError::ServerResponse(refusal)) => Some(refusal.error().to_string()),
        // GitHub and Slack refuse with the status 200.
        Err(RequestTokenError::Parse(_, body)) => {
            serde_json::from_slice::<BasicErrorResponse>(&body).ok().map(|refusal| refusal.error().to_string())
        }
        Err(RequestTokenError::Other(_)) => None,
    };
    let is_code =
        |code: &String| code.len() <= 40 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    Err(match code.filter(is_code).as_deref() {
        Some("invalid_grant" | "bad_refresh_token" | "invalid_refresh_token") => EndpointError::InvalidGrant,
        Some(code @ ("invalid_client" | "unauthorized_client")) => {
            EndpointError::Failed(format!("answered {code} (an operator can check `client_id` and `client_secret`)"))
        }
        Some(code) => EndpointError::Failed(format!("answered {code}")),
        None => EndpointError::unusable(),
    })
}
