//! Who is calling.

use toolgate_domain::{Scope, Surface};

/// A user, with the scope and surface of the token that they call with.
#[derive(Clone, Debug)]
pub struct Caller {
    pub workspace: String,
    pub user: String,
    pub admin: bool,
    pub scope: Scope,
    pub surface: Surface,
}

impl Caller {
    /// Whose share of a limit this caller draws on: the user's, whichever token they call with.
    pub fn holder(&self) -> (&str, &str) {
        (&self.workspace, &self.user)
    }
}
