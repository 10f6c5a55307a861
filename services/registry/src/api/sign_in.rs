//! The methods of `SignInService`.

use tonic::{Request, Response};
use toolgate_domain::Scope;
use toolgate_proto::{self as pb, bearer_token, sign_in_service_server::SignInService};

use super::{
    Answer,
    requests::{self, Lifetime},
    responses::{finished_sign_in, list},
};
use crate::{
    db::{Page, PageRequest},
    keys::KeyKind,
    people::IssuedToken,
    service::Registry,
    sign_in::Callback,
};

#[async_trait::async_trait]
impl SignInService for Registry {
    async fn get_sign_in_methods(
        &self,
        _: Request<pb::GetSignInMethodsRequest>,
    ) -> Answer<pb::GetSignInMethodsResponse> {
        Ok(Response::new(pb::GetSignInMethodsResponse { provider: self.sign_in.has_provider() }))
    }

    async fn begin_sign_in(&self, request: Request<pb::BeginSignInRequest>) -> Answer<pb::BeginSignInResponse> {
        let pb::BeginSignInRequest { client_address, browser_secret, next } = request.into_inner();
        let url = self.sign_in.begin(&client_address, &browser_secret, &next).await?;
        Ok(Response::new(pb::BeginSignInResponse { authorization_url: url.into() }))
    }

    async fn finish_sign_in(&self, request: Request<pb::FinishSignInRequest>) -> Answer<pb::FinishSignInResponse> {
        let pb::FinishSignInRequest { client_address, browser_secret, state, code, issuer, error } =
            request.into_inner();
        let callback = Callback { state, code, issuer, error };
        let sign_in = self.sign_in.clone();
        let change = async move { sign_in.finish(&client_address, &browser_secret, callback).await };
        let (outcome, next) = self.run_change(change).await?;
        Ok(Response::new(finished_sign_in(outcome, next)))
    }

    async fn create_sign_in_link(
        &self,
        request: Request<pb::CreateSignInLinkRequest>,
    ) -> Answer<pb::CreateSignInLinkResponse> {
        let (actor, pb::CreateSignInLinkRequest { workspace, user, lifetime_seconds }) =
            self.authorize_operator(request)?;
        let lifetime = Lifetime::SIGN_IN_LINK.parse(lifetime_seconds)?;
        let sign_in = self.sign_in.clone();
        let change = async move { sign_in.create_link(&actor, &workspace, &user, lifetime).await };
        let (url, expiry) = self.run_change(change).await?;
        Ok(Response::new(pb::CreateSignInLinkResponse { url, expire_time: Some(expiry.into()) }))
    }

    async fn redeem_sign_in_link(
        &self,
        request: Request<pb::RedeemSignInLinkRequest>,
    ) -> Answer<pb::RedeemSignInLinkResponse> {
        let pb::RedeemSignInLinkRequest { client_address, code, request_id } = request.into_inner();
        let sign_in = self.sign_in.clone();
        let session =
            self.run_change(async move { sign_in.redeem_link(&client_address, &code, &request_id).await }).await?;
        Ok(Response::new(pb::RedeemSignInLinkResponse { session: Some(session.into()) }))
    }

    async fn get_session(&self, request: Request<pb::GetSessionRequest>) -> Answer<pb::GetSessionResponse> {
        let (session, _) = self.session(request).await?;
        let workspaces = self.sign_in.session_workspaces(&session).await?;
        let read_only = self.state.find_workspace(&session.person.workspace, |_| true).await?.read_only;
        Ok(Response::new(pb::GetSessionResponse { caller: Some(session.into()), workspaces, read_only }))
    }

    async fn sign_out(&self, request: Request<pb::SignOutRequest>) -> Answer<pb::SignOutResponse> {
        let (session, _) = self.session(request).await?;
        let sign_in = self.sign_in.clone();
        self.run_change(async move { sign_in.sign_out(&session).await }).await?;
        Ok(Response::new(pb::SignOutResponse {}))
    }

    async fn create_app_key(&self, request: Request<pb::CreateAppKeyRequest>) -> Answer<pb::CreateAppKeyResponse> {
        let (actor, pb::CreateAppKeyRequest { workspace, label }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let change = async move { state.create_key(KeyKind::APP, &actor, &workspace, &label).await };
        let (key, secret) = self.run_change(change).await?;
        Ok(Response::new(pb::CreateAppKeyResponse { app_key: Some(key.into()), secret }))
    }

    async fn list_app_keys(&self, request: Request<pb::ListAppKeysRequest>) -> Answer<pb::ListAppKeysResponse> {
        let (actor, pb::ListAppKeysRequest { workspace, page_size, page_token }) = self.authorize_operator(request)?;
        let page = PageRequest::new(page_size, &page_token)?;
        let Page { items, next_token } = self.state.list_keys(KeyKind::APP, &actor, &workspace, page).await?;
        Ok(Response::new(pb::ListAppKeysResponse { app_keys: list(items), next_page_token: next_token }))
    }

    async fn revoke_app_key(&self, request: Request<pb::RevokeAppKeyRequest>) -> Answer<pb::RevokeAppKeyResponse> {
        let (actor, pb::RevokeAppKeyRequest { workspace, id }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let key =
            self.run_switch(true, async move { state.revoke_key(KeyKind::APP, &actor, &workspace, &id).await }).await?;
        Ok(Response::new(pb::RevokeAppKeyResponse { app_key: Some(key.into()) }))
    }

    async fn mint_assistant_token(
        &self,
        request: Request<pb::MintAssistantTokenRequest>,
    ) -> Answer<pb::MintAssistantTokenResponse> {
        let key = self.state.live_key(KeyKind::APP, bearer_token(&request).unwrap_or_default()).await?;
        let pb::MintAssistantTokenRequest { user, scope, lifetime_seconds } = request.into_inner();
        let lifetime = Lifetime::MINTED_TOKEN.parse(lifetime_seconds)?;
        let scope = requests::optional_scope(scope)?.unwrap_or(Scope::Full);
        let sign_in = self.sign_in.clone();
        let change = async move { sign_in.mint(&key, &user, scope, lifetime).await };
        let IssuedToken { token, secret, user_is_admin } = self.run_change(change).await?;
        let expire_time = Some(token.expires_at.into());
        Ok(Response::new(pb::MintAssistantTokenResponse { token: secret, expire_time, user_is_admin }))
    }
}
