//! The `toolgate.v1` gRPC API, generated from the `.proto` files beside this crate.
//!
//! A service holds another as its trait object (`Registry`, `Audit`, …). Behind that stands either the service
//! itself, in the same process, or a [`Remote`], so the calling code is the same both ways.

use std::sync::Arc;

mod action;
pub mod batch;
mod enums;
mod file;
mod names;
mod remote;
mod request;
mod target;
mod unavailable;
mod wrapped;

mod generated {
    #![allow(clippy::all, reason = "generated code")]
    tonic::include_proto!("toolgate.v1");
}

pub use action::failed_items;
pub use enums::BadEnum;
pub use file::Block;
pub use generated::*;
pub use names::Named;
pub use prost_types::Timestamp;
pub use remote::Remote;
pub use request::{Bearer, bearer_token, was_sent_elsewhere};
pub use unavailable::{is_own_unavailable, is_paused};
pub use wrapped::{Answering, Wrapped, Wrapper};

/// For server reflection, comments included.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Fits a manifest of 10,000 tools. Each service sets tighter limits on what it takes from users.
pub const MAX_MESSAGE_BYTES: usize = 72 << 20;

/// The metadata key under which a RESOURCE_EXHAUSTED status says how long to wait.
pub const RETRY_AFTER_MS: &str = "retry-after-ms";

/// The metadata key under which a refusal gives its OAuth error code.
pub const OAUTH_ERROR: &str = "oauth-error";

/// The metadata key, and the HTTP header, by which a W3C trace passes from one process to the next.
pub const TRACEPARENT: &str = "traceparent";

pub type Assistant = Arc<dyn assistant_service_server::AssistantService>;
pub type Audit = Arc<dyn audit_service_server::AuditService>;
pub type Gating = Arc<dyn gating_service_server::GatingService>;
pub type Oauth = Arc<dyn oauth_service_server::OauthService>;
pub type Ratelimit = Arc<dyn ratelimit_service_server::RatelimitService>;
pub type Registry = Arc<dyn registry_service_server::RegistryService>;
pub type Scim = Arc<dyn scim_service_server::ScimService>;
pub type SignIn = Arc<dyn sign_in_service_server::SignInService>;
