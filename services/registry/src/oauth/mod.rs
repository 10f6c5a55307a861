//! The OAuth 2.1 authorization server. Every step's state is in the database, and every secret there is hashed.

mod authorization;
mod clients;
mod exchange;
mod fetch;
mod grants;
mod parameters;
mod redirects;

use std::sync::Arc;

use tonic::{Request, Response};
use toolgate_proto::{self as pb, oauth_service_server::OauthService};

pub use self::{
    fetch::{Document, Documents},
    redirects::Redirects,
};
use crate::{Registry, rpc::Answer};

pub struct OauthSettings {
    pub redirects: Redirects,
    pub documents: Arc<dyn Documents>,
    /// How many clients are kept that nobody has consented to.
    pub unused_clients: u32,
}

impl Default for OauthSettings {
    fn default() -> Self {
        Self {
            redirects: Redirects::default(),
            documents: Arc::new(fetch::PublicWeb::default()),
            unused_clients: 10_000,
        }
    }
}

#[async_trait::async_trait]
impl OauthService for Registry {
    async fn register_client(&self, request: Request<pb::RegisterClientRequest>) -> Answer<pb::RegisterClientResponse> {
        let records = self.records.clone();
        self.see_through(async move { records.register_client(request.into_inner()).await }).await
    }

    async fn review_authorization(
        &self,
        request: Request<pb::ReviewAuthorizationRequest>,
    ) -> Answer<pb::ReviewAuthorizationResponse> {
        let (person, message) = self.session(request).await?;
        let outcome = self.records.review_authorization(&person, message.authorization.unwrap_or_default()).await?;
        Ok(Response::new(pb::ReviewAuthorizationResponse { outcome: Some(outcome) }))
    }

    async fn decide_authorization(
        &self,
        request: Request<pb::DecideAuthorizationRequest>,
    ) -> Answer<pb::DecideAuthorizationResponse> {
        let (person, message) = self.session(request).await?;
        let redirect_url = self.records.decide_authorization(&person, message).await?;
        Ok(Response::new(pb::DecideAuthorizationResponse { redirect_url }))
    }

    async fn issue_tokens(&self, request: Request<pb::IssueTokensRequest>) -> Answer<pb::IssueTokensResponse> {
        let records = self.records.clone();
        self.see_through(async move { records.issue_tokens(&request.get_ref().form).await }).await
    }

    async fn revoke_grant(&self, request: Request<pb::RevokeGrantRequest>) -> Answer<pb::RevokeGrantResponse> {
        let records = self.records.clone();
        self.see_through(async move { records.revoke_for_client(&request.get_ref().form).await }).await
    }
}
