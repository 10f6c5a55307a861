//! Obtains the user's own identity for an app. There is no fallback to a shared or an anonymous one.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use secrecy::{ExposeSecret, SecretString};
use toolgate_clock::SharedClock;
use toolgate_keys::{KeyError, Keyring};
use toolgate_manifest::{CredentialParameter, Identity};
use toolgate_policy::{Caller, Refusal, Upstream};

use self::assertion::AssertionSigner;

mod acceptance;
mod assertion;
mod stored;

pub(crate) use acceptance::{Acceptance, Acceptances, Standing};
pub(crate) use stored::SealedCredential;

/// What identifies a user to one upstream. Only this module makes one, and every request to an app needs one.
#[derive(Clone)]
pub(crate) struct Credential(Option<Header>);

#[derive(Clone)]
struct Header {
    name: HeaderName,
    value: HeaderValue,
    secret: SecretString,
}

pub(crate) struct Identities {
    keyring: Arc<Keyring>,
    assertions: AssertionSigner,
}

impl Identities {
    pub(crate) fn new(keyring: Arc<Keyring>, clock: SharedClock) -> Result<Self, KeyError> {
        Ok(Self { assertions: AssertionSigner::new(&keyring, clock)?, keyring })
    }

    /// The keys with which an app checks assertions.
    pub(crate) fn jwks(&self) -> &str {
        self.assertions.jwks()
    }

    /// `stored` are the caller's own credentials. Callers await this, so a kind of identity may ask another service.
    pub(crate) async fn obtain(
        &self,
        caller: &Caller,
        stored: &[SealedCredential],
        upstream: &Upstream,
    ) -> Result<Credential, Refusal> {
        let missing = || Refusal::NoIdentity { user: caller.user.clone(), upstream: upstream.name.clone() };
        let (name, scheme, secret) = match &upstream.settings.identity {
            Identity::None => return Ok(Credential(None)),
            Identity::Assertion { audience } => {
                (AUTHORIZATION, Some("Bearer"), self.assertions.sign(caller, audience)?)
            }
            Identity::Credential { header, scheme } => {
                let secret = stored::open(&self.keyring, caller, stored, upstream, scheme.as_deref());
                (HeaderName::try_from(header).map_err(|_| missing())?, scheme.as_deref(), secret.ok_or_else(missing)?)
            }
        };
        let value = match scheme {
            Some(scheme) => HeaderValue::try_from(format!("{scheme} {}", secret.expose_secret())),
            None => HeaderValue::try_from(secret.expose_secret()),
        };
        let mut value = value.map_err(|_| missing())?;
        value.set_sensitive(true);
        Ok(Credential(Some(Header { name, value, secret })))
    }
}

impl Credential {
    /// Returns the secret that it added, so that an answer which echoes it can be redacted.
    pub(crate) fn add_to(self, request: &mut http::Request<String>) -> Option<SecretString> {
        let Header { name, value, secret } = self.0?;
        request.headers_mut().insert(name, value);
        if let Some(parameter) = request.extensions_mut().remove::<CredentialParameter>() {
            // A request that cannot hold the parameter still has the header, so it never goes as anyone else.
            parameter.add_to(request, secret.expose_secret());
        }
        Some(secret)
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
