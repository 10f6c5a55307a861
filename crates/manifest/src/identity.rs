//! The ways in which an app learns who the user is. Names of headers are in lower case.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Identity {
    /// The user's stored credential, in `header`, after `scheme` if there is one.
    Credential {
        header: String,
        scheme: Option<String>,
    },
    Assertion {
        audience: String,
    },
    Oauth(Arc<OauthClient>),
    Impersonate(Impersonation),
    Shared {
        credential: OperatorCredential,
        because: String,
    },
    None,
}

/// toolgate as a client of the app's authorization server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OauthClient {
    pub authorize_url: Url,
    pub token_url: Url,
    pub client_id: String,
    /// The variable of gating that holds the client's secret. A public client has none.
    pub secret_variable: Option<String>,
    /// Whether the secret goes in the request's form, and not by HTTP Basic.
    pub secret_in_body: bool,
    pub scopes: Vec<String>,
}

/// A credential in one of gating's variables, and where it goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperatorCredential {
    pub variable: String,
    pub header: String,
    pub scheme: Option<String>,
}

/// An administrator's credential, with the user's name in `header`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Impersonation {
    pub credential: OperatorCredential,
    pub header: String,
    /// The app's accounts that nobody may be.
    pub never: Vec<String>,
}

impl Identity {
    /// The headers that it sets, besides `Authorization`.
    pub(crate) fn headers(&self) -> Vec<&str> {
        match self {
            Self::Credential { header, .. } => vec![header],
            Self::Impersonate(Impersonation { credential, header, .. }) => vec![&credential.header, header],
            Self::Shared { credential, .. } => vec![&credential.header],
            Self::Assertion { .. } | Self::Oauth(_) | Self::None => Vec::new(),
        }
    }

    /// Whether the app takes toolgate's word for the user's name.
    pub(crate) fn is_by_name(&self) -> bool {
        matches!(self, Self::Assertion { .. } | Self::Impersonate(_))
    }
}

impl Impersonation {
    /// Why the app must not be sent this name, if that is so. It completes "the name …".
    pub fn objection_to(&self, name: &str) -> Option<&'static str> {
        // Apps fold accents and look-alike letters in their own ways, so such a name could pass for any account.
        if !name.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b',') || name.trim() != name {
            Some("has a comma, or a character outside ASCII, so the app could take it for another")
        } else if name.parse::<f64>().is_ok_and(f64::is_finite) || name.is_empty() {
            Some("is a number, which some apps read as the id of another account")
        } else if self.forbids(name) {
            Some("is listed under `never`")
        } else {
            None
        }
    }

    pub fn forbids(&self, name: &str) -> bool {
        self.never.iter().any(|account| account.trim().eq_ignore_ascii_case(name))
    }

    /// Whether an app may read a parameter of this name in place of the header, as Gitea does `sudo`.
    pub(crate) fn is_overridden_by(&self, parameter: &str) -> bool {
        let letters = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let name = letters(parameter.trim_start_matches('[').split('[').next().unwrap_or_default());
        name == letters(&self.header) || self.header.strip_prefix("x-").is_some_and(|short| name == letters(short))
    }
}

/// Whether a secret may go to this URL without TLS, because it stays on the machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
