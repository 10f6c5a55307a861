//! Finds the tools that match a request in plain words. It does no I/O.
//!
//! One [`Index`] serves every caller. A search gives what an index of only the [`Visible`] tools would give, so no
//! result, order or count tells of the others.

mod action;
mod arguments;
mod english;
mod index;
mod matching;
mod postings;
mod query;
mod rank;
mod signs;
mod vocabulary;
mod weights;
mod words;

pub use index::{Effect, Index, Tool};
pub use postings::Visible;
pub use query::MOST_QUERY_CHARACTERS;
pub use rank::Found;
