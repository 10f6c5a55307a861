//! What a tool does, and what a token may do.

use serde::{Deserialize, Serialize};

named_enum! {
    /// What a tool does to the app. Its tier, least scope and default surfaces follow from this.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Effect { Read = "read", Write = "write", Publish = "publish", Bulk = "bulk", Delete = "delete", Approve = "approve" }
}

named_enum! {
    Risk { Low = "low", High = "high" }
}

named_enum! {
    /// Ordered: each scope covers the ones before it.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Scope { Read = "read", Content = "content", Full = "full" }
}

named_enum! {
    /// Where a token works, and where a tool is shown.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Surface { Mcp = "mcp", Assistant = "assistant" }
}

named_enum! {
    /// How a token was issued.
    TokenKind { Api = "api", Session = "session", Grant = "grant", App = "app" }
}

impl Effect {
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

    pub fn default_surfaces(self) -> Vec<Surface> {
        match self {
            Self::Read | Self::Write | Self::Publish | Self::Bulk => vec![Surface::Mcp, Surface::Assistant],
            Self::Delete | Self::Approve => vec![Surface::Assistant],
        }
    }
}
