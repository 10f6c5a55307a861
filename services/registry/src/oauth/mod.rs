//! The OAuth 2.1 authorization server. Every step's state is in the database, and every secret there is hashed.

mod authorization;
mod clients;
mod exchange;
mod fetch;
mod grants;
mod parameters;
mod redirects;
mod refresh;

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;

pub(crate) use self::{
    authorization::{AuthorizationRequest, Review},
    clients::Client,
    grants::GrantTokens,
};
pub use self::{
    fetch::{Document, Documents},
    redirects::Redirects,
};
use crate::state::State;

pub struct OauthSettings {
    pub redirects: Redirects,
    pub documents: Arc<dyn Documents>,
    /// How many clients are kept that nobody has consented to.
    pub unused_clients: u32,
}

impl Default for OauthSettings {
    fn default() -> Self {
        Self {
            redirects: Redirects::default(),
            documents: Arc::new(fetch::PublicWeb::new(Matcher::from_env())),
            unused_clients: 10_000,
        }
    }
}

pub(crate) struct AuthorizationServer {
    state: Arc<State>,
    settings: OauthSettings,
}

impl AuthorizationServer {
    pub(crate) fn new(state: Arc<State>, settings: OauthSettings) -> Self {
        Self { state, settings }
    }
}
