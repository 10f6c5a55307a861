//! Sends outbox messages to audit: at once after their change, and in the background until audit has them.

use std::time::Duration;

use anyhow::Context;
use futures::future::join_all;
use sqlx::AssertSqlSafe;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use toolgate_ids::OutboxId;
use toolgate_proto::Audit;
use toolgate_rpc::credentials::ServiceToken;
use toolgate_store::Database;
use toolgate_telemetry::metrics::{Counter, Metrics, register};

use super::message::{AuditRequest, OutboxMessage};
use crate::db::within;

/// How long a change waits for its record before leaving it to the background.
const INLINE_TIMEOUT: Duration = Duration::from_secs(1);
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(5);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);
const MESSAGES_PER_ROUND: i64 = 100;

static SET_ASIDE: Metrics<Counter> = Metrics::new(|| {
    register("outbox_set_aside", "Records of changes that cannot be handed to audit", Counter::default())
});

#[derive(Clone)]
pub(crate) struct Outbox {
    database: Database,
    audit: Audit,
    service: ServiceToken,
}

impl Outbox {
    pub(crate) fn new(database: Database, audit: Audit, service: ServiceToken) -> Self {
        // Registers the counter, so that it reads zero until something is set aside.
        SET_ASIDE.get();
        Self { database, audit, service }
    }

    pub(crate) async fn deliver_now(&self, messages: &[OutboxMessage]) {
        if let Err(error) = self.deliver(messages, INLINE_TIMEOUT).await {
            tracing::warn!(%error, "a change is made, and its record waits in the registry until audit takes it");
        }
    }

    /// Delivers what any replica has left behind.
    pub(crate) async fn run(&self, stop: &CancellationToken) {
        let rounds = async {
            // A newer toolgate may read what an older one has set aside.
            let _ = sqlx::query("UPDATE outbox SET set_aside = 0 WHERE set_aside = 1")
                .execute(self.database.writer())
                .await;
            let mut failing = false;
            loop {
                let round = self.deliver_oldest().await;
                if let (Err(error), false) = (&round, failing) {
                    tracing::warn!(%error, "cannot hand the registry's records to audit; trying again every second");
                }
                failing = round.is_err();
                if !matches!(round, Ok(1..)) {
                    sleep(PAUSE).await;
                }
            }
        };
        stop.run_until_cancelled(rounds).await;
    }

    async fn deliver_oldest(&self) -> anyhow::Result<usize> {
        let select = sqlx::query_as("SELECT id, method, request FROM outbox WHERE set_aside = 0 ORDER BY id LIMIT $1");
        let rows = within(DATABASE_TIMEOUT, select.bind(MESSAGES_PER_ROUND).fetch_all(self.database.reader())).await?;
        let mut messages = Vec::new();
        for row in &rows {
            match OutboxMessage::from_row(row) {
                Ok(message) => messages.push(message),
                Err(cause) => self.set_aside(&row.0, &cause).await?,
            }
        }
        self.deliver(&messages, BACKGROUND_TIMEOUT).await?;
        Ok(rows.len())
    }

    /// Sends the messages together, so that they share a commit and one that audit refuses holds up no other.
    async fn deliver(&self, messages: &[OutboxMessage], time_limit: Duration) -> anyhow::Result<()> {
        let answers = join_all(messages.iter().map(|message| self.send(&message.request, time_limit))).await;
        let (mut delivered, mut outcome) = (Vec::new(), Ok(()));
        let is_final = |status: &Status| status.code() == Code::InvalidArgument;
        for (message, answer) in messages.iter().zip(answers) {
            match answer {
                Ok(()) => delivered.push(message.id),
                Err(cause) if cause.downcast_ref().is_some_and(is_final) => {
                    self.set_aside(&message.id.to_string(), &cause).await?
                }
                Err(cause) => outcome = Err(cause),
            }
        }
        self.delete(&delivered).await?;
        outcome
    }

    /// The row stays in the table, as evidence.
    async fn set_aside(&self, id: &str, cause: &anyhow::Error) -> sqlx::Result<()> {
        let update = sqlx::query("UPDATE outbox SET set_aside = 1 WHERE id = $1").bind(id);
        within(DATABASE_TIMEOUT, update.execute(self.database.writer())).await?;
        tracing::error!(id, %cause, "a record in the outbox cannot be handed to audit, and is set aside");
        SET_ASIDE.get().map(Counter::inc);
        Ok(())
    }

    async fn send(&self, request: &AuditRequest, time_limit: Duration) -> anyhow::Result<()> {
        let call = async {
            match request {
                AuditRequest::Append(request) => {
                    self.audit.append(self.service.request(*request.clone())).await.map(drop)
                }
                AuditRequest::SetRetention(request) => {
                    self.audit.set_retention(self.service.request(request.clone())).await.map(drop)
                }
            }
        };
        Ok(timeout(time_limit, call).await.context("audit did not answer in time")??)
    }

    async fn delete(&self, ids: &[OutboxId]) -> sqlx::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let placeholders: Vec<_> = (1..=ids.len()).map(|number| format!("${number}")).collect();
        let delete =
            sqlx::query(AssertSqlSafe(format!("DELETE FROM outbox WHERE id IN ({})", placeholders.join(", "))));
        let delete = ids.iter().fold(delete, |delete, id| delete.bind(id.to_string()));
        within(DATABASE_TIMEOUT, delete.execute(self.database.writer())).await.map(drop)
    }
}
