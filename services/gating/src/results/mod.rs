//! Turns what an upstream answered into what a caller is told.
//!
//! An HTTP reply is decoded and filtered as it arrives, because the log records its outcome and counts its records.
//! `present` then cuts and annotates it. Only `present` makes a new `ToolResult` or `ToolError`.

mod body;
mod bulk;
mod cut;
mod decode;
mod excerpt;
mod failure;
mod file;
mod file_label;
mod filter;
#[cfg(test)]
mod fuzz;
mod items;
mod json;
mod keys;
mod labels;
pub(crate) mod mcp;
mod messages;
mod next;
mod notes;
mod output;
mod paging;
mod parsed;
mod paths;
mod present;
mod scope;
mod table;
#[cfg(test)]
mod tests;
mod vouched;
mod walk;
mod wire;

pub(crate) use body::{as_utf8, without_lone_surrogates};
pub(crate) use decode::decode;
pub(crate) use filter::Filter;
pub(crate) use json::{items as json_items, members as json_members};
pub(crate) use output::{Content, Outcome, Output};
pub(crate) use paging::SentRequest;
pub(crate) use parsed::in_turn;
pub(crate) use present::{Answer, Asked, Ending, MOST_STORED_BYTES, ToolError, answer_limit, list_limit, present};
pub(crate) use vouched::{remove_echoes, vouched};
