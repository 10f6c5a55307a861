//! Database writes that run in the background, off every request's path.

mod last_use;
mod sweep;

pub(crate) use self::{last_use::LastUse, sweep::keep_sweeping};
