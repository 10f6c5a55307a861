//! The append-only action log.
//!
//! An append is checked (`entry`), queued (`writer`), folded into its action's history (`batch`) and committed
//! together with its neighbours (`store`). In the background, `upkeep` ends overdue actions, adds up
//! the `counts` of calls and trims the oldest.

mod batch;
mod counts;
mod entry;
mod holds;
mod keys;
mod record;
mod search;
mod service;
mod store;
mod upkeep;
mod writer;

pub use record::action_json;
pub use service::{Audit, Config};
