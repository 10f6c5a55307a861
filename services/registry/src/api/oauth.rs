//! The methods of `OauthService`.

use tonic::{Request, Response};
use toolgate_proto::{self as pb, oauth_service_server::OauthService};

use super::{Answer, requests};
use crate::service::Registry;

#[async_trait::async_trait]
impl OauthService for Registry {
    async fn register_client(&self, request: Request<pb::RegisterClientRequest>) -> Answer<pb::RegisterClientResponse> {
        let pb::RegisterClientRequest { client_address, metadata_json } = request.into_inner();
        let oauth = self.oauth.clone();
        let change = async move { oauth.register_client(&client_address, &metadata_json).await };
        let client = self.run_change(change).await?;
        Ok(Response::new(client.into()))
    }

    async fn review_authorization(
        &self,
        request: Request<pb::ReviewAuthorizationRequest>,
    ) -> Answer<pb::ReviewAuthorizationResponse> {
        let (session, pb::ReviewAuthorizationRequest { authorization }) = self.session(request).await?;
        let review = self.oauth.review_authorization(&session.person, authorization.unwrap_or_default().into()).await?;
        Ok(Response::new(pb::ReviewAuthorizationResponse { outcome: Some(review.into()) }))
    }

    async fn decide_authorization(
        &self,
        request: Request<pb::DecideAuthorizationRequest>,
    ) -> Answer<pb::DecideAuthorizationResponse> {
        let (session, pb::DecideAuthorizationRequest { authorization, scope }) = self.session(request).await?;
        let (asked, granted) = (authorization.unwrap_or_default().into(), requests::optional_scope(scope)?);
        granted.iter().try_for_each(|scope| session.require_scope(*scope))?;
        let redirect_url = self.oauth.decide_authorization(&session.person, asked, granted).await?;
        Ok(Response::new(pb::DecideAuthorizationResponse { redirect_url }))
    }

    async fn issue_tokens(&self, request: Request<pb::IssueTokensRequest>) -> Answer<pb::IssueTokensResponse> {
        let pb::IssueTokensRequest { form } = request.into_inner();
        let oauth = self.oauth.clone();
        let tokens = self.run_change(async move { oauth.issue_tokens(&form).await }).await?;
        Ok(Response::new(tokens.into()))
    }

    async fn revoke_grant(&self, request: Request<pb::RevokeGrantRequest>) -> Answer<pb::RevokeGrantResponse> {
        let pb::RevokeGrantRequest { form } = request.into_inner();
        let oauth = self.oauth.clone();
        self.run_change(async move { oauth.revoke_for_client(&form).await }).await?;
        Ok(Response::new(pb::RevokeGrantResponse {}))
    }
}
