//! What the registry says of a caller. An answer is reused for its lease alone, which every change waits out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tonic::{Code, Status};
use toolgate_ids::sha256;
use toolgate_keys::Keyring;
use toolgate_manifest::Manifest;
use toolgate_proto::{self as pb, Registry};
use toolgate_rpc::credentials::ServiceToken;

use crate::{
    caller::Caller,
    catalog::{Catalog, Definitions},
    leases::{Leases, Verdict},
};

/// A caller, with the state of their workspace at the moment they were looked up.
pub(crate) struct Standing {
    pub caller: Caller,
    pub catalog: Arc<Catalog>,
    pub credentials: Vec<pb::SealedCredential>,
    /// For a grant's access token, the MCP endpoint for which it was issued.
    pub resource: Option<String>,
}

/// Locked while it is refreshed, so that a crowd of calls after a change fetches the catalog once.
type CatalogSlot = Arc<tokio::sync::Mutex<Option<Arc<Catalog>>>>;

pub(crate) struct Directory {
    registry: Registry,
    service: ServiceToken,
    keyring: Arc<Keyring>,
    leases: Leases<Standing>,
    catalogs: Mutex<HashMap<String, CatalogSlot>>,
}

impl Directory {
    pub(crate) fn new(registry: Registry, service: ServiceToken, keyring: Arc<Keyring>) -> Self {
        Self { registry, service, keyring, leases: Leases::new(), catalogs: Mutex::default() }
    }

    /// `None` for a token that is unknown, expired or revoked, or whose user is disabled.
    pub(crate) async fn by_token(&self, token: &str) -> Result<Option<Arc<Standing>>, Status> {
        let (digest, asked) = (sha256(token.as_bytes()), Instant::now());
        if let Some(verdict) = self.leases.current(&digest, asked) {
            return Ok(verdict);
        }
        let Some(issued) = self.keyring.stamped_part(token) else { return Ok(None) };
        Box::pin(self.leases.renew(digest, issued, asked, self.look_up(digest))).await
    }

    async fn look_up(&self, digest: [u8; 32]) -> Result<Verdict<Standing>, Status> {
        let request = self.service.request(pb::ResolveTokenRequest { token_sha256: digest.into() });
        let answer = match self.registry.resolve_token(request).await {
            Err(status) if status.code() == Code::NotFound => {
                let lease_ms = status.metadata().get(pb::RETRY_AFTER_MS).and_then(|ms| ms.to_str().ok()?.parse().ok());
                return Ok((None, Duration::from_millis(lease_ms.unwrap_or(0))));
            }
            answer => answer?.into_inner(),
        };
        let standing = self.complete(answer.standing.unwrap_or_default()).await?;
        Ok((Some(Arc::new(standing)), Duration::from_millis(answer.lease_ms.into())))
    }

    /// The standing that a token of this scope and surface would have.
    pub(crate) async fn by_name(&self, who: &pb::ExplainCallRequest) -> Result<Standing, Status> {
        let request = pb::ResolveUserRequest {
            workspace: who.workspace.clone(),
            name: who.user.clone(),
            token_id: String::new(),
        };
        let answer = self.registry.resolve_user(self.service.request(request)).await?.into_inner();
        let mut standing = answer.standing.unwrap_or_default();
        standing.caller = standing.caller.map(|caller| pb::Caller { scope: who.scope, surface: who.surface, ..caller });
        self.complete(standing).await
    }

    /// The present standing of whoever asked for an action. `None` if they or their token have been stopped.
    pub(crate) async fn requester_of(&self, action: &pb::Action) -> Result<Option<Standing>, Status> {
        let pb::Action { workspace, user: name, token_id, .. } = action.clone();
        match self
            .registry
            .resolve_user(self.service.request(pb::ResolveUserRequest { workspace, name, token_id }))
            .await
        {
            Err(status) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => Ok(None),
            answer => self.complete(answer?.into_inner().standing.unwrap_or_default()).await.map(Some),
        }
    }

    /// Switches off the tool of `action`.
    pub(crate) async fn trip(&self, action: &pb::Action) -> Result<(), Status> {
        let pb::Action { workspace, tool, id: action_id, .. } = action.clone();
        self.registry
            .trip_tool(self.service.request(pb::TripToolRequest { workspace, tool, action_id }))
            .await
            .map(drop)
    }

    async fn complete(&self, standing: pb::Standing) -> Result<Standing, Status> {
        let caller = Caller::try_from(standing.caller.unwrap_or_default());
        let caller = caller.map_err(|error| Status::invalid_argument(error.to_string()))?;
        let catalog = self.catalog(&caller.workspace, standing.catalog_revision).await?;
        let resource = Some(standing.resource).filter(|resource| !resource.is_empty());
        Ok(Standing { caller, catalog, credentials: standing.credentials, resource })
    }

    async fn catalog(&self, workspace: &str, revision: u64) -> Result<Arc<Catalog>, Status> {
        let slot = self.catalogs.lock().entry(workspace.into()).or_default().clone();
        let mut slot = slot.lock().await;
        // Not "at least": a registry restored from a backup goes back in revisions.
        if let Some(catalog) = slot.as_ref().filter(|catalog| catalog.revision == revision) {
            return Ok(catalog.clone());
        }
        let known = slot.as_ref().map(|catalog| catalog.definitions.clone());
        let known_manifest_revision = known.as_ref().map_or(0, |definitions| definitions.revision);
        let request = pb::GetCatalogRequest { workspace: workspace.into(), known_manifest_revision };
        let answer = self.registry.get_catalog(self.service.request(request)).await?.into_inner();
        let definitions = match known.filter(|definitions| definitions.revision == answer.manifest_revision) {
            Some(definitions) => definitions,
            None => read_definitions(answer.manifest_revision, answer.manifest_json).await?,
        };
        let enabled = answer.enabled_tools.into_iter().collect();
        let catalog = Catalog { revision: answer.catalog_revision, definitions, enabled, read_only: answer.read_only };
        Ok(slot.insert(Arc::new(catalog)).clone())
    }
}

async fn read_definitions(revision: u64, stored: String) -> Result<Arc<Definitions>, Status> {
    let read = move || Manifest::from_stored(&stored).map(|manifest| Arc::new(Definitions::new(revision, manifest)));
    let unreadable = |cause: &dyn std::error::Error| Status::internal(format!("unreadable manifest: {cause}"));
    tokio::task::spawn_blocking(read).await.map_err(|error| unreadable(&error))?.map_err(|error| unreadable(&error))
}
