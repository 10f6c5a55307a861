//! Chats in SQL, each sealed with a key of its own. Entries are only ever appended, and only by the run that holds the
//! chat's lease.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;
use toolgate_clock::{SharedClock, unix_ms};
use toolgate_keys::TranscriptKey;
use toolgate_limits::{Budget, Charge};
use toolgate_proto as pb;
use toolgate_store::{AnyTransaction, Database, Dialect, Location, Migration, OpenError, Row};

pub(crate) use self::{error::StoreError, list::Position, unfinished::Unfinished};
use self::{
    sealing::{Place, Seal},
    upkeep::REWRITES,
};
use crate::{
    limits::{CHAT_BYTES, LEASE, QUEUE_TIMEOUT},
    transcript::{Entry, FileUsage, Shown, Told},
};

mod error;
mod list;
mod sealing;
mod stops;
#[cfg(test)]
mod tests;
mod unfinished;
mod upkeep;

pub const MIGRATIONS: &[Migration] = &[
    Migration { name: "chats", sql: include_str!("../migrations/1_chats.sql") },
    Migration { name: "chat_keys", sql: include_str!("../migrations/2_chat_keys.sql") },
    Migration { name: "chat_list", sql: include_str!("../migrations/3_chat_list.sql") },
];
/// A chat is held as it is stored, decrypted, decoded, and in a request or an answer.
const COPIES: usize = 4;
/// How many leases one statement renews.
const RENEWED_AT_ONCE: usize = 512;

type Change = AnyTransaction<StoreError>;

#[derive(Clone, Copy)]
pub(crate) struct ChatName<'a> {
    pub workspace: &'a str,
    pub owner: &'a str,
    pub session_id: &'a str,
}

impl ChatName<'_> {
    fn memory(self) -> Charge {
        Budget::of_process().open(("chats", self.workspace, self.owner))
    }
}

pub(crate) struct Store {
    pub database: Database,
    /// It comes from gating, which may start later.
    pub key: OnceCell<Arc<TranscriptKey>>,
    clock: SharedClock,
    /// The leases that this process's runs hold, each with the token that stops its run.
    leases: Mutex<HashMap<i64, CancellationToken>>,
    writers: Semaphore,
    /// How often the keys of deleted chats are still to be erased from the files.
    erasures_due: AtomicI64,
}

impl Store {
    pub(crate) async fn open(location: &Location, clock: SharedClock) -> Result<Self, OpenError> {
        let database = Database::open(location, "assistant", MIGRATIONS).await?;
        // In SQLite, the writers share a commit.
        let writers = Semaphore::new(if database.dialect() == Dialect::Sqlite { 64 } else { 8 });
        let (key, leases) = (OnceCell::new(), Mutex::default());
        // The last process may have stopped between a deletion and its erasure.
        Ok(Self { database, key, clock, leases, writers, erasures_due: REWRITES.into() })
    }

    /// Queues a burst of writers. In the pool's own queue they would time out, and delay the renewal of leases.
    async fn write_permit(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(QUEUE_TIMEOUT, self.writers.acquire()).await.ok()?.ok()
    }

    /// Takes the chat for one run, beginning it if the name is unused or its chat has expired.
    pub(crate) async fn take(&self, name: ChatName<'_>, kept_for: Duration) -> Result<Chat<'_>, StoreError> {
        let (transcripts, _permit) = (self.key.get().ok_or(StoreError::NoKey)?.clone(), self.write_permit().await);
        let (lease, now) = (rand::random_range(1..i64::MAX), self.clock.now_ms());
        let of_chat = |sql| self.database.statement(sql).with(name.workspace).with(name.session_id);
        let clear =
            "DELETE FROM chats WHERE workspace = $1 AND session_id = $2 AND expires_ms <= $3 AND lease_ends_ms <= $3";
        let take = "INSERT INTO chats (workspace, session_id, owner, expires_ms, chat_key, lease, lease_ends_ms) \
                    VALUES ($1, $2, $3, 0, $4, $4, $5) \
                    ON CONFLICT (workspace, session_id) DO UPDATE SET lease = $4, lease_ends_ms = $5 \
                    WHERE chats.owner = $3 AND chats.lease_ends_ms <= $6";
        let find = "SELECT chat_key, owner, lease, sealed, unfinished_code, unfinished_message \
                    FROM chats LEFT JOIN chat_keys USING (chat_key) WHERE workspace = $1 AND session_id = $2";
        let (clear, find) = (of_chat(clear).with(now), of_chat(find));
        let take = of_chat(take).with(name.owner).with(lease).with(self.after(LEASE)).with(now);
        let (taker, sealed_name) = (name.owner.to_owned(), name.bytes());
        let taking = self.database.change(move |change| {
            Box::pin(async move {
                let cleared = clear.execute(change).await?;
                take.execute(change).await?;
                let (key, owner, holder, stored, code, message): (i64, String, i64, Option<Vec<u8>>, String, String) =
                    find.fetch(change).await?.pop().ok_or(StoreError::NoSuchChat)?;
                if holder != lease {
                    return Ok(Err(if owner == taker { StoreError::Taken } else { StoreError::NoSuchChat }));
                }
                let seal = match stored {
                    Some(stored) => Seal::open(&transcripts, &sealed_name, &stored)?,
                    None => Seal::create(change, &transcripts, (&sealed_name, key)).await?,
                };
                Ok::<_, StoreError>(Ok((cleared, key, seal, Unfinished::stored(code, message))))
            })
        });
        let (cleared, key, seal, unfinished) = taking.await??;
        if cleared > 0 {
            self.erasures_due.store(REWRITES, Relaxed);
        }
        let stopped = self.leases.lock().entry(lease).or_default().clone();
        let (files, memory) = (FileUsage::default(), name.memory());
        Ok(Chat { store: self, key, seal, lease, stopped, unfinished, kept_for, length: 0, bytes: 0, files, memory })
    }

    /// Also gives the charge for its memory.
    pub(crate) async fn shown(&self, name: ChatName<'_>) -> Result<(pb::GetTranscriptResponse, Charge), StoreError> {
        // Read before the entries, so that a chat which is not running has them all.
        let find = async || {
            let query = "SELECT chat_key, sealed, lease_ends_ms, unfinished_code, unfinished_message \
                         FROM chats LEFT JOIN chat_keys USING (chat_key) \
                         WHERE workspace = $1 AND session_id = $2 AND owner = $3 AND expires_ms > $4";
            let query = self.database.statement(query).with(name.workspace).with(name.session_id);
            let query = query.with(name.owner).with(self.clock.now_ms());
            self.database
                .fetch::<(i64, Option<Vec<u8>>, i64, String, String)>(query)
                .await?
                .pop()
                .ok_or(StoreError::NoSuchChat)
        };
        let (key, stored, lease_ends_ms, code, message) = match find().await? {
            (_, None, ..) => self.seal_chat(name).await.and(find().await)?,
            found => found,
        };
        let running = lease_ends_ms > self.clock.now_ms();
        let unfinished = Unfinished::stored(code, message).filter(|_| !running).map(Into::into);
        let seal = Seal::open(self.key.get().ok_or(StoreError::NoKey)?, &name.bytes(), &stored.unwrap_or_default())?;
        let query = "SELECT sequence, shown FROM entries WHERE chat_key = $1 AND length(shown) > 0 ORDER BY sequence";
        let rows: Vec<(i64, Vec<u8>)> = self.database.fetch(self.database.statement(query).with(key)).await?;
        let mut memory = name.memory();
        if !memory.grow(rows.iter().map(|(_, shown)| shown.len() * COPIES).sum()) {
            return Err(StoreError::NoRoom);
        }
        let decode = |(sequence, shown): (i64, Vec<u8>)| {
            Ok(Message::decode(seal.unseal(Place::Shown(sequence), &shown)?.as_slice())?)
        };
        match rows.into_iter().map(decode).collect::<Result<Vec<_>, StoreError>>()? {
            none if none.is_empty() => Err(StoreError::NoSuchChat),
            entries => Ok((pb::GetTranscriptResponse { entries, running, unfinished }, memory)),
        }
    }

    /// Renews all of this process's leases.
    pub(crate) async fn renew_leases(&self) -> Result<(), StoreError> {
        let leases: Vec<_> = self.leases.lock().keys().copied().collect();
        for some in leases.chunks(RENEWED_AT_ONCE) {
            let renew = self.database.statement("UPDATE chats SET lease_ends_ms = ").bind(self.after(LEASE));
            self.database.execute(renew.sql(" WHERE lease").among(some.iter().copied())).await?;
        }
        Ok(())
    }

    fn after(&self, duration: Duration) -> i64 {
        self.clock.now().checked_add(duration).map_or(i64::MAX, unix_ms)
    }
}

/// A chat that one run has taken. Dropped without a release, it is free once its lease ends.
pub(crate) struct Chat<'s> {
    store: &'s Store,
    key: i64,
    seal: Seal,
    lease: i64,
    /// Cancelled once the person has asked this run to stop.
    pub stopped: CancellationToken,
    /// Stored when the chat is released.
    pub unfinished: Option<Unfinished>,
    kept_for: Duration,
    length: i64,
    bytes: usize,
    /// They count in `bytes` too.
    pub files: FileUsage,
    memory: Charge,
}

impl Chat<'_> {
    /// Reads every entry, and so learns where the next one goes.
    pub(crate) async fn load(&mut self) -> Result<Vec<Entry>, StoreError> {
        let query = "SELECT sequence, shown, told FROM entries WHERE chat_key = $1 ORDER BY sequence";
        let rows: Vec<(i64, Vec<u8>, Vec<u8>)> = self.fetch(query).await?;
        self.length = i64::try_from(rows.len()).unwrap_or(i64::MAX);
        self.bytes = rows.iter().map(|(_, shown, told)| shown.len() + told.len()).sum();
        if !self.memory.grow(self.bytes * COPIES) {
            return Err(StoreError::NoRoom);
        }
        let decode = |(sequence, shown, told): (i64, Vec<u8>, Vec<u8>)| {
            let (shown, told) =
                (self.seal.unseal(Place::Shown(sequence), &shown)?, self.seal.unseal(Place::Told(sequence), &told)?);
            let told = (!told.is_empty()).then(|| serde_json::from_slice(&told)).transpose()?;
            Ok(Entry {
                shown: pb::TranscriptEntry::decode(shown.as_slice())?.entry.map(Shown::try_from).transpose()?,
                told,
            })
        };
        let entries = rows.into_iter().map(decode).collect::<Result<Vec<_>, StoreError>>()?;
        self.files = FileUsage::default();
        entries.iter().for_each(|entry| self.files.add(entry));
        Ok(entries)
    }

    pub(crate) async fn told(&self) -> Result<Vec<Told>, StoreError> {
        let query = "SELECT sequence, told FROM entries WHERE chat_key = $1 AND length(told) > 0 ORDER BY sequence";
        let rows: Vec<(i64, Vec<u8>)> = self.fetch(query).await?;
        let decode = |(sequence, told): (i64, Vec<u8>)| {
            Ok(serde_json::from_slice(&self.seal.unseal(Place::Told(sequence), &told)?)?)
        };
        rows.into_iter().map(decode).collect()
    }

    pub(crate) async fn preamble(&self) -> Result<Option<Vec<u8>>, StoreError> {
        let body: Option<(Vec<u8>,)> = self.fetch("SELECT body FROM preambles WHERE chat_key = $1").await?.pop();
        body.map(|(body,)| self.seal.unseal(Place::Preamble, &body)).transpose()
    }

    /// `query` takes the chat's key.
    async fn fetch<T: Row>(&self, query: &str) -> Result<Vec<T>, StoreError> {
        let database = &self.store.database;
        Ok(database.fetch(database.statement(query).with(self.key)).await?)
    }

    pub(crate) fn length(&self) -> i64 {
        self.length
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= CHAT_BYTES + self.files.bytes
    }

    /// Appends all of `entries` or none. `preamble` is stored with a chat's first entries.
    pub(crate) async fn append(&mut self, entries: &[Entry], preamble: &[u8]) -> Result<(), StoreError> {
        let (database, _permit) = (&self.store.database, self.store.write_permit().await);
        // If the run dies before its release, the chat stays marked as interrupted.
        let fence = "UPDATE chats SET expires_ms = $1, lease_ends_ms = $2, updated_ms = $3, unfinished_code = $4, \
                     unfinished_message = $5 WHERE chat_key = $6 AND lease = $7 RETURNING stopped_lease";
        let (Unfinished { code, message }, now) = (Unfinished::interrupted(), self.store.clock.now_ms());
        let fence = database.statement(fence).with(self.store.after(self.kept_for)).with(self.store.after(LEASE));
        let fence = fence.with(now).with(code).with(message).with(self.key).with(self.lease);
        let (mut inserts, mut length, mut bytes) = (Vec::new(), self.length, self.bytes);
        if self.length == 0 {
            let insert = database.statement("INSERT INTO preambles (chat_key, body) VALUES ($1, $2)");
            inserts.push(insert.with(self.key).with(self.seal.seal(Place::Preamble, preamble)?));
        }
        for entry in entries {
            let shown = pb::TranscriptEntry { entry: entry.shown.clone().map(Into::into) }.encode_to_vec();
            let told = entry.told.as_ref().map(serde_json::to_vec).transpose()?.unwrap_or_default();
            let (shown, told) =
                (self.seal.seal(Place::Shown(length), &shown)?, self.seal.seal(Place::Told(length), &told)?);
            bytes += shown.len() + told.len();
            let insert = "INSERT INTO entries (chat_key, sequence, shown, told) VALUES ($1, $2, $3, $4)";
            inserts.push(database.statement(insert).with(self.key).with(length).with(shown).with(told));
            length += 1;
        }
        let appending = database.change(|change| {
            Box::pin(async move {
                let (stopped_lease,): (i64,) = fence.fetch(change).await?.pop().ok_or(StoreError::Taken)?;
                for insert in inserts {
                    insert.execute(change).await?;
                }
                Ok::<_, StoreError>(stopped_lease)
            })
        });
        // An entry comes before every call, so no call waits for the next look for stops.
        if appending.await? == self.lease {
            self.stopped.cancel();
        }
        (self.length, self.bytes) = (length, bytes);
        entries.iter().for_each(|entry| self.files.add(entry));
        self.memory.settle(bytes * COPIES);
        Ok(())
    }

    pub(crate) async fn release(mut self) {
        let _permit = self.store.write_permit().await;
        let Unfinished { code, message } = self.unfinished.take().unwrap_or_default();
        let free = "UPDATE chats SET lease = 0, lease_ends_ms = 0, unfinished_code = $1, unfinished_message = $2 \
                    WHERE chat_key = $3 AND lease = $4";
        let free = self.store.database.statement(free).with(code).with(message).with(self.key).with(self.lease);
        if let Err(error) = self.store.database.execute(free).await {
            StoreError::from(error).log();
        }
    }
}

impl Drop for Chat<'_> {
    fn drop(&mut self) {
        self.store.leases.lock().remove(&self.lease);
    }
}
