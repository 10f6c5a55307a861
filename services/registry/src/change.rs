//! A change to the registry: one transaction that also holds the change's audit record.

use std::time::SystemTime;

use serde_json::Value;
use sqlx::AnyConnection;
use toolgate_proto::Stream;
use toolgate_store::{Dialect, Transaction};
use tracing::Instrument;

use crate::{
    actor::Actor,
    failure::Result,
    installation::{self, LOST_CHANGES},
    lease::LEASE,
    outbox::{AuditRequest, OutboxMessage, admin_record},
    state::State,
};

/// Keeps a record's size bounded.
pub(crate) const NAMES_PER_RECORD: usize = 50;

/// Checking more would take longer than the lease.
const MOST_USERS_CHECKED: usize = 200;

pub(crate) struct Change<'a> {
    state: &'a State,
    actor: &'a Actor,
    workspace: &'a str,
    transaction: Transaction,
    messages: Vec<OutboxMessage>,
}

impl State {
    pub(crate) async fn change<'a>(&'a self, actor: &'a Actor, workspace: &'a str) -> Result<Change<'a>> {
        Ok(Change { state: self, actor, workspace, transaction: self.database.begin().await?, messages: Vec::new() })
    }
}

impl<'a> Change<'a> {
    pub(crate) fn sql(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub(crate) fn workspace(&self) -> &'a str {
        self.workspace
    }

    /// Makes other changes to the workspace's catalog, or to who its users are, wait. Gives the manifest's revision.
    pub(crate) async fn lock_workspace(&mut self) -> Result<i64> {
        let select = match self.dialect() {
            Dialect::Sqlite => "SELECT manifest_revision FROM workspaces WHERE name = $1",
            Dialect::Postgres => "SELECT manifest_revision FROM workspaces WHERE name = $1 FOR NO KEY UPDATE",
        };
        Ok(sqlx::query_scalar(select).bind(self.workspace()).fetch_one(self.sql()).await?)
    }

    /// Puts the change on record. `details` is an object that names what was changed, and never holds a secret.
    pub(crate) fn record(&mut self, kind: &str, details: Value) {
        self.record_in(self.workspace, kind, details);
    }

    pub(crate) fn record_in(&mut self, workspace: &str, kind: &str, details: Value) {
        self.append(Stream::Changes, workspace, self.actor.name(), kind, details);
    }

    pub(crate) async fn record_everywhere(&mut self, kind: &str, details: Value) -> Result<()> {
        let (actor, now) = (self.actor, self.now());
        let records = installation::record_everywhere(self.sql(), actor, kind, details, now).await?;
        self.messages.extend(records);
        Ok(())
    }

    /// Records a frequent event, such as a sign-in. It goes to the `others` stream, so it cannot get changes trimmed.
    pub(crate) fn record_routine(&mut self, kind: &str, details: Value) {
        self.record_routine_of(self.workspace, self.actor.name(), kind, details);
    }

    pub(crate) fn record_routine_of(&mut self, workspace: &str, user: &str, kind: &str, details: Value) {
        self.append(Stream::Others, workspace, user, kind, details);
    }

    fn append(&mut self, stream: Stream, workspace: &str, user: &str, kind: &str, details: Value) {
        self.send_to_audit(admin_record(self.now(), stream, workspace, user, kind, details));
    }

    pub(crate) fn send_to_audit(&mut self, request: AuditRequest) {
        self.messages.push(OutboxMessage::new(self.now(), request));
    }

    /// Commits a change that only adds something, which makes no leased answer stale and so needs no wait.
    pub(crate) async fn commit_addition(self) -> Result<()> {
        let outbox = &self.state.outbox;
        outbox.deliver_now(&self.write().await?).await;
        Ok(())
    }

    /// The same for one of thousands, whose record goes to audit while the caller sends the next.
    pub(crate) async fn commit_one_of_many(self) -> Result<()> {
        let outbox = self.state.outbox.clone();
        let messages = self.write().await?;
        tokio::spawn(async move { outbox.deliver_now(&messages).await }.in_current_span());
        Ok(())
    }

    /// Commits, and returns once every answer given before the commit has run out of its lease. That holds even if
    /// nothing was left to change: whoever changed it a moment ago may still be waiting.
    pub(crate) async fn commit(self) -> Result<()> {
        let State { outbox, lease_timer, .. } = self.state;
        let messages = self.commit_revision().await?;
        tokio::join!(lease_timer.sleep(LEASE), outbox.deliver_now(&messages));
        Ok(())
    }

    /// Like [`Self::commit`], for a change to these users alone. If they have no token, no answer about them is leased.
    pub(crate) async fn commit_for(self, users: &[String]) -> Result<()> {
        let (State { outbox, lease_timer, database, .. }, workspace) = (self.state, self.workspace);
        let messages = self.commit_revision().await?;
        let has_leases = async {
            for user in users.iter().take(MOST_USERS_CHECKED) {
                let select = sqlx::query(
                    "SELECT 1 FROM tokens WHERE workspace = $1 AND user_name = $2
                     UNION ALL SELECT 1 FROM users WHERE workspace = $1 AND owner = $2 LIMIT 1",
                );
                if !matches!(select.bind(workspace).bind(user).fetch_optional(database.reader()).await, Ok(None)) {
                    return true;
                }
            }
            users.len() > MOST_USERS_CHECKED
        };
        let lease = async {
            if has_leases.await {
                lease_timer.sleep(LEASE).await;
            }
        };
        tokio::join!(lease, outbox.deliver_now(&messages));
        Ok(())
    }

    /// Commits under a new revision, which the witness then knows. Returns the records that are still to be delivered.
    pub(crate) async fn commit_revision(mut self) -> Result<Vec<OutboxMessage>> {
        let witness = &self.state.witness;
        let highest = witness.highest().await;
        let raise = sqlx::query_scalar("UPDATE installation SET revision = revision + 1 RETURNING revision");
        let mut revision: i64 = raise.fetch_one(self.sql()).await?;
        // Without this, new changes would take the revisions of lost ones, and hide the loss.
        if revision <= highest {
            revision = highest + 1;
            sqlx::query("UPDATE installation SET revision = $1").bind(revision).execute(self.sql()).await?;
            self.pause(&Actor::Gate, LOST_CHANGES).await?;
        }
        let messages = self.write().await?;
        witness.publish(revision).await;
        Ok(messages)
    }

    pub(crate) async fn pause(&mut self, actor: &Actor, cause: &str) -> Result<()> {
        tracing::error!(cause, "no call or sign-in is served until an operator runs `toolgate resume`");
        let now = self.now();
        let records = installation::pause(self.sql(), actor, cause, now).await?;
        self.messages.extend(records);
        Ok(())
    }

    async fn write(mut self) -> Result<Vec<OutboxMessage>> {
        for message in &self.messages {
            message.store(&mut self.transaction).await?;
        }
        self.transaction.commit().await?;
        Ok(self.messages)
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.state.database.dialect()
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.state.clock.now()
    }
}
