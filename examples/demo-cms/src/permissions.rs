//! Who may do what. Every permission decision of the CMS is made here; toolgate knows none of them.

use crate::section_id::SectionId;

#[derive(Clone, Copy)]
pub enum Role {
    Administrator,
    /// Works in one section of one site.
    Editor(SectionId),
}

/// The user on whose behalf a request is made.
#[derive(Clone, Copy)]
pub struct Actor {
    pub name: &'static str,
    pub role: Role,
}

/// What only an administrator may do.
#[derive(Clone, Copy)]
pub enum Privilege {
    Delete,
    Approve,
    Promote,
    RunCampaigns,
}

impl Privilege {
    pub fn wording(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Approve => "approve deliverables",
            Self::Promote => "promote staging",
            Self::RunCampaigns => "work with campaigns",
        }
    }
}

impl Actor {
    pub fn is_administrator(self) -> bool {
        matches!(self.role, Role::Administrator)
    }

    /// Whether the user may see, draft and publish what is in a section.
    pub fn may_work_in(self, section_id: SectionId) -> bool {
        match self.role {
            Role::Administrator => true,
            Role::Editor(own) => own == section_id,
        }
    }

    pub fn may_edit_profile_of(self, name: &str) -> bool {
        self.is_administrator() || self.name == name
    }
}
