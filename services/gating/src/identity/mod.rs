//! Obtains the identity that an upstream's manifest names. There is no fallback to another, or to an anonymous one.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;
use toolgate_clock::SharedClock;
use toolgate_keys::{KeyError, Keyring};
use toolgate_manifest::{CredentialParameter, Identity, bare_credential};
use toolgate_policy::{Refusal, Upstream};

use self::{assertion::AssertionSigner, oauth::Account};

mod acceptance;
mod assertion;
mod holder;
pub(crate) mod oauth;
pub(crate) mod operator;

pub(crate) use acceptance::{Acceptance, Acceptances, Standing, account_name};
pub(crate) use holder::{Holder, SealedCredential};

/// What identifies a user to one upstream. Only this module makes one, and every request to an app needs one.
#[derive(Clone)]
pub(crate) struct Credential(Kind);

#[derive(Clone)]
enum Kind {
    None,
    Fixed(Header),
    /// An administrator's credential, and the header with the user's name. They are never apart.
    OnBehalf(Header, Box<(HeaderName, HeaderValue)>),
    Connected(Arc<Account>),
}

#[derive(Clone)]
struct Header {
    name: HeaderName,
    value: HeaderValue,
    secret: SecretString,
}

impl Header {
    /// `None` if the secret is blank, or no header can hold it.
    fn new(name: &str, scheme: Option<&str>, secret: SecretString) -> Option<Self> {
        // An operator's variable may hold the scheme, and so may a credential that was stored for another.
        let bare = bare_credential(secret.expose_secret(), name, scheme);
        let secret = if bare.len() < secret.expose_secret().len() { bare.into() } else { secret };
        let secret = Some(secret).filter(|secret: &SecretString| !secret.expose_secret().trim().is_empty())?;
        let is_basic = scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic"));
        let secret = if is_basic { BASE64_STANDARD.encode(secret.expose_secret()).into() } else { secret };
        let value = match scheme {
            Some(scheme) => HeaderValue::try_from(format!("{scheme} {}", secret.expose_secret())),
            None => HeaderValue::try_from(secret.expose_secret()),
        };
        let mut value = value.ok()?;
        value.set_sensitive(true);
        Some(Self { name: name.try_into().ok()?, value, secret })
    }

    fn bearer(secret: SecretString) -> Option<Self> {
        Self::new("authorization", Some("Bearer"), secret)
    }
}

pub(crate) struct Identities {
    keyring: Arc<Keyring>,
    assertions: AssertionSigner,
    pub accounts: Arc<oauth::Accounts>,
}

impl Identities {
    pub(crate) fn new(keyring: Arc<Keyring>, accounts: oauth::Accounts, clock: SharedClock) -> Result<Self, KeyError> {
        Ok(Self { assertions: AssertionSigner::new(&keyring, clock)?, keyring, accounts: Arc::new(accounts) })
    }

    /// The keys with which an app checks assertions.
    pub(crate) fn jwks(&self) -> &str {
        self.assertions.jwks()
    }

    /// It may have to wait for a connected account to be refreshed.
    pub(crate) async fn obtain(&self, holder: Holder<'_>, upstream: &Upstream) -> Result<Credential, Refusal> {
        let credential = self.as_it_stands(holder, upstream)?;
        if let Kind::Connected(account) = &credential.0
            && account.is_due()
        {
            Box::pin(account.refresh_in_time()).await?;
        }
        Ok(credential)
    }

    /// Asks nobody, so an access token may have expired.
    pub(crate) fn as_it_stands(&self, holder: Holder<'_>, upstream: &Upstream) -> Result<Credential, Refusal> {
        let missing = || holder.has_nothing_for(upstream);
        Ok(Credential(match &upstream.settings.identity {
            Identity::None => Kind::None,
            Identity::Assertion { audience } => {
                Kind::Fixed(Header::bearer(self.assertions.sign(holder.caller, audience)?).ok_or_else(missing)?)
            }
            Identity::Credential { .. } => {
                let stored = holder.open(&self.keyring, upstream).ok_or_else(missing)?;
                return Credential::pasted(upstream, stored.0).ok_or_else(missing);
            }
            Identity::Oauth(client) => {
                Kind::Connected(Arc::new(self.accounts.open(holder, upstream, client).ok_or_else(missing)?))
            }
            Identity::Impersonate(impersonation) => {
                let name = operator::name_header(impersonation, &holder.caller.user, upstream)?;
                Kind::OnBehalf(operator::header(&impersonation.credential, upstream)?, name.into())
            }
            Identity::Shared { credential, .. } => Kind::Fixed(operator::header(credential, upstream)?),
        }))
    }
}

impl Credential {
    /// For the importer, which calls no tool.
    pub(crate) const NONE: Self = Self(Kind::None);

    /// `None` unless the upstream takes each user's own credential, and a header can hold this one.
    pub(crate) fn pasted(upstream: &Upstream, secret: SecretString) -> Option<Self> {
        let Identity::Credential { header, scheme } = &upstream.settings.identity else { return None };
        Header::new(header, scheme.as_deref(), secret).map(Kind::Fixed).map(Self)
    }

    /// The credential's own header, and any that names the user.
    fn headers(&self) -> Option<(Header, Option<&(HeaderName, HeaderValue)>)> {
        match &self.0 {
            Kind::None => None,
            Kind::Fixed(header) => Some((header.clone(), None)),
            Kind::OnBehalf(header, user) => Some((header.clone(), Some(user))),
            Kind::Connected(account) => Some((account.header(), None)),
        }
    }

    pub(crate) fn secret(&self) -> Option<SecretString> {
        self.headers().map(|(header, _)| header.secret)
    }

    /// Returns the secret that it added, so that an answer which echoes it can be redacted.
    pub(crate) fn add_to(&self, request: &mut http::Request<String>) -> Option<SecretString> {
        let (Header { name, value, secret }, user) = self.headers()?;
        request.headers_mut().insert(name, value);
        if let Some((name, value)) = user {
            request.headers_mut().insert(name, value.clone());
        }
        if let Some(parameter) = request.extensions_mut().remove::<CredentialParameter>() {
            // A request that cannot hold the parameter still has the header, so it never goes as anyone else.
            parameter.add_to(request, secret.expose_secret());
        }
        Some(secret)
    }

    /// Whether [`Self::renew`] would try.
    pub(crate) fn is_renewable(&self) -> bool {
        matches!(&self.0, Kind::Connected(account) if account.may_be_renewed())
    }

    pub(crate) fn was_renewed(&self) -> bool {
        matches!(&self.0, Kind::Connected(account) if !account.may_be_renewed())
    }

    /// Gets a new access token, after the app has refused the present one.
    pub(crate) async fn renew(&self, deadline: Instant) -> Result<(), Refusal> {
        if let Kind::Connected(account) = &self.0 { account.renew(deadline).await } else { Ok(()) }
    }
}

/// The headers that would carry the identity, with a description in place of each secret.
pub(crate) fn describe(identity: &Identity, user: &str) -> Vec<String> {
    let line = |header: &str, scheme: &Option<String>, what: String| {
        format!("{header}: {}<{what}>", scheme.as_ref().map(|scheme| format!("{scheme} ")).unwrap_or_default())
    };
    match identity {
        Identity::None => Vec::new(),
        Identity::Assertion { audience } => vec![format!("authorization: Bearer <assertion of {user} for {audience}>")],
        Identity::Credential { header, scheme } => vec![line(header, scheme, format!("stored credential of {user}"))],
        Identity::Oauth(_) => vec![format!("authorization: Bearer <access token of {user}>")],
        Identity::Impersonate(it) => {
            let what = format!("administrator's credential in {}", it.credential.variable);
            vec![line(&it.credential.header, &it.credential.scheme, what), format!("{}: {user}", it.header)]
        }
        Identity::Shared { credential, .. } => {
            vec![line(&credential.header, &credential.scheme, format!("shared credential in {}", credential.variable))]
        }
    }
}
