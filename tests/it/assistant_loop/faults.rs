//! When the model, the client or toolgate itself fails, each call has a result, none is repeated, and the chat goes on.

use std::time::{Duration, SystemTime};

use serde_json::json;
use tonic::Code;
use toolgate_clock::ManualClock;
use toolgate_proto::run_response::Event;
use toolgate_scripted_model::{Release, Reply};

use super::fixture::{APIS, LoopFixture, OpenRun, message};
use crate::harness::{self, Port, Service, Topology, eventually, on_every_topology};

on_every_topology!(
    a_missing_model_or_key_is_named,
    a_failing_model_dispatches_nothing,
    a_newer_message_withdraws_one_that_was_never_answered,
    hanging_up_stops_the_model_and_not_a_call,
    a_crash_leaves_an_unknown_outcome_and_soon_a_free_chat,
);

fn create() -> Reply {
    Reply::call("create_page", json!({ "title": "A" }))
}

/// A run whose first of two calls the app is holding.
async fn stuck_in_a_call(setup: &LoopFixture) -> OpenRun {
    setup.fixture.app.on("/pages", harness::Reply::Held);
    setup.model.queue(create().and_call("get_page", json!({ "id": "1" }))).always(Reply::text("Back."));
    let run = setup.open(message("chat", "1")).await.unwrap();
    setup.fixture.app.until_seen(1).await;
    run
}

async fn a_missing_model_or_key_is_named(topology: Topology) {
    let (setup, closed) = (LoopFixture::start(topology).await, Port::reserve());
    let failure = async || match setup.run(message("chat", "1")).await.0.pop() {
        Some(Event::Failed(failed)) => format!("{}: {}", failed.code, failed.message),
        other => panic!("{other:?}"),
    };
    setup.apply("").await;
    assert!(failure().await.starts_with("no_model: no model is set; add `assistant: { model"));
    setup.apply(&format!("model: {{ api: openai-chat, url: '{}', name: down }}", closed.url())).await;
    assert!(failure().await.starts_with("model_unreachable"));
    setup.configure_key("UNSET_KEY").await;
    assert!(failure().await.starts_with("no_model_key: the model's key is missing; set UNSET_KEY"));
    setup.configure_key("MODEL_KEY").await;
    setup.model.queue(Reply::text("Hello"));
    assert_eq!(setup.run(message("chat", "1")).await.end(), "finished");
    assert_eq!(setup.transcript("chat").await.unwrap(), ["user 1", "model Hello"]);
}

async fn a_failing_model_dispatches_nothing(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "").await;
        let begun = || Reply::text("Planted words").and_call("create_page", json!({ "title": "A" }));
        for (id, reply, code) in [
            ("1", Reply::error(529, "Planted words"), "model_overloaded"),
            ("2", begun().cut_off(), "model_cut_off"),
            ("3", begun().out_of_tokens(), "model_answer_too_long"),
            ("4", begun().then_error(), "model_overloaded"),
        ] {
            setup.model.always(reply);
            assert_eq!(setup.run(message(api, id)).await.end(), format!("failed {code}"), "{api}");
        }
        setup.model.queue(Reply::default().and_raw_call("create_page", r#"{"title": "Planted"#));
        setup.model.always(Reply::text("Sorry."));
        let steps = setup.run(message(api, "5")).await.steps();
        assert_eq!(steps, ["call create_page", "result invalid_arguments", "text Sorry.", "finished"], "{api}");
        assert_eq!(setup.transcript(api).await.unwrap()[..3], ["user 1", "user 2", "model Planted words"]);
    }
    assert!(setup.sent().is_empty());
    assert!(!setup.fixture.stack.logs().contains("Planted"));
}

async fn a_newer_message_withdraws_one_that_was_never_answered(topology: Topology) {
    const WITHDRAWN: &str = "It is no longer a request";
    let setup = LoopFixture::start(topology).await;
    setup.model.always(Reply::error(529, "Busy"));
    for (id, withdrawn) in [("Delete it", 0), ("Delete it", 0), ("Publish it", 1)] {
        assert_eq!(setup.run(message("chat", id)).await.end(), "failed model_overloaded");
        assert_eq!(setup.times_told(WITHDRAWN), withdrawn);
    }
    setup.model.always(Reply::text("Hello."));
    for id in ["Only say hello", "Thanks"] {
        assert_eq!(setup.run(message("chat", id)).await.end(), "finished");
        assert_eq!(setup.times_told(WITHDRAWN), 2);
    }
    let prompt = setup.model.requests().pop().unwrap().to_string();
    let messages = ["Delete it", "Publish it", "Only say hello"];
    assert!(prompt.split(WITHDRAWN).zip(messages).all(|(part, message)| part.contains(message)), "{prompt}");
}

async fn hanging_up_stops_the_model_and_not_a_call(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    let run = stuck_in_a_call(&setup).await;
    drop(run);
    // The chat stays locked for as long as the call is in flight.
    assert_eq!(setup.refusal(message("chat", "2")).await, Code::Aborted);
    setup.fixture.app.release();
    let ended = async |chat, length| setup.transcript(chat).await.ok().filter(|entries| entries.len() == length);
    assert_eq!(eventually("it is saved", async || ended("chat", 4).await).await[2..], ["result", "not made"]);
    assert_eq!((setup.sent(), setup.model.requests().len()), (vec!["POST /pages".into()], 1));

    setup.model.queue(Reply::text("Endless").stall(&Release::default()));
    let mut run = setup.open(message("chat", "2")).await.unwrap();
    run.until(|event| matches!(event, Event::Text(_))).await;
    drop(run);
    assert_eq!(eventually("it is saved", async || ended("chat", 6).await).await[5], "model Endless");
    assert_eq!(setup.run(message("chat", "3")).await.steps(), ["text Back.", "finished"]);
}

async fn a_crash_leaves_an_unknown_outcome_and_soon_a_free_chat(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    let _run = stuck_in_a_call(&setup).await;
    setup.fixture.stack.process(Service::Assistant).kill();
    let clock = ManualClock::at(SystemTime::now());
    setup.fixture.stack.process(Service::Assistant).restart().await;
    setup.move_to_clock(clock.clone()).await;
    assert_eq!(setup.refusal(message("chat", "2")).await, Code::Aborted);
    clock.advance(Duration::from_secs(15));
    let steps = setup.run(message("chat", "2")).await.steps();
    assert_eq!(steps, ["result outcome_unknown", "not made", "text Back.", "finished"]);
    assert_eq!(setup.sent(), ["POST /pages"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_lost_gate_makes_an_outcome_unknown_and_a_lost_rate_limiter_refuses_messages() {
    let mut setup = LoopFixture::start(Topology::Separate).await;
    let run = stuck_in_a_call(&setup).await;
    setup.fixture.stack.process(Service::Gating).kill();
    assert_eq!(run.rest().await.steps()[2], "result outcome_unknown");
    assert_eq!(setup.refusal(message("chat", "2")).await, Code::Unavailable);
    setup.fixture.stack.process(Service::Gating).restart().await;
    eventually("the gate is back", async || setup.transcript("chat").await.ok()).await;
    setup.fixture.stack.process(Service::Ratelimit).kill();
    assert_eq!(setup.refusal(message("other", "1")).await, Code::Unavailable);
    assert_eq!(setup.transcript("other").await, Err(Code::NotFound));
    assert_eq!(setup.sent(), ["POST /pages"]);
}
