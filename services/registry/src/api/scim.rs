//! The methods of `ScimService`.

use tonic::{Request, Response};
use toolgate_proto::{self as pb, bearer_token, scim_service_server::ScimService};

use super::{Answer, responses::list};
use crate::{
    db::{Page, PageRequest},
    keys::KeyKind,
    scim::{ScimRequest, ScimResponse},
    service::Registry,
};

#[async_trait::async_trait]
impl ScimService for Registry {
    async fn create_scim_key(&self, request: Request<pb::CreateScimKeyRequest>) -> Answer<pb::CreateScimKeyResponse> {
        let (actor, pb::CreateScimKeyRequest { workspace, label }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let change = async move { state.create_key(KeyKind::SCIM, &actor, &workspace, &label).await };
        let (key, secret) = self.run_change(change).await?;
        Ok(Response::new(pb::CreateScimKeyResponse { scim_key: Some(key.into()), secret, url: self.scim.url.clone() }))
    }

    async fn list_scim_keys(&self, request: Request<pb::ListScimKeysRequest>) -> Answer<pb::ListScimKeysResponse> {
        let (actor, pb::ListScimKeysRequest { workspace, page_size, page_token }) = self.authorize_operator(request)?;
        let page = PageRequest::new(page_size, &page_token)?;
        let Page { items, next_token } = self.state.list_keys(KeyKind::SCIM, &actor, &workspace, page).await?;
        Ok(Response::new(pb::ListScimKeysResponse { scim_keys: list(items), next_page_token: next_token }))
    }

    async fn revoke_scim_key(&self, request: Request<pb::RevokeScimKeyRequest>) -> Answer<pb::RevokeScimKeyResponse> {
        let (actor, pb::RevokeScimKeyRequest { workspace, id }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let change = async move { state.revoke_key(KeyKind::SCIM, &actor, &workspace, &id).await };
        Ok(Response::new(pb::RevokeScimKeyResponse { scim_key: Some(self.run_switch(true, change).await?.into()) }))
    }

    async fn check_scim_key(&self, request: Request<pb::CheckScimKeyRequest>) -> Answer<pb::CheckScimKeyResponse> {
        let key = self.state.live_key(KeyKind::SCIM, bearer_token(&request).unwrap_or_default()).await?;
        Ok(Response::new(pb::CheckScimKeyResponse { workspace: key.workspace }))
    }

    async fn provision(&self, request: Request<pb::ProvisionRequest>) -> Answer<pb::ProvisionResponse> {
        let key = self.state.live_key(KeyKind::SCIM, bearer_token(&request).unwrap_or_default()).await?;
        let pb::ProvisionRequest { method, path, query, body } = request.into_inner();
        let (scim, request) = (self.scim.clone(), ScimRequest { method, path, query, body });
        let ScimResponse { status, body, location } =
            self.run_change(async move { scim.answer(&key.workspace, &request).await }).await?;
        Ok(Response::new(pb::ProvisionResponse { status: status.into(), body_json: body, location }))
    }
}
