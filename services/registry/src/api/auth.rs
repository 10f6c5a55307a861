//! Authenticates a request. Every method that manages anything gets its message from one of these functions.

use tonic::{Request, Status};
use toolgate_proto::bearer_token;

use crate::{actor::Actor, failure::Result, people::Session, service::Registry};

impl Registry {
    pub(super) fn authorize_operator<T>(&self, request: Request<T>) -> Result<(Actor, T)> {
        Ok((Actor::Operator, self.operator.admit(request)?))
    }

    /// Admits the operator, or an administrator's session.
    pub(super) async fn authorize_admin<T>(&self, request: Request<T>) -> Result<(Actor, T)> {
        if self.operator.is_on(&request) {
            return self.authorize_operator(request);
        }
        let refusal = "this method takes the operator token (TOOLGATE_OPERATOR_TOKEN), or an administrator's session";
        let (session, message) = self.session_or(request, refusal).await?;
        if !session.role.admin {
            return Err(Status::permission_denied("only an administrator can do this").into());
        }
        Ok((Actor::from(&session.person), message))
    }

    /// Admits anyone's live session, and no other kind of token.
    pub(super) async fn session<T>(&self, request: Request<T>) -> Result<(Session, T)> {
        self.session_or(request, "this method takes a live session; sign in to the console").await
    }

    async fn session_or<T>(&self, request: Request<T>, refusal: &str) -> Result<(Session, T)> {
        let bearer = bearer_token(&request).unwrap_or_default().to_owned();
        let session = self.state.find_session(&bearer).await?;
        Ok((session.ok_or_else(|| Status::unauthenticated(refusal))?, request.into_inner()))
    }
}
