//! Decides what becomes of a call. [`decide`] has the steps in order, and only it makes the [`Permit`] that sending
//! needs.
//!
//! This crate does no I/O. What a decision needs from outside, it asks of [`Facts`].

mod admit;
mod answers;
mod asks;
mod call;
mod caller;
mod catalog;
mod caution;
mod decide;
mod destinations;
mod facts;
mod hold;
mod json;
mod next_step;
mod permit;
mod pins;
mod quorum;
mod refusal;
mod request;
mod rules;
pub mod target;
pub mod text;
mod trace;
mod verdict;
mod wrapper;

pub use admit::{Admitted, admit, admit_to_surface, callable};
pub use call::{Approval, Call};
pub use caller::{Caller, Member};
pub use catalog::{BuiltIn, Catalog, Confirmation, Database, Definitions, Kind, Route, Tool, ToolTarget, Upstream};
pub use caution::{Caution, NewDestination};
pub use decide::{Decision, decide};
pub use destinations::texts_in;
pub use facts::{BodyFault, Facts, Previewed, Reply};
pub use next_step::ConsolePages;
pub use permit::{
    BuiltInRequest, HttpRequest, LogRequest, Lookup, Permit, PrivilegesRoute, Release, Request, SqlRequest, Terms,
};
pub use quorum::{Question, Quorum};
pub use refusal::{MissingIdentity, Refusal};
pub use trace::{Step, StepOutcome, Trace};
pub use verdict::{HeldCall, Verdict};
pub use wrapper::Wrapper;
