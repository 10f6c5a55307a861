//! SCIM 2.0 (RFC 7643 and 7644), with what Entra and Okta do differently. It stores nothing.
//!
//! `scim_v2` parses filters and paths, and supplies the standard schemas. A resource is JSON that those schemas have
//! put in one form.

pub mod discovery;
mod error;
mod filter;
mod members;
mod patch;
mod query;
mod resource;
mod schema;

pub use error::Error;
pub use filter::Filter;
pub use members::MemberChanges;
pub use patch::Patch;
pub use query::{Query, list};
pub use resource::{Resource, parse_body};
pub use schema::Kind;

pub const MAX_BODY_BYTES: usize = 4 << 20;
