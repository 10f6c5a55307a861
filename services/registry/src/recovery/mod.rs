//! A database that has gone back in time has lost stops, so the installation pauses until an operator resumes it.

mod offline;
mod resume;
mod watch;

use std::sync::atomic::Ordering::Relaxed;

use tonic::Status;
use toolgate_domain::PAUSED;
use toolgate_store::{Dialect, Trouble};

pub use self::offline::{pause_stored, record_restore};
use crate::{
    actor::Actor,
    failure::{Failure, Result},
    installation::{self, Installation, LOST_CHANGES},
    state::State,
};

/// More than the database's revision can rise by before every replica has seen the witness.
const UNREACHABLE_REVISIONS: i64 = 1_000_000;

impl State {
    /// Why nobody is served, if that is so. `highest` is the witness's from before `found` was read.
    fn pause_cause(&self, found: &Installation, highest: i64) -> Option<String> {
        self.witness.note(found.revision);
        found.pause_cause.clone().or_else(|| (found.revision < highest).then(|| LOST_CHANGES.into()))
    }

    pub(crate) fn refuse_if_paused(&self, found: &Installation, highest: i64) -> Result<(), Status> {
        self.has_served.store(true, Relaxed);
        self.pause_cause(found, highest).map_or(Ok(()), |_| Err(Status::unavailable(PAUSED)))
    }

    /// For whatever lets a person or an app in.
    pub(crate) async fn require_serving(&self) -> Result<()> {
        let highest = self.witness.highest().await;
        Ok(self.refuse_if_paused(&self.installation().await?, highest)?)
    }

    pub(crate) async fn why_paused(&self) -> Result<Option<String>> {
        let highest = self.witness.highest().await;
        Ok(self.pause_cause(&self.installation().await?, highest))
    }

    pub(crate) async fn installation(&self) -> sqlx::Result<Installation> {
        Installation::from_row(&sqlx::query(installation::SELECT).fetch_one(self.database.reader()).await?)
    }

    pub(crate) async fn pause(&self, actor: &Actor, cause: &str) -> Result<()> {
        let mut change = self.change(actor, "").await?;
        change.pause(actor, cause).await?;
        change.commit().await
    }

    /// Runs a stop. If the database refuses to store it, that counts as a lost change, which pauses every replica.
    pub(crate) async fn stop<T>(&self, stop: impl Future<Output = Result<T>>) -> Result<T> {
        let error = match stop.await {
            Err(Failure::Store(error)) if Trouble::from(&error) != Trouble::NoAnswer => error,
            done => return done,
        };
        tracing::error!(%error, "a stop cannot be stored, so the installation is paused");
        self.database.note_full();
        let is_shared = self.witness.publish(self.witness.highest().await + UNREACHABLE_REVISIONS).await;
        self.lease_timer.sleep(crate::lease::LEASE).await;
        let instead = match (is_shared, self.database.dialect()) {
            (true, Dialect::Postgres) => "every call is paused instead",
            (true, Dialect::Sqlite) => "every call is paused instead, for as long as this server runs",
            (false, _) => {
                "the rate limiter cannot store a pause either. Only this registry process is paused, until it ends, so \
                 stop gating if there are others"
            }
        };
        Err(Status::unavailable(format!(
            "the registry's database {}, so this was not stored, and {instead}. Put the database right, repeat this, \
             and then run `toolgate resume --keep-tokens`",
            Trouble::from(&error)
        ))
        .into())
    }
}
