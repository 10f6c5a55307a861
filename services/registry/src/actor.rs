//! Who may manage the registry, and which workspaces they reach.

use tonic::Request;
use toolgate_proto::Workspace;

use crate::{Records, Registry, failure::Result};

/// The authenticated caller of a management method.
pub(crate) enum Actor {
    Operator,
    /// Gating, which can only switch a tool off.
    Gate,
}

impl Actor {
    /// As the log shows it. No user's name has parentheses, so nobody can pass for the operator.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Operator => "(operator)",
            Self::Gate => "(gate)",
        }
    }

    pub(crate) fn manages(&self, _workspace: &str) -> bool {
        matches!(self, Self::Operator | Self::Gate)
    }
}

impl Registry {
    /// Every management method gets its message from here.
    pub(crate) fn authorize<T>(&self, request: Request<T>) -> Result<(Actor, T)> {
        Ok((Actor::Operator, self.operator.admit(request)?))
    }
}

impl Records {
    /// The workspace that a request means, among those that its actor manages.
    pub(crate) async fn managed_workspace(&self, actor: &Actor, name: &str) -> Result<Workspace> {
        self.find_workspace(name, |workspace| actor.manages(workspace)).await
    }
}
