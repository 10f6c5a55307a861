//! Credentials that the operator gives gating: an administrator's, under which a user is named, or a shared one.

use http::{HeaderName, HeaderValue};
use secrecy::SecretString;
use toolgate_manifest::{Impersonation, OperatorCredential};
use toolgate_policy::{Refusal, Upstream};

use super::Header;

/// A value that was read from a file often ends with a line break.
pub(crate) fn variable(name: &str) -> Option<SecretString> {
    let value = std::env::var(name).ok()?;
    Some(value.trim_start_matches('\u{feff}').trim()).filter(|value| !value.is_empty()).map(SecretString::from)
}

pub(super) fn header(credential: &OperatorCredential, upstream: &Upstream) -> Result<Header, Refusal> {
    let OperatorCredential { variable: name, header, scheme } = credential;
    variable(name).and_then(|secret| Header::new(header, scheme.as_deref(), secret)).ok_or_else(|| {
        Refusal::no_identity(format!(
            "{name} is not set to a credential for {}, so nothing was sent; an operator can set it for gating",
            upstream.name
        ))
    })
}

pub(crate) fn name_header(
    impersonation: &Impersonation,
    user: &str,
    upstream: &Upstream,
) -> Result<(HeaderName, HeaderValue), Refusal> {
    let header = || Some((impersonation.header.parse().ok()?, user.parse().ok()?));
    let header = impersonation.objection_to(user).map_or_else(|| header().ok_or("cannot be put in a header"), Err);
    header.map_err(|objection| {
        Refusal::no_identity(format!(
            "toolgate does not act as {user} at {}, because that name {objection}, so nothing was sent; use an account \
             of another name",
            upstream.name
        ))
    })
}
