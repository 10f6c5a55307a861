//! The administrators' pages: tools and read-only mode, tokens, and the audit log. The services decide who may use them.

mod action;
mod chart;
mod controls;
mod log;
mod tokens;
mod tools;

use super::Route;

pub fn routes() -> Vec<Route> {
    [tools::routes(), tokens::routes(), log::routes(), action::routes()].into_iter().flatten().collect()
}
