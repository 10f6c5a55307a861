//! Step 8. A preview and a parked call are both a [`HeldAction`]: recorded first, then stored, and released only by
//! winning a claim in both audit and the store. So losing the store expires actions early, and an old copy of either
//! revives none.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::time::Instant;
use toolgate_clock::SharedClock;
use toolgate_domain::ActionStatus;
use toolgate_ids::{ActionId, TokenId};
use toolgate_keys::Keyring;
use toolgate_policy::{Previewed, Quorum, Refusal, Tool, target::Pins};
use toolgate_store::{OpenError, Trouble};

use self::{decisions::Decisions, store::HeldStore};
use crate::records::{Record, Recorder, Stream};

mod backend;
mod card;
pub(crate) mod caution;
mod decisions;
mod diff;
mod files;
mod lock;
mod own_actions;
mod repeats;
mod shown;
mod store;
mod wire;
pub(crate) mod wording;

pub use backend::MIGRATIONS;
pub(crate) use card::{Card, Run};
pub(crate) use lock::TargetLock;
pub(crate) use repeats::{PathKey, Repeat};
pub(crate) use shown::{Reader, Shown};
pub use store::HeldIn;

/// The least time for which the result of a last-minute approval can be fetched.
const RESULT_KEPT: Duration = Duration::from_secs(600);
const KEEP_TIMEOUT: Duration = Duration::from_secs(1);
const WITHDRAW_TIMEOUT: Duration = Duration::from_millis(500);

/// A call that waits to be confirmed or approved. Its status is in the log.
pub(crate) struct HeldAction {
    /// As it was when it was held: `previewed` or `pending`.
    pub record: Record,
    pub stream: Stream,
    pub card: Card,
    /// The tool's fingerprint. It is empty if the tool's name was unknown.
    pub fingerprint: Vec<u8>,
    pub pins: Pins,
    pub quorum: Quorum,
    /// The length of the exact arguments if they are stored apart, and 0 if the card has them.
    bytes_apart: usize,
    /// Which of its user's places for large calls it has.
    place: Option<u32>,
}

/// How a later call finds the action that holds it. It is equal exactly for the same token, tool, definition and
/// arguments.
pub(crate) struct CallKey(String);

pub(crate) enum HoldError {
    NotRecorded(Refusal),
    NotStored(Refusal),
    /// It is recorded, but the same call was parked at the same moment.
    Duplicate,
}

pub(crate) struct Approvals {
    pub store: Arc<HeldStore>,
    pub decisions: Decisions,
    recorder: Recorder,
    clock: SharedClock,
}

impl HeldAction {
    /// Its card has only what the record has, and the expiry.
    pub(crate) fn new(record: Record, stream: Stream, tool: Option<&Tool>, expires: SystemTime) -> Self {
        let quorum = Quorum::new(&record.user, Vec::new());
        let card = Card { expires: Some(expires), questions: quorum.questions.clone(), ..Card::of(&record, tool) };
        let fingerprint = tool.map(|tool| tool.fingerprint().into()).unwrap_or_default();
        Self { record, stream, card, fingerprint, pins: Pins::default(), quorum, bytes_apart: 0, place: None }
    }

    /// Says whose approval it takes.
    pub(crate) fn ask(&mut self, quorum: Quorum) {
        self.record.asked_groups = Vec::from_iter(quorum.groups().cloned().collect::<BTreeSet<_>>());
        (self.card.questions, self.quorum) = (quorum.questions.clone(), quorum);
    }
}

impl CallKey {
    pub(crate) fn new(token: TokenId, tool: &Tool, record: &Record, keyring: &Keyring) -> Self {
        let token = token.to_string();
        let parts = [token.as_bytes(), tool.name.as_bytes(), record.arguments_digest.as_bytes(), tool.fingerprint()];
        Self(keyring.digest(&record.workspace, &parts.join(&0)))
    }

    /// Enough of it to tell one user's calls apart.
    pub(crate) fn short(&self) -> String {
        format!("{:.16}", self.0)
    }
}

impl Approvals {
    pub(crate) async fn open(
        location: HeldIn,
        recorder: Recorder,
        keyring: Arc<Keyring>,
        clock: SharedClock,
    ) -> Result<Self, OpenError> {
        let decisions = Decisions::new(if let HeldIn::Redis(redis) = &location { Some(redis.clone()) } else { None });
        let store = Arc::new(HeldStore::open(location, keyring, clock.clone()).await?);
        Ok(Self { store, decisions, recorder, clock })
    }

    pub(crate) async fn check(&self) -> Result<(), Trouble> {
        self.store.check().await
    }

    pub(crate) async fn close(&self) {
        self.store.close().await;
    }

    /// Records `held`, and then stores it for `lifetime`. With a `key`, the same call can find it again.
    pub(crate) async fn hold(
        &self,
        held: &HeldAction,
        key: Option<&CallKey>,
        lifetime: Duration,
        deadline: Instant,
    ) -> Result<(), HoldError> {
        let preview_key = key.filter(|_| held.record.status == ActionStatus::Previewed);
        let hold_key = preview_key.map(|key| key.0.clone()).unwrap_or_default();
        let recording = self.recorder.hold(held.record.clone(), held.stream, lifetime, hold_key, deadline);
        recording.await.map_err(HoldError::NotRecorded)?;

        // A confirmation brings its own arguments, so of a preview only the id and the pins are stored.
        if let Some(key) = preview_key {
            return self.store.put_preview(key, held, lifetime, deadline).await.map_err(HoldError::NotStored);
        }
        self.store.put_parked(held, &held.card, lifetime, deadline).await.map_err(HoldError::NotStored)?;
        let Some(key) = key else { return Ok(()) };
        let is_first = self.store.index_parked(key, held.record.id, lifetime, deadline).await;
        if is_first.map_err(HoldError::NotStored)? { Ok(()) } else { Err(HoldError::Duplicate) }
    }

    /// Ends an action that was recorded and could not be stored. If that fails too, the action expires in its time.
    pub(crate) async fn withdraw(&self, held: &HeldAction, refusal: &Refusal) {
        let deadline = Instant::now() + WITHDRAW_TIMEOUT;
        let _ = self.recorder.end_hold(held.record.failed(refusal, ""), held.stream, deadline).await;
    }

    /// The latest preview of a call. Whether it can still be confirmed is for audit's claim to say.
    pub(crate) async fn preview(&self, key: &CallKey, deadline: Instant) -> Result<Option<Previewed>, Refusal> {
        self.store.preview(key, deadline).await
    }

    /// Of all releases of one held action, one alone gets `true`. `lifetime` is that of a hold.
    pub(crate) async fn use_up(&self, held: ActionId, lifetime: Duration, deadline: Instant) -> Result<bool, Refusal> {
        self.store.mark_used(held, lifetime.max(RESULT_KEPT), deadline.max(Instant::now() + WITHDRAW_TIMEOUT)).await
    }

    /// Drops a preview that is used or outdated, so that a replay is refused before it reads the target or asks for
    /// the tool's limit. False if it was gone already.
    pub(crate) async fn drop_preview(&self, key: &CallKey, id: ActionId) -> bool {
        // If this fails, audit's claim refuses the replay.
        self.store.remove_preview(key, id, Instant::now() + KEEP_TIMEOUT).await.unwrap_or(true)
    }

    pub(crate) async fn parked(
        &self,
        workspace: &str,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Option<HeldAction>, Refusal> {
        self.store.parked(workspace, id, deadline).await
    }

    /// Stores how a parked call ended, for the client or chat that asked. The log has the outcome even if this fails.
    pub(crate) async fn keep_ending(&self, held: &HeldAction, ended: &Card) {
        let left = ended.expires.and_then(|expires| expires.duration_since(self.clock.now()).ok()).unwrap_or_default();
        let _ = self.store.put_parked(held, ended, left.max(RESULT_KEPT), Instant::now() + KEEP_TIMEOUT).await;
        self.drop_arguments(held).await;
    }
}
