//! How people get a session, and how an app's backend gets a token for them.

mod id_token;
mod provider;

pub(crate) use provider::Provider;
pub use provider::ProviderSettings;

impl toolgate_proto::sign_in_service_server::SignInService for crate::Registry {}
