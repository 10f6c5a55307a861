//! SQLite for work that is on every call's path. sqlx wakes a thread for each statement and each row, which costs more
//! than running them. Here a whole piece of work gets a connection and a thread.

use std::{
    io, mem,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, config::DbConfig};
use sqlx::error::BoxDynError;
use tokio::{
    sync::{Semaphore, SemaphorePermit, oneshot},
    task::yield_now,
    time::timeout,
};

const SHARED_TIMEOUT: Duration = Duration::from_secs(4);
const BEGIN_LOOK_UPS: &str = "BEGIN";
const BEGIN_CHANGES: &str = "PRAGMA secure_delete = ON; BEGIN IMMEDIATE";
pub(crate) const DURABLE: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
const PREPARED_STATEMENTS: usize = 100;

/// The pool's own reference keeps it open between two pieces of work.
pub type SqliteConnection = Arc<Mutex<Connection>>;

/// Work that shares a transaction on a blocking thread. It returns a closure that sends the reply, which is run on the
/// async runtime, where waking a task is cheap.
type Shared = Box<dyn FnOnce(&SqliteConnection) -> Box<dyn FnOnce() + Send> + Send>;

/// Connections to one file, opened as they are needed. Work queues for one, first come first served.
pub struct SqlitePool {
    file: PathBuf,
    size: u32,
    cache_kib: u32,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<SqliteConnection>>,
    shared: Mutex<Vec<Shared>>,
}

impl SqlitePool {
    pub(crate) fn new(file: &Path, size: u32, cache_kib: u32) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { file: file.into(), size, cache_kib, permits, idle: Mutex::default(), shared: Mutex::default() })
    }

    /// `work` may block. Once begun it runs to its end, even if this future is dropped. A transaction that it leaves
    /// open is rolled back.
    pub async fn run<T, E>(
        self: &Arc<Self>,
        work: impl FnOnce(SqliteConnection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<rusqlite::Error> + From<io::Error> + Send + 'static,
    {
        let (pool, permit) = (self.clone(), self.permits.clone().acquire_owned().await.map_err(io::Error::other)?);
        let working = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let idle = pool.idle.lock().pop();
            let connection = idle.map_or_else(|| pool.connect(), Ok)?;
            let outcome = work(connection.clone());
            // A connection with an open transaction is closed instead, which is a rollback that cannot fail.
            if connection.lock().is_autocommit() {
                pool.idle.lock().push(connection);
            }
            outcome
        });
        working.await.map_err(io::Error::from)?
    }

    /// For a read of a few rows. Concurrent look-ups share a thread and a transaction. The transaction begins after
    /// the last of them was requested, so none sees stale data.
    pub async fn look_up<T: Send + 'static, E: From<io::Error> + Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&SqliteConnection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.share(BEGIN_LOOK_UPS, read).await
    }

    /// For a change of a few rows, on the writer. Concurrent ones share a commit, and each returns once that is
    /// durable. What a failed one had done before it failed is committed too.
    pub(crate) async fn change<T: Send + 'static, E: From<io::Error> + Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&SqliteConnection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        self.share(BEGIN_CHANGES, change).await
    }

    async fn share<T: Send + 'static, E: From<io::Error> + Send + 'static>(
        self: &Arc<Self>,
        begin: &'static str,
        work: impl FnOnce(&SqliteConnection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (reply, outcome) = oneshot::channel();
        let work: Shared = Box::new(move |connection| {
            // Work that nobody waits for any longer is not begun.
            let outcome = (!reply.is_closed()).then(|| work(connection));
            Box::new(move || drop(outcome.map(|outcome| reply.send(outcome))))
        });
        let is_first = {
            let mut waiting = self.shared.lock();
            waiting.push(work);
            waiting.len() == 1
        };
        if is_first {
            tokio::spawn(self.clone().run_shared(begin));
        }
        outcome.await.map_err(|_| io::Error::other(format!("cannot use {}", self.file.display())))?
    }

    async fn run_shared(self: Arc<Self>, begin: &'static str) {
        // Other requests add their work meanwhile: those that have arrived, and any while no connection is free.
        yield_now().await;
        drop(timeout(SHARED_TIMEOUT, self.permits.acquire()).await);
        let shared = mem::take(&mut *self.shared.lock());
        let running = self.run(move |connection| {
            connection.lock().execute_batch(begin)?;
            // An error such as a full disk rolls everything back, and the rest must not then run by itself.
            let in_transaction = shared.into_iter().take_while(|_| !connection.lock().is_autocommit());
            let replies: Vec<_> = in_transaction.map(|work| work(&connection)).collect();
            connection.lock().prepare_cached("COMMIT")?.execute([])?;
            Ok::<_, BoxDynError>(replies)
        });
        match timeout(SHARED_TIMEOUT, running).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(replies) => replies.into_iter().for_each(|reply| reply()),
            Err(error) => tracing::error!(%error, "cannot use {}", self.file.display()),
        }
    }

    /// Keeps one connection from being used meanwhile. On the writer, that lets sqlx write without being starved.
    pub(crate) async fn pause(&self) -> Option<SemaphorePermit<'_>> {
        self.permits.acquire().await.ok()
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.permits.available_permits() < self.size as usize || !self.idle.lock().is_empty()
    }

    fn connect(&self) -> rusqlite::Result<SqliteConnection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.file, flags)?;
        // Otherwise a statement whose plan could depend on a bound value is compiled again for every value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
        connection.set_prepared_statement_cache_capacity(PREPARED_STATEMENTS);
        connection.execute_batch(&format!("{DURABLE}; PRAGMA cache_size = -{}", self.cache_kib))?;
        Ok(Arc::new(Mutex::new(connection)))
    }

    /// Waits for the work in flight, and refuses any more.
    pub(crate) async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let idle = mem::take(&mut *self.idle.lock());
        // The last connection to close writes the journal back into the file.
        let _ = tokio::task::spawn_blocking(|| drop(idle)).await;
    }
}
