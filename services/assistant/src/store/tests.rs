//! The contract of the store, on every back end. Two stores on one database stand for two replicas.

use std::sync::Arc;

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
    a_damaged_chat_is_a_refusal_and_not_a_lost_answer,
);

const NAME: ChatName<'static> = ChatName { workspace: "acme", owner: "admin", session_id: "chat" };
const DAY: Duration = Duration::from_hours(24);
const MOMENT: Duration = Duration::from_millis(1);

async fn replicas(location: &Location) -> (Arc<ManualClock>, Store, Store) {
    let clock = ManualClock::at_noon();
    let open = async || Store::open(location, clock.clone()).await.unwrap();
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
    store.shown(name).await.unwrap().into_iter().map(text).collect()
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
