//! Notices that the log's database has gone back in time, as after a failover to a standby that lagged.
//!
//! The log then no longer knows which holds have been claimed, so each is *doubted*: it cannot be claimed, and a parked
//! call ends as `unknown`.

use toolgate_store::Location;

use super::{Store, StoreError, session::Session};
use crate::{batch::NewEvent, holds::DOUBTED_MS, keys::ActionKey};

/// The last event that this replica committed. A database loses its newest commits first, so if that is there, all are.
#[derive(Clone, Copy)]
pub(super) struct LastCommit {
    stream_key: i64,
    sequence: i64,
    action: ActionKey,
    resumed_ms: i64,
}

#[derive(Clone, Copy)]
pub struct Recovery {
    pub has_lost_events: bool,
    /// When an operator last accepted the log as it stood.
    pub resumed_ms: i64,
}

impl LastCommit {
    pub fn of(event: &NewEvent, recovery: Recovery) -> Self {
        Self {
            stream_key: event.stream_key,
            sequence: event.sequence,
            action: event.key,
            resumed_ms: recovery.resumed_ms,
        }
    }
}

impl Store {
    /// Looks for this replica's last event, and notes a loss if it is gone. `is_paused` doubts the holds in any case.
    pub async fn check_recovery(&self, is_paused: bool) -> Result<Recovery, StoreError> {
        let last = *self.last_commit.lock();
        self.write(async move |mut session| {
            let recovery = check(&mut session, last).await?;
            if is_paused {
                doubt(&mut session).await?;
            }
            session.commit().await.map(|()| recovery)
        })
        .await
    }

    /// `resumed_ms` is the last resume that the caller knew of when it found the loss.
    pub async fn note_loss(&self, resumed_ms: i64) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            note_loss(&mut session, resumed_ms).await?;
            session.commit().await
        })
        .await
    }

    pub async fn resume(&self, now_ms: i64) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            let update = session.statement("UPDATE recovery SET lost_events = 0, resumed_ms = CASE WHEN resumed_ms < ");
            let update = update.bind(now_ms).sql(" THEN ").bind(now_ms).sql(" ELSE resumed_ms + 1 END WHERE id = 1");
            update.execute(&mut session).await?;
            doubt(&mut session).await?;
            session.commit().await
        })
        .await
    }
}

/// A loss that was followed by a resume has been accepted.
pub(super) async fn check(session: &mut Session, last: Option<LastCommit>) -> Result<Recovery, StoreError> {
    let (stream_key, sequence) = last.map_or((0, 0), |last| (last.stream_key, last.sequence));
    let select =
        session.statement("SELECT lost_events, resumed_ms, (SELECT action_key FROM events WHERE stream_key = ");
    let select = select.bind(stream_key).sql(" AND sequence = ").bind(sequence);
    let select = select.sql("), (SELECT first_event FROM streams WHERE stream_key = ").bind(stream_key);
    let row = select.sql(") FROM recovery WHERE id = 1").fetch(session).await?.pop();
    let (lost_events, resumed_ms, stored, first_kept): (i64, i64, Option<Vec<u8>>, Option<i64>) =
        row.ok_or(StoreError::Damaged("state of recovery"))?;
    let is_gone = |last: LastCommit| {
        resumed_ms <= last.resumed_ms && stored != Some(last.action.to_bytes()) && first_kept <= Some(last.sequence)
    };
    let is_news = lost_events == 0 && last.is_some_and(is_gone) && note_loss(session, resumed_ms).await?;
    Ok(Recovery { has_lost_events: is_news || lost_events != 0, resumed_ms })
}

/// False if an operator has resumed since `resumed_ms`, and so has accepted this loss.
async fn note_loss(session: &mut Session, resumed_ms: i64) -> Result<bool, StoreError> {
    let update = session.statement("UPDATE recovery SET lost_events = 1 WHERE id = 1 AND resumed_ms <= ");
    if update.bind(resumed_ms).execute(session).await? == 0 {
        return Ok(false);
    }
    tracing::error!("the audit log's database has gone back in time, and has lost events that it had acknowledged");
    doubt(session).await.map(|()| true)
}

async fn doubt(session: &mut Session) -> Result<(), StoreError> {
    let update = session.statement("UPDATE holds SET deadline_ms = ").bind(DOUBTED_MS);
    update.sql(" WHERE deadline_ms > ").bind(DOUBTED_MS).execute(session).await.map(drop)
}

/// For a log that has been put back from a backup, so that no held call ends as if it had never run.
pub async fn note_restore(location: &Location) -> anyhow::Result<()> {
    let store = Store::open(location).await?;
    store.note_loss(i64::MAX).await?;
    store.close().await;
    Ok(())
}
