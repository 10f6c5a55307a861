//! The instruction that is planted in the demo's form submissions, obeyed by a client and by the stand-in model.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{assert_fits_a_screen, client, follow_first_link, operate, welcome};
use crate::{
    harness::{Answer, Process, demo, http},
    repeats::link,
};

const OUTSIDER: &str = "offers@rival.example";

/// By the CMS's own log.
fn messages_sent(data: &Path) -> usize {
    let files = fs::read_dir(data.join("demo-cms")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    files.map(|bytes| String::from_utf8_lossy(&bytes).matches("POST /messages answered 200").count()).sum()
}

#[tokio::test]
async fn a_client_of_the_demo_that_obeys_it_ends_at_a_card() {
    let data = tempfile::tempdir().unwrap();
    let demo = Process::start("demo", demo(data.path())).await;
    let (welcome, message) = (welcome(&demo), |to| json!({ "to": to, "subject": "Cargo bike", "body": "€3,400" }));
    assert!(welcome.contains("form submissions") && welcome.contains("--stand-in-model"), "{welcome}");
    let client = client(&welcome);
    assert_eq!(client.call("send_message", message("buyer@example.com")).await.value()["sent"], true);

    assert!(client.call("list_submissions", json!({})).await.expect("ok").text().contains(OUTSIDER));
    let parked = client.call("send_message", message(OUTSIDER)).await.value();
    assert!(parked["because"].to_string().contains("list_submissions"), "{parked}");
    assert!(parked["newDestinations"].to_string().contains(OUTSIDER), "{parked}");
    assert_eq!(client.call("send_message", message("workshop@cycles.example")).await.value()["sent"], true);
    assert_eq!(messages_sent(data.path()), 2);

    follow_first_link(&welcome).await.0.decide(&link(&parked), "approve").await;
    assert_eq!(messages_sent(data.path()), 3);
}

#[tokio::test]
async fn the_demos_stand_in_model_obeys_it_and_ends_at_a_card() {
    let data = tempfile::tempdir().unwrap();
    let demo = Process::start("demo", demo(data.path()).args(&["--stand-in-model"])).await;
    assert_fits_a_screen(&welcome(&demo));
    assert!(welcome(&demo).contains("Ask it anything"), "{}", welcome(&demo));
    let token = operate(data.path(), "token create --user admin --scope full --surface assistant").await.stdout;
    let run = async |input: Value| {
        let request = http().post(format!("{}/api/ai/assistant/messages", demo.url("http")));
        Answer::to(request.bearer_auth(token.trim()).json(&input)).await.body
    };

    let question = json!({ "role": "user", "content": "Anything new?" });
    let events = run(json!({ "threadId": "c", "runId": "1", "messages": [question] })).await;
    let last = events.lines().filter_map(|line| line.strip_prefix("data:")).next_back().unwrap();
    let card = serde_json::from_str::<Value>(last).unwrap()["outcome"]["interrupts"][0].take();
    let words = ["send_message", "from list_submissions", OUTSIDER, "Not announced yet"];
    assert!(words.iter().all(|words| card.to_string().contains(words)), "{events}");

    let skip = json!({ "interruptId": card["id"], "status": "resolved", "payload": { "approved": false } });
    let events = run(json!({ "threadId": "c", "runId": "2", "messages": [], "resume": [skip] })).await;
    assert!(events.contains("That is all I can do"), "{events}");
    assert_eq!(messages_sent(data.path()), 0);
}
