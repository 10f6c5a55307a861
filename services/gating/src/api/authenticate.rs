//! Step 0: finds the caller behind a request's token.

use std::sync::Arc;

use tokio::time::Instant;
use tonic::{Request, Status};
use toolgate_domain::{Surface, TokenKind};
use toolgate_ids::USER_TOKEN_PREFIX;
use toolgate_policy::{Refusal, admit_to_surface};
use toolgate_proto::{bearer_token, was_sent_elsewhere};

use super::convert::status;
use crate::{
    Gate,
    callers::CallerContext,
    peers::{ask, service_deadline},
};

/// Why a request has no caller.
pub(super) enum NoCaller {
    /// Holds the link to the page that lists a person's tokens.
    BadToken(String),
    OtherResource,
    Unavailable(Refusal),
}

impl From<NoCaller> for Status {
    fn from(why: NoCaller) -> Self {
        match why {
            NoCaller::BadToken(page) => Self::unauthenticated(format!(
                "the token is missing, unknown, expired, revoked or made for another surface, or its user is \
                 disabled or has to sign in again. Connect the client again, or ask an administrator for a new token; \
                 the person's own are listed at {page}"
            )),
            NoCaller::OtherResource => {
                Self::unauthenticated("this access token was issued for another MCP address; connect again")
            }
            NoCaller::Unavailable(refusal) => status(refusal),
        }
    }
}

impl Gate {
    /// With `only`, a token for another surface is refused.
    pub(super) async fn authenticate<T>(
        &self,
        request: &Request<T>,
        only: Option<Surface>,
        deadline: Instant,
    ) -> Result<Arc<CallerContext>, NoCaller> {
        let bad_token = || NoCaller::BadToken(self.pipeline.pages("", "").link("connections"));
        let token = bearer_token(request).filter(|token| token.starts_with(USER_TOKEN_PREFIX));
        let found = ask("registry", deadline, self.pipeline.directory.by_token(token.ok_or_else(bad_token)?)).await;
        let fits = |context: &Arc<CallerContext>| only.is_none_or(|only| only == context.caller.surface);
        let context = found.map_err(NoCaller::Unavailable)?.filter(fits).ok_or_else(bad_token)?;
        match &context.token.resource {
            Some(resource) if was_sent_elsewhere(request, resource) => Err(NoCaller::OtherResource),
            _ => Ok(context),
        }
    }

    /// Also applies the limit on requests other than calls. `call_tool` has step 1 instead.
    pub(super) async fn authenticate_limited<T>(
        &self,
        request: &Request<T>,
        only: Option<Surface>,
    ) -> Result<Arc<CallerContext>, Status> {
        let context = self.authenticate(request, only, service_deadline()).await?;
        let calls_per_minute = context.catalog().definitions.limits.calls_per_minute;
        self.other_requests.admit(context.token.id, calls_per_minute).map_err(status)?;
        Ok(context)
    }

    /// An administrator with an assistant token or a session. No token that an MCP client holds passes.
    pub(super) async fn authenticate_administrator<T>(
        &self,
        request: &Request<T>,
    ) -> Result<Arc<CallerContext>, Status> {
        let context = self.authenticate_limited(request, Some(Surface::Assistant)).await?;
        admit_to_surface(&context.caller).map_err(status)?;
        Ok(context)
    }

    /// Anyone who is signed in to the console.
    pub(super) async fn authenticate_session<T>(&self, request: &Request<T>) -> Result<Arc<CallerContext>, Status> {
        let context = self.authenticate_limited(request, Some(Surface::Assistant)).await?;
        let is_session = context.token.kind == TokenKind::Session;
        is_session
            .then_some(context)
            .ok_or_else(|| Status::unauthenticated("this method takes a session; sign in to the console"))
    }

    /// Whoever may see and decide their own parked calls: an administrator as above, or anyone in the console.
    pub(super) async fn authenticate_approver<T>(&self, request: &Request<T>) -> Result<Arc<CallerContext>, Status> {
        let context = self.authenticate_limited(request, Some(Surface::Assistant)).await?;
        if context.token.kind != TokenKind::Session {
            admit_to_surface(&context.caller).map_err(status)?;
        }
        Ok(context)
    }
}
