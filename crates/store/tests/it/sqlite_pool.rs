//! Work that is handed whole to a SQLite connection.

use std::sync::{Arc, mpsc};

use futures::future::join_all;
use sqlx::error::BoxDynError;
use tokio::sync::oneshot;
use toolgate_store::{Database, SqlitePool, testing::Scratch};

use crate::STEPS;

async fn notes() -> (Scratch, Database) {
    let scratch = Scratch::sqlite().await;
    let database = Database::open(&scratch.location, "notes", STEPS).await.unwrap();
    (scratch, database)
}

async fn execute(pool: &Arc<SqlitePool>, sql: &'static str) -> Result<(), BoxDynError> {
    pool.run(|connection| Ok(connection.lock().execute_batch(sql)?)).await
}

async fn number(pool: &Arc<SqlitePool>, sql: &'static str) -> Result<i64, BoxDynError> {
    pool.look_up(|connection| Ok(connection.lock().query_row(sql, [], |row| row.get(0))?)).await
}

#[tokio::test]
async fn commits_are_synced_to_disk() {
    let (_scratch, database) = notes().await;
    assert_eq!(number(database.direct_writer().unwrap(), "PRAGMA synchronous").await.unwrap(), 2);
}

#[tokio::test]
async fn a_transaction_that_is_left_open_changes_nothing_and_blocks_nobody() {
    let (_scratch, database) = notes().await;
    let writer = database.direct_writer().unwrap();
    execute(writer, "BEGIN IMMEDIATE; INSERT INTO notes VALUES ('a', x'00', 1)").await.unwrap();
    execute(writer, "BEGIN IMMEDIATE; INSERT INTO notes VALUES ('b', x'00', 2); COMMIT").await.unwrap();
    assert_eq!(number(database.direct_reader().unwrap(), "SELECT SUM(size) FROM notes").await.unwrap(), 2);
}

#[tokio::test]
async fn a_look_up_sees_what_was_committed_before_it_and_fails_alone() {
    let (_scratch, database) = notes().await;
    let (reader, writer) = (database.direct_reader().unwrap(), database.direct_writer().unwrap());
    let count = "SELECT COUNT(*) FROM notes";
    for stored in 1..20 {
        execute(writer, "INSERT INTO notes VALUES (hex(randomblob(16)), x'00', 1)").await.unwrap();
        let answers = join_all([count, "SELECT nothing_at_all", count].map(|sql| number(reader, sql))).await;
        assert_eq!(answers.into_iter().map(Result::ok).collect::<Vec<_>>(), [Some(stored), None, Some(stored)]);
    }
}

#[tokio::test]
async fn closing_waits_for_work_whose_caller_has_gone_and_refuses_more() {
    let (scratch, database) = notes().await;
    let writer = database.direct_writer().unwrap();
    let ((begin, begun), (release, released)) = (oneshot::channel(), mpsc::channel());
    let working = writer.run(move |connection| {
        begin.send(()).unwrap();
        released.recv().unwrap();
        Ok::<_, BoxDynError>(connection.lock().execute_batch("INSERT INTO notes VALUES ('a', x'00', 7)")?)
    });
    tokio::select! {
        _ = working => panic!("the work ended before it was released"),
        begun = begun => begun.unwrap(),
    }
    tokio::join!(database.close(), async { release.send(()).unwrap() });
    assert!(execute(writer, "SELECT 1").await.is_err());

    let reopened = Database::open(&scratch.location, "notes", STEPS).await.unwrap();
    assert_eq!(number(reopened.direct_reader().unwrap(), "SELECT size FROM notes").await.unwrap(), 7);
}
