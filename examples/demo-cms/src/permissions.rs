//! Who may do what. Every permission decision of the CMS is made here; toolgate knows none of them.

use crate::content::Place;

#[derive(Clone, Copy)]
pub enum Role {
    Administrator,
    /// Works in one section of one site.
    Editor(Place),
}

/// The user on whose behalf a request is made.
#[derive(Clone, Copy)]
pub struct Actor {
    pub name: &'static str,
    pub role: Role,
}

impl Actor {
    /// Whether the user may see and draft what is in a section.
    pub fn may_work_in(self, place: Place) -> bool {
        match self.role {
            Role::Administrator => true,
            Role::Editor(own) => own == place,
        }
    }

    pub fn may_edit_profile_of(self, name: &str) -> bool {
        matches!(self.role, Role::Administrator) || self.name == name
    }
}
