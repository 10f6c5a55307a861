//! The administrators' pages: tools, people, tokens and the log, which auditors read too. The services check again.

mod action;
mod chart;
mod controls;
mod log;
mod people;
mod tokens;
mod tools;

use super::Route;

pub fn routes() -> Vec<Route> {
    [tools::routes(), people::routes(), tokens::routes(), log::routes(), action::routes()]
        .into_iter()
        .flatten()
        .collect()
}
