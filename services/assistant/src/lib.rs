//! The model loop and its chats.
//!
//! It dispatches nothing: every call goes to gating under the person's token. Prompts, arguments and the model's words
//! go to the model, the person and the transcript, and never to a log.
//!
//! Protobuf messages are converted at the edges: `request` and `event` for the client, `peers` and `model` for gating and
//! ratelimit, and `transcript::wire` and `preamble` for what is stored.

mod action;
mod context;
mod deletion;
mod event;
mod failure;
mod limits;
mod model;
mod peers;
mod person;
mod preamble;
mod removals;
mod request;
mod run;
mod service;
mod store;
mod telemetry;
mod transcript;
mod wording;

use std::{sync::Arc, time::Duration};

use tokio::sync::Semaphore;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use toolgate_clock::SharedClock;
use toolgate_models::Models;
use toolgate_proto::{Gating, Ratelimit};
use toolgate_rpc::{Lifecycle, Readiness, credentials::ServiceToken};
use toolgate_store::Location;

pub use crate::store::MIGRATIONS;
use crate::{
    context::Context,
    peers::{Gate, MessageLimiter},
    preamble::Preambles,
    store::Store,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Config {
    pub location: Location,
    pub service: ServiceToken,
    pub gating: Gating,
    pub ratelimit: Ratelimit,
    pub clock: SharedClock,
}

pub struct Assistant {
    context: Arc<Context>,
    run_slots: Arc<Semaphore>,
    authenticating: Semaphore,
    runs: TaskTracker,
    /// Stops the lease renewal and the sweep, on a drain or a drop.
    upkeep: DropGuard,
}

impl Assistant {
    /// Opens the database. Gating and ratelimit need not be up.
    pub async fn start(Config { location, service, gating, ratelimit, clock }: Config) -> anyhow::Result<Arc<Self>> {
        let context = Arc::new(Context {
            store: Store::open(&location, clock.clone()).await?,
            preambles: Preambles::default(),
            models: Models::new()?,
            gate: Gate::new(gating, service.clone()),
            limiter: MessageLimiter::new(ratelimit, service),
            clock,
            stopping: CancellationToken::new(),
        });
        let (upkeep, shared) = (CancellationToken::new(), context.clone());
        tokio::spawn(upkeep.clone().run_until_cancelled_owned(async move {
            let store = &shared.store;
            let sweep = async || {
                // Expired chats are deleted without it.
                let _ = shared.require_key().await;
                store.sweep().await
            };
            tokio::join!(
                every(limits::LEASE / 3, || store.renew_leases()),
                // A failure is not logged here, since the renewal of leases logs the same one.
                every(limits::STOP_INTERVAL, async || store.look_for_stops().await.or(Ok(()))),
                every(SWEEP_INTERVAL, sweep),
                removals::follow(&shared)
            )
        }));
        let run_slots = Arc::new(Semaphore::new(limits::RUNS));
        let authenticating = Semaphore::new(limits::AUTHENTICATIONS);
        Ok(Arc::new(Self { context, run_slots, authenticating, runs: TaskTracker::new(), upkeep: upkeep.drop_guard() }))
    }
}

async fn every<F: Future<Output = Result<(), store::StoreError>>>(period: Duration, task: impl Fn() -> F) {
    loop {
        if let Err(error) = task().await {
            error.log();
        }
        tokio::time::sleep(period).await;
    }
}

#[tonic::async_trait]
impl Lifecycle for Assistant {
    async fn readiness(&self) -> Readiness {
        self.context.store.database.check().await.map_err(|trouble| format!("the assistant's database {trouble}"))
    }

    /// Stops the models, and waits until the calls in flight have their results saved.
    async fn drain(&self) {
        self.context.stopping.cancel();
        self.runs.close();
        self.runs.wait().await;
        self.upkeep.token().cancel();
        self.context.store.database.close().await;
    }
}
