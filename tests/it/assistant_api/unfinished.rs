//! Runs that are stopped, left or cut short: the chat says so, and a retry takes the answer up again.

use serde_json::{Value, json};
use toolgate_scripted_model::{Release, Reply};

use super::{
    client::{Api, ApiAnswer, events_in, message},
    fixture::{ApiFixture, second_client},
};
use crate::harness::{self, Answer, Topology, eventually, on_every_topology};

on_every_topology!(
    any_replica_stops_a_run_and_a_call_that_was_sent_keeps_its_result,
    a_run_goes_on_without_its_client_only_if_asked_to,
    a_retry_asks_the_model_only_while_the_answer_is_unfinished,
);

async fn retry(api: &Api, chat: &str) -> Answer {
    api.post("messages", json!({ "threadId": chat, "runId": "r", "forwardedProps": { "retry": true } })).await
}

async fn once_idle(api: &Api, chat: &str) -> Value {
    let read = async || Some(api.get(&format!("sessions/{chat}/messages")).await.ok().clone());
    eventually("the run ends", async || read().await.filter(|transcript| transcript["running"] == false)).await
}

async fn any_replica_stops_a_run_and_a_call_that_was_sent_keeps_its_result(topology: Topology) {
    let mut setup = ApiFixture::start(topology).await;
    let other_replica = second_client(&mut setup.fixture.stack).await;
    let stop = async || other_replica.post("sessions/c/stop", json!({})).await.ok()["wasRunning"].clone();
    let (run, begun) = setup.stalled_run(message("c", "Hello"), &Release::default()).await;
    assert_eq!(other_replica.get("sessions").await.ok()["sessions"][0]["running"], true);
    assert_eq!(stop().await, true);
    assert_eq!(events_in(&(begun + &run.text().await.unwrap())).pop().unwrap()["code"], "stopped");
    let transcript = once_idle(&other_replica, "c").await;
    assert_eq!(transcript["unfinished"]["code"], "stopped");
    assert_eq!(transcript["messages"][1]["metadata"]["unfinished"], true);
    assert_eq!(stop().await, false);

    setup.fixture.app.on("/pages", harness::Reply::Held);
    setup.model.queue(Reply::call("create_page", json!({ "title": "A" })).and_call("get_page", json!({ "id": "1" })));
    let stop_in_the_call = async {
        setup.fixture.app.until_seen(1).await;
        assert_eq!(stop().await, true);
        assert_eq!(other_replica.delete("sessions/c").await.refusal(), "409 busy");
        setup.fixture.app.release();
    };
    let (run, ()) = tokio::join!(setup.api.say("c", "Create it"), stop_in_the_call);
    let failed: Vec<_> = run.events().iter().filter_map(|event| event["metadata"]["isError"].as_bool()).collect();
    assert_eq!((run.ending(), failed), ("stopped".into(), vec![false, true]));
    assert_eq!((setup.dispatched(), setup.model.requests().len()), (vec!["/pages".into()], 2));
}

async fn a_run_goes_on_without_its_client_only_if_asked_to(topology: Topology) {
    let (setup, release) = (ApiFixture::start(topology).await, Release::default());
    let mut input = message("kept", "Hello");
    input["forwardedProps"] = json!({ "keepRunning": true });
    drop(setup.stalled_run(input, &release).await);
    drop(setup.stalled_run(message("left", "Hello"), &release).await);
    assert_eq!(once_idle(&setup.api, "left").await["unfinished"]["code"], "hung_up");
    assert_eq!(setup.api.get("sessions/kept/messages").await.ok()["running"], true);
    release.release();
    let kept = once_idle(&setup.api, "kept").await;
    assert_eq!((kept.get("unfinished"), &kept["messages"][1]["metadata"]["unfinished"]), (None, &json!(false)));
}

async fn a_retry_asks_the_model_only_while_the_answer_is_unfinished(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    assert_eq!(retry(&setup.api, "unused").await.refusal(), "404 not_found");
    for (reply, code) in [
        (Reply::text("Half an").cut_off(), "model_cut_off"),
        (Reply::text(" "), "model_empty"),
        (Reply::error(400, "No."), "model_rejected"),
    ] {
        let (before, input) = (setup.model.queue(reply).requests().len(), message(code, "Hello"));
        assert_eq!(setup.api.post("messages", input).await.ending(), code);
        assert_eq!(once_idle(&setup.api, code).await["unfinished"]["code"], code);
        for _ in 0..2 {
            assert_eq!(retry(&setup.api, code).await.ending(), "success");
        }
        let transcript = once_idle(&setup.api, code).await;
        let last = transcript["messages"].as_array().unwrap().last().unwrap();
        assert_eq!((transcript.get("unfinished"), &last["content"]), (None, &json!(ApiFixture::DEFAULT_REPLY)));
        assert_eq!(setup.model.requests().len(), before + 2);
    }

    let chips = json!({ "suggestions": ["One", "Two"] });
    setup.model.queue(Reply::text("Here.").and_call("suggest_next_steps", chips)).queue(Reply::default());
    assert_eq!(setup.api.say("chips", "Hello").await.ending(), "success");

    setup.reapply(|manifest| format!("limits: {{ assistant_messages: {{ count: 7 }} }}\n{manifest}")).await;
    setup.model.queue(Reply::default());
    assert_eq!(setup.api.say("limited", "Hello").await.ending(), "model_empty");
    assert_eq!(retry(&setup.api, "limited").await.refusal(), "429 rate_limited");
}
