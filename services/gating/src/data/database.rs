//! One database: the guard in front of it, a few connections, and a deadline on all that it does.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout, timeout_at},
};
use toolgate_manifest as manifest;
use toolgate_sql_guard::{Dialect, Guard};

use self::{
    address::Address,
    failure::Failure,
    link::Link,
    rows::{Caps, Rows},
};
use super::listing;
use crate::{
    outcome::Output,
    refusal::{Refusal, unavailable},
};

mod address;
mod failure;
mod link;
mod rows;
mod schema;

const CONNECTIONS: usize = 4;
const PING_PATIENCE: Duration = Duration::from_secs(1);
/// For connecting, and so that the server's own time-out comes first and ends its work.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Database {
    name: String,
    settings: manifest::Database,
    places: Semaphore,
    /// sqlx's pools would finish reading an abandoned answer, and wait without limit on a server that has gone silent.
    idle: Mutex<Vec<Link>>,
}

/// Only the guard makes one.
pub(super) struct Statement(String);

impl Database {
    pub(super) fn new(name: String, settings: manifest::Database) -> Self {
        Self { name, settings, places: Semaphore::new(CONNECTIONS), idle: Mutex::default() }
    }

    fn address(&self) -> Result<Address, Refusal> {
        Address::of(&self.settings.address).map_err(|cause| self.refusal(Failure::Unusable(cause)))
    }

    /// One row more than is returned, which shows whether there are more.
    fn row_cap(&self) -> u64 {
        u64::from(self.settings.max_rows) + 1
    }

    /// Offline there is no URL to tell the dialect, so only what every dialect refuses is refused.
    pub(super) fn check(&self, sql: &str) -> Result<(), Refusal> {
        let judge = |dialect| Guard { dialect, tables: &self.settings.tables, row_cap: self.row_cap() }.rewrite(sql);
        let verdict = match Address::of(&self.settings.address) {
            Ok(address) => judge(address.dialect()),
            Err(_) => judge(Dialect::Sqlite).or_else(|_| judge(Dialect::MySql)).or_else(|_| judge(Dialect::Postgres)),
        };
        verdict.map(drop).map_err(Refusal::invalid)
    }

    pub(super) async fn admit(&self, sql: &str) -> Result<Statement, Refusal> {
        let (dialect, row_cap) = (self.address()?.dialect(), self.row_cap());
        let (tables, sql) = (self.settings.tables.clone(), sql.to_owned());
        let verdict = tokio::task::spawn_blocking(move || Guard { dialect, tables: &tables, row_cap }.rewrite(&sql));
        verdict.await.map_err(|_| unavailable("SQL guard", "it failed"))?.map(Statement).map_err(Refusal::invalid)
    }

    pub(super) async fn query(&self, Statement(sql): &Statement, room: usize) -> Result<Output, Refusal> {
        let caps = Caps { rows: self.settings.max_rows as usize, bytes: room };
        let Rows { columns, rows, has_more } = self.read(&self.address()?, sql, caps).await?;
        let count = rows.len();
        let incomplete = has_more.then(|| match count == caps.rows {
            true => {
                format!("These are only the first {count} rows. Narrow the query, or page with ORDER BY and OFFSET.")
            }
            false => {
                format!("Only {count} rows fit in an answer. Select fewer columns, or page with ORDER BY and OFFSET.")
            }
        });
        Ok(listing(json!({ "columns": columns, "rows": rows }), count, incomplete))
    }

    pub(super) async fn schema(&self) -> Result<Output, Refusal> {
        let (address, tables) = (self.address()?, &self.settings.tables);
        let columns = self.read(&address, &schema::statement(address.dialect(), tables), schema::CAPS).await?;
        Ok(schema::describe(address.dialect(), tables, &columns))
    }

    async fn read(&self, address: &Address, sql: &str, caps: Caps) -> Result<Rows, Refusal> {
        let patience = self.settings.timeout;
        // A connection is dropped, and so closed, on every way out of here but the last.
        let attempt = async {
            let _place = self.places.acquire().await;
            let mut link = match self.idle_link().await {
                Some(link) => link,
                None => Link::open(address, patience).await?,
            };
            let rows = link.read(sql, patience, caps).await?;
            if link.is_reusable() && (!rows.has_more || rows.rows.len() == caps.rows) && link.finish().await.is_ok() {
                self.idle.lock().push(link);
            }
            Ok(rows)
        };
        let read = timeout_at(Instant::now() + patience + GRACE, attempt).await;
        read.unwrap_or(Err(Failure::TimedOut)).map_err(|failure| self.refusal(failure))
    }

    async fn idle_link(&self) -> Option<Link> {
        let mut link = self.idle.lock().pop()?;
        timeout(PING_PATIENCE, link.ping()).await.ok()?.ok().map(|()| link)
    }

    fn refusal(&self, failure: Failure) -> Refusal {
        let name = &self.name;
        match failure {
            Failure::Unusable(cause) => {
                Refusal::UpstreamFailed(format!("the database `{name}` cannot be read: {cause}"))
            }
            Failure::Rejected(cause) => Refusal::UpstreamRefused(format!("the database `{name}` answered: {cause}")),
            Failure::TimedOut => Refusal::UpstreamFailed(format!(
                "the database `{name}` did not answer within {:?}; narrow the query, or try again later",
                self.settings.timeout
            )),
        }
    }
}
