//! The list of a person's chats, and deleting one.

use serde_json::{Value, json};
use toolgate_scripted_model::Release;

use super::{
    client::{ApiAnswer, message},
    fixture::{ApiFixture, second_client},
};
use crate::harness::{Topology, eventually, on_every_topology};

on_every_topology!(chats_are_listed_by_their_latest_entry_in_pages, deleting_a_chat_stops_its_run_and_skips_its_cards);

fn each<'a>(page: &'a Value, field: &str) -> Vec<&'a str> {
    page["sessions"].as_array().unwrap().iter().map(|chat| chat[field].as_str().unwrap()).collect()
}

async fn chats_are_listed_by_their_latest_entry_in_pages(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    setup.reapply(|manifest| format!("limits: {{ assistant_messages: {{ count: 100 }} }}\n{manifest}")).await;
    setup.api.say("first", &format!(" Two\n lines {}", "é".repeat(100))).await.ok();
    for chat in 0..50 {
        setup.api.say(&chat.to_string(), "Hello").await.ok();
    }
    setup.api.say("first", "A later message").await.ok();

    let first = setup.api.get("sessions").await.ok().clone();
    assert_eq!(each(&first, "title")[..2], [format!("Two lines {}…", "é".repeat(70)).as_str(), "Hello"]);
    assert_eq!([&first["sessions"][0]["running"], &first["sessions"][0]["unfinished"]], [false, false]);
    assert_eq!(each(&first, "updatedAt").len(), 50);
    let second = setup.api.get(&format!("sessions?pageToken={}", first["nextPageToken"].as_str().unwrap())).await;
    assert_eq!((each(second.ok(), "id"), second.json.get("nextPageToken")), (vec!["0"], None));
}

async fn deleting_a_chat_stops_its_run_and_skips_its_cards(topology: Topology) {
    let mut setup = ApiFixture::start(topology).await;
    let other_replica = second_client(&mut setup.fixture.stack).await;
    let (kept, doomed) = (setup.park_deletion("kept", 1).await, setup.park_deletion("doomed", 2).await);
    let (run, _) = setup.stalled_run(message("doomed", "Planted words"), &Release::default()).await;

    // On a busy machine the run may take longer to stop than one request waits.
    let delete = async || Some(other_replica.delete("sessions/doomed").await).filter(|answer| answer.status != 409);
    assert_eq!(eventually("it is deleted", delete).await.ok(), &json!({ "skipped": 1 }));
    assert!(run.text().await.unwrap().contains(r#""code":"stopped""#));
    assert_eq!(setup.api.delete("sessions/doomed").await.refusal(), "404 not_found");
    assert_eq!(setup.api.get("sessions/doomed/messages").await.refusal(), "404 not_found");
    assert_eq!(each(setup.api.get("sessions").await.ok(), "id"), ["kept"]);
    assert_eq!(setup.api.decide("approve", &doomed).await.json["action"]["status"], "skipped");
    assert_eq!((setup.api.pending().await, setup.dispatched()), (vec![kept], vec![]));

    setup.api.say("doomed", "Anew").await.ok();
    assert!(!setup.model.requests().pop().unwrap().to_string().contains("Planted words"));
}
