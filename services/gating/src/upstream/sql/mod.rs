//! A database as an upstream, for the administrators' tools. It is read with toolgate's own access, not as the user.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::Semaphore, time::timeout};
use toolgate_policy::{self as policy, Refusal, SqlRequest};
use toolgate_sql_guard::Dialect;

use self::{
    address::Address,
    connection::Connection,
    failure::Failure,
    rows::{Caps, Rows},
};
use super::{Delivery, Prepared};
use crate::{
    records::Recorded,
    results::{Filter, Outcome, Output},
};

mod address;
mod connection;
mod failure;
mod rows;
mod schema;

const CONNECTIONS: usize = 4;
const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// Added to the statement's time-out, for connecting, and so that the server's own time-out fires first.
const GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Database {
    definition: Arc<policy::Database>,
    connections: Semaphore,
    /// sqlx's pools would finish reading an abandoned answer, and wait without limit on a server that has gone silent.
    idle: Mutex<Vec<Connection>>,
}

struct Query<'a> {
    database: &'a Database,
    /// `None` reads the schema.
    statement: Option<String>,
    list_bytes: usize,
    filter: Filter<'a>,
}

/// The dialect follows from the URL, so this fails where the URL is not set.
pub(crate) fn dialect(database: &policy::Database) -> Result<Dialect, Refusal> {
    let address = Address::of(&database.settings.address);
    Ok(address.map_err(|cause| Refusal::UpstreamFailed(unreadable(database, &cause)))?.dialect())
}

fn unreadable(database: &policy::Database, cause: &str) -> String {
    format!("the database `{}` cannot be read: {cause}", database.name)
}

#[async_trait]
impl Prepared for Query<'_> {
    fn timeout(&self) -> Duration {
        self.database.timeout()
    }

    async fn send(self: Box<Self>, _: Recorded) -> Delivery {
        let definition = &*self.database.definition;
        let name = &definition.name;
        match self.database.answer(self.statement.as_deref(), self.list_bytes).await {
            Ok(schema) if self.statement.is_none() => Delivery::Answered(Outcome::sized(schema)),
            Ok(rows) => Delivery::Answered(Outcome::sized(self.filter.data(rows))),
            Err(Failure::Rejected(cause)) => {
                let cause = self.filter.words(&cause);
                Delivery::Answered(Refusal::UpstreamRefused(format!("the database `{name}` answered: {cause}")).into())
            }
            Err(Failure::Unusable(cause)) => Delivery::NotSent(unreadable(definition, &cause).into()),
            Err(Failure::BrokeOff) => {
                Delivery::Lost(unreadable(definition, "its answer broke off or could not be read; try again").into())
            }
            Err(Failure::TimedOut) => {
                let waited = definition.settings.timeout;
                let advice = "narrow the query, or try again later";
                Delivery::Lost(format!("the database `{name}` did not answer within {waited:?}; {advice}").into())
            }
        }
    }
}

impl Database {
    pub(super) fn new(definition: Arc<policy::Database>) -> Self {
        Self { definition, connections: Semaphore::new(CONNECTIONS), idle: Mutex::default() }
    }

    /// The answer's rows take at most `list_bytes`.
    pub(crate) fn prepare<'a>(&'a self, request: SqlRequest<'a>, list_bytes: usize) -> impl Prepared + use<'a> {
        Query { database: self, statement: request.statement, list_bytes, filter: Filter::new(request.result, None) }
    }

    fn timeout(&self) -> Duration {
        self.definition.settings.timeout + GRACE
    }

    async fn answer(&self, statement: Option<&str>, list_bytes: usize) -> Result<Output, Failure> {
        let settings = &self.definition.settings;
        let address = Address::of(&settings.address).map_err(Failure::Unusable)?;
        let Some(statement) = statement else {
            let (dialect, tables) = (address.dialect(), &settings.tables);
            let columns = self.read(&address, &schema::statement(dialect, tables), schema::CAPS).await?;
            return Ok(schema::describe(dialect, tables, &columns));
        };
        let caps = Caps { rows: settings.max_rows as usize, bytes: list_bytes };
        let Rows { columns, rows, has_more } = self.read(&address, statement, caps).await?;
        let count = rows.len();
        let incomplete = has_more.then(|| match count == caps.rows {
            true => {
                format!("These are only the first {count} rows. Narrow the query, or page with ORDER BY and OFFSET.")
            }
            false => {
                format!("Only {count} rows fit in an answer. Select fewer columns, or page with ORDER BY and OFFSET.")
            }
        });
        Ok(Output::list(json!({ "columns": columns, "rows": rows }), count, incomplete))
    }

    async fn read(&self, address: &Address, sql: &str, caps: Caps) -> Result<Rows, Failure> {
        let statement_timeout = self.definition.settings.timeout;
        // Only a connection whose statement ended cleanly is kept. Any other is dropped, which closes it.
        let attempt = async {
            let _permit = self.connections.acquire().await;
            let mut connection = match self.idle_connection().await {
                Some(connection) => connection,
                None => Connection::open(address, statement_timeout).await?,
            };
            let rows = connection.read(sql, statement_timeout, caps).await?;
            let is_drained = !rows.has_more || rows.rows.len() == caps.rows;
            if connection.is_reusable() && is_drained && connection.finish().await.is_ok() {
                self.idle.lock().push(connection);
            }
            Ok(rows)
        };
        timeout(self.timeout(), attempt).await.unwrap_or(Err(Failure::TimedOut))
    }

    async fn idle_connection(&self) -> Option<Connection> {
        let mut connection = self.idle.lock().pop()?;
        timeout(PING_TIMEOUT, connection.ping()).await.ok()?.ok().map(|()| connection)
    }
}
