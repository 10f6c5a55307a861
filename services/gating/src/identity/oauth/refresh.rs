//! Refreshes a connected account: one attempt at a time over all replicas, and always through to its end.
//!
//! A refresh may spend the refresh token, so no caller's impatience cancels one, and its result is stored before use.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::Code;
use toolgate_clock::SharedClock;
use toolgate_ids::random_secret;
use toolgate_keys::Keyring;
use toolgate_policy::Refusal;
use toolgate_proto::{self as pb, Registry};
use toolgate_rpc::credentials::ServiceToken;
use tracing::Instrument;

use super::{EndpointError, Slot, Stored};
use crate::peers::{ask, service_deadline, unavailable};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Well within the length of a turn.
const KEEP_TURN_INTERVAL: Duration = Duration::from_millis(1500);
const LONGEST_WAIT_FOR_TURN: Duration = Duration::from_secs(15);
/// Well within the extra time that the registry gives an attempt which could not reach it.
const STORE_INTERVAL: Duration = Duration::from_millis(200);
const STORE_TIME_WHEN_STOPPING: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) enum Failure {
    Endpoint(EndpointError),
    NoRefreshToken,
    Disconnected,
    Registry(Refusal),
}

type Attempt = Shared<BoxFuture<'static, Result<Stored, Failure>>>;

pub(crate) struct Accounts {
    pub keyring: Arc<Keyring>,
    pub clock: SharedClock,
    pub registry: Registry,
    pub service: ServiceToken,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
    pub attempts: Attempts,
}

/// Those under way here, by the sealed tokens that each replaces. Calls at the same moment share one.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<HashMap<Vec<u8>, Attempt>>);

impl Accounts {
    pub(super) fn refresh(self: &Arc<Self>, slot: &Arc<Slot>, stale: Stored) -> Attempt {
        let (accounts, slot, key) = (self.clone(), slot.clone(), stale.sealed.clone());
        let mut attempts = self.attempts.0.lock();
        let attempt = attempts.entry(key.clone()).or_insert_with(|| {
            let running = async move {
                let outcome = accounts.attempt(&slot, stale).await;
                accounts.attempts.0.lock().remove(&key);
                outcome
            };
            let task = self.tasks.spawn(running.in_current_span());
            task.map(|ended| ended.unwrap_or_else(|fault| Err(Failure::Registry(unavailable("refresh", fault)))))
                .boxed()
                .shared()
        });
        attempt.clone()
    }

    async fn attempt(&self, slot: &Slot, mut stale: Stored) -> Result<Stored, Failure> {
        let Slot { workspace, user, upstream, .. } = slot;
        let (workspace, user, upstream) = (workspace.clone(), user.clone(), upstream.clone());
        let mut refresh =
            pb::Refresh { workspace, user, upstream, sealed: stale.sealed.clone(), id: random_secret("") };
        let began = Instant::now();
        loop {
            match self.ask_for_turn(&refresh).await? {
                pb::BeginRefreshResponse { granted: true, .. } => break,
                pb::BeginRefreshResponse { replacement, .. } if !replacement.is_empty() => {
                    stale = slot.open(&self.keyring, &replacement).ok_or(Failure::Disconnected)?;
                    if stale.tokens.expires_at.is_none_or(|end| self.clock.now_ms() < end) {
                        return Ok(stale);
                    }
                    refresh.sealed = replacement;
                }
                _ if began.elapsed() > LONGEST_WAIT_FOR_TURN || self.stopping.is_cancelled() => {
                    return Err(Failure::Endpoint(EndpointError::Failed("has not answered in time".into())));
                }
                _ => sleep(POLL_INTERVAL).await,
            }
        }

        let keep_turn = async {
            loop {
                sleep(KEEP_TURN_INTERVAL).await;
                let _ = self.ask_for_turn(&refresh).await;
            }
        };
        let outcome = tokio::select! {
            outcome = pin!(self.exchange(slot, &stale)) => outcome,
            never = keep_turn => never,
        };
        self.store(refresh, &outcome).await?;
        outcome
    }

    async fn ask_for_turn(&self, refresh: &pb::Refresh) -> Result<pb::BeginRefreshResponse, Failure> {
        let request = self.service.request(pb::BeginRefreshRequest { refresh: Some(refresh.clone()) });
        let asking = self.registry.begin_refresh(request).map(|answer| match answer {
            Err(status) if status.code() == Code::NotFound => Ok(None),
            answer => answer.map(|answer| Some(answer.into_inner())),
        });
        ask("registry", service_deadline(), asking).await.map_err(Failure::Registry)?.ok_or(Failure::Disconnected)
    }

    async fn exchange(&self, slot: &Slot, stale: &Stored) -> Result<Stored, Failure> {
        let refresh_token = stale.tokens.refresh.clone().ok_or(Failure::NoRefreshToken)?;
        let mut tokens = slot.exchange_refresh_token(&refresh_token, self.clock.now_ms()).await.map_err(|error| {
            tracing::warn!(upstream = slot.upstream, cause = %error, "an app's token endpoint did not refresh a token");
            Failure::Endpoint(error)
        })?;
        // An app that does not rotate sends none.
        tokens.refresh.get_or_insert(refresh_token);
        slot.seal(&self.keyring, &tokens).ok_or_else(|| Failure::Endpoint(EndpointError::unusable()))
    }

    /// New tokens exist nowhere else, so it goes on until the registry has them.
    async fn store(&self, refresh: pb::Refresh, outcome: &Result<Stored, Failure>) -> Result<(), Failure> {
        let request = pb::FinishRefreshRequest {
            refresh: Some(refresh),
            replacement: outcome.as_ref().map(|fresh| fresh.sealed.clone()).unwrap_or_default(),
            refused: matches!(outcome, Err(Failure::Endpoint(EndpointError::InvalidGrant) | Failure::NoRefreshToken)),
        };
        let storing = async {
            let send = || self.registry.finish_refresh(self.service.request(request.clone()));
            while ask("registry", service_deadline(), send()).await.is_err() && outcome.is_ok() {
                sleep(STORE_INTERVAL).await;
            }
        };
        tokio::select! {
            () = storing => Ok(()),
            () = self.stopping.cancelled().then(|()| sleep(STORE_TIME_WHEN_STOPPING)) => {
                tracing::error!("gating is stopping with a refreshed token unstored; its user must connect again");
                Err(Failure::Registry(Refusal::Unavailable("registry")))
            }
        }
    }
}
