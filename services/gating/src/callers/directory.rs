//! Gating's client of the registry. A token's look-up is reused only for its lease, which every change waits out.

use std::{collections::HashMap, fmt::Display, sync::Arc, time::Duration};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::{Code, Status};
use toolgate_clock::SharedClock;
use toolgate_domain::{Scope, Surface};
use toolgate_ids::{ActionId, TokenId, sha256};
use toolgate_keys::Keyring;
use toolgate_manifest::Manifest;
use toolgate_policy::{Caller, Catalog, Definitions, Member};
use toolgate_proto::{self as pb, Registry};
use toolgate_rpc::credentials::ServiceToken;

use super::{
    CallerContext, ManifestState, Token, Workspace,
    leases::{Lease, Leases},
};
use crate::{
    identity::SealedCredential,
    upstream::{Upstreams, http::Client},
};

/// Locked while it is refreshed, so that many calls after a change fetch the catalog only once.
type CachedWorkspace = Arc<tokio::sync::Mutex<Option<Arc<Workspace>>>>;

/// A workspace that nobody has called for this long is forgotten, since it may have been removed.
const IDLE_WORKSPACE: Duration = Duration::from_hours(1);

pub(crate) struct Directory {
    pub(super) registry: Registry,
    pub(super) service: ServiceToken,
    pub(super) keyring: Arc<Keyring>,
    /// For every upstream that has no `ca_file`.
    client: Client,
    clock: SharedClock,
    leases: Leases<CallerContext>,
    /// Each with when it was last asked for.
    workspaces: Mutex<HashMap<String, (Instant, CachedWorkspace)>>,
}

impl Directory {
    pub(crate) fn new(
        registry: Registry,
        service: ServiceToken,
        keyring: Arc<Keyring>,
        client: Client,
        clock: SharedClock,
    ) -> Self {
        Self { registry, service, keyring, client, clock, leases: Leases::new(), workspaces: Mutex::default() }
    }

    /// `None` for a token that is unknown, expired or revoked, or whose user is disabled.
    pub(crate) async fn by_token(&self, token: &str) -> Result<Option<Arc<CallerContext>>, Status> {
        let (digest, asked_at) = (sha256(token.as_bytes()), Instant::now());
        if let Some(context) = self.leases.current(&digest, asked_at) {
            return Ok(context);
        }
        let Some(issued) = self.keyring.stamped_part(token) else { return Ok(None) };
        Box::pin(self.leases.renew(digest, issued, asked_at, self.look_up(digest))).await
    }

    /// The same caller as they are now. `None` if the user is disabled or the token revoked.
    pub(crate) async fn look_up_again(&self, context: &CallerContext) -> Result<Option<Arc<CallerContext>>, Status> {
        let CallerContext { caller, token, .. } = context;
        if let Some(digest) = token.digest
            && let Some(now) =
                self.leases.renew(digest, &token.id.to_string(), Instant::now(), self.look_up(digest)).await?
        {
            return Ok(Some(now));
        }
        // A token that has only expired, or been refreshed, does not stop a call that it has begun.
        Ok(self.requester(&caller.workspace, &caller.user, token.id).await?.map(Arc::new))
    }

    async fn look_up(&self, digest: [u8; 32]) -> Result<Lease<CallerContext>, Status> {
        let began = Instant::now();
        let request = self.service.request(pb::ResolveTokenRequest { token_sha256: digest.into() });
        let answer = match self.registry.resolve_token(request).await {
            Err(status) if status.code() == Code::NotFound => {
                let lease_ms = status.metadata().get(pb::RETRY_AFTER_MS).and_then(|ms| ms.to_str().ok()?.parse().ok());
                return Ok((None, Duration::from_millis(lease_ms.unwrap_or(0))));
            }
            answer => answer?.into_inner(),
        };
        let lease = Duration::from_millis(answer.lease_ms.into());
        let context = self.with_token(answer.context.unwrap_or_default(), Some(digest), began + lease).await?;
        Ok((Some(Arc::new(context)), lease))
    }

    /// The context that a token of this user would have, with this scope and surface.
    pub(crate) async fn by_name(
        &self,
        workspace: String,
        name: String,
        scope: Scope,
        surface: Surface,
    ) -> Result<CallerContext<()>, Status> {
        let request = self.service.request(pb::ResolveUserRequest { workspace, name, token_id: String::new() });
        let found = self.registry.resolve_user(request).await?.into_inner().context.unwrap_or_default();
        self.context(found, scope, surface, ()).await
    }

    /// The present context of whoever parked a call. `None` if the user is disabled or the token revoked.
    pub(crate) async fn requester(
        &self,
        workspace: &str,
        user: &str,
        token: TokenId,
    ) -> Result<Option<CallerContext>, Status> {
        let request =
            pb::ResolveUserRequest { workspace: workspace.into(), name: user.into(), token_id: token.to_string() };
        match self.registry.resolve_user(self.service.request(request)).await {
            Err(status) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => Ok(None),
            answer => {
                self.with_token(answer?.into_inner().context.unwrap_or_default(), None, Instant::now()).await.map(Some)
            }
        }
    }

    /// People who have approved a call of `requester`, as they are now. Those who are gone or disabled are left out.
    pub(crate) async fn approvers(
        &self,
        requester: &Caller,
        names: impl IntoIterator<Item = &String>,
    ) -> Result<Vec<Caller>, Status> {
        let look_up = async |name: String| match self
            .by_name(requester.workspace.clone(), name, Scope::Full, Surface::Assistant)
            .await
        {
            Err(status) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => Ok(None),
            found => found.map(|CallerContext { mut caller, .. }| {
                let is_owner = requester.owner.as_ref() == Some(&caller.user);
                caller.agents.extend(is_owner.then(|| requester.user.clone()));
                Some(caller)
            }),
        };
        let names: Vec<_> = names.into_iter().cloned().collect();
        Ok(try_join_all(names.into_iter().map(look_up)).await?.into_iter().flatten().collect())
    }

    /// A workspace's present manifest, for work that has no caller. While it asks, it holds no lock that calls need.
    pub(crate) async fn definitions(&self, workspace: &str) -> Result<Arc<Definitions>, Status> {
        let mut known = self.workspace(workspace, None).await?;
        let present = self.catalog(workspace, known.manifest.revision).await?;
        if present.manifest_revision != known.manifest.revision {
            known = self.workspace(workspace, Some(present.catalog_revision)).await?;
        }
        Ok(known.catalog.definitions.clone())
    }

    async fn catalog(&self, workspace: &str, known_manifest_revision: u64) -> Result<pb::GetCatalogResponse, Status> {
        let (workspace, manifest_format) = (workspace.into(), Manifest::FORMAT);
        let request = pb::GetCatalogRequest { workspace, known_manifest_revision, manifest_format };
        Ok(self.registry.get_catalog(self.service.request(request)).await?.into_inner())
    }

    /// Switches a tool off because of what happened in `action`.
    pub(crate) async fn switch_off(&self, workspace: &str, tool: &str, action: ActionId) -> Result<(), Status> {
        let request =
            pb::TripToolRequest { workspace: workspace.into(), tool: tool.into(), action_id: action.to_string() };
        self.registry.trip_tool(self.service.request(request)).await.map(drop)
    }

    pub(crate) async fn connect_account(
        &self,
        caller: &Caller,
        credential: pb::SealedCredential,
        account: String,
    ) -> Result<(), Status> {
        let (workspace, user) = (caller.workspace.clone(), caller.user.clone());
        let request = pb::ConnectAccountRequest { workspace, user, credential: Some(credential), account };
        self.registry.connect_account(self.service.request(request)).await.map(drop)
    }

    pub(crate) async fn removed_users(&self, after: u64) -> Result<pb::ListRemovedUsersResponse, Status> {
        let request = self.service.request(pb::ListRemovedUsersRequest { after });
        Ok(self.registry.list_removed_users(request).await?.into_inner())
    }

    async fn with_token(
        &self,
        mut found: pb::CallerContext,
        digest: Option<[u8; 32]>,
        lease_ends: Instant,
    ) -> Result<CallerContext, Status> {
        let caller = found.caller.get_or_insert_default();
        let token = Token {
            id: caller.token_id.parse().map_err(|cause| unreadable("token id", cause))?,
            label: std::mem::take(&mut caller.token_label),
            kind: pb::TokenKind::decode(caller.kind).map_err(|cause| unreadable("caller", cause))?,
            resource: Some(std::mem::take(&mut found.resource)).filter(|resource| !resource.is_empty()),
            digest,
            lease_ends,
        };
        let scope = pb::Scope::decode(caller.scope).map_err(|cause| unreadable("caller", cause))?;
        let surface = pb::Surface::decode(caller.surface).map_err(|cause| unreadable("caller", cause))?;
        self.context(found, scope, surface, token).await
    }

    async fn context<T>(
        &self,
        found: pb::CallerContext,
        scope: Scope,
        surface: Surface,
        token: T,
    ) -> Result<CallerContext<T>, Status> {
        let pb::Caller { workspace, user, admin, groups, .. } = found.caller.unwrap_or_default();
        let sealed = |pb::SealedCredential { upstream, sealed, .. }| SealedCredential { upstream, sealed };
        let state = self.workspace(&workspace, Some(found.catalog_revision)).await?;
        let owner = Some(found.owner).filter(|owner| !owner.is_empty());
        let member = Member { workspace, user, admin, groups, owner, agents: found.agents };
        Ok(CallerContext {
            caller: Caller::new(member, &state.catalog.definitions.groups, scope, surface),
            workspace: state,
            credentials: found.credentials.into_iter().map(sealed).collect(),
            token_maker: found.token_maker,
            exposure: found.exposure.into(),
            destinations_revision: found.destinations_revision,
            token,
        })
    }

    /// Without a `revision`, any that is cached will do.
    async fn workspace(&self, name: &str, revision: Option<u64>) -> Result<Arc<Workspace>, Status> {
        let cached = {
            let mut workspaces = self.workspaces.lock();
            let (asked_at, cached) = workspaces.entry(name.into()).or_insert_with(|| (Instant::now(), Arc::default()));
            *asked_at = Instant::now();
            cached.clone()
        };
        let mut cached = cached.lock().await;
        // The revision must be equal, not just as new: a registry restored from a backup has older revisions.
        if let Some(workspace) = cached.as_ref().filter(|workspace| revision.is_none_or(|it| it == workspace.revision))
        {
            return Ok(workspace.clone());
        }
        let answer = self.catalog(name, cached.as_ref().map_or(0, |known| known.manifest.revision)).await?;
        let (definitions, manifest) = match &*cached {
            Some(known) if known.manifest.revision == answer.manifest_revision => {
                (known.catalog.definitions.clone(), known.manifest.clone())
            }
            _ => {
                let definitions = Arc::new(read_definitions(answer.manifest_json).await?);
                let (revision, upstreams) =
                    (answer.manifest_revision, Upstreams::new(&definitions, &self.client, &self.clock));
                let state = ManifestState {
                    revision,
                    upstreams,
                    acceptances: Default::default(),
                    search_index: Default::default(),
                    raised: Default::default(),
                    known: Default::default(),
                };
                (definitions, Arc::new(state))
            }
        };
        // A quiet token's last look-up would keep its catalog in memory, one for each `apply`.
        self.workspaces.lock().retain(|_, (asked_at, _)| asked_at.elapsed() < IDLE_WORKSPACE);
        self.leases
            .forget(|context| context.caller.workspace == name || context.token.lease_ends.elapsed() > IDLE_WORKSPACE);
        let enabled = answer.enabled_tools.into_iter().collect();
        let catalog = Catalog { definitions, enabled, read_only: answer.read_only };
        let (revision, views) = (answer.catalog_revision, Default::default());
        Ok(cached.insert(Arc::new(Workspace { revision, catalog, views, manifest })).clone())
    }
}

async fn read_definitions(stored: String) -> Result<Definitions, Status> {
    let read = tokio::task::spawn_blocking(move || Manifest::from_stored(&stored).map(Definitions::new)).await;
    read.map_err(|cause| unreadable("manifest", cause))?.map_err(|cause| unreadable("manifest", cause))
}

fn unreadable(what: &str, cause: impl Display) -> Status {
    Status::internal(format!("unreadable {what}: {cause}"))
}
