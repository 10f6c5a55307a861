//! The gate that every tool call passes. `call` has the steps in order; `policy` decides who may call what.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::Code;
use toolgate_clock::SharedClock;
use toolgate_keys::MasterKey;
use toolgate_limits::Budget;
use toolgate_proto::{self as pb, Audit, Ratelimit, Registry};
use toolgate_rpc::{
    Lifecycle,
    credentials::{OperatorToken, ServiceToken},
};
use url::Url;

use crate::{
    app_client::AppClient, assertions::Assertions, directory::Directory, held::Held, identity::Identities,
    limits::Limiter, log_reading::LogReader, pace::Pace, recorder::Recorder, tally::Tallies,
};

mod answer;
mod app_client;
mod assertions;
mod built_in;
mod call;
mod caller;
mod catalog;
mod data;
mod directory;
mod dispatch;
mod explain;
mod grant_preview;
mod held;
mod identity;
mod leases;
mod limits;
mod listing;
mod log_reading;
pub mod offline;
mod outcome;
mod pace;
mod policy;
mod record;
mod recorder;
mod refusal;
mod rules;
mod seats;
mod service;
mod shaping;
mod tally;
mod telemetry;
mod text;
mod tool;
mod wrapper;

pub use held::{HeldIn, MIGRATIONS};

pub struct Config {
    pub master_key: MasterKey,
    pub operator: OperatorToken,
    pub service: ServiceToken,
    pub registry: Registry,
    pub ratelimit: Ratelimit,
    pub audit: Audit,
    pub held: HeldIn,
    /// Where people reach the gateway, for approval links.
    pub public_url: Url,
    pub clock: SharedClock,
    /// Ends the waits for a person's decision.
    pub shutdown: CancellationToken,
}

pub struct Gate {
    parts: Arc<Parts>,
    operator: OperatorToken,
    /// Calls, and records still on their way. Draining waits for them.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// What a call needs, and keeps alive after its caller has gone.
struct Parts {
    directory: Directory,
    limiter: Limiter,
    pace: Pace,
    /// The calls in hand, by user.
    memory: Budget,
    shutdown: CancellationToken,
    identities: Identities,
    app: AppClient,
    recorder: Recorder,
    log: LogReader,
    tallies: Tallies,
    held: Held,
    public_url: Url,
    clock: SharedClock,
}

impl Gate {
    /// Waits for the registry, which holds the keyring. Fails if the master key does not open it.
    pub async fn start(config: Config) -> anyhow::Result<Arc<Self>> {
        let Config { master_key, operator, service, registry, ratelimit, audit, held, public_url, clock, shutdown } =
            config;
        let keyring = Arc::new(master_key.open_keyring(&await_keyring(&registry, &service).await?)?);
        // So that counters stand at zero before the first call.
        telemetry::METRICS.get();
        let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
        let log = LogReader { audit: audit.clone(), service: service.clone() };
        let recorder = Recorder::new(audit, service.clone(), tasks.clone(), stopping.clone());
        let parts = Parts {
            held: Held::open(held, keyring.clone(), clock.clone()).await?,
            public_url,
            directory: Directory::new(registry, service.clone(), keyring.clone()),
            pace: Pace::new(),
            memory: Budget::default(),
            shutdown,
            limiter: Limiter { ratelimit, service },
            identities: Identities { assertions: Assertions::new(&keyring, clock.clone())?, keyring },
            app: AppClient::new().context("cannot load this system's CA certificates; install ca-certificates")?,
            tallies: Tallies::new(recorder.clone(), tasks.clone()),
            recorder,
            log,
            clock,
        };
        Ok(Arc::new(Self { parts: Arc::new(parts), operator, tasks, stopping }))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Gate {
    async fn is_ready(&self) -> bool {
        self.parts.held.answers().await
    }

    async fn drain(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.parts.held.close().await;
    }
}

async fn await_keyring(registry: &Registry, service: &ServiceToken) -> anyhow::Result<Vec<u8>> {
    let mut attempts = 0u64;
    loop {
        match registry.get_keyring(service.request(pb::GetKeyringRequest {})).await {
            Ok(answer) => return Ok(answer.into_inner().sealed_keyring),
            Err(status) if status.code() == Code::Unauthenticated => {
                bail!("the registry refuses this TOOLGATE_SERVICE_TOKEN; give every service the same one")
            }
            Err(status) if attempts % 100 == 10 => {
                tracing::warn!(cause = status.message(), "waiting for the registry; check TOOLGATE_REGISTRY_URL");
            }
            Err(_) => {}
        }
        attempts += 1;
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
