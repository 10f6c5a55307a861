//! Who may manage the registry, and which workspaces they reach.

/// A user whose token or name has been looked up.
pub(crate) struct Person {
    pub workspace: String,
    pub user: String,
    /// Whether the operator has made them an administrator.
    pub admin: bool,
    pub groups: Vec<String>,
}

/// The authenticated caller of a management method.
pub(crate) enum Actor {
    Operator,
    /// Gating, which can only switch a tool off.
    Gate,
    /// The authorization server, which can only end a grant.
    Oauth,
    /// A sign-in at the provider, which makes or joins an account and sets its claimed groups.
    SignIn,
    /// The holder of a SCIM key.
    Scim,
    /// Someone who is signed in, or is being signed in.
    Person {
        workspace: String,
        user: String,
    },
}

impl Actor {
    /// As the log shows it. No user's name has parentheses, so nobody can pass for the operator.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Operator => "(operator)",
            Self::Gate => "(gate)",
            Self::Oauth => "(oauth)",
            Self::SignIn => "(sign-in)",
            Self::Scim => "(scim)",
            Self::Person { user, .. } => user,
        }
    }

    pub(crate) fn manages(&self, workspace: &str) -> bool {
        match self {
            Self::Operator | Self::Gate | Self::Oauth | Self::SignIn | Self::Scim => true,
            Self::Person { workspace: own, .. } => own == workspace,
        }
    }
}

impl From<&Person> for Actor {
    fn from(person: &Person) -> Self {
        Self::Person { workspace: person.workspace.clone(), user: person.user.clone() }
    }
}
