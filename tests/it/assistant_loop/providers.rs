//! What providers need of a request, and what is logged when they refuse one.

use serde_json::json;
use toolgate_proto::run_response::Event;
use toolgate_scripted_model::Reply;

use super::fixture::{APIS, KEY, LoopFixture, message};
use crate::harness::{Topology, eventually, on_every_topology};

on_every_topology!(headers_fields_and_the_output_limit_reach_the_model, a_refusal_is_logged_without_its_text);

async fn configure(setup: &mut LoopFixture, api: &'static str, settings: &str) {
    setup.change_model(api, "").await;
    setup.apply(&format!("model: {{ api: {api}, url: '{}', name: scripted, {settings} }}", setup.model.url())).await;
}

async fn headers_fields_and_the_output_limit_reach_the_model(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    let settings = "headers: { Workspace-Id: team-1, api-key: { env: MODEL_KEY }, user-agent: ours }, \
                    body: { reasoning: { effort: low } }, max_output_tokens: 32000";
    for (api, limit) in APIS.into_iter().zip(["max_tokens", "max_output_tokens", "max_tokens"]) {
        configure(&mut setup, api, settings).await;
        setup.model.allow_field("reasoning");
        setup.model.always(Reply::text("Yes."));
        assert_eq!(setup.run(message(api, "1")).await.end(), "finished");
        let headers = ["workspace-id", "api-key", "user-agent"].map(|name| setup.model.header(name));
        assert_eq!(headers, [["team-1"], [KEY], ["ours"]]);
        let sent = setup.model.requests().remove(0);
        assert_eq!((&sent["reasoning"]["effort"], &sent[limit]), (&json!("low"), &json!(32000)), "{api}");
    }
    configure(&mut setup, APIS[0], "headers: { api-key: { env: UNSET } }").await;
    let Some(Event::Failed(failed)) = setup.run(message("chat", "1")).await.0.pop() else { panic!("it ran") };
    assert!(failed.code == "no_model_key" && failed.message.contains("api-key has no usable value; set UNSET"));
    assert!(setup.model.requests().is_empty());
}

async fn a_refusal_is_logged_without_its_text(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    let error =
        json!({ "type": "invalid_request_error", "code": "bad_value", "param": "tools[3]", "message": "Planted" });
    let echo = json!({ "type": KEY, "code": "Planted words", "param": "is.Planted-team" });
    let cases = [
        (
            Reply::json(400, json!({ "error": error })).header("request-id", "req_1"),
            "req_1 400 invalid_request_error bad_value tools[3]",
        ),
        (
            Reply::json(422, json!([{ "error": { "status": "INVALID" } }])).header("x-request-id", "req_2"),
            "req_2 422 INVALID",
        ),
        (Reply::json(400, json!({ "error": echo, "request_id": "req_3" })), "req_3 400 model_rejected"),
        (Reply::text("Planted").then_error().header("x-request-id", "req_4"), "req_4 200 _error"),
    ];
    for api in APIS {
        configure(&mut setup, api, "key: { env: MODEL_KEY }, headers: { team: Planted-team }").await;
        for (chat, (reply, expected)) in cases.iter().enumerate() {
            let count = || {
                let logs = setup.fixture.stack.logs();
                logs.lines().filter(|line| expected.split(' ').all(|word| line.contains(word))).count()
            };
            let before = count();
            setup.model.queue(reply.clone());
            assert!(setup.run(message(&format!("{api} {chat}"), "Planted")).await.end().starts_with("failed"));
            eventually(expected, async || (count() == before + 1).then_some(())).await;
        }
    }
    let logs = setup.fixture.stack.logs();
    assert!(!logs.contains("Planted") && !logs.contains(KEY), "{logs}");
}
