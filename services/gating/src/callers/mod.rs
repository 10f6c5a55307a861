//! Who is calling, and the state of their workspace. Both come from the registry, never from the request.

use std::sync::Arc;

use tokio::time::Instant;
use toolgate_domain::TokenKind;
use toolgate_ids::TokenId;
use toolgate_policy::{Caller, Catalog};

use crate::{
    discovery::{SearchIndex, View, Views},
    identity::{Acceptances, SealedCredential},
    upstream::Upstreams,
};

mod destinations;
mod directory;
mod exposure;
mod leases;
mod stops;

pub(crate) use directory::Directory;
pub(crate) use exposure::first_few;
pub(crate) use stops::Stops;

/// A caller, with the state of their workspace when they were looked up. `explain` has no token, and uses `()`.
pub(crate) struct CallerContext<T = Token> {
    pub caller: Caller,
    pub token: T,
    pub credentials: Vec<SealedCredential>,
    /// As in the message `CallerContext`.
    pub token_maker: Option<String>,
    exposure: exposure::Exposure,
    destinations_revision: u64,
    workspace: Arc<Workspace>,
}

pub(crate) struct Token {
    pub id: TokenId,
    pub label: String,
    pub kind: TokenKind,
    /// For a grant's access token, the MCP endpoint for which it was issued.
    pub resource: Option<String>,
    /// `None` if it was looked up by its id.
    digest: Option<[u8; 32]>,
    /// No stop that its look-up has missed returns before this.
    lease_ends: Instant,
}

/// A workspace at one revision of its manifest and switches.
struct Workspace {
    revision: u64,
    catalog: Catalog,
    views: Views,
    manifest: Arc<ManifestState>,
}

/// What gating keeps for one revision of a manifest. It outlasts changes of switches.
struct ManifestState {
    revision: u64,
    upstreams: Upstreams,
    acceptances: Acceptances,
    search_index: SearchIndex,
    raised: exposure::Raised,
    known: destinations::Known,
}

impl<T> CallerContext<T> {
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.workspace.catalog
    }

    pub(crate) fn upstreams(&self) -> &Upstreams {
        &self.workspace.manifest.upstreams
    }

    pub(crate) fn acceptances(&self) -> &Acceptances {
        &self.workspace.manifest.acceptances
    }

    pub(crate) fn search_index(&self) -> &SearchIndex {
        &self.workspace.manifest.search_index
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.workspace.views.of(&self.caller, self.catalog())
    }
}
