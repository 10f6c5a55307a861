//! The contract of the store, on every back end. Two stores on one database stand for two replicas.

use std::{fs, sync::Arc};

use toolgate_clock::ManualClock;
use toolgate_proto::transcript_entry::Entry as Shown;

use super::*;
use crate::transcript::UserMessage;

toolgate_store::on_every_database!(
    a_chat_is_its_owners_alone,
    racing_runs_get_one_lease,
    a_lease_lasts_while_it_is_renewed_and_then_fences_its_run_out,
    a_chat_expires_after_its_last_entry_and_is_swept,
    a_chat_fills_up,
    a_stop_reaches_its_run_on_another_replica_and_no_later_run,
    a_run_that_dies_leaves_its_chat_unfinished,
    a_deleted_chat_leaves_no_row_and_its_key_is_due_for_erasure,
    text_is_never_in_the_files_and_an_expired_chats_key_leaves_them,
    chats_that_were_stored_in_clear_are_sealed_and_their_text_leaves_the_files,
    a_chat_does_not_open_for_another_owner,
    a_damaged_chat_is_a_refusal_and_not_a_lost_answer,
);

const NAME: ChatName<'static> = ChatName { workspace: "acme", owner: "admin", session_id: "chat" };
const DAY: Duration = Duration::from_hours(24);
const MOMENT: Duration = Duration::from_millis(1);

async fn replicas(location: &Location) -> (Arc<ManualClock>, Store, Store) {
    let clock = ManualClock::at_noon();
    let key = || OnceCell::from(Arc::new(TranscriptKey::new(&[7; 32]).unwrap()));
    let open = async || Store { key: key(), ..Store::open(location, clock.clone()).await.unwrap() };
    (clock.clone(), open().await, open().await)
}

fn message(text: &str) -> [Entry; 1] {
    [Entry::user(UserMessage { id: "id".into(), text: text.into() }, text.into())]
}

async fn say(store: &Store, name: ChatName<'_>, text: &str) {
    let mut chat = store.take(name, DAY).await.unwrap();
    chat.load().await.unwrap();
    chat.append(&message(text), text.as_bytes()).await.unwrap();
    chat.release().await;
}

async fn said(store: &Store, name: ChatName<'_>) -> Vec<String> {
    let text = |entry: pb::TranscriptEntry| match entry.entry {
        Some(Shown::User(message)) => message.text,
        other => panic!("{other:?}"),
    };
    store.shown(name).await.unwrap().0.entries.into_iter().map(text).collect()
}

async fn rows(store: &Store) -> i64 {
    let count =
        "SELECT (SELECT count(*) FROM chats) + (SELECT count(*) FROM preambles) + (SELECT count(*) FROM entries)";
    sqlx::query_scalar(count).fetch_one(store.database.reader()).await.unwrap()
}

async fn a_chat_is_its_owners_alone(location: &Location) {
    let (_, store, other) = replicas(location).await;
    say(&store, NAME, "first \0 ü").await;
    say(&other, NAME, "second").await;
    let (stranger, elsewhere) = (ChatName { owner: "editor", ..NAME }, ChatName { workspace: "other", ..NAME });
    assert!(matches!(store.take(stranger, DAY).await, Err(StoreError::NoSuchChat)));
    for name in [stranger, elsewhere] {
        assert!(matches!(store.shown(name).await, Err(StoreError::NoSuchChat)));
    }
    say(&store, elsewhere, "apart").await;
    assert_eq!(said(&store, NAME).await, ["first \0 ü", "second"]);
    assert_eq!(store.take(NAME, DAY).await.unwrap().preamble().await.unwrap().unwrap(), "first \0 ü".as_bytes());
}

async fn racing_runs_get_one_lease(location: &Location) {
    let (_, one, other) = replicas(location).await;
    for _ in 0..10 {
        let taken =
            tokio::join!(one.take(NAME, DAY), other.take(NAME, DAY), one.take(NAME, DAY), other.take(NAME, DAY));
        let (mut won, lost): (Vec<_>, Vec<_>) = <[_; 4]>::from(taken).into_iter().partition(Result::is_ok);
        assert!(won.len() == 1 && lost.iter().all(|lost| matches!(lost, Err(StoreError::Taken))));
        won.remove(0).unwrap().release().await;
    }
}

async fn a_lease_lasts_while_it_is_renewed_and_then_fences_its_run_out(location: &Location) {
    let (clock, frozen, other) = replicas(location).await;
    let mut stale = frozen.take(NAME, DAY).await.unwrap();
    stale.append(&message("first"), b"").await.unwrap();
    for _ in 0..3 {
        frozen.renew_leases().await.unwrap();
        clock.advance(LEASE - MOMENT);
        assert!(matches!(other.take(NAME, DAY).await, Err(StoreError::Taken)));
    }
    clock.advance(MOMENT);
    let mut fresh = other.take(NAME, DAY).await.unwrap();
    assert!(matches!(stale.append(&message("late"), b"").await, Err(StoreError::Taken)));
    stale.release().await;
    assert!(matches!(frozen.take(NAME, DAY).await, Err(StoreError::Taken)));
    fresh.load().await.unwrap();
    fresh.append(&message("second"), b"").await.unwrap();
    assert_eq!(said(&other, NAME).await, ["first", "second"]);

    drop(fresh);
    clock.advance(LEASE);
    other.renew_leases().await.unwrap();
    assert!(frozen.take(NAME, DAY).await.is_ok(), "a run that has gone is not renewed");
}

async fn a_chat_expires_after_its_last_entry_and_is_swept(location: &Location) {
    let (clock, store, _) = replicas(location).await;
    say(&store, NAME, "first").await;
    clock.advance(DAY - MOMENT);
    say(&store, NAME, "second").await;
    clock.advance(DAY - MOMENT);
    store.take(NAME, DAY).await.unwrap().release().await;
    store.take(ChatName { session_id: "never begun", ..NAME }, DAY).await.unwrap().release().await;
    store.sweep().await.unwrap();
    assert_eq!((said(&store, NAME).await.len(), rows(&store).await), (2, 4));

    clock.advance(MOMENT);
    assert!(matches!(store.shown(NAME).await, Err(StoreError::NoSuchChat)));
    say(&store, NAME, "anew").await;
    assert_eq!(said(&store, NAME).await, ["anew"]);
    clock.advance(DAY);
    store.sweep().await.unwrap();
    assert_eq!(rows(&store).await, 0);
}

async fn a_chat_fills_up(location: &Location) {
    let (_, store, _) = replicas(location).await;
    for full in [false, true] {
        say(&store, NAME, &"x".repeat(CHAT_BYTES / 4)).await;
        let mut chat = store.take(NAME, DAY).await.unwrap();
        chat.load().await.unwrap();
        assert_eq!(chat.is_full(), full);
        chat.release().await;
    }
}

async fn a_damaged_chat_is_a_refusal_and_not_a_lost_answer(location: &Location) {
    let (_, store, _) = replicas(location).await;
    say(&store, NAME, "first").await;
    let damage = sqlx::query("UPDATE entries SET told = $1").bind(b"{".to_vec());
    damage.execute(store.database.writer()).await.unwrap();
    let status = tonic::Status::from(store.take(NAME, DAY).await.unwrap().load().await.err().unwrap());
    assert_eq!(status.code(), tonic::Code::FailedPrecondition);
    assert!(status.message().contains("begin a new one"));
}

/// Whether the files of the assistant's tables hold `bytes`, in a live row or not.
async fn files_hold(location: &Location, store: &Store, bytes: &[u8]) -> bool {
    let files: Vec<Vec<u8>> = match location {
        // Closing a database file would drop this process's locks on it, so another process reads it.
        Location::Folder(folder) => {
            let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
            vec![std::process::Command::new("cat").args(paths).output().unwrap().stdout]
        }
        Location::Postgres(_) => {
            sqlx::raw_sql("CHECKPOINT").execute(store.database.writer()).await.unwrap();
            let read = "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class \
                        WHERE relname IN ('chats', 'chat_keys', 'entries', 'preambles')";
            sqlx::query_scalar(read).fetch_all(store.database.reader()).await.unwrap()
        }
    };
    files.iter().any(|file| file.windows(bytes.len()).any(|window| window == bytes))
}

/// Other tests' transactions on the same PostgreSQL can make a rewrite carry a row over, so both are asked for anew.
async fn sweep_until_gone(location: &Location, store: &Store, bytes: &[u8]) {
    let began = std::time::Instant::now();
    store.sweep().await.unwrap();
    while files_hold(location, store, bytes).await {
        assert!(
            matches!(location, Location::Postgres(_)) && began.elapsed().as_secs() < 60,
            "it is still in the files"
        );
        store.erasures_due.store(1, Relaxed);
        sqlx::raw_sql("UPDATE clear_text SET rewrites_due = 1").execute(store.database.writer()).await.unwrap();
        store.sweep().await.unwrap();
    }
}

async fn text_is_never_in_the_files_and_an_expired_chats_key_leaves_them(location: &Location) {
    let (clock, store, _) = replicas(location).await;
    store.sweep().await.unwrap();
    store.sweep().await.unwrap();
    say(&store, NAME, "a confidential remark").await;
    let key: Vec<u8> =
        sqlx::query_scalar("SELECT sealed FROM chat_keys").fetch_one(store.database.reader()).await.unwrap();
    assert!(files_hold(location, &store, &key).await && !files_hold(location, &store, b"confidential").await);
    clock.advance(DAY);
    sweep_until_gone(location, &store, &key).await;
}

async fn chats_that_were_stored_in_clear_are_sealed_and_their_text_leaves_the_files(location: &Location) {
    let old = Database::open(location, "assistant", &MIGRATIONS[..1]).await.unwrap();
    let [entry] = message("a confidential remark");
    let shown = pb::TranscriptEntry { entry: entry.shown.map(Into::into) }.encode_to_vec();
    for (key, session_id, expires_ms) in [(1_i64, "chat", i64::MAX), (2, "unread", i64::MAX), (3, "expired", 0)] {
        let insert = sqlx::query("INSERT INTO chats VALUES ($1, 'acme', $2, 'admin', $3, 0, 0)");
        insert.bind(key).bind(session_id).bind(expires_ms).execute(old.writer()).await.unwrap();
        sqlx::query("INSERT INTO preambles VALUES ($1, $2)")
            .bind(key)
            .bind(&shown)
            .execute(old.writer())
            .await
            .unwrap();
        let insert = sqlx::query("INSERT INTO entries VALUES ($1, 0, $2, $3)").bind(key).bind(&shown);
        insert.bind(serde_json::to_vec(&entry.told).unwrap()).execute(old.writer()).await.unwrap();
    }
    old.close().await;

    let (_, store, _) = replicas(location).await;
    assert!(files_hold(location, &store, b"confidential").await);
    assert_eq!(said(&store, NAME).await, ["a confidential remark"]);
    sweep_until_gone(location, &store, b"confidential").await;
    let unread = ChatName { session_id: "unread", ..NAME };
    say(&store, unread, "and more").await;
    assert_eq!(said(&store, unread).await, ["a confidential remark", "and more"]);
}

async fn a_chat_does_not_open_for_another_owner(location: &Location) {
    let (_, store, _) = replicas(location).await;
    say(&store, NAME, "first").await;
    sqlx::raw_sql("UPDATE chats SET owner = 'editor'").execute(store.database.writer()).await.unwrap();
    assert!(matches!(store.shown(ChatName { owner: "editor", ..NAME }).await, Err(StoreError::Unreadable)));
}

async fn a_run_that_dies_leaves_its_chat_unfinished(location: &Location) {
    let (clock, store, other) = replicas(location).await;
    store.take(NAME, DAY).await.unwrap().append(&message("first"), b"").await.unwrap();
    let state = async || {
        let (transcript, _) = other.shown(NAME).await.unwrap();
        (transcript.running, transcript.unfinished.map(|failure| failure.code))
    };
    assert_eq!(state().await, (true, None));
    clock.advance(LEASE);
    assert_eq!(state().await, (false, Some("interrupted".into())));
    other.take(NAME, DAY).await.unwrap().release().await;
    assert_eq!(state().await, (false, Some("interrupted".into())));
}

async fn a_deleted_chat_leaves_no_row_and_its_key_is_due_for_erasure(location: &Location) {
    let (_, store, _) = replicas(location).await;
    say(&store, NAME, "first").await;
    assert!(matches!(store.delete(ChatName { owner: "editor", ..NAME }).await, Err(StoreError::NoSuchChat)));
    let run = store.take(NAME, DAY).await.unwrap();
    assert!(matches!(store.delete(NAME).await, Err(StoreError::Taken)));
    run.release().await;
    store.erasures_due.store(0, Relaxed);
    store.delete(NAME).await.unwrap();
    assert_eq!((rows(&store).await, store.erasures_due.load(Relaxed)), (0, REWRITES));
}

async fn a_stop_reaches_its_run_on_another_replica_and_no_later_run(location: &Location) {
    let (_, store, other) = replicas(location).await;
    for round in 0..20 {
        let mut run = store.take(NAME, DAY).await.unwrap();
        run.load().await.unwrap();
        store.look_for_stops().await.unwrap();
        assert!(other.request_stop(NAME).await.unwrap() && !run.stopped.is_cancelled());
        match round % 2 {
            0 => run.append(&message("first"), b"").await.unwrap(),
            _ => store.look_for_stops().await.unwrap(),
        }
        assert!(run.stopped.is_cancelled());
        run.release().await;
    }
}
