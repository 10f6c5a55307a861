//! `toolgate serve`: every service in one process, or one service with only the settings that it uses.

mod all;
pub mod health;
mod no_assistant;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Subcommand;
use toolgate_gating::HeldIn;
use toolgate_proto::{Assistant, Remote};
use toolgate_rpc::{GrpcServer, Peer, Shutdown};
use toolgate_store::{Location, OpenError, Redis};

use self::no_assistant::NoAssistant;
use crate::{
    runtime::{
        port::{self, Port},
        process::{self, Process},
        wiring,
    },
    settings::{
        CALL_TIMEOUT, Settings,
        environment::{
            self, ASSISTANT_URL, AUDIT_KEY, AUDIT_URL, DATABASE_URL, GATING_URL, MASTER_KEY, OPERATOR_TOKEN,
            RATELIMIT_URL, REDIS_URL, REGISTRY_URL, SERVICE_TOKEN, Tokens,
        },
    },
};

/// A backstop: gating sets tighter bounds on the requests that a call waits for.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a check of readiness waits for a peer, which waits less for its store. The gateway waits longest.
const PEER_CHECK_TIMEOUT: Duration = Duration::from_millis(1800);
const GATING_CHECK_TIMEOUT: Duration = Duration::from_secs(3);
const STORE_RETRY_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Subcommand)]
pub enum Service {
    /// Every service in one process, on SQLite unless TOOLGATE_DATABASE_URL is set
    All {
        /// A manifest to apply first
        #[arg(long, value_name = "FILE")]
        manifest: Option<PathBuf>,
    },
    /// MCP, the assistant's API and the console, over HTTP
    Gateway,
    /// Workspaces, users, tokens and switches, on PostgreSQL
    Registry,
    /// The gate that every call passes
    Gating,
    /// Rolling windows, on Redis
    Ratelimit,
    /// The action log, on PostgreSQL
    Audit,
    /// The model loop and its chats, on PostgreSQL
    Assistant,
}

impl Service {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (name, variables) = self.needs();
        environment::require_all(&format!("`toolgate serve {name}`"), variables)?;
        process::run(name, settings, async |shutdown| self.start_when_stores_answer(settings, shutdown).await).await
    }

    /// A single service waits for an unreachable store, because an orchestrator backs off for minutes after an exit.
    /// A store that refuses the connection's settings is still a fatal error.
    async fn start_when_stores_answer(self, settings: &Settings, shutdown: Shutdown) -> Result<Process> {
        loop {
            match self.clone().start(settings, shutdown.clone()).await {
                Err(error)
                    if !matches!(self, Self::All { .. })
                        && matches!(error.downcast_ref(), Some(OpenError::Unreachable { .. })) =>
                {
                    tracing::warn!(cause = %error, "waiting for a store");
                }
                started => return started,
            }
            tokio::time::sleep(STORE_RETRY_INTERVAL).await;
        }
    }

    fn needs(&self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::All { .. } => ("all", &[]),
            Self::Gateway => ("gateway", &[GATING_URL, REGISTRY_URL]),
            Self::Registry => {
                ("registry", &[DATABASE_URL, AUDIT_URL, RATELIMIT_URL, MASTER_KEY, OPERATOR_TOKEN, SERVICE_TOKEN])
            }
            Self::Gating => (
                "gating",
                &[REGISTRY_URL, RATELIMIT_URL, AUDIT_URL, REDIS_URL, MASTER_KEY, OPERATOR_TOKEN, SERVICE_TOKEN],
            ),
            Self::Ratelimit => ("ratelimit", &[REDIS_URL, SERVICE_TOKEN]),
            Self::Assistant => ("assistant", &[DATABASE_URL, GATING_URL, RATELIMIT_URL, SERVICE_TOKEN]),
            Self::Audit => ("audit", &[DATABASE_URL, AUDIT_KEY, OPERATOR_TOKEN, SERVICE_TOKEN]),
        }
    }

    async fn start(self, settings: &Settings, shutdown: Shutdown) -> Result<Process> {
        let mut process = Process::new(shutdown.clone());
        let mut server = GrpcServer::new(shutdown.clone());
        let remote = |variable| -> Result<Arc<Remote>> {
            Ok(Arc::new(environment::peer(variable, settings)?.remote(SERVICE_TIMEOUT)))
        };
        let own = |variable| -> Result<Peer> {
            Ok(environment::peer(variable, settings)?.called_with(environment::service_token()?))
        };
        let own_remote = |variable| own(variable).map(|peer| Arc::new(peer.remote(SERVICE_TIMEOUT)));
        let database = || environment::store_url(DATABASE_URL).map(Location::Postgres);
        let public_url = || wiring::public_url(settings, &format!("http://{}", port::http_address(settings)));
        let port = match self {
            Self::All { manifest } => return all::start(manifest.as_deref(), settings, shutdown).await,
            Self::Gateway => {
                let gating = environment::peer(GATING_URL, settings)?;
                let assistant: Assistant = match environment::optional(ASSISTANT_URL)? {
                    Some(_) => remote(ASSISTANT_URL)?,
                    None => Arc::new(NoAssistant),
                };
                let peers = wiring::GatewayPeers {
                    gating: Arc::new(gating.remote(CALL_TIMEOUT)),
                    assistant,
                    registry: remote(REGISTRY_URL)?,
                };
                wiring::gateway(
                    &mut process,
                    Port::http(settings)?,
                    settings,
                    peers,
                    gating.with_its_peers().dependency("gating", GATING_CHECK_TIMEOUT),
                )?;
                // A stopping gateway waits for calls in flight, or their clients would lose the answers.
                process.grace = CALL_TIMEOUT;
                return Ok(process);
            }
            Self::Registry => {
                let (port, tokens) = (Port::grpc(settings)?, Tokens::from_environment()?);
                let master_key = environment::master_key()?;
                let peers =
                    wiring::RegistryPeers { audit: own_remote(AUDIT_URL)?, ratelimit: own_remote(RATELIMIT_URL)? };
                wiring::registry(&mut server, database()?, master_key, tokens, peers, public_url()?, settings).await?;
                port
            }
            Self::Gating => {
                let (port, tokens) = (Port::grpc(settings)?, Tokens::from_environment()?);
                let mut needed = |name, variable| -> Result<Arc<Remote>> {
                    let peer = own(variable)?.with_its_peers();
                    server.depends_on(peer.dependency(name, PEER_CHECK_TIMEOUT));
                    Ok(Arc::new(peer.remote(SERVICE_TIMEOUT)))
                };
                let (registry, ratelimit, audit) = (
                    needed("the registry", REGISTRY_URL)?,
                    needed("the rate limiter", RATELIMIT_URL)?,
                    needed("audit", AUDIT_URL)?,
                );
                let (master_key, peers) =
                    (environment::master_key()?, wiring::GatingPeers { registry, ratelimit, audit });
                let held = HeldIn::Redis(Redis::connect(&environment::store_url(REDIS_URL)?).await?);
                wiring::gating(&mut server, master_key, tokens, peers, held, public_url()?).await?;
                port
            }
            Self::Ratelimit => {
                let (port, token) = (Port::grpc(settings)?, environment::service_token()?);
                wiring::ratelimit(&mut server, Some(environment::store_url(REDIS_URL)?), token).await?;
                port
            }
            Self::Assistant => {
                let (port, token) = (Port::grpc(settings)?, environment::service_token()?);
                let gating = Arc::new(environment::peer(GATING_URL, settings)?.remote(CALL_TIMEOUT));
                wiring::assistant(&mut server, database()?, token, gating, own_remote(RATELIMIT_URL)?).await?;
                port
            }
            Self::Audit => {
                let port = Port::grpc(settings)?;
                wiring::audit(&mut server, database()?, environment::audit_key()?, Tokens::from_environment()?).await?;
                port
            }
        };
        process.serve_grpc(port, server)?;
        Ok(process)
    }
}
