//! The gRPC methods: each checks its caller and hands the message to its subject's module.

use std::sync::Arc;

use tokio::time::timeout;
use tonic::{Request, Response, Status};
use toolgate_proto::{self as pb, registry_service_server::RegistryService};
use toolgate_telemetry::trace::InTrace;

use crate::{
    CHANGE_PATIENCE, Records, Registry,
    actor::Actor,
    failure::{Failure, Result},
};

pub(crate) type Answer<T> = Result<Response<T>, Status>;

impl Registry {
    /// Makes a change for the operator.
    pub(crate) async fn carry_out<M, T, F>(
        &self,
        request: Request<M>,
        change: impl FnOnce(Arc<Records>, Actor, M) -> F,
    ) -> Answer<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (actor, message) = self.authorize(request)?;
        self.see_through(change(self.records.clone(), actor, message)).await
    }

    /// Runs a change in a task of its own, so that a caller who hangs up does not cancel a stop.
    pub(crate) async fn see_through<T: Send + 'static>(
        &self,
        change: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Answer<T> {
        let late = |_| Status::unavailable("the registry's database did not answer in time; try the change again");
        let task = self.tasks.spawn(
            async move { Ok(Response::new(timeout(CHANGE_PATIENCE, change).await.map_err(late)??)) }
                .with_current_context(),
        );
        task.await.map_err(Failure::from)?
    }
}

#[async_trait::async_trait]
impl RegistryService for Registry {
    async fn apply_manifest(&self, request: Request<pb::ApplyManifestRequest>) -> Answer<pb::ApplyManifestResponse> {
        self.carry_out(request, async |records, actor, message| records.apply(&actor, message).await).await
    }

    async fn list_workspaces(&self, request: Request<pb::ListWorkspacesRequest>) -> Answer<pb::ListWorkspacesResponse> {
        let (actor, _) = self.authorize(request)?;
        Ok(Response::new(self.records.list_workspaces(&actor).await?))
    }

    async fn remove_workspace(
        &self,
        request: Request<pb::RemoveWorkspaceRequest>,
    ) -> Answer<pb::RemoveWorkspaceResponse> {
        self.carry_out(request, async |records, actor, message| records.remove_workspace(&actor, message).await).await
    }

    async fn set_read_only(&self, request: Request<pb::SetReadOnlyRequest>) -> Answer<pb::SetReadOnlyResponse> {
        let (records, (actor, message)) = (self.records.clone(), self.authorize_admin(request).await?);
        self.see_through(async move { records.set_read_only(&actor, message).await }).await
    }

    async fn list_tool_switches(
        &self,
        request: Request<pb::ListToolSwitchesRequest>,
    ) -> Answer<pb::ListToolSwitchesResponse> {
        let (actor, message) = self.authorize_admin(request).await?;
        Ok(Response::new(self.records.list_tool_switches(&actor, message).await?))
    }

    async fn set_tool_switches(
        &self,
        request: Request<pb::SetToolSwitchesRequest>,
    ) -> Answer<pb::SetToolSwitchesResponse> {
        let (records, (actor, message)) = (self.records.clone(), self.authorize_admin(request).await?);
        self.see_through(async move { records.set_tool_switches(&actor, message).await }).await
    }

    async fn add_user(&self, request: Request<pb::AddUserRequest>) -> Answer<pb::AddUserResponse> {
        self.carry_out(request, async |records, actor, message| records.add_user(&actor, message).await).await
    }

    async fn list_users(&self, request: Request<pb::ListUsersRequest>) -> Answer<pb::ListUsersResponse> {
        let (actor, message) = self.authorize_admin(request).await?;
        Ok(Response::new(self.records.list_users(&actor, message).await?))
    }

    async fn set_user_disabled(
        &self,
        request: Request<pb::SetUserDisabledRequest>,
    ) -> Answer<pb::SetUserDisabledResponse> {
        self.carry_out(request, async |records, actor, message| records.set_user_disabled(&actor, message).await).await
    }

    async fn set_user_role(&self, request: Request<pb::SetUserRoleRequest>) -> Answer<pb::SetUserRoleResponse> {
        self.carry_out(request, async |records, actor, message| records.set_user_role(&actor, message).await).await
    }

    async fn set_credential(&self, request: Request<pb::SetCredentialRequest>) -> Answer<pb::SetCredentialResponse> {
        self.carry_out(request, async |records, actor, message| records.set_credential(&actor, message).await).await
    }

    async fn remove_credential(
        &self,
        request: Request<pb::RemoveCredentialRequest>,
    ) -> Answer<pb::RemoveCredentialResponse> {
        self.carry_out(request, async |records, actor, message| records.remove_credential(&actor, message).await).await
    }

    async fn create_token(&self, request: Request<pb::CreateTokenRequest>) -> Answer<pb::CreateTokenResponse> {
        let (records, (actor, message)) = (self.records.clone(), self.authorize_admin(request).await?);
        self.see_through(async move { records.create_token(&actor, message).await }).await
    }

    async fn list_tokens(&self, request: Request<pb::ListTokensRequest>) -> Answer<pb::ListTokensResponse> {
        let (actor, message) = self.authorize_admin(request).await?;
        Ok(Response::new(self.records.list_tokens(&actor, message).await?))
    }

    async fn revoke_token(&self, request: Request<pb::RevokeTokenRequest>) -> Answer<pb::RevokeTokenResponse> {
        let (records, (actor, message)) = (self.records.clone(), self.authorize_admin(request).await?);
        self.see_through(async move { records.revoke_token(&actor, message).await }).await
    }

    async fn set_user_subject(
        &self,
        request: Request<pb::SetUserSubjectRequest>,
    ) -> Answer<pb::SetUserSubjectResponse> {
        self.carry_out(request, async |records, actor, message| records.set_user_subject(&actor, message).await).await
    }

    async fn list_own_connections(
        &self,
        request: Request<pb::ListOwnConnectionsRequest>,
    ) -> Answer<pb::ListOwnConnectionsResponse> {
        let (caller, message) = self.session(request).await?;
        Ok(Response::new(self.records.list_own_connections(&caller, message).await?))
    }

    async fn revoke_own_connection(
        &self,
        request: Request<pb::RevokeOwnConnectionRequest>,
    ) -> Answer<pb::RevokeOwnConnectionResponse> {
        let (records, (caller, message)) = (self.records.clone(), self.session(request).await?);
        self.see_through(async move { records.revoke_own_connection(&caller, message).await }).await
    }

    async fn list_own_credentials(
        &self,
        request: Request<pb::ListOwnCredentialsRequest>,
    ) -> Answer<pb::ListOwnCredentialsResponse> {
        let (caller, _) = self.session(request).await?;
        Ok(Response::new(self.records.list_own_credentials(&caller).await?))
    }

    async fn set_own_credential(
        &self,
        request: Request<pb::SetOwnCredentialRequest>,
    ) -> Answer<pb::SetOwnCredentialResponse> {
        let (records, (caller, message)) = (self.records.clone(), self.session(request).await?);
        self.see_through(async move { records.set_own_credential(&caller, message).await }).await
    }

    async fn resolve_token(&self, request: Request<pb::ResolveTokenRequest>) -> Answer<pb::ResolveTokenResponse> {
        Ok(Response::new(self.records.resolve_token(self.service.admit(request)?).await?))
    }

    async fn resolve_user(&self, request: Request<pb::ResolveUserRequest>) -> Answer<pb::ResolveUserResponse> {
        Ok(Response::new(self.records.resolve_user(self.service.admit(request)?).await?))
    }

    async fn get_catalog(&self, request: Request<pb::GetCatalogRequest>) -> Answer<pb::GetCatalogResponse> {
        Ok(Response::new(self.records.get_catalog(self.service.admit(request)?).await?))
    }

    async fn trip_tool(&self, request: Request<pb::TripToolRequest>) -> Answer<pb::TripToolResponse> {
        let (records, message) = (self.records.clone(), self.service.admit(request)?);
        self.see_through(async move { records.trip_tool(message).await }).await
    }

    async fn get_keyring(&self, request: Request<pb::GetKeyringRequest>) -> Answer<pb::GetKeyringResponse> {
        if !self.operator.is_on(&request) {
            self.service.admit(request)?;
        }
        Ok(Response::new(self.records.get_keyring().await?))
    }

    async fn reseal_keyring(&self, request: Request<pb::ResealKeyringRequest>) -> Answer<pb::ResealKeyringResponse> {
        self.carry_out(request, async |records, actor, message| records.reseal(&actor, message).await).await
    }
}
