//! The OAuth endpoints that a client calls by itself. They take no cookie, so a page on any origin may use them.

mod discovery;
mod error;

use axum::{
    Json, Router,
    body::Body,
    extract::{FromRef, Request, State},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};
use toolgate_proto::{IssueTokensRequest, Named, Oauth, RegisterClientRequest, RevokeGrantRequest};
use url::{Url, form_urlencoded};

pub use self::discovery::Issuer;
use self::error::Error;
use crate::{
    body,
    client_address::{ClientAddress, TrustedProxies},
    credentials,
    origins::preflight,
};

/// The console serves this path, because it needs a signed-in person.
pub const AUTHORIZE: &str = "/authorize";
const TOKEN: &str = "/token";
const REGISTER: &str = "/register";
const REVOKE: &str = "/revoke";
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
const MAX_BODY_BYTES: usize = 16 << 10;

#[derive(Clone)]
struct Endpoints {
    oauth: Oauth,
    trusted_proxies: TrustedProxies,
}

impl FromRef<Endpoints> for TrustedProxies {
    fn from_ref(state: &Endpoints) -> Self {
        state.trusted_proxies
    }
}

pub fn routes(
    oauth: Oauth,
    public_url: &Url,
    trusted_proxies: TrustedProxies,
    offers_client_documents: bool,
) -> Router {
    let issuer = Issuer::at(public_url);
    Router::new()
        .route(discovery::RESOURCE_METADATA, get(Json(issuer.resource_metadata())))
        .route(&format!("{}/", discovery::RESOURCE_METADATA), get(Json(issuer.resource_metadata())))
        .route("/.well-known/oauth-protected-resource", get(Json(issuer.resource_metadata())))
        .route("/.well-known/oauth-authorization-server", get(Json(issuer.server_metadata(offers_client_documents))))
        .route(REGISTER, post(register))
        .route(TOKEN, post(token))
        .route(REVOKE, post(revoke))
        .route_layer(from_fn(open_to_every_origin))
        .with_state(Endpoints { oauth, trusted_proxies })
}

async fn open_to_every_origin(request: Request, next: Next) -> impl IntoResponse {
    let response = match *request.method() {
        Method::OPTIONS => preflight(request.headers()),
        _ => next.run(request).await,
    };
    let headers = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*")),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ];
    (headers, response)
}

/// Whatever else a client asks for, it is registered as a public one, and the answer says so.
async fn register(
    State(endpoints): State<Endpoints>,
    ClientAddress(client_address): ClientAddress,
    body: Body,
) -> Result<Response, Error> {
    let request = RegisterClientRequest { metadata_json: read(body).await?, client_address };
    let client = endpoints.oauth.register_client(tonic::Request::new(request)).await?.into_inner();
    let registered = json!({
        "client_id": client.client_id,
        "client_name": client.client_name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    Ok((StatusCode::CREATED, Json(registered)).into_response())
}

async fn token(State(endpoints): State<Endpoints>, headers: HeaderMap, body: Body) -> Result<Json<Value>, Error> {
    let request = IssueTokensRequest { form: with_client_id(read_form(&headers, body).await?, &headers) };
    let tokens = endpoints.oauth.issue_tokens(tonic::Request::new(request)).await?.into_inner();
    Ok(Json(json!({
        "access_token": tokens.access_token,
        "token_type": "Bearer",
        "expires_in": tokens.expires_in_seconds,
        "refresh_token": tokens.refresh_token,
        "scope": tokens.scope().name(),
    })))
}

/// Some libraries name even a public client only by HTTP Basic, where RFC 6749 has the id form-encoded already.
fn with_client_id(form: String, headers: &HeaderMap) -> String {
    let is_named = || form_urlencoded::parse(form.as_bytes()).any(|(name, id)| name == "client_id" && !id.is_empty());
    match credentials::basic_user(headers).filter(|_| !is_named()) {
        Some(id) => format!("{form}&client_id={}", id.replace('&', "%26")),
        None => form,
    }
}

async fn revoke(State(endpoints): State<Endpoints>, headers: HeaderMap, body: Body) -> Result<(), Error> {
    let request = RevokeGrantRequest { form: read_form(&headers, body).await? };
    endpoints.oauth.revoke_grant(tonic::Request::new(request)).await?;
    Ok(())
}

async fn read_form(headers: &HeaderMap, body: Body) -> Result<String, Error> {
    let form = read(body).await?;
    match body::is_of_type(headers, "application/x-www-form-urlencoded") {
        true => Ok(form),
        false => Err(Error::invalid_request("send the parameters as application/x-www-form-urlencoded")),
    }
}

async fn read(body: Body) -> Result<String, Error> {
    let bytes = body::read(body, MAX_BODY_BYTES).await?;
    String::from_utf8(bytes.into()).map_err(|_| Error::invalid_request("the body is not UTF-8"))
}
