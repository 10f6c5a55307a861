//! Opening a database: racing replicas, data from a later version, and a server that is not there or goes silent.
#![cfg(test)]

mod sqlite_pool;
mod statements;

use futures::future::{join_all, try_join_all};
use toolgate_store::{
    Database, Location, Migration, OpenError, Redis, on_every_database,
    testing::{Fault, Scratch},
};

const STEPS: &[Migration] = &[
    Migration { name: "notes", sql: "CREATE TABLE notes (id TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID" },
    Migration { name: "size", sql: "ALTER TABLE notes ADD COLUMN size BIGINT" },
];

on_every_database!(data_outlives_a_migration, newer_data_is_refused, a_dropped_transaction_changes_nothing);

async fn data_outlives_a_migration(location: &Location) {
    let old = Database::open(location, "notes", &STEPS[..1]).await.unwrap();
    let mut change = old.begin().await.unwrap();
    sqlx::query("INSERT INTO notes VALUES ($1, $2)")
        .bind("a")
        .bind(vec![0, 255u8])
        .execute(&mut *change)
        .await
        .unwrap();
    change.commit().await.unwrap();
    old.close().await;

    let new = Database::open(location, "notes", STEPS).await.unwrap();
    let row: (Vec<u8>, Option<i64>) =
        sqlx::query_as("SELECT body, size FROM notes").fetch_one(new.reader()).await.unwrap();
    assert_eq!(row, (vec![0, 255], None));
}

async fn newer_data_is_refused(location: &Location) {
    Database::open(location, "notes", STEPS).await.unwrap().close().await;
    let error = Database::open(location, "notes", &STEPS[..1]).await.err().unwrap();
    assert!(matches!(error, OpenError::Newer { found: 2, known: 1, .. }), "{error}");
}

async fn a_dropped_transaction_changes_nothing(location: &Location) {
    let database = Database::open(location, "notes", STEPS).await.unwrap();
    for commits in [false, false, true] {
        let mut change = database.begin().await.unwrap();
        sqlx::query("INSERT INTO notes (id, body) VALUES ('a', $1)")
            .bind(vec![1u8])
            .execute(&mut *change)
            .await
            .unwrap();
        if commits {
            change.commit().await.unwrap();
        }
    }
    assert_eq!(sqlx::query("SELECT id FROM notes").fetch_all(database.reader()).await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn connections_that_go_silent_give_up_their_places() {
    let scratch = Scratch::postgres().await;
    let (location, faults) = scratch.relayed().await;
    let database = Database::open(&location, "notes", STEPS).await.unwrap();
    let mut reads = Box::pin(join_all((0..8).map(|_| sqlx::query("SELECT pg_sleep(8)").execute(database.reader()))));
    let changes = try_join_all((0..4).map(|_| database.begin())).await.unwrap();
    let all_reading = async {
        let direct = Database::open(&scratch.location, "notes", STEPS).await.unwrap();
        let sleepers = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
        while sqlx::query(sleepers).fetch_all(direct.reader()).await.unwrap().len() < 8 {}
    };
    tokio::select! {
        _ = &mut reads => panic!("the reads ended before all had begun"),
        () = all_reading => assert!(faults.send(Fault::Silence).is_ok()),
    }
    drop((reads, changes));
    database.begin().await.unwrap().commit().await.unwrap();
    sqlx::query("SELECT 1").execute(database.reader()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn replicas_that_start_together_all_succeed() {
    let location = Scratch::postgres().await.location;
    let mut replicas = tokio::task::JoinSet::new();
    for _ in 0..8 {
        let location = location.clone();
        replicas.spawn(async move { Database::open(&location, "notes", STEPS).await.map(drop) });
    }
    for started in replicas.join_all().await {
        started.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_migration_fails_no_transaction_that_takes_its_tables_in_another_order() {
    const STEPS: &[Migration] = &[
        Migration { name: "tables", sql: "CREATE TABLE a (id BIGINT); CREATE TABLE b (id BIGINT)" },
        Migration { name: "sizes", sql: "ALTER TABLE a ADD COLUMN size BIGINT; ALTER TABLE b ADD COLUMN size BIGINT" },
    ];
    let location = Scratch::postgres().await.location;
    let old = Database::open(&location, "notes", &STEPS[..1]).await.unwrap();
    let mut change = old.begin().await.unwrap();
    sqlx::query("INSERT INTO b (id) VALUES (1)").execute(&mut *change).await.unwrap();
    // A replica that has nothing to migrate waits for no table.
    Database::open(&location, "notes", &STEPS[..1]).await.unwrap();

    let finish = async {
        let waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
        while sqlx::query(waiting).fetch_all(old.reader()).await.unwrap().is_empty() {}
        sqlx::query("INSERT INTO a (id) VALUES (1)").execute(&mut *change).await.unwrap();
        change.commit().await.unwrap();
    };
    let (new, ()) = tokio::join!(Database::open(&location, "notes", STEPS), finish);
    let both = sqlx::query("SELECT a.size, b.size FROM a JOIN b USING (id)").fetch_all(new.unwrap().reader()).await;
    assert_eq!(both.unwrap().len(), 1);
}

#[tokio::test]
async fn a_folder_may_have_any_name() {
    let Location::Folder(parent) = &Scratch::sqlite().await.location else { panic!("not a folder") };
    let folder = parent.join("ünï 100%41 ?#");
    std::fs::create_dir_all(&folder).unwrap();
    Database::open(&Location::Folder(folder.clone()), "notes", STEPS).await.unwrap().close().await;
    assert!(folder.join("notes.db").metadata().unwrap().len() > 0);
}

#[tokio::test]
async fn an_unreachable_store_is_named_without_its_password() {
    // Bound and not listening: the port is ours, and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let postgres = Location::Postgres(format!("postgres://user:hunter2@{address}/db").into());
    let errors = [
        Database::open(&postgres, "notes", STEPS).await.err(),
        Redis::connect(&format!("redis://:hunter2@{address}").into()).await.err(),
    ];
    for message in errors.map(|error| error.unwrap().to_string()) {
        assert!(message.contains(&address.to_string()) && !message.contains("hunter2"), "{message}");
    }
}
