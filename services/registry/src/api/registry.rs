//! The methods of `RegistryService`.

use tonic::{Request, Response, Status};
use toolgate_keys::Resealed;
use toolgate_proto::{self as pb, registry_service_server::RegistryService};

use super::{Answer, requests, responses::list};
use crate::{
    actor::Actor,
    catalog::Mode,
    db::{Page, PageRequest},
    installation::BY_OPERATOR,
    lease::LEASE_MS,
    names::{check_text, check_user_name},
    people::{
        Exposure, Holder, IssuedToken, NewUser, Pasted, SealedCredential, TokenFilter, TokenRequest, revoked_token,
        unknown_connection, unknown_token,
    },
    service::Registry,
};

impl Registry {
    async fn apply(&self, actor: Actor, manifest: String, mode: Mode) -> Result<pb::ApplyManifestResponse, Status> {
        let state = self.state.clone();
        let mut report = self.run_change(async move { state.apply(&actor, manifest, mode).await }).await?;
        if report.has_sign_up && !self.sign_in.has_provider() {
            report.remarks.push("nobody can sign up until the registry has TOOLGATE_OIDC_ISSUER".into());
        }
        Ok(report.into())
    }
}

#[async_trait::async_trait]
impl RegistryService for Registry {
    async fn apply_manifest(&self, request: Request<pb::ApplyManifestRequest>) -> Answer<pb::ApplyManifestResponse> {
        let (actor, pb::ApplyManifestRequest { manifest }) = self.authorize_operator(request)?;
        Ok(Response::new(self.apply(actor, manifest, Mode::Apply).await?))
    }

    async fn plan_manifest(&self, request: Request<pb::PlanManifestRequest>) -> Answer<pb::PlanManifestResponse> {
        let (actor, pb::PlanManifestRequest { manifest }) = self.authorize_operator(request)?;
        Ok(Response::new(pb::PlanManifestResponse { changes: Some(self.apply(actor, manifest, Mode::DryRun).await?) }))
    }

    async fn list_workspaces(&self, request: Request<pb::ListWorkspacesRequest>) -> Answer<pb::ListWorkspacesResponse> {
        let (actor, _) = self.authorize_operator(request)?;
        Ok(Response::new(pb::ListWorkspacesResponse { workspaces: list(self.state.list_workspaces(&actor).await?) }))
    }

    async fn remove_workspace(
        &self,
        request: Request<pb::RemoveWorkspaceRequest>,
    ) -> Answer<pb::RemoveWorkspaceResponse> {
        let (actor, pb::RemoveWorkspaceRequest { name }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        self.run_change(async move { state.remove_workspace(&actor, &name).await }).await?;
        Ok(Response::new(pb::RemoveWorkspaceResponse {}))
    }

    async fn set_read_only(&self, request: Request<pb::SetReadOnlyRequest>) -> Answer<pb::SetReadOnlyResponse> {
        let (actor, pb::SetReadOnlyRequest { workspace, read_only }) = self.authorize_admin(request).await?;
        let state = self.state.clone();
        let workspace =
            self.run_switch(read_only, async move { state.set_read_only(&actor, &workspace, read_only).await }).await?;
        Ok(Response::new(pb::SetReadOnlyResponse { workspace: Some(workspace.into()) }))
    }

    async fn list_tool_switches(
        &self,
        request: Request<pb::ListToolSwitchesRequest>,
    ) -> Answer<pb::ListToolSwitchesResponse> {
        let (actor, pb::ListToolSwitchesRequest { workspace }) = self.authorize_admin(request).await?;
        let (workspace, tools) = self.state.list_tool_switches(&actor, &workspace).await?;
        Ok(Response::new(pb::ListToolSwitchesResponse { workspace: Some(workspace.into()), tools }))
    }

    async fn set_tool_switches(
        &self,
        request: Request<pb::SetToolSwitchesRequest>,
    ) -> Answer<pb::SetToolSwitchesResponse> {
        let (actor, pb::SetToolSwitchesRequest { workspace, names, enabled }) = self.authorize_admin(request).await?;
        let state = self.state.clone();
        let change = async move { state.set_tool_switches(&actor, &workspace, names, enabled).await };
        let changed = self.run_switch(!enabled, change).await?;
        Ok(Response::new(pb::SetToolSwitchesResponse { changed }))
    }

    async fn pause(&self, request: Request<pb::PauseRequest>) -> Answer<pb::PauseResponse> {
        let ((actor, _), state) = (self.authorize_operator(request)?, self.state.clone());
        self.run_switch(true, async move { state.pause(&actor, BY_OPERATOR).await }).await?;
        Ok(Response::new(pb::PauseResponse {}))
    }

    async fn resume(&self, request: Request<pb::ResumeRequest>) -> Answer<pb::ResumeResponse> {
        let ((actor, pb::ResumeRequest { keep_tokens }), state) =
            (self.authorize_operator(request)?, self.state.clone());
        let cause = self.run_change(async move { state.resume(&actor, keep_tokens).await }).await?;
        Ok(Response::new(pb::ResumeResponse { cause }))
    }

    async fn add_user(&self, request: Request<pb::AddUserRequest>) -> Answer<pb::AddUserResponse> {
        let (actor, pb::AddUserRequest { workspace, name, admin, subject, groups, owner }) =
            self.authorize_operator(request)?;
        check_user_name(&name)?;
        let (subject, owner) = (self.sign_in.subject(subject)?, Some(owner).filter(|owner| !owner.is_empty()));
        let (state, new) = (self.state.clone(), NewUser { name, admin, subject, groups, owner });
        let user = self.run_change(async move { state.add_user(&actor, &workspace, new).await }).await?;
        Ok(Response::new(pb::AddUserResponse { user: Some(user.into()) }))
    }

    async fn remove_user(&self, request: Request<pb::RemoveUserRequest>) -> Answer<pb::RemoveUserResponse> {
        let (actor, pb::RemoveUserRequest { workspace, name }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        self.run_switch(true, async move { state.remove_user(&actor, &workspace, &name).await }).await?;
        Ok(Response::new(pb::RemoveUserResponse {}))
    }

    async fn set_user_groups(&self, request: Request<pb::SetUserGroupsRequest>) -> Answer<pb::SetUserGroupsResponse> {
        let (actor, pb::SetUserGroupsRequest { workspace, name, groups, from_provider }) =
            self.authorize_operator(request)?;
        let (state, groups) = (self.state.clone(), (!from_provider).then_some(groups));
        let change = async move { state.set_user_groups(&actor, &workspace, &name, groups).await };
        Ok(Response::new(pb::SetUserGroupsResponse { user: Some(self.run_switch(true, change).await?.into()) }))
    }

    async fn set_agent_owner(&self, request: Request<pb::SetAgentOwnerRequest>) -> Answer<pb::SetAgentOwnerResponse> {
        let (actor, pb::SetAgentOwnerRequest { workspace, name, owner }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let change = async move { state.set_agent_owner(&actor, &workspace, &name, &owner).await };
        Ok(Response::new(pb::SetAgentOwnerResponse { user: Some(self.run_change(change).await?.into()) }))
    }

    async fn list_users(&self, request: Request<pb::ListUsersRequest>) -> Answer<pb::ListUsersResponse> {
        let (actor, pb::ListUsersRequest { workspace, page_size, page_token, search }) =
            self.authorize_admin(request).await?;
        let page = PageRequest::new(page_size, &page_token)?;
        let Page { items, next_token } = self.state.list_users(&actor, &workspace, &search, page).await?;
        Ok(Response::new(pb::ListUsersResponse { users: list(items), next_page_token: next_token }))
    }

    async fn find_user_names(&self, request: Request<pb::FindUserNamesRequest>) -> Answer<pb::FindUserNamesResponse> {
        let (session, pb::FindUserNamesRequest { search }) = self.session(request).await?;
        Ok(Response::new(pb::FindUserNamesResponse { names: self.state.find_user_names(&session, &search).await? }))
    }

    async fn set_user_disabled(
        &self,
        request: Request<pb::SetUserDisabledRequest>,
    ) -> Answer<pb::SetUserDisabledResponse> {
        let (actor, pb::SetUserDisabledRequest { workspace, name, disabled }) = self.authorize_admin(request).await?;
        let state = self.state.clone();
        let change = async move { state.set_user_disabled(&actor, &workspace, &name, disabled).await };
        let user = self.run_switch(disabled, change).await?;
        Ok(Response::new(pb::SetUserDisabledResponse { user: Some(user.into()) }))
    }

    async fn set_user_role(&self, request: Request<pb::SetUserRoleRequest>) -> Answer<pb::SetUserRoleResponse> {
        let (actor, pb::SetUserRoleRequest { workspace, name, admin }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        let user =
            self.run_switch(!admin, async move { state.set_user_role(&actor, &workspace, &name, admin).await }).await?;
        Ok(Response::new(pb::SetUserRoleResponse { user: Some(user.into()) }))
    }

    async fn set_user_subject(
        &self,
        request: Request<pb::SetUserSubjectRequest>,
    ) -> Answer<pb::SetUserSubjectResponse> {
        let (actor, pb::SetUserSubjectRequest { workspace, name, subject }) = self.authorize_operator(request)?;
        let subject = self.sign_in.subject(subject)?;
        let state = self.state.clone();
        let change = async move { state.set_user_subject(&actor, &workspace, &name, subject).await };
        let user = self.run_change(change).await?;
        Ok(Response::new(pb::SetUserSubjectResponse { user: Some(user.into()) }))
    }

    async fn set_credential(&self, request: Request<pb::SetCredentialRequest>) -> Answer<pb::SetCredentialResponse> {
        let (actor, pb::SetCredentialRequest { workspace, user, upstream, credential }) =
            self.authorize_operator(request)?;
        let (state, pasted) = (self.state.clone(), Pasted { credential: credential.into(), account: String::new() });
        let change = async move { state.set_credential(&actor, &workspace, &user, &upstream, pasted).await };
        let origin = self.run_change(change).await?;
        Ok(Response::new(pb::SetCredentialResponse { origin }))
    }

    async fn remove_credential(
        &self,
        request: Request<pb::RemoveCredentialRequest>,
    ) -> Answer<pb::RemoveCredentialResponse> {
        let (actor, pb::RemoveCredentialRequest { workspace, user, upstream }) = self.authorize_operator(request)?;
        let state = self.state.clone();
        self.run_change(async move { state.remove_credential(&actor, &workspace, &user, &upstream).await }).await?;
        Ok(Response::new(pb::RemoveCredentialResponse {}))
    }

    async fn create_token(&self, request: Request<pb::CreateTokenRequest>) -> Answer<pb::CreateTokenResponse> {
        let (actor, message) = self.authorize_admin(request).await?;
        let wanted = TokenRequest::try_from(message)?;
        let state = self.state.clone();
        let change = async move { state.create_token(&actor, wanted).await };
        let IssuedToken { token, secret, user_is_admin } = self.run_change(change).await?;
        Ok(Response::new(pb::CreateTokenResponse { token: Some(token.into()), secret, user_is_admin }))
    }

    async fn list_tokens(&self, request: Request<pb::ListTokensRequest>) -> Answer<pb::ListTokensResponse> {
        let (actor, pb::ListTokensRequest { workspace, user, page_size, page_token, newest_first }) =
            self.authorize_admin(request).await?;
        let page = PageRequest::new(page_size, &page_token)?;
        let user = Some(user.as_str()).filter(|user| !user.is_empty());
        let filter = TokenFilter { workspace: &workspace, user, newest_first };
        let Page { items, next_token } = self.state.list_tokens(&actor, filter, page).await?;
        Ok(Response::new(pb::ListTokensResponse { tokens: list(items), next_page_token: next_token }))
    }

    async fn revoke_token(&self, request: Request<pb::RevokeTokenRequest>) -> Answer<pb::RevokeTokenResponse> {
        let (actor, pb::RevokeTokenRequest { workspace, id }) = self.authorize_admin(request).await?;
        let id = requests::id("a token's id", &id)?.ok_or_else(unknown_token)?;
        let state = self.state.clone();
        let token = self.run_switch(true, async move { state.revoke_token(&actor, &workspace, id).await }).await?;
        Ok(Response::new(pb::RevokeTokenResponse { token: Some(token.into()) }))
    }

    async fn list_own_connections(
        &self,
        request: Request<pb::ListOwnConnectionsRequest>,
    ) -> Answer<pb::ListOwnConnectionsResponse> {
        let (session, pb::ListOwnConnectionsRequest { page_size, page_token }) = self.session(request).await?;
        let page = PageRequest::new(page_size, &page_token)?;
        let Page { items, next_token } = self.state.list_own_connections(&session.person, page).await?;
        Ok(Response::new(pb::ListOwnConnectionsResponse { tokens: list(items), next_page_token: next_token }))
    }

    async fn revoke_own_connection(
        &self,
        request: Request<pb::RevokeOwnConnectionRequest>,
    ) -> Answer<pb::RevokeOwnConnectionResponse> {
        let (session, pb::RevokeOwnConnectionRequest { id }) = self.session(request).await?;
        let id = requests::id("a token's id", &id)?.ok_or_else(unknown_connection)?;
        let state = self.state.clone();
        let token = self.run_change(async move { state.revoke_own_connection(&session.person, id).await }).await?;
        Ok(Response::new(pb::RevokeOwnConnectionResponse { token: Some(token.into()) }))
    }

    async fn set_own_connection_scope(
        &self,
        request: Request<pb::SetOwnConnectionScopeRequest>,
    ) -> Answer<pb::SetOwnConnectionScopeResponse> {
        let (session, pb::SetOwnConnectionScopeRequest { id, scope }) = self.session(request).await?;
        let id = requests::id("a token's id", &id)?.ok_or_else(unknown_connection)?;
        let (state, scope) = (self.state.clone(), requests::scope(scope)?);
        let token = self.run_change(async move { state.set_own_connection_scope(&session, id, scope).await }).await?;
        Ok(Response::new(pb::SetOwnConnectionScopeResponse { token: Some(token.into()) }))
    }

    async fn list_own_credentials(
        &self,
        request: Request<pb::ListOwnCredentialsRequest>,
    ) -> Answer<pb::ListOwnCredentialsResponse> {
        let (session, _) = self.session(request).await?;
        let credentials = list(self.state.list_own_credentials(&session.person).await?);
        Ok(Response::new(pb::ListOwnCredentialsResponse { credentials }))
    }

    async fn set_own_credential(
        &self,
        request: Request<pb::SetOwnCredentialRequest>,
    ) -> Answer<pb::SetOwnCredentialResponse> {
        let (session, pb::SetOwnCredentialRequest { upstream, credential, remove, account }) =
            self.session(request).await?;
        let credential = (!remove).then(|| Pasted { credential: credential.into(), account });
        let state = self.state.clone();
        self.run_change(async move { state.set_own_credential(&session.person, &upstream, credential).await }).await?;
        Ok(Response::new(pb::SetOwnCredentialResponse {}))
    }

    async fn list_own_destinations(
        &self,
        request: Request<pb::ListOwnDestinationsRequest>,
    ) -> Answer<pb::ListOwnDestinationsResponse> {
        let (session, pb::ListOwnDestinationsRequest { page_size, page_token }) = self.session(request).await?;
        let page = PageRequest::new(page_size, &page_token)?;
        let Page { items, next_token } = self.state.list_own_destinations(&session.person, page).await?;
        Ok(Response::new(pb::ListOwnDestinationsResponse { destinations: list(items), next_page_token: next_token }))
    }

    async fn forget_own_destination(
        &self,
        request: Request<pb::ForgetOwnDestinationRequest>,
    ) -> Answer<pb::ForgetOwnDestinationResponse> {
        let ((session, message), state) = (self.session(request).await?, self.state.clone());
        self.run_change(async move { state.forget_own_destination(&session.person, &message.id).await }).await?;
        Ok(Response::new(pb::ForgetOwnDestinationResponse {}))
    }

    async fn resolve_token(&self, request: Request<pb::ResolveTokenRequest>) -> Answer<pb::ResolveTokenResponse> {
        let pb::ResolveTokenRequest { token_sha256 } = self.service.admit(request)?;
        let (context, lease_ms) = self.state.resolve_token(token_sha256).await?;
        if !self.state.witness.has_answered() {
            return Err(Status::unavailable(
                "the registry has not reached the rate limiter yet; check TOOLGATE_RATELIMIT_URL",
            ));
        }
        Ok(Response::new(pb::ResolveTokenResponse { context: Some(context.into()), lease_ms }))
    }

    async fn resolve_user(&self, request: Request<pb::ResolveUserRequest>) -> Answer<pb::ResolveUserResponse> {
        let pb::ResolveUserRequest { workspace, name, token_id } = self.service.admit(request)?;
        check_text("a user's name", &name)?;
        let id = requests::id("a token's id", &token_id)?;
        let context = self.state.resolve_user(&workspace, &name, id).await?;
        // A malformed id is refused like an unknown one, and so only once the user is known.
        if id.is_none() && !token_id.is_empty() {
            return Err(revoked_token());
        }
        Ok(Response::new(pb::ResolveUserResponse { context: Some(context.into()) }))
    }

    async fn get_catalog(&self, request: Request<pb::GetCatalogRequest>) -> Answer<pb::GetCatalogResponse> {
        let pb::GetCatalogRequest { workspace, known_manifest_revision, manifest_format } =
            self.service.admit(request)?;
        Ok(Response::new(self.state.catalog(&workspace, known_manifest_revision, manifest_format).await?.into()))
    }

    async fn list_removed_users(
        &self,
        request: Request<pb::ListRemovedUsersRequest>,
    ) -> Answer<pb::ListRemovedUsersResponse> {
        let (users, last) = self.state.removed_users(self.service.admit(request)?.after).await?;
        let users = users.into_iter().map(|(workspace, name)| pb::RemovedUser { workspace, name }).collect();
        Ok(Response::new(pb::ListRemovedUsersResponse { users, last }))
    }

    async fn connect_account(&self, request: Request<pb::ConnectAccountRequest>) -> Answer<pb::ConnectAccountResponse> {
        let pb::ConnectAccountRequest { workspace, user, credential, account } = self.service.admit(request)?;
        let pb::SealedCredential { upstream, origin, sealed } = credential.unwrap_or_default();
        let (state, credential) = (self.state.clone(), SealedCredential { upstream, origin, sealed });
        self.run_change(async move { state.connect_account(&workspace, &user, credential, &account).await }).await?;
        Ok(Response::new(pb::ConnectAccountResponse {}))
    }

    async fn begin_refresh(&self, request: Request<pb::BeginRefreshRequest>) -> Answer<pb::BeginRefreshResponse> {
        let (state, refresh) = (self.state.clone(), self.service.admit(request)?.refresh.unwrap_or_default().into());
        Ok(Response::new(self.run_change(async move { state.begin_refresh(&refresh).await }).await?.into()))
    }

    async fn finish_refresh(&self, request: Request<pb::FinishRefreshRequest>) -> Answer<pb::FinishRefreshResponse> {
        let pb::FinishRefreshRequest { refresh, replacement, refused } = self.service.admit(request)?;
        let (state, refresh) = (self.state.clone(), refresh.unwrap_or_default().into());
        self.run_change(async move { state.finish_refresh(&refresh, &replacement, refused).await }).await?;
        Ok(Response::new(pb::FinishRefreshResponse {}))
    }

    async fn raise_exposure(&self, request: Request<pb::RaiseExposureRequest>) -> Answer<pb::RaiseExposureResponse> {
        let pb::RaiseExposureRequest { workspace, user, exposure } = self.service.admit(request)?;
        let pb::Exposure { read_time_ms, tools, parked_calls, parked_until_ms } = exposure.unwrap_or_default();
        let (state, exposure) = (
            self.state.clone(),
            Exposure { read_at: read_time_ms, tools, parked_calls, parked_until: parked_until_ms },
        );
        self.run_change(async move { state.raise_exposure(&workspace, &user, exposure).await }).await?;
        Ok(Response::new(pb::RaiseExposureResponse { lease_ms: LEASE_MS }))
    }

    async fn find_destinations(
        &self,
        request: Request<pb::FindDestinationsRequest>,
    ) -> Answer<pb::FindDestinationsResponse> {
        let pb::FindDestinationsRequest { workspace, user, digests } = &self.service.admit(request)?;
        let found = self.state.find_destinations(Holder { workspace, user }, digests).await?;
        let destinations =
            found.into_iter().map(|(digest, voucher)| pb::FoundDestination { digest, voucher }).collect();
        Ok(Response::new(pb::FindDestinationsResponse { destinations }))
    }

    async fn vouch_for_destinations(
        &self,
        request: Request<pb::VouchForDestinationsRequest>,
    ) -> Answer<pb::VouchForDestinationsResponse> {
        let pb::VouchForDestinationsRequest { workspace, user, voucher, digests } = self.service.admit(request)?;
        let state = self.state.clone();
        let change =
            async move { state.vouch_for(Holder { workspace: &workspace, user: &user }, &voucher, digests).await };
        self.run_change(change).await?;
        Ok(Response::new(pb::VouchForDestinationsResponse {}))
    }

    async fn remember_destinations(
        &self,
        request: Request<pb::RememberDestinationsRequest>,
    ) -> Answer<pb::RememberDestinationsResponse> {
        let (message, state) = (self.service.admit(request)?, self.state.clone());
        let change = async move {
            let of = Holder { workspace: &message.workspace, user: &message.user };
            state.remember(of, (&message.approver, &message.action_id), message.values.into_iter().collect()).await
        };
        self.run_change(change).await?;
        Ok(Response::new(pb::RememberDestinationsResponse {}))
    }

    async fn trip_tool(&self, request: Request<pb::TripToolRequest>) -> Answer<pb::TripToolResponse> {
        let pb::TripToolRequest { workspace, tool, action_id } = self.service.admit(request)?;
        let state = self.state.clone();
        self.run_switch(true, async move { state.trip_tool(&workspace, &tool, &action_id).await }).await?;
        Ok(Response::new(pb::TripToolResponse {}))
    }

    async fn get_keyring(&self, request: Request<pb::GetKeyringRequest>) -> Answer<pb::GetKeyringResponse> {
        if !self.operator.is_on(&request) {
            self.service.admit(request)?;
        }
        Ok(Response::new(pb::GetKeyringResponse { sealed_keyring: self.state.sealed_keyring().await? }))
    }

    async fn reseal_keyring(&self, request: Request<pb::ResealKeyringRequest>) -> Answer<pb::ResealKeyringResponse> {
        let (actor, pb::ResealKeyringRequest { sealed_keyring, proof }) = self.authorize_operator(request)?;
        let resealed = Resealed { sealed: sealed_keyring, proof };
        let state = self.state.clone();
        self.run_change(async move { state.reseal(&actor, resealed).await }).await?;
        Ok(Response::new(pb::ResealKeyringResponse {}))
    }
}
