//! Puts the user's own identity on a request. There is no fallback to a shared or an anonymous one.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};
use toolgate_keys::{CredentialSlot, Keyring};
use toolgate_manifest::Identity;

use crate::{assertions::Assertions, directory::Standing, refusal::Refusal, tool::Upstream};

/// A request that carries its user's identity. Only this module makes one, and only one of these can be sent.
pub(crate) struct Identified {
    request: http::Request<String>,
    /// The credential or assertion, kept so that it can be struck from an error that the app echoes.
    secret: Option<SecretString>,
}

impl Identified {
    pub(crate) fn into_parts(self) -> (http::Request<String>, Option<SecretString>) {
        (self.request, self.secret)
    }
}

pub(crate) struct Identities {
    pub keyring: Arc<Keyring>,
    pub assertions: Assertions,
}

impl Identities {
    pub(crate) fn attach(
        &self,
        standing: &Standing,
        upstream: &Upstream,
        mut request: http::Request<String>,
    ) -> Result<Identified, Refusal> {
        let missing = || Refusal::NoIdentity { user: standing.caller.user.clone(), upstream: upstream.name.clone() };
        let (header, scheme, secret) = match &upstream.settings.identity {
            Identity::None => return Ok(Identified { request, secret: None }),
            Identity::Assertion { audience } => {
                (AUTHORIZATION, Some("Bearer"), self.assertions.naming(&standing.caller, audience)?)
            }
            Identity::Credential { header, scheme } => {
                let mut credential = self.stored_credential(standing, upstream).ok_or_else(missing)?;
                if scheme.as_deref().is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic")) {
                    credential = BASE64_STANDARD.encode(credential.expose_secret()).into();
                }
                (HeaderName::try_from(header).map_err(|_| missing())?, scheme.as_deref(), credential)
            }
        };
        let value = match scheme {
            Some(scheme) => HeaderValue::try_from(format!("{scheme} {}", secret.expose_secret())),
            None => HeaderValue::try_from(secret.expose_secret()),
        };
        let mut value = value.map_err(|_| missing())?;
        value.set_sensitive(true);
        request.headers_mut().insert(header, value);
        Ok(Identified { request, secret: Some(secret) })
    }

    fn stored_credential(&self, standing: &Standing, upstream: &Upstream) -> Option<SecretString> {
        let stored = standing.credentials.iter().find(|stored| stored.upstream == upstream.name)?;
        let (workspace, user) = (&standing.caller.workspace, &standing.caller.user);
        // The slot names the upstream's present origin, so a credential stored for another one does not open.
        let slot = CredentialSlot { workspace, user, upstream: &upstream.name, origin: &upstream.origin };
        let credential = self.keyring.open_credential(slot, &stored.sealed).ok()?;
        (!credential.expose_secret().trim().is_empty()).then_some(credential)
    }
}

/// The header that would carry the identity, with a description in place of its value.
pub(crate) fn describe(identity: &Identity, user: &str) -> Option<String> {
    match identity {
        Identity::None => None,
        Identity::Assertion { audience } => Some(format!("authorization: Bearer <assertion of {user} for {audience}>")),
        Identity::Credential { header, scheme } => {
            let scheme = scheme.as_ref().map(|scheme| format!("{scheme} ")).unwrap_or_default();
            Some(format!("{header}: {scheme}<stored credential of {user}>"))
        }
    }
}
