//! Chats in SQL. Entries are only ever appended, and only by the run that holds the chat's lease.

use std::{collections::HashSet, time::Duration};

use parking_lot::Mutex;
use prost::Message;
use sqlx::AssertSqlSafe;
use tokio::sync::{Semaphore, SemaphorePermit};
use toolgate_clock::{SharedClock, unix_ms};
use toolgate_proto as pb;
use toolgate_store::{Database, Location, Migration, OpenError};

pub(crate) use self::error::StoreError;
use crate::{
    limits::{CHAT_BYTES, LEASE, QUEUE_TIMEOUT},
    transcript::{Entry, Shown, Told},
};

mod error;
#[cfg(test)]
mod tests;

pub const MIGRATIONS: &[Migration] = &[Migration { name: "chats", sql: include_str!("../migrations/1_chats.sql") }];
const MAX_WRITERS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct ChatName<'a> {
    pub workspace: &'a str,
    pub owner: &'a str,
    pub session_id: &'a str,
}

pub(crate) struct Store {
    pub database: Database,
    clock: SharedClock,
    /// The leases that this process's runs hold.
    leases: Mutex<HashSet<i64>>,
    writers: Semaphore,
}

impl Store {
    pub(crate) async fn open(location: &Location, clock: SharedClock) -> Result<Self, OpenError> {
        let database = Database::open(location, "assistant", MIGRATIONS).await?;
        Ok(Self { database, clock, leases: Mutex::default(), writers: Semaphore::new(MAX_WRITERS) })
    }

    /// Queues a burst of writers. In the pool's own queue they would time out, and delay the renewal of leases.
    async fn write_permit(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(QUEUE_TIMEOUT, self.writers.acquire()).await.ok()?.ok()
    }

    /// Takes the chat for one run, beginning it if the name is unused or its chat has expired.
    pub(crate) async fn take(&self, name: ChatName<'_>, kept_for: Duration) -> Result<Chat<'_>, StoreError> {
        let _permit = self.write_permit().await;
        let mut change = self.database.begin().await?;
        let (lease, now) = (rand::random::<i64>() >> 1, self.clock.now_ms());
        let clear =
            "DELETE FROM chats WHERE workspace = $1 AND session_id = $2 AND expires_ms <= $3 AND lease_ends_ms <= $3";
        sqlx::query(clear).bind(name.workspace).bind(name.session_id).bind(now).execute(&mut *change).await?;
        let take = "INSERT INTO chats (workspace, session_id, owner, expires_ms, chat_key, lease, lease_ends_ms) \
                    VALUES ($1, $2, $3, 0, $4, $4, $5) \
                    ON CONFLICT (workspace, session_id) DO UPDATE SET lease = $4, lease_ends_ms = $5 \
                    WHERE chats.owner = $3 AND chats.lease_ends_ms <= $6";
        let take = sqlx::query(take).bind(name.workspace).bind(name.session_id).bind(name.owner);
        take.bind(lease).bind(self.after(LEASE)).bind(now).execute(&mut *change).await?;
        let find = sqlx::query_as("SELECT chat_key, owner, lease FROM chats WHERE workspace = $1 AND session_id = $2");
        let (key, owner, holder): (i64, String, i64) =
            find.bind(name.workspace).bind(name.session_id).fetch_one(&mut *change).await?;
        change.commit().await?;
        if holder != lease {
            return Err(if owner == name.owner { StoreError::Taken } else { StoreError::NoSuchChat });
        }
        self.leases.lock().insert(lease);
        Ok(Chat { store: self, key, lease, kept_for, length: 0, bytes: 0 })
    }

    pub(crate) async fn shown(&self, name: ChatName<'_>) -> Result<Vec<pb::TranscriptEntry>, StoreError> {
        let query = "SELECT shown FROM chats JOIN entries USING (chat_key) WHERE workspace = $1 AND session_id = $2 \
                     AND owner = $3 AND expires_ms > $4 AND length(shown) > 0 ORDER BY sequence";
        let query = sqlx::query_scalar(query).bind(name.workspace).bind(name.session_id).bind(name.owner);
        let rows: Vec<Vec<u8>> = query.bind(self.clock.now_ms()).fetch_all(self.database.reader()).await?;
        if rows.is_empty() {
            return Err(StoreError::NoSuchChat);
        }
        rows.iter().map(|row| Ok(Message::decode(row.as_slice())?)).collect()
    }

    /// Renews all of this process's leases in one statement.
    pub(crate) async fn renew_leases(&self) -> Result<(), StoreError> {
        let leases = self.leases.lock().iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        if !leases.is_empty() {
            let renew = AssertSqlSafe(format!("UPDATE chats SET lease_ends_ms = $1 WHERE lease IN ({leases})"));
            sqlx::query(renew).persistent(false).bind(self.after(LEASE)).execute(self.database.writer()).await?;
        }
        Ok(())
    }

    /// Deletes expired chats, a few at a time so that runs can write in between.
    pub(crate) async fn sweep(&self) -> Result<(), StoreError> {
        // PostgreSQL checks the outer condition again on a row that a run has taken meanwhile.
        let delete = "DELETE FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 AND chat_key IN \
                      (SELECT chat_key FROM chats WHERE expires_ms <= $1 AND lease_ends_ms <= $1 LIMIT 32)";
        let now = self.clock.now_ms();
        while sqlx::query(delete).bind(now).execute(self.database.writer()).await?.rows_affected() > 0 {}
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
    lease: i64,
    kept_for: Duration,
    length: i64,
    bytes: usize,
}

impl Chat<'_> {
    /// Reads every entry, and so learns where the next one goes.
    pub(crate) async fn load(&mut self) -> Result<Vec<Entry>, StoreError> {
        let query = sqlx::query_as("SELECT shown, told FROM entries WHERE chat_key = $1 ORDER BY sequence");
        let rows: Vec<(Vec<u8>, Vec<u8>)> = query.bind(self.key).fetch_all(self.store.database.reader()).await?;
        self.length = i64::try_from(rows.len()).unwrap_or(i64::MAX);
        self.bytes = rows.iter().map(|(shown, told)| shown.len() + told.len()).sum();
        let decode = |(shown, told): (Vec<u8>, Vec<u8>)| {
            let told = (!told.is_empty()).then(|| serde_json::from_slice(&told)).transpose()?;
            Ok(Entry {
                shown: pb::TranscriptEntry::decode(shown.as_slice())?.entry.map(Shown::try_from).transpose()?,
                told,
            })
        };
        rows.into_iter().map(decode).collect()
    }

    pub(crate) async fn told(&self) -> Result<Vec<Told>, StoreError> {
        let query = "SELECT told FROM entries WHERE chat_key = $1 AND length(told) > 0 ORDER BY sequence";
        let rows: Vec<Vec<u8>> =
            sqlx::query_scalar(query).bind(self.key).fetch_all(self.store.database.reader()).await?;
        rows.iter().map(|row| Ok(serde_json::from_slice(row)?)).collect()
    }

    pub(crate) async fn preamble(&self) -> Result<Option<Vec<u8>>, StoreError> {
        let query = sqlx::query_scalar("SELECT body FROM preambles WHERE chat_key = $1");
        Ok(query.bind(self.key).fetch_optional(self.store.database.reader()).await?)
    }

    pub(crate) fn length(&self) -> i64 {
        self.length
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= CHAT_BYTES
    }

    /// Appends all of `entries` or none. `preamble` is stored with a chat's first entries.
    pub(crate) async fn append(&mut self, entries: &[Entry], preamble: &[u8]) -> Result<(), StoreError> {
        let _permit = self.store.write_permit().await;
        let mut change = self.store.database.begin().await?;
        let fence = "UPDATE chats SET expires_ms = $1, lease_ends_ms = $2 WHERE chat_key = $3 AND lease = $4";
        let fence = sqlx::query(fence).bind(self.store.after(self.kept_for)).bind(self.store.after(LEASE));
        if fence.bind(self.key).bind(self.lease).execute(&mut *change).await?.rows_affected() == 0 {
            return Err(StoreError::Taken);
        }
        if self.length == 0 {
            let insert = sqlx::query("INSERT INTO preambles (chat_key, body) VALUES ($1, $2)");
            insert.bind(self.key).bind(preamble).execute(&mut *change).await?;
        }
        let (mut length, mut bytes) = (self.length, self.bytes);
        for entry in entries {
            let shown = pb::TranscriptEntry { entry: entry.shown.clone().map(Into::into) }.encode_to_vec();
            let told = entry.told.as_ref().map(serde_json::to_vec).transpose()?.unwrap_or_default();
            bytes += shown.len() + told.len();
            let insert = sqlx::query("INSERT INTO entries (chat_key, sequence, shown, told) VALUES ($1, $2, $3, $4)");
            insert.bind(self.key).bind(length).bind(shown).bind(told).execute(&mut *change).await?;
            length += 1;
        }
        change.commit().await?;
        (self.length, self.bytes) = (length, bytes);
        Ok(())
    }

    pub(crate) async fn release(self) {
        let _permit = self.store.write_permit().await;
        let free = sqlx::query("UPDATE chats SET lease = 0, lease_ends_ms = 0 WHERE chat_key = $1 AND lease = $2");
        if let Err(error) = free.bind(self.key).bind(self.lease).execute(self.store.database.writer()).await {
            StoreError::from(error).log();
        }
    }
}

impl Drop for Chat<'_> {
    fn drop(&mut self) {
        self.store.leases.lock().remove(&self.lease);
    }
}
