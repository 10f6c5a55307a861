//! Who may manage the registry, and which workspaces they reach.

use tonic::{Request, Status};
use toolgate_proto::{Caller, Workspace, bearer_token};

use crate::{Records, Registry, failure::Result};

/// The authenticated caller of a management method.
pub(crate) enum Actor {
    Operator,
    /// Gating, which can only switch a tool off.
    Gate,
    /// The authorization server, which can only end a grant.
    Oauth,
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
            Self::Person { user, .. } => user,
        }
    }

    pub(crate) fn manages(&self, workspace: &str) -> bool {
        match self {
            Self::Operator | Self::Gate | Self::Oauth => true,
            Self::Person { workspace: own, .. } => own == workspace,
        }
    }
}

impl From<&Caller> for Actor {
    fn from(caller: &Caller) -> Self {
        Self::Person { workspace: caller.workspace.clone(), user: caller.user.clone() }
    }
}

/// Every method that manages anything gets its message from one of these.
impl Registry {
    pub(crate) fn authorize<T>(&self, request: Request<T>) -> Result<(Actor, T)> {
        Ok((Actor::Operator, self.operator.admit(request)?))
    }

    /// Admits the operator, or an administrator's session.
    pub(crate) async fn authorize_admin<T>(&self, request: Request<T>) -> Result<(Actor, T)> {
        if self.operator.is_on(&request) {
            return self.authorize(request);
        }
        let refusal = "this method takes the operator token (TOOLGATE_OPERATOR_TOKEN), or an administrator's session";
        let (caller, message) = self.session_or(request, refusal).await?;
        if !caller.admin {
            return Err(Status::permission_denied("only an administrator can do this").into());
        }
        Ok((Actor::from(&caller), message))
    }

    /// Admits anyone's live session, and no other kind of token.
    pub(crate) async fn session<T>(&self, request: Request<T>) -> Result<(Caller, T)> {
        self.session_or(request, "this method takes a live session; sign in to the console").await
    }

    async fn session_or<T>(&self, request: Request<T>, refusal: &str) -> Result<(Caller, T)> {
        let bearer = bearer_token(&request).unwrap_or_default().to_owned();
        let caller = self.records.session_holder(&bearer).await?;
        Ok((caller.ok_or_else(|| Status::unauthenticated(refusal))?, request.into_inner()))
    }
}

impl Records {
    /// The workspace that a request means, among those that its actor manages.
    pub(crate) async fn managed_workspace(&self, actor: &Actor, name: &str) -> Result<Workspace> {
        self.find_workspace(name, |workspace| actor.manages(workspace)).await
    }
}
