//! What the registry has to tell audit. It is stored with its change and kept until audit has it, so a stop works
//! while audit is down and is still recorded. Audit ignores repeats, so replicas may deliver the same letter.

use std::time::Duration;

use anyhow::{Context, bail};
use futures::future::join_all;
use prost::Message as _;
use sqlx::{AnyConnection, AssertSqlSafe};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use toolgate_proto::{AppendRequest, Audit, SetRetentionRequest};
use toolgate_rpc::credentials::ServiceToken;
use toolgate_store::Database;

use crate::failure::within;

/// How long a change waits for its record before leaving it to the background.
const PROMPT_PATIENCE: Duration = Duration::from_secs(1);
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(5);
const DATABASE_PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);
const LETTERS_PER_ROUND: i64 = 100;

const APPEND: &str = "Append";
const SET_RETENTION: &str = "SetRetention";

pub(crate) struct Letter {
    pub id: String,
    pub message: Message,
}

pub(crate) enum Message {
    Append(Box<AppendRequest>),
    SetRetention(SetRetentionRequest),
}

impl Letter {
    pub(crate) async fn store(&self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        let (method, request) = match &self.message {
            Message::Append(request) => (APPEND, request.encode_to_vec()),
            Message::SetRetention(request) => (SET_RETENTION, request.encode_to_vec()),
        };
        let insert = sqlx::query("INSERT INTO outbox (id, method, request) VALUES ($1, $2, $3)");
        insert.bind(&self.id).bind(method).bind(request).execute(connection).await.map(drop)
    }

    fn from_row((id, method, request): (String, String, Vec<u8>)) -> anyhow::Result<Self> {
        let message = match method.as_str() {
            APPEND => Message::Append(Box::new(AppendRequest::decode(request.as_slice())?)),
            SET_RETENTION => Message::SetRetention(SetRetentionRequest::decode(request.as_slice())?),
            _ => bail!("{id} in the outbox is for an unknown method, {method}"),
        };
        Ok(Self { id, message })
    }
}

pub(crate) struct Outbox {
    database: Database,
    audit: Audit,
    service: ServiceToken,
}

impl Outbox {
    pub(crate) fn new(database: Database, audit: Audit, service: ServiceToken) -> Self {
        Self { database, audit, service }
    }

    pub(crate) async fn deliver_now(&self, letters: &[Letter]) {
        if let Err(error) = self.deliver(letters, PROMPT_PATIENCE).await {
            tracing::warn!(%error, "a change is made, and its record waits in the registry until audit takes it");
        }
    }

    /// Delivers what any replica has left behind.
    pub(crate) async fn run(&self, stop: &CancellationToken) {
        let rounds = async {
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
        let select = sqlx::query_as("SELECT id, method, request FROM outbox ORDER BY id LIMIT $1");
        let rows = within(DATABASE_PATIENCE, select.bind(LETTERS_PER_ROUND).fetch_all(self.database.reader())).await?;
        let letters = rows.into_iter().map(Letter::from_row).collect::<anyhow::Result<Vec<_>>>()?;
        self.deliver(&letters, BACKGROUND_PATIENCE).await?;
        Ok(letters.len())
    }

    /// Sends the letters together, so that they share a commit and one that audit refuses holds up no other.
    async fn deliver(&self, letters: &[Letter], patience: Duration) -> anyhow::Result<()> {
        let answers = join_all(letters.iter().map(|letter| self.send(&letter.message, patience))).await;
        let delivered = letters.iter().zip(&answers).filter(|(_, answer)| answer.is_ok());
        self.forget(&delivered.map(|(letter, _)| letter.id.as_str()).collect::<Vec<_>>()).await?;
        answers.into_iter().collect()
    }

    async fn send(&self, message: &Message, patience: Duration) -> anyhow::Result<()> {
        let call = async {
            match message {
                Message::Append(request) => self.audit.append(self.service.request(*request.clone())).await.map(drop),
                Message::SetRetention(request) => {
                    self.audit.set_retention(self.service.request(request.clone())).await.map(drop)
                }
            }
        };
        Ok(timeout(patience, call).await.context("audit did not answer in time")??)
    }

    async fn forget(&self, ids: &[&str]) -> sqlx::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let places: Vec<_> = (1..=ids.len()).map(|place| format!("${place}")).collect();
        let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM outbox WHERE id IN ({})", places.join(", "))));
        let delete = ids.iter().fold(delete, |delete, id| delete.bind(*id));
        within(DATABASE_PATIENCE, delete.execute(self.database.writer())).await.map(drop)
    }
}
