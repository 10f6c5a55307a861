//! The bounds on messages, runs and chats.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tonic::Code;
use toolgate_clock::ManualClock;
use toolgate_proto::{self as pb, Decision, run_response::Event};
use toolgate_scripted_model::Reply;

use super::fixture::{LoopFixture, decision, message};
use crate::harness::{self, Topology};

fn read(times: usize) -> Reply {
    (0..times).fold(Reply::default(), |reply, _| reply.and_call("get_page", json!({ "id": "1" })))
}

#[tokio::test]
async fn twenty_messages_fit_in_five_minutes_and_a_chat_lasts_thirty_days() {
    let (mut setup, clock) = (LoopFixture::start(Topology::Embedded).await, ManualClock::at(SystemTime::now()));
    setup.move_to_clock(clock.clone()).await;
    setup.model.queue(Reply::call("delete_page", json!({ "id": "1" }))).always(Reply::text("Yes."));
    let action = setup.run(message("first", "1")).await.waiting().remove(0);
    setup.token = setup.fixture.stack.token("--user admin --scope full --surface assistant").await;
    for chat in 1..20 {
        clock.advance(Duration::from_secs(1));
        assert_eq!(setup.run(message(&chat.to_string(), "1")).await.end(), "finished");
    }
    let wait = async || match &setup.run(message("late", "1")).await.0[..] {
        [Event::RateLimited(refusal)] => refusal.retry_after_ms,
        _ => 0,
    };
    assert_eq!(wait().await, 281_000);
    assert_eq!(setup.transcript("late").await, Err(Code::NotFound));
    let resumed =
        pb::RunRequest { message: message("first", "1").message, ..decision("first", &action, Decision::Skip) };
    assert_eq!(setup.run(resumed).await.steps(), ["card skipped", "text Yes.", "finished"]);
    clock.advance(Duration::from_millis(280_999));
    assert_eq!(wait().await, 1);
    clock.advance(Duration::from_millis(1));
    assert_eq!(wait().await, 0);

    clock.advance(Duration::from_hours(30 * 24) - Duration::from_millis(1));
    assert_eq!(setup.transcript("first").await, Err(Code::NotFound));
    assert_eq!(setup.transcript("late").await.unwrap(), ["user 1", "model Yes."]);
}

#[tokio::test]
async fn a_run_is_bounded_in_steps_tokens_and_calls() {
    let setup = LoopFixture::start(Topology::Embedded).await;
    setup.model.always(read(1));
    assert_eq!((setup.run(message("chat", "1")).await.end(), setup.sent().len()), ("failed step_limit".into(), 20));
    assert_eq!(setup.run(message("chat", "1")).await.steps(), ["finished"]);
    setup.model.always(read(1).tokens(600_000));
    assert_eq!((setup.run(message("chat", "2")).await.end(), setup.sent().len()), ("failed token_limit".into(), 22));
    setup.model.queue(read(17)).always(Reply::text("Done."));
    let steps = setup.run(message("chat", "3")).await.steps();
    assert_eq!(steps[32..], ["result", "not made", "text Done.", "finished"]);
    assert_eq!(setup.sent().len(), 38);
}

#[tokio::test]
async fn long_results_are_cut_and_a_full_chat_says_so() {
    let setup = LoopFixture::start(Topology::Embedded).await;
    setup.configure("\nlimits: { answer_bytes: 100000 }").await;
    setup.fixture.app.on("/pages/1", harness::Reply::json(200, json!("é".repeat(50_000))));
    setup.model.always(read(16));
    assert_eq!(setup.run(message("chat", "1")).await.end(), "failed chat_full");
    assert_eq!(setup.times_told("This answer is cut short"), 16);
    assert_eq!(setup.run(message("chat", "2")).await.steps(), ["failed chat_full"]);
    assert!(!setup.transcript("chat").await.unwrap().contains(&"user 2".into()));
}

#[tokio::test]
async fn a_bad_request_is_refused_whole() {
    let setup = LoopFixture::start(Topology::Embedded).await;
    let saying = |text: String| {
        let message = Some(pb::UserMessage { id: "1".into(), text });
        pb::RunRequest { session_id: "chat".into(), message, ..Default::default() }
    };
    let both = [Decision::Approve, Decision::Skip].map(|either| decision("chat", "act", either).decisions).concat();
    for request in [
        message("", "1"),
        message("chät", "1"),
        message(&"c".repeat(129), "1"),
        saying(" \n".into()),
        saying("x".repeat((32 << 10) + 1)),
        pb::RunRequest { message: None, ..message("chat", "1") },
        pb::RunRequest { view_url: "/".repeat((8 << 10) + 1), ..message("chat", "1") },
        pb::RunRequest { decisions: both, ..message("chat", "1") },
        decision("chat", "act", Decision::Unspecified),
    ] {
        assert_eq!(setup.refusal(request).await, Code::InvalidArgument);
    }
    assert_eq!(setup.transcript("chat").await, Err(Code::NotFound));
}
