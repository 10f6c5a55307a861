//! How people get a session, and how an app's backend gets a token for them.

mod app_keys;
mod id_token;
mod links;
mod oidc;
mod provider;
mod rpc;
mod sessions;
mod subjects;

use std::time::Duration;

pub(crate) use provider::Provider;
pub use provider::ProviderSettings;

use crate::{Records, limits::Limit};

/// Counts each link tried, each departure for the provider and each return.
const SIGN_INS: Limit = Limit { what: "sign-in attempts", count: 60, per: Duration::from_mins(1) };

impl Records {
    fn sign_in_url(&self, page: &str) -> String {
        format!("{}/console/sign-in/{page}", self.public_url.as_str().trim_end_matches('/'))
    }
}
