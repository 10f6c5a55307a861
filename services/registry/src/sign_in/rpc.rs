//! The methods of `SignInService`: each checks its caller and hands the message on.

use tonic::{Request, Response};
use toolgate_proto::{self as pb, bearer_token, sign_in_service_server::SignInService};

use crate::{Registry, rpc::Answer};

#[async_trait::async_trait]
impl SignInService for Registry {
    async fn get_sign_in_methods(
        &self,
        _: Request<pb::GetSignInMethodsRequest>,
    ) -> Answer<pb::GetSignInMethodsResponse> {
        Ok(Response::new(pb::GetSignInMethodsResponse { provider: self.records.provider.is_some() }))
    }

    async fn begin_sign_in(&self, request: Request<pb::BeginSignInRequest>) -> Answer<pb::BeginSignInResponse> {
        Ok(Response::new(self.records.begin_sign_in(request.into_inner()).await?))
    }

    async fn finish_sign_in(&self, request: Request<pb::FinishSignInRequest>) -> Answer<pb::FinishSignInResponse> {
        let records = self.records.clone();
        self.see_through(async move { records.finish_sign_in(request.into_inner()).await }).await
    }

    async fn create_sign_in_link(
        &self,
        request: Request<pb::CreateSignInLinkRequest>,
    ) -> Answer<pb::CreateSignInLinkResponse> {
        self.carry_out(request, async |records, actor, message| records.create_link(&actor, message).await).await
    }

    async fn redeem_sign_in_link(
        &self,
        request: Request<pb::RedeemSignInLinkRequest>,
    ) -> Answer<pb::RedeemSignInLinkResponse> {
        let records = self.records.clone();
        self.see_through(async move { records.redeem_link(request.into_inner()).await }).await
    }

    async fn get_session(&self, request: Request<pb::GetSessionRequest>) -> Answer<pb::GetSessionResponse> {
        let (caller, _) = self.session(request).await?;
        Ok(Response::new(self.records.get_session(caller).await?))
    }

    async fn sign_out(&self, request: Request<pb::SignOutRequest>) -> Answer<pb::SignOutResponse> {
        let (records, (caller, _)) = (self.records.clone(), self.session(request).await?);
        self.see_through(async move { records.sign_out(&caller).await }).await
    }

    async fn create_app_key(&self, request: Request<pb::CreateAppKeyRequest>) -> Answer<pb::CreateAppKeyResponse> {
        self.carry_out(request, async |records, actor, message| records.create_app_key(&actor, message).await).await
    }

    async fn list_app_keys(&self, request: Request<pb::ListAppKeysRequest>) -> Answer<pb::ListAppKeysResponse> {
        let (actor, message) = self.authorize(request)?;
        Ok(Response::new(self.records.list_app_keys(&actor, message).await?))
    }

    async fn revoke_app_key(&self, request: Request<pb::RevokeAppKeyRequest>) -> Answer<pb::RevokeAppKeyResponse> {
        self.carry_out(request, async |records, actor, message| records.revoke_app_key(&actor, message).await).await
    }

    async fn mint_assistant_token(
        &self,
        request: Request<pb::MintAssistantTokenRequest>,
    ) -> Answer<pb::MintAssistantTokenResponse> {
        let records = self.records.clone();
        let key = records.live_app_key(bearer_token(&request).unwrap_or_default()).await?;
        self.see_through(async move { records.mint(&key, request.into_inner()).await }).await
    }
}
