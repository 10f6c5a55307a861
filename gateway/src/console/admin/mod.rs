//! The administrators' pages: tools, people, tokens and the log, which auditors read too. The services check again.

mod controls;
pub mod log;
mod names;
pub mod people;
pub mod tokens;
pub mod tools;

use super::Route;

pub fn routes() -> Vec<Route> {
    [tools::routes(), people::routes(), tokens::routes(), log::routes()].into_iter().flatten().collect()
}
