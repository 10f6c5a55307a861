//! Turns what an upstream answered into what a caller is told.
//!
//! An HTTP reply is decoded and filtered as it arrives, because the log records its outcome and counts its records.
//! `present` then cuts and annotates it. Only `present` makes a new `ToolResult` or `ToolError`.

mod cut;
mod decode;
mod filter;
#[cfg(test)]
mod fuzz;
mod notes;
mod output;
mod paging;
mod present;
mod wire;

pub(crate) use decode::decode;
pub(crate) use filter::filter;
pub(crate) use output::{Content, Outcome, Output};
pub(crate) use paging::SentRequest;
pub(crate) use present::{Answer, Ending, MOST_STORED_BYTES, ToolError, answer_limit, list_limit, present};
