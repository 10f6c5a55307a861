//! What a tool does, and all that follows from it: its tier, its least scope and where it is shown.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Write,
    Publish,
    Bulk,
    Delete,
    Approve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    Low,
    High,
}

/// Ordered: each scope covers the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Read,
    Content,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    Mcp,
    Assistant,
}

impl Effect {
    pub const ALL: [Self; 6] = [Self::Read, Self::Write, Self::Publish, Self::Bulk, Self::Delete, Self::Approve];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Publish => "publish",
            Self::Bulk => "bulk",
            Self::Delete => "delete",
            Self::Approve => "approve",
        }
    }

    pub fn changes_state(self) -> bool {
        self != Self::Read
    }

    pub fn risk(self) -> Risk {
        match self {
            Self::Read | Self::Write => Risk::Low,
            Self::Publish | Self::Bulk | Self::Delete | Self::Approve => Risk::High,
        }
    }

    pub fn least_scope(self) -> Scope {
        match self {
            Self::Read => Scope::Read,
            Self::Write => Scope::Content,
            Self::Publish | Self::Bulk | Self::Delete | Self::Approve => Scope::Full,
        }
    }

    pub(crate) fn default_surfaces(self) -> Vec<Surface> {
        match self {
            Self::Read | Self::Write | Self::Publish | Self::Bulk => vec![Surface::Mcp, Surface::Assistant],
            Self::Delete | Self::Approve => vec![Surface::Assistant],
        }
    }
}

impl Risk {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::High => "high",
        }
    }
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Read, Self::Content, Self::Full];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Content => "content",
            Self::Full => "full",
        }
    }
}

impl Surface {
    pub const ALL: [Self; 2] = [Self::Mcp, Self::Assistant];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Assistant => "assistant",
        }
    }
}
