//! A destination is any text that says where something goes: an address, an account, a channel or a link.
//!
//! Two spellings count as one destination only where every program reads them alike. Any other text is equal to itself
//! alone, so a disguise makes a destination unknown.

mod address;
mod disguise;
mod links;
mod patterns;
mod typed;

pub use address::{key, recipients};
pub use links::links;
pub use patterns::{Patterns, check_pattern};
pub use typed::Typed;

/// A longer value is never known.
pub const MAX_DESTINATION_BYTES: usize = 2048;
