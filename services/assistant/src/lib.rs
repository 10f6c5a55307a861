//! The model loop and its chats.
//!
//! It dispatches nothing: every call goes to gating under the person's token. Prompts, arguments and the model's words
//! go to the model, the person and the transcript, and never to a log.

mod entry;
mod failure;
mod history;
mod limits;
mod person;
mod preamble;
mod request;
mod run;
mod service;
mod store;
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
use toolgate_rpc::{Lifecycle, credentials::ServiceToken};
use toolgate_store::Location;

pub use crate::store::MIGRATIONS;
use crate::{preamble::Preambles, store::Store};

const SWEEP_EVERY: Duration = Duration::from_secs(60);

pub struct Config {
    pub location: Location,
    pub service: ServiceToken,
    pub gating: Gating,
    pub ratelimit: Ratelimit,
    pub clock: SharedClock,
}

pub struct Assistant {
    parts: Arc<Parts>,
    run_places: Arc<Semaphore>,
    authenticating: Semaphore,
    runs: TaskTracker,
    /// Ends the upkeep, on a drain or a drop.
    upkeep: DropGuard,
}

/// What every run works with.
struct Parts {
    store: Store,
    preambles: Preambles,
    models: Models,
    gating: Gating,
    ratelimit: Ratelimit,
    service: ServiceToken,
    clock: SharedClock,
    stopping: CancellationToken,
}

impl Assistant {
    /// Opens the database. Gating and ratelimit need not be up.
    pub async fn start(Config { location, service, gating, ratelimit, clock }: Config) -> anyhow::Result<Arc<Self>> {
        let parts = Arc::new(Parts {
            store: Store::open(&location, clock.clone()).await?,
            preambles: Preambles::default(),
            models: Models::new()?,
            gating,
            ratelimit,
            service,
            clock,
            stopping: CancellationToken::new(),
        });
        let (upkeep, shared) = (CancellationToken::new(), parts.clone());
        tokio::spawn(upkeep.clone().run_until_cancelled_owned(async move {
            let store = &shared.store;
            tokio::join!(every(limits::LEASE / 3, || store.renew_leases()), every(SWEEP_EVERY, || store.sweep()))
        }));
        let run_places = Arc::new(Semaphore::new(limits::RUNS));
        let authenticating = Semaphore::new(limits::AUTHENTICATIONS);
        Ok(Arc::new(Self { parts, run_places, authenticating, runs: TaskTracker::new(), upkeep: upkeep.drop_guard() }))
    }
}

async fn every<F: Future<Output = Result<(), store::Fault>>>(period: Duration, chore: impl Fn() -> F) {
    loop {
        if let Err(fault) = chore().await {
            fault.log();
        }
        tokio::time::sleep(period).await;
    }
}

#[tonic::async_trait]
impl Lifecycle for Assistant {
    async fn is_ready(&self) -> bool {
        self.parts.store.database.answers().await
    }

    /// Stops the models, and waits until the calls in flight have their results saved.
    async fn drain(&self) {
        self.parts.stopping.cancel();
        self.runs.close();
        self.runs.wait().await;
        self.upkeep.token().cancel();
        self.parts.store.database.close().await;
    }
}
