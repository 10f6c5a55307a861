//! Getting the log out, and proving it.

mod follow;
mod proof;
