//! How people get a session, and how an app's backend gets a token for them.

mod accounts;
mod claims;
mod id_token;
mod links;
mod minting;
mod oidc;
mod provider;
mod sessions;

use std::{sync::Arc, time::Duration};

use tonic::Status;
use url::Url;

use self::provider::Provider;
pub use self::provider::ProviderSettings;
pub(crate) use self::{
    oidc::{Callback, SignInOutcome},
    sessions::NewSession,
};
use crate::{limits::Limit, names::check_text, people::Subject, state::State};

/// Counts each link tried, each redirect to the provider and each return from it.
const SIGN_INS: Limit = Limit { what: "sign-in attempts", count: 60, per: Duration::from_mins(1) };

pub(crate) struct SignIn {
    state: Arc<State>,
    public_url: Url,
    provider: Option<Provider>,
}

impl SignIn {
    pub(crate) fn new(state: Arc<State>, public_url: Url, provider: Option<ProviderSettings>) -> anyhow::Result<Self> {
        Ok(Self { state, public_url, provider: provider.map(Provider::new).transpose()? })
    }

    pub(crate) fn has_provider(&self) -> bool {
        self.provider.is_some()
    }

    /// Checks a `sub` claim that an operator gives, and pairs it with the provider's issuer. Empty text means none.
    pub(crate) fn subject(&self, id: String) -> Result<Option<Subject>, Status> {
        check_text("a subject", &id)?;
        if id.trim() != id {
            return Err(Status::invalid_argument("a subject cannot start or end with a space"));
        }
        Ok(if id.is_empty() { None } else { Some(Subject { issuer: self.provider()?.issuer().to_owned(), id }) })
    }

    fn provider(&self) -> Result<&Provider, Status> {
        self.provider.as_ref().ok_or_else(|| {
            Status::failed_precondition(
                "no OpenID Connect provider is set; start the registry with TOOLGATE_OIDC_ISSUER, \
                 or use `toolgate sign-in-link NAME`",
            )
        })
    }

    fn sign_in_url(&self, page: &str) -> String {
        format!("{}/console/sign-in/{page}", self.public_url.as_str().trim_end_matches('/'))
    }
}
