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
