//! A parameter in which a route wants the user's credential again, beside the header of the upstream's identity.

use http::header::{HeaderName, HeaderValue};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Findings, RESERVED, steers_the_request};
use crate::Request;
use crate::error::quoted;

/// Where the parameter goes, and its name. A built request carries it as an extension until the credential is known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialParameter {
    Header(String),
    Query(String),
    Form(String),
    Body(String),
}

impl CredentialParameter {
    pub(super) fn check(&self, request: &Request, findings: &mut Findings) {
        let fields = request.body.as_ref().and_then(Value::as_object);
        let (name, is_taken) = match self {
            Self::Header(name) => (name, request.headers.keys().any(|other| other.eq_ignore_ascii_case(name))),
            Self::Query(name) | Self::Form(name) => (name, request.parameters().any(|(other, _)| other == name)),
            Self::Body(name) => (name, fields.is_some_and(|fields| fields.contains_key(name))),
        };
        let objection = match self {
            _ if is_taken => "is also set by the template; remove one",
            Self::Header(_) if HeaderName::try_from(name).is_err() || steers_the_request(name) => {
                "is not a header for credentials, such as `X-Token`"
            }
            Self::Form(_) if request.form.is_none() => "needs a `form`; add `form: {}`",
            Self::Body(_) if fields.is_none() || request.omit_empty_body => {
                "needs a `body` that is a mapping and is always sent, such as `body: {}`"
            }
            _ => return,
        };
        findings.fault(format!("the credential's parameter {} {objection}", quoted(name)));
    }

    /// Adds the parameter to a request that its template built. `None` if the request cannot hold it.
    pub fn add_to(&self, request: &mut http::Request<String>, secret: &str) -> Option<()> {
        let pair = |name| format!("{}={}", utf8_percent_encode(name, RESERVED), utf8_percent_encode(secret, RESERVED));
        match self {
            Self::Header(name) => {
                let mut value = HeaderValue::try_from(secret).ok()?;
                value.set_sensitive(true);
                request.headers_mut().try_entry(name).ok()?.or_insert(value);
            }
            Self::Query(name) => {
                let separator = if request.uri().query().is_some() { '&' } else { '?' };
                *request.uri_mut() = format!("{}{separator}{}", request.uri(), pair(name)).parse().ok()?;
            }
            Self::Form(name) => {
                let separator = if request.body().is_empty() { "" } else { "&" };
                request.body_mut().extend([separator, &pair(name)]);
            }
            Self::Body(name) => {
                let members = request.body().strip_suffix('}')?;
                let separator = if members == "{" { "" } else { "," };
                *request.body_mut() = format!("{members}{separator}{}:{}}}", Value::from(&**name), Value::from(secret));
            }
        }
        Some(())
    }
}
