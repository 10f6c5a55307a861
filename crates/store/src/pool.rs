//! A pool that a silent connection cannot use up.
//!
//! Before sqlx reuses a connection it rolls back and pings, and waits for the answer without limit. From a server that
//! has frozen or moved, that answer never comes. So here every connection goes back through [`ConnectionGuard`].

use std::{
    io,
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sqlx::{
    Any, AnyConnection, AnyPool, Either, Error, Execute, Executor, SqlStr,
    any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
    pool::PoolConnection,
};
use tokio::{runtime::Handle, time::timeout};

use crate::{
    session::{Mode, Sessions},
    trouble::Trouble,
};

const PING_TIMEOUT: Duration = Duration::from_secs(2);
pub(crate) const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// Runs single statements, each within ten seconds, and begins transactions.
#[derive(Clone, Debug)]
pub struct Pool {
    pub(crate) connections: AnyPool,
    pub(crate) sessions: Arc<Sessions>,
}

impl Pool {
    /// `begin` is a `BEGIN` statement, and `more` whatever should follow it in the same round trip.
    pub async fn begin_with(&self, begin: &'static str, more: &'static str) -> Result<Transaction, Error> {
        let connection = self.connections.acquire().await?;
        let mut transaction = Transaction(ConnectionGuard { connection, in_transaction: true });
        bounded(self.sessions.begin(&mut transaction, begin, more)).await?;
        Ok(transaction)
    }

    /// A session that began read-only may stay so after its database has become writable.
    async fn run<T>(&self, statement: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        bounded(statement).await.inspect_err(|error| {
            if Trouble::from(error) == Trouble::ReadOnly {
                self.sessions.renew();
            }
        })
    }

    /// A connection for one statement. Behind a pooler even that needs a transaction, to keep its session.
    async fn borrow(&self) -> Result<Transaction, Error> {
        match self.sessions.mode {
            Mode::Pooled => self.begin_with("BEGIN", "").await,
            _ => Ok(Transaction(ConnectionGuard {
                connection: self.connections.acquire().await?,
                in_transaction: false,
            })),
        }
    }
}

impl<'p> Executor<'p> for &'p Pool {
    type Database = Any;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, Result<Either<AnyQueryResult, AnyRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let all = async move {
            let mut borrowed = self.borrow().await?;
            let steps: Vec<_> = self.run(borrowed.fetch_many(query).try_collect()).await?;
            borrowed.commit().await?;
            Ok(stream::iter(steps).map(Ok))
        };
        all.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, Result<Option<AnyRow>, Error>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Any>,
    {
        let one = async move {
            let mut borrowed = self.borrow().await?;
            let row = self.run(borrowed.fetch_optional(query)).await?;
            borrowed.commit().await.map(|()| row)
        };
        one.boxed()
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [AnyTypeInfo]) -> BoxFuture<'e, Result<AnyStatement, Error>>
    where
        'p: 'e,
    {
        async move { bounded(self.borrow().await?.prepare_with(sql, parameters)).await }.boxed()
    }
}

/// Rolled back unless it commits. Its owner sets the time limit for the statements in it.
pub struct Transaction(ConnectionGuard);

impl Transaction {
    pub async fn commit(mut self) -> Result<(), Error> {
        if self.0.in_transaction {
            bounded(sqlx::raw_sql("COMMIT").execute(&mut *self)).await?;
        }
        self.0.in_transaction = false;
        Ok(())
    }
}

impl Deref for Transaction {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.0.connection
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.0.connection
    }
}

struct ConnectionGuard {
    connection: PoolConnection<Any>,
    in_transaction: bool,
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        // Dropping this future closes the connection, which rolls back and frees its slot in the pool.
        let returning = self.connection.return_to_pool();
        if let (false, Ok(runtime)) = (self.in_transaction, Handle::try_current()) {
            runtime.spawn(timeout(PING_TIMEOUT, returning));
        }
    }
}

async fn bounded<T>(statement: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(STATEMENT_TIMEOUT, statement).await.map_err(io::Error::from)?
}
