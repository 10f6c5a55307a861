//! The append-only action log.
//!
//! An append is checked (`entry`), queued (`writer`), folded into its action's history (`batch`) and committed
//! together with its neighbours (`store`). In the background, `upkeep` ends overdue actions, adds up the `counts`
//! of calls, indexes search `terms` and reads, and trims the oldest, and the `signer` signs each stream's tree,
//! which an `export` proves.

mod batch;
mod counts;
mod cursor;
mod entry;
mod export;
mod follow;
mod holds;
mod keys;
mod metrics;
mod record;
mod search;
mod service;
mod signer;
mod spreadsheet;
mod store;
mod terms;
mod upkeep;
mod writer;

pub use record::action_json;
pub use search::check_terms;
pub use service::{Audit, Config};
pub use spreadsheet::to_csv;
pub use store::{MIGRATIONS, note_restore, unpack_body};
pub use terms::matches;
