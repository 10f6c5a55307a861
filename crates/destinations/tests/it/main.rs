//! Tests of the crate through its public items.

mod fuzz;
mod known;
mod links;
