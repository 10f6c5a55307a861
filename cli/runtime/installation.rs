//! Every service in one process, linked through the same interfaces that they offer over gRPC.

use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::SecretString;
use toolgate_gating::HeldIn;
use toolgate_proto::{ApplyManifestRequest, ApplyManifestResponse, Registry, SignIn};
use toolgate_rpc::{GrpcServer, Shutdown, credentials::OperatorToken};
use toolgate_store::{Location, Redis};
use url::Url;

use super::{port::Port, process::Process, wiring};
use crate::{
    data_folder::{DataFolder, formats},
    settings::{
        Settings,
        environment::{self, AUDIT_KEY, DATABASE_URL, MASTER_KEY, OPERATOR_TOKEN, REDIS_URL, SERVICE_TOKEN, Tokens},
    },
};

/// The external stores. The default is none, which means SQLite and memory.
#[derive(Default)]
pub struct Stores {
    postgres: Option<SecretString>,
    redis: Option<SecretString>,
}

impl Stores {
    pub fn from_environment() -> Result<Self> {
        let postgres = environment::optional(DATABASE_URL)?.map(SecretString::from);
        if postgres.is_some() {
            // Replicas can share a database, so they must also share their rate-limit windows, keys and tokens.
            let shared = [REDIS_URL, MASTER_KEY, AUDIT_KEY, OPERATOR_TOKEN, SERVICE_TOKEN];
            environment::require_all("`toolgate serve all` on PostgreSQL", &shared)?;
        }
        Ok(Self { postgres, redis: environment::optional(REDIS_URL)?.map(SecretString::from) })
    }
}

/// Every service, started but not yet accepting requests, so that it can be set up first.
pub struct Installation {
    pub process: Process,
    pub registry: Registry,
    pub sign_in: SignIn,
    pub operator: OperatorToken,
    pub public_url: Url,
    /// Where this machine reaches the gateway.
    pub local_url: String,
    pub grpc_url: String,
}

impl Installation {
    pub async fn start(stores: Stores, settings: &Settings, shutdown: Shutdown) -> Result<Self> {
        let folder = DataFolder::lock(&settings.data).await?;
        let on_postgres = stores.postgres.is_some();
        let location = stores.postgres.map_or_else(|| Location::Folder(folder.path().into()), Location::Postgres);
        formats::refuse_newer_databases(&location).await?;
        let (http, grpc) = (Port::http(settings)?, Port::grpc(settings)?);
        let (master_key, audit_key, tokens) = (folder.master_key()?, folder.audit_key()?, folder.tokens()?);

        let mut server = GrpcServer::new(shutdown.clone());
        let held = match &stores.redis {
            Some(url) => HeldIn::Redis(Redis::connect(url).await?),
            None => HeldIn::Sql(location.clone()),
        };
        let ratelimit = wiring::ratelimit(&mut server, stores.redis, tokens.service.clone()).await?;
        let audit = wiring::audit(&mut server, location.clone(), audit_key, tokens.clone()).await?;
        let public_url = wiring::public_url(settings, &http.url())?;
        let peers = wiring::RegistryPeers { audit: audit.clone(), ratelimit: ratelimit.clone() };
        let registry = wiring::registry(
            &mut server,
            location.clone(),
            master_key.clone(),
            tokens.clone(),
            peers,
            public_url.clone(),
            settings,
        )
        .await?;
        let peers = wiring::GatingPeers { registry: registry.clone(), ratelimit: ratelimit.clone(), audit };
        let gating = wiring::gating(&mut server, master_key.clone(), tokens.clone(), peers, held, public_url).await?;
        let assistant =
            wiring::assistant(&mut server, location, tokens.service.clone(), gating.clone(), ratelimit).await?;

        let (local_url, grpc_url) = (http.url(), grpc.url());
        let mut process = Process::new(shutdown);
        let peers = wiring::GatewayPeers { gating, assistant, registry: registry.clone() };
        let public_url = wiring::gateway(&mut process, http, settings, peers, Arc::new(server.hosted()))?;
        process.serve_grpc(grpc, server)?;
        folder.note_start(on_postgres)?;
        folder.publish_address(&grpc_url)?;
        process.folder = Some(folder);
        let Tokens { operator, .. } = tokens;
        Ok(Self { process, sign_in: registry.clone(), registry, operator, public_url, local_url, grpc_url })
    }

    pub async fn apply(&self, manifest: String) -> Result<ApplyManifestResponse> {
        let answer = self.registry.apply_manifest(self.operator.request(ApplyManifestRequest { manifest })).await;
        Ok(answer.context("cannot apply the manifest")?.into_inner())
    }
}
