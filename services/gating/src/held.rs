//! Step 8. A preview and a parked call are both a held action: recorded first, then stored, and released only by
//! winning audit's claim. So a store that is lost expires actions early, and an old copy of it revives none.

use std::{sync::Arc, time::Duration};

use prost::Message;
use redis::aio::ConnectionManager;
use tokio::time::{Instant, timeout_at};
use toolgate_clock::SharedClock;
use toolgate_keys::Keyring;
use toolgate_proto as pb;
use toolgate_store::{Location, OpenError};

use self::shelf::{Fault, RedisShelf, Shelf, SqlShelf};
use crate::{
    call::{Call, Checked},
    refusal::{Refusal, unavailable},
};

mod decision;
pub(crate) mod own_actions;
mod parking;
mod shelf;
mod two_phase;
pub(crate) mod wording;

pub(crate) use decision::decide;
pub use shelf::MIGRATIONS;
pub(crate) use two_phase::take_confirm;

const STORE: &str = "store of held actions";

/// Where previews and parked calls are kept.
pub enum HeldIn {
    Sql(Location),
    Redis(ConnectionManager),
}

/// A parked call: what its release needs, and the log must not hold.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
struct ParkedCall {
    /// Its `pending` record.
    #[prost(message, required, tag = "1")]
    action: pb::Action,
    /// With the exact arguments and the approval token and, once it has ended, its status and ending.
    #[prost(message, required, tag = "2")]
    card: pb::OwnAction,
    /// Empty if the name was unknown.
    #[prost(bytes, tag = "3")]
    fingerprint: Vec<u8>,
    #[prost(enumeration = "pb::Stream", tag = "4")]
    stream: i32,
}

fn parked_key(workspace: &str, id: &str) -> String {
    format!("parked:{workspace}:{id}")
}

impl Call<'_> {
    /// Equal exactly for the same token, tool, definition and arguments.
    fn sameness(&self, call: &Checked) -> String {
        let (caller, digest) = (&self.standing.caller, &self.record.action.arguments_digest);
        let parts = [caller.token_id.as_bytes(), call.tool.name.as_bytes(), digest.as_bytes(), call.tool.fingerprint()];
        self.gate.identities.keyring.digest(&caller.workspace, &parts.join(&0))
    }

    fn lifetime(&self) -> Duration {
        self.standing.catalog.definitions.limits.approval_ttl
    }
}

/// Values are sealed to their keys, so whoever can read or write the store can neither see nor forge one.
pub(crate) struct Held {
    shelf: Box<dyn Shelf>,
    keyring: Arc<Keyring>,
}

impl Held {
    pub(crate) async fn open(place: HeldIn, keyring: Arc<Keyring>, clock: SharedClock) -> Result<Self, OpenError> {
        let shelf: Box<dyn Shelf> = match place {
            HeldIn::Sql(location) => Box::new(SqlShelf::open(&location, clock).await?),
            HeldIn::Redis(connection) => Box::new(RedisShelf(connection)),
        };
        Ok(Self { shelf, keyring })
    }

    pub(crate) async fn answers(&self) -> bool {
        self.shelf.get("ready").await.is_ok()
    }

    pub(crate) async fn close(&self) {
        self.shelf.close().await;
    }

    async fn get<T: Message + Default>(&self, key: &str, by: Instant) -> Result<Option<T>, Refusal> {
        let sealed = within(by, self.shelf.get(key)).await?;
        Ok(sealed.and_then(|sealed| T::decode(self.keyring.open_held(key, &sealed).ok()?.as_slice()).ok()))
    }

    async fn put(&self, key: &str, value: &impl Message, lasts: Duration, by: Instant) -> Result<(), Refusal> {
        within(by, self.shelf.put(key, self.seal(key, value)?, lasts)).await
    }

    /// Whether the key was free.
    async fn put_new(&self, key: &str, value: &impl Message, lasts: Duration, by: Instant) -> Result<bool, Refusal> {
        within(by, self.shelf.put_new(key, self.seal(key, value)?, lasts)).await
    }

    /// Removes the key only while it holds `value`.
    async fn remove_if(&self, key: &str, value: &impl Message, by: Instant) -> Result<(), Refusal> {
        let holds_it =
            |sealed: &Vec<u8>| self.keyring.open_held(key, sealed).is_ok_and(|plain| plain == value.encode_to_vec());
        match within(by, self.shelf.get(key)).await?.filter(holds_it) {
            Some(sealed) => within(by, self.shelf.remove_if(key, sealed)).await,
            None => Ok(()),
        }
    }

    fn seal(&self, key: &str, value: &impl Message) -> Result<Vec<u8>, Refusal> {
        self.keyring.seal_held(key, &value.encode_to_vec()).map_err(|error| unavailable(STORE, error))
    }
}

async fn within<T>(by: Instant, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Refusal> {
    timeout_at(by, work).await.map_err(|late| unavailable(STORE, late))?.map_err(|fault| unavailable(STORE, fault))
}
