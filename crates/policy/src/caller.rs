//! Who is calling.

use toolgate_domain::{Scope, Surface};
use toolgate_manifest::{Groups, Role, RuleUser};

/// A user, with the scope and surface of the token that they call with.
#[derive(Clone, Debug)]
pub struct Caller {
    pub workspace: String,
    pub user: String,
    pub groups: Vec<String>,
    pub role: Role,
    /// The token's own. See [`Self::scope`].
    pub token_scope: Scope,
    pub surface: Surface,
    /// Set for an agent.
    pub owner: Option<String>,
    /// The user's own agents, if the token can approve.
    pub agents: Vec<String>,
}

/// A user as the registry knows them, before the manifest gives their groups a meaning.
#[derive(Default)]
pub struct Member {
    pub workspace: String,
    pub user: String,
    /// Whether the operator has made them an administrator.
    pub admin: bool,
    pub groups: Vec<String>,
    pub owner: Option<String>,
    pub agents: Vec<String>,
}

impl Caller {
    pub fn new(member: Member, listed: &Groups, token_scope: Scope, surface: Surface) -> Self {
        let Member { workspace, user, admin, groups, owner, agents } = member;
        Self { workspace, user, role: listed.role_of(&groups, admin), groups, token_scope, surface, owner, agents }
    }

    /// The lower of the token's scope and the highest of the user's groups. `None` if they reach nothing.
    pub fn scope(&self) -> Option<Scope> {
        self.role.highest_scope.map(|highest| highest.min(self.token_scope))
    }

    /// Whether this caller sees and decides the parked calls of `user`.
    pub fn answers_for(&self, user: &str) -> bool {
        self.user == user || self.agents.iter().any(|agent| agent == user)
    }

    pub(crate) fn as_rules_see(&self) -> RuleUser {
        let Self { user: name, role, token_scope, surface, workspace, groups, .. } = self.clone();
        RuleUser { name, admin: role.admin, scope: self.scope().unwrap_or(token_scope), surface, workspace, groups }
    }

    /// Whose share of a limit this caller draws on: the user's, whichever token they call with.
    pub fn holder(&self) -> (&str, &str) {
        (&self.workspace, &self.user)
    }
}
