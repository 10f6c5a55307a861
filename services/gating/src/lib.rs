//! The gate that every tool call passes. `pipeline` takes a call through `decide`, `execute` and `present`.

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use tokio::runtime::Handle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::Code;
use toolgate_clock::SharedClock;
use toolgate_keys::MasterKey;
use toolgate_limits::{Budget, FairSemaphore};
use toolgate_proto::{self as pb, Audit, Ratelimit, Registry};
use toolgate_rpc::{
    Lifecycle, Readiness,
    credentials::{OperatorToken, ServiceToken},
};
use url::Url;

use crate::{
    api::LogReader,
    approvals::Approvals,
    callers::Directory,
    identity::{Identities, oauth::Accounts},
    limits::{CallLimiter, RequestLimiter},
    notifications::Notifier,
    pipeline::Pipeline,
    records::Recorder,
    upstream::http::Client,
};

mod api;
mod approvals;
mod callers;
mod discovery;
mod hosts;
mod identity;
mod limits;
mod notifications;
pub mod offline;
mod peers;
mod pipeline;
mod records;
mod results;
mod simulation;
mod telemetry;
mod upstream;

pub use approvals::{HeldIn, MIGRATIONS};
pub use upstream::mcp::{McpListing, list_mcp_tools};

/// Each may take about 100 MiB.
const LARGE_EVALUATIONS: usize = 1;
/// Each may hold a page of the log and a page of cards.
const VIEWS: usize = 8;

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
    /// Shared with each call's task, which may outlive its request.
    pipeline: Arc<Pipeline>,
    other_requests: RequestLimiter,
    log: LogReader,
    operator: OperatorToken,
    service: ServiceToken,
    /// Calls in flight, and records and notifications that are still being delivered. Draining waits for them.
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Gate {
    /// Waits for the registry, which holds the keyring. Fails if the master key does not open it.
    pub async fn start(config: Config) -> anyhow::Result<Arc<Self>> {
        let Config { master_key, operator, service, registry, ratelimit, audit, held, public_url, clock, shutdown } =
            config;
        let keyring = Arc::new(master_key.open_keyring(&await_keyring(&registry, &service).await?)?);
        // Registers the counters, so that they read zero before the first call.
        telemetry::METRICS.get();
        let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
        let log = LogReader::new(audit.clone(), service.clone());
        let recorder = Recorder::new(audit.clone(), service.clone(), tasks.clone(), stopping.clone());
        let client = Client::new()?;
        let accounts = Accounts {
            keyring: keyring.clone(),
            clock: clock.clone(),
            registry: registry.clone(),
            service: service.clone(),
            tasks: tasks.clone(),
            stopping: stopping.clone(),
            attempts: Default::default(),
        };
        let pipeline = Pipeline {
            approvals: Approvals::open(held, recorder.clone(), keyring.clone(), clock.clone()).await?,
            directory: Directory::new(registry, service.clone(), keyring.clone(), client, clock.clone()),
            limiter: CallLimiter { ratelimit, service: service.clone() },
            memory: Budget::of_process(),
            small_evaluations: FairSemaphore::new(2 * Handle::current().metrics().num_workers().max(2)),
            large_evaluations: FairSemaphore::new(LARGE_EVALUATIONS),
            views: FairSemaphore::new(VIEWS),
            identities: Identities::new(keyring.clone(), accounts, clock.clone())?,
            recorder,
            keyring,
            public_url,
            clock,
            shutdown,
        };
        let (pipeline, other_requests) = (Arc::new(pipeline), RequestLimiter::new());
        tasks.spawn(Notifier::new(pipeline.clone(), audit, service.clone()).run(stopping.clone()));
        let (listening, stop) = (pipeline.clone(), stopping.clone());
        tasks.spawn(async move { stop.run_until_cancelled(listening.approvals.decisions.listen()).await });
        Ok(Arc::new(Self { pipeline, other_requests, log, operator, service, tasks, stopping }))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Gate {
    async fn readiness(&self) -> Readiness {
        self.pipeline.approvals.check().await.map_err(|trouble| format!("gating's store of held calls {trouble}"))
    }

    async fn drain(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.pipeline.approvals.close().await;
    }
}

/// Its background tasks hold the pipeline, and would outlive it.
impl Drop for Gate {
    fn drop(&mut self) {
        self.stopping.cancel();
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
