//! Stores held actions. Each value is sealed to its key, so whoever can reach the store can neither read nor forge one.
//!
//! | Key | Value |
//! |---|---|
//! | `preview:CALL_KEY` | the preview's action id and pins |
//! | `parked:WORKSPACE:ID` | the parked call, and later its ending |
//! | `arguments:WORKSPACE:ID` | the exact arguments of a parked call whose card only describes its files |
//! | `large:USER_KEY:PLACE` | the id of the parked call that has this one of a user's places for large calls |
//! | `call:CALL_KEY` | the action id of a call that was parked over MCP |
//! | `watched:CALL_KEY` | nothing. While it lasts, a missing `call:` entry has been reported, and not lost |
//! | `used:ID` | nothing. It says that this held action has been released |
//! | `shown:ID` | nothing. It says that the client has shown this parked call's link |
//! | `connecting:KEY` | what an attempt to connect an account needs when its browser comes back |
//! | `lock:PATH_KEY` | a random word of the release that is acting on that target |
//! | `path:PATH_KEY` | the id of the last approved call to that path, or nothing once another change has followed it |

use std::{sync::Arc, time::Duration};

use prost::Message;
use tokio::time::{Instant, timeout_at};
use toolgate_clock::SharedClock;
use toolgate_ids::ActionId;
use toolgate_keys::Keyring;
use toolgate_policy::{Previewed, Refusal};
use toolgate_store::{Location, OpenError, Redis, Trouble};

use super::{
    CallKey, HeldAction, PathKey,
    backend::{Backend, Fault, RedisBackend, SqlBackend},
    card::Card,
    wire::{StoredCall, StoredPreview},
};
use crate::{peers::unavailable, records::Record};

pub(super) const STORE: &str = "store of held actions";

/// Where previews and parked calls are kept.
pub enum HeldIn {
    Sql(Location),
    Redis(Redis),
}

/// A user's last change to one path.
pub(super) enum LastChange {
    /// No approved call has been sent there lately, so changes are not noted.
    NotWatched,
    Approved(ActionId),
    Other,
}

pub(crate) struct HeldStore {
    backend: Box<dyn Backend>,
    keyring: Arc<Keyring>,
}

fn preview_key(CallKey(call): &CallKey) -> String {
    format!("preview:{call}")
}

fn parked_key(workspace: &str, id: ActionId) -> String {
    format!("parked:{workspace}:{id}")
}

fn arguments_key(record: &Record) -> String {
    format!("arguments:{}:{}", record.workspace, record.id)
}

fn index_key(CallKey(call): &CallKey) -> String {
    format!("call:{call}")
}

fn path_key(PathKey(path): &PathKey) -> String {
    format!("path:{path}")
}

impl HeldStore {
    pub(super) async fn open(location: HeldIn, keyring: Arc<Keyring>, clock: SharedClock) -> Result<Self, OpenError> {
        let backend: Box<dyn Backend> = match location {
            HeldIn::Sql(location) => Box::new(SqlBackend::open(&location, clock).await?),
            HeldIn::Redis(connection) => Box::new(RedisBackend(connection)),
        };
        Ok(Self { backend, keyring })
    }

    pub(super) async fn check(&self) -> Result<(), Trouble> {
        self.backend.check().await
    }

    pub(super) async fn close(&self) {
        self.backend.close().await;
    }

    pub(super) async fn preview(&self, call: &CallKey, deadline: Instant) -> Result<Option<Previewed>, Refusal> {
        let stored: Option<StoredPreview> = self.get(&preview_key(call), deadline).await?;
        stored.map(TryInto::try_into).transpose().map_err(|cause| unavailable(STORE, cause))
    }

    pub(super) async fn put_preview(
        &self,
        call: &CallKey,
        held: &HeldAction,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let key = preview_key(call);
        within(deadline, self.backend.put(&key, self.seal(&key, &StoredPreview::from(held))?, ttl)).await
    }

    pub(super) async fn remove_preview(
        &self,
        call: &CallKey,
        id: ActionId,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        self.remove_id(&preview_key(call), id, deadline).await
    }

    pub(super) async fn parked(
        &self,
        workspace: &str,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Option<HeldAction>, Refusal> {
        let stored: Option<StoredCall> = self.get(&parked_key(workspace, id), deadline).await?;
        stored.map(TryInto::try_into).transpose().map_err(|cause| unavailable(STORE, cause))
    }

    pub(super) async fn put_parked(
        &self,
        held: &HeldAction,
        card: &Card,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let key = parked_key(&held.record.workspace, held.record.id);
        let sealed = self.seal(&key, &StoredCall::new(held, card))?;
        within(deadline, self.backend.put(&key, sealed, ttl)).await
    }

    pub(super) async fn arguments(&self, record: &Record, deadline: Instant) -> Result<Option<String>, Refusal> {
        self.get(&arguments_key(record), deadline).await
    }

    pub(super) async fn put_arguments(
        &self,
        record: &Record,
        arguments_json: &String,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let key = arguments_key(record);
        within(deadline, self.backend.put(&key, self.seal(&key, arguments_json)?, ttl)).await
    }

    pub(super) async fn remove_arguments(&self, record: &Record, deadline: Instant) -> Result<(), Refusal> {
        within(deadline, self.backend.remove(&arguments_key(record))).await
    }

    /// False if another call has the place.
    pub(super) async fn take_place(
        &self,
        record: &Record,
        place: u32,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        let key = self.place_key(record, place);
        within(deadline, self.backend.put_new(&key, self.seal(&key, &record.id.to_string())?, ttl)).await
    }

    pub(super) async fn leave_place(&self, record: &Record, place: u32, deadline: Instant) -> Result<bool, Refusal> {
        self.remove_id(&self.place_key(record, place), record.id, deadline).await
    }

    fn place_key(&self, record: &Record, place: u32) -> String {
        format!("large:{}:{place}", self.keyring.digest(&record.workspace, format!("user\0{}", record.user).as_bytes()))
    }

    pub(super) async fn indexed_parked(&self, call: &CallKey, deadline: Instant) -> Result<Option<ActionId>, Refusal> {
        self.get_id(&index_key(call), deadline).await
    }

    /// False if another action is already indexed under `call`.
    pub(super) async fn index_parked(
        &self,
        call: &CallKey,
        id: ActionId,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        let key = index_key(call);
        within(deadline, self.backend.put_new(&key, self.seal(&key, &id.to_string())?, ttl)).await
    }

    pub(super) async fn unindex_parked(
        &self,
        call: &CallKey,
        id: ActionId,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        self.remove_id(&index_key(call), id, deadline).await
    }

    pub(crate) async fn is_watched(&self, call: &CallKey, deadline: Instant) -> Result<bool, Refusal> {
        Ok(self.get::<()>(&format!("watched:{}", call.0), deadline).await?.is_some())
    }

    pub(crate) async fn put_watched(&self, call: &CallKey, ttl: Duration, deadline: Instant) -> Result<(), Refusal> {
        let key = format!("watched:{}", call.0);
        within(deadline, self.backend.put(&key, self.seal(&key, &())?, ttl)).await
    }

    /// False if it was used before.
    pub(super) async fn mark_used(&self, id: ActionId, ttl: Duration, deadline: Instant) -> Result<bool, Refusal> {
        let key = format!("used:{id}");
        within(deadline, self.backend.put_new(&key, self.seal(&key, &())?, ttl)).await
    }

    pub(crate) async fn link_was_shown(&self, id: ActionId, deadline: Instant) -> Result<bool, Refusal> {
        Ok(self.get::<()>(&format!("shown:{id}"), deadline).await?.is_some())
    }

    pub(crate) async fn put_link_shown(&self, id: ActionId, ttl: Duration, deadline: Instant) -> Result<(), Refusal> {
        let key = format!("shown:{id}");
        within(deadline, self.backend.put(&key, self.seal(&key, &())?, ttl)).await
    }

    /// False if another has the lock.
    pub(super) async fn lock(
        &self,
        object: &PathKey,
        holder: &String,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        let key = format!("lock:{}", object.0);
        within(deadline, self.backend.put_new(&key, self.seal(&key, holder)?, ttl)).await
    }

    pub(super) async fn unlock(&self, object: &PathKey, holder: &str, deadline: Instant) -> Result<bool, Refusal> {
        self.remove_id(&format!("lock:{}", object.0), holder, deadline).await
    }

    pub(super) async fn last_change(&self, path: &PathKey, deadline: Instant) -> Result<LastChange, Refusal> {
        Ok(match self.get::<String>(&path_key(path), deadline).await? {
            Some(id) => id.parse().map_or(LastChange::Other, LastChange::Approved),
            None => LastChange::NotWatched,
        })
    }

    /// `approved` is `None` for a change whose result no repeat will ask for.
    pub(super) async fn put_last_change(
        &self,
        path: &PathKey,
        approved: Option<ActionId>,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let (key, id) = (path_key(path), approved.map(|id| id.to_string()).unwrap_or_default());
        within(deadline, self.backend.put(&key, self.seal(&key, &id)?, ttl)).await
    }

    pub(crate) async fn put_connecting(
        &self,
        key: &str,
        value: &impl Message,
        ttl: Duration,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let key = format!("connecting:{key}");
        within(deadline, self.backend.put(&key, self.seal(&key, value)?, ttl)).await
    }

    /// Of racing calls, at most one gets it.
    pub(crate) async fn take_connecting<T: Message + Default>(
        &self,
        key: &str,
        deadline: Instant,
    ) -> Result<Option<T>, Refusal> {
        let key = format!("connecting:{key}");
        let Some(sealed) = within(deadline, self.backend.get(&key)).await? else { return Ok(None) };
        let value = self.unseal(&key, &sealed);
        let is_taken = within(deadline, self.backend.remove_if(&key, sealed)).await?;
        Ok(value.filter(|_| is_taken))
    }

    /// Removes the entry only while its first field is still `id`. Of racing calls, at most one gets `true`.
    async fn remove_id(&self, key: &str, id: impl ToString, deadline: Instant) -> Result<bool, Refusal> {
        let id = Some(id.to_string());
        let holds_id = |sealed: &Vec<u8>| self.unseal(key, sealed) == id;
        match within(deadline, self.backend.get(key)).await?.filter(holds_id) {
            Some(sealed) => within(deadline, self.backend.remove_if(key, sealed)).await,
            None => Ok(false),
        }
    }

    async fn get_id(&self, key: &str, deadline: Instant) -> Result<Option<ActionId>, Refusal> {
        let id: Option<String> = self.get(key, deadline).await?;
        id.map(|id| id.parse()).transpose().map_err(|cause| unavailable(STORE, cause))
    }

    async fn get<T: Message + Default>(&self, key: &str, deadline: Instant) -> Result<Option<T>, Refusal> {
        Ok(within(deadline, self.backend.get(key)).await?.and_then(|sealed| self.unseal(key, &sealed)))
    }

    fn seal(&self, key: &str, value: &impl Message) -> Result<Vec<u8>, Refusal> {
        self.keyring.seal_held(key, &value.encode_to_vec()).map_err(|error| unavailable(STORE, error))
    }

    /// A value that was not sealed to this key with this keyring counts as absent.
    fn unseal<T: Message + Default>(&self, key: &str, sealed: &[u8]) -> Option<T> {
        T::decode(self.keyring.open_held(key, sealed).ok()?.as_slice()).ok()
    }
}

async fn within<T>(deadline: Instant, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Refusal> {
    let done = timeout_at(deadline, work).await.map_err(|late| unavailable(STORE, late))?;
    done.map_err(|fault| unavailable(STORE, fault))
}
