//! A change to the registry: one transaction that also holds the change's audit record.

use std::time::SystemTime;

use serde_json::Value;
use sqlx::AnyConnection;
use toolgate_ids::{ActionId, OutboxId};
use toolgate_proto::{Action, ActionStatus, AppendRequest, Source, Stream, Transition};
use toolgate_store::{Dialect, Transaction};

use crate::{
    Records,
    actor::Actor,
    failure::Result,
    outbox::{Letter, Message},
    standing::LEASE,
};

/// Keeps a record's size bounded.
pub(crate) const NAMES_PER_RECORD: usize = 50;

pub(crate) struct Change<'a> {
    records: &'a Records,
    actor: &'a Actor,
    workspace: &'a str,
    transaction: Transaction,
    letters: Vec<Letter>,
}

impl Records {
    pub(crate) async fn change<'a>(&'a self, actor: &'a Actor, workspace: &'a str) -> Result<Change<'a>> {
        Ok(Change { records: self, actor, workspace, transaction: self.database.begin().await?, letters: Vec::new() })
    }
}

impl<'a> Change<'a> {
    pub(crate) fn sql(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub(crate) fn workspace(&self) -> &'a str {
        self.workspace
    }

    /// Makes other changes to the workspace's catalog wait for this one. Gives the manifest's revision.
    pub(crate) async fn lock_catalog(&mut self) -> Result<i64> {
        let select = match self.records.database.dialect() {
            Dialect::Sqlite => "SELECT manifest_revision FROM workspaces WHERE name = $1",
            Dialect::Postgres => "SELECT manifest_revision FROM workspaces WHERE name = $1 FOR NO KEY UPDATE",
        };
        Ok(sqlx::query_scalar(select).bind(self.workspace).fetch_one(self.sql()).await?)
    }

    /// Gives the catalog a new revision. It keeps up with the clock, so that a database restored from a backup does
    /// not reuse a number under which gating holds another catalog.
    pub(crate) async fn revise_catalog(&mut self) -> Result<i64> {
        let update = sqlx::query_scalar(
            "UPDATE workspaces
             SET catalog_revision = CASE WHEN catalog_revision < $2 THEN $2 ELSE catalog_revision + 1 END
             WHERE name = $1 RETURNING catalog_revision",
        );
        Ok(update.bind(self.workspace).bind(self.records.clock.now_ms()).fetch_one(self.sql()).await?)
    }

    /// Puts the change on record. `details` is an object that names what was changed, and never holds a secret.
    pub(crate) fn record(&mut self, kind: &str, details: Value) {
        self.append(Stream::Changes, self.workspace, self.actor.name(), kind, details);
    }

    /// Records what happens all day, such as a sign-in, in the stream that cannot push a change out of the log.
    pub(crate) fn record_routine(&mut self, kind: &str, details: Value) {
        self.record_routine_of(self.workspace, self.actor.name(), kind, details);
    }

    pub(crate) fn record_routine_of(&mut self, workspace: &str, user: &str, kind: &str, details: Value) {
        self.append(Stream::Others, workspace, user, kind, details);
    }

    fn append(&mut self, stream: Stream, workspace: &str, user: &str, kind: &str, details: Value) {
        self.tell_audit(admin_record(self.now(), stream, workspace, user, kind, details));
    }

    pub(crate) fn tell_audit(&mut self, message: Message) {
        self.letters.push(Letter { id: OutboxId::new(self.now()).to_string(), message });
    }

    /// Commits a change that only adds something, so that no answer under lease can be wrong about it.
    pub(crate) async fn commit_addition(self) -> Result<()> {
        let outbox = &self.records.outbox;
        outbox.deliver_now(&self.write().await?).await;
        Ok(())
    }

    /// Commits, and returns once every answer given before the commit has run out of its lease. That holds even if
    /// nothing was left to change: whoever changed it a moment ago may still be waiting.
    pub(crate) async fn commit(self) -> Result<()> {
        let outbox = &self.records.outbox;
        let letters = self.write().await?;
        tokio::join!(tokio::time::sleep(LEASE), outbox.deliver_now(&letters));
        Ok(())
    }

    async fn write(mut self) -> Result<Vec<Letter>> {
        for letter in &self.letters {
            letter.store(&mut self.transaction).await?;
        }
        self.transaction.commit().await?;
        Ok(self.letters)
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.records.clock.now()
    }
}

pub(crate) fn admin_record(
    now: SystemTime,
    stream: Stream,
    workspace: &str,
    user: &str,
    kind: &str,
    details: Value,
) -> Message {
    let action = Action {
        id: ActionId::new(now).to_string(),
        time: Some(now.into()),
        source: Source::Admin.into(),
        workspace: workspace.to_owned(),
        user: user.to_owned(),
        tool: kind.to_owned(),
        status: ActionStatus::AutoRun.into(),
        argument_names: details.as_object().into_iter().flat_map(|object| object.keys().cloned()).collect(),
        arguments_json: details.to_string(),
        ..Action::default()
    };
    Message::Append(Box::new(AppendRequest {
        action: Some(action),
        stream: stream.into(),
        transition: Transition::WholeIfNew.into(),
        ..AppendRequest::default()
    }))
}
