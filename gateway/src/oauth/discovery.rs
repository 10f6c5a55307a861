//! How a client finds its way from a 401 to the consent page. Every address comes from the public URL.

use axum::response::Response;
use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};
use toolgate_proto::{Authorization, Named, Scope};
use url::Url;

use super::{AUTHORIZE, GRANT_TYPES, REGISTER, REVOKE, TOKEN};

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// The gateway's origin, which is the authorization server's identifier.
#[derive(Clone)]
pub struct Issuer(String);

impl Issuer {
    pub fn at(public_url: &Url) -> Self {
        Self(public_url.origin().ascii_serialization())
    }

    pub fn authorization(&self, query: String) -> Authorization {
        Authorization { query, issuer: self.0.clone(), resource: self.resource() }
    }

    /// The MCP endpoint, to which each grant is bound.
    pub fn resource(&self) -> String {
        self.url("/mcp")
    }

    /// Adds to a 401's challenge where the resource's metadata is, and which scopes there are.
    pub fn point_to_metadata(&self, mut response: Response) -> Response {
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(challenge) = response.headers_mut().get_mut(header::WWW_AUTHENTICATE)
        {
            let more =
                format!(r#", resource_metadata="{}", scope="{}""#, self.url(RESOURCE_METADATA), scopes().join(" "));
            if let Ok(longer) = HeaderValue::from_bytes(&[challenge.as_bytes(), more.as_bytes()].concat()) {
                *challenge = longer;
            }
        }
        response
    }

    /// RFC 9728.
    pub(super) fn resource_metadata(&self) -> Value {
        json!({
            "resource": self.resource(),
            "authorization_servers": [self.0],
            "scopes_supported": scopes(),
            "bearer_methods_supported": ["header"],
        })
    }

    /// RFC 8414.
    pub(super) fn server_metadata(&self, offers_client_documents: bool) -> Value {
        json!({
            "issuer": self.0,
            "authorization_endpoint": self.url(AUTHORIZE),
            "token_endpoint": self.url(TOKEN),
            "registration_endpoint": self.url(REGISTER),
            "revocation_endpoint": self.url(REVOKE),
            "scopes_supported": scopes(),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "code_challenge_methods_supported": ["S256"],
            "client_id_metadata_document_supported": offers_client_documents,
            "authorization_response_iss_parameter_supported": true,
        })
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }
}

fn scopes() -> Vec<&'static str> {
    Scope::ALL.iter().map(|scope| scope.name()).collect()
}
