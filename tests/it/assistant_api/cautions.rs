//! Cards that untrusted text has caused, over the API and in Chromium.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_scripted_model::{Reply, ScriptedModel};

use super::{
    client::{Api, ApiAnswer},
    fixture::administrator,
};
use crate::{
    console::cautions::MARKED_TOOLS,
    harness::{Fixture, Topology, run_answering},
};

async fn start() -> (Fixture, ScriptedModel, Api) {
    let model = ScriptedModel::start("openai-chat").await;
    model.always(Reply::text("That is all."));
    let assistant = format!("assistant: {{ model: {{ api: openai-chat, url: '{}', name: scripted }} }}", model.url());
    let fixture = Fixture::start(Topology::Embedded, &format!("{assistant}{MARKED_TOOLS}")).await;
    let api = administrator(&fixture.stack, "admin").await;
    (fixture, model, api)
}

#[tokio::test]
async fn a_card_has_its_caution_and_only_a_decision_that_says_so_remembers() {
    let (_fixture, model, api) = &start().await;
    // Gives the interrupt, or null if the call did not have to wait.
    let send = async |to: &str| {
        model.queue(Reply::call("send_mail", json!({ "to": to })));
        api.say("c", "Go on.").await.events().pop().unwrap()["outcome"]["interrupts"][0].clone()
    };
    let resume = async |card: &Value, payload: Value| {
        let entry = json!({ "interruptId": card["id"], "status": "resolved", "payload": payload });
        api.post("messages", json!({ "threadId": "c", "runId": "r", "resume": [entry] })).await
    };
    model.queue(Reply::call("read_inbox", json!({})));
    api.say("c", "Read my mail.").await.ok();

    const TO: &str = "a@\u{430}cme.test";
    let card = send(TO).await;
    let caution = &card["metadata"]["caution"];
    assert_eq!(
        caution["destinations"],
        json!([{ "argument": "to", "value": TO, "isLink": false, "isTooLong": false }])
    );
    assert_eq!([&caution["untrustedTools"], &caution["canRemember"]], [&json!(["read_inbox"]), &json!(true)]);
    let because = caution["because"].as_str().unwrap();
    assert_eq!(card["message"], format!("Sending mail\n{because}\nNew destination in to: a@\\u{{430}}cme.test"));
    assert_eq!(card["responseSchema"]["properties"]["remember"]["type"], "boolean");
    assert_eq!(api.pending().await[0]["caution"], *caution);

    assert_eq!(resume(&card, json!({ "approved": true, "remember": "yes" })).await.refusal(), "400 invalid_request");
    resume(&card, json!({ "approved": false, "remember": true })).await.ok();
    for payload in [json!({ "approved": true }), json!({ "approved": true, "remember": true })] {
        assert_eq!(resume(&send(TO).await, payload).await.ending(), "success");
    }
    assert_eq!(send(TO).await, Value::Null);

    for remember in [false, true] {
        send("b@new.test").await;
        let listed = api.pending().await.remove(0);
        let path = format!("actions/{}/approve", listed["id"].as_str().unwrap());
        api.post(&path, json!({ "approvalToken": listed["approvalToken"], "remember": remember })).await.ok();
    }
    assert_eq!(send("b@new.test").await, Value::Null);
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Operate(String),
    AppUrl(()),
    /// The model's next replies, each one call.
    Calls(Vec<(String, Value)>),
}

#[tokio::test]
#[ignore = "needs Chromium: run scripts/test"]
async fn a_person_remembers_and_forgets_in_the_panel_and_the_console() {
    let (Fixture { stack, app, .. }, model, _) = &start().await;
    let mut node = Command::new("node");
    node.args(["browser/cautions.js", &stack.url(), "check"]);
    run_answering(&mut node, async |request| match request {
        Request::Operate(line) => stack.operate(&line).await.stdout.into(),
        Request::AppUrl(()) => app.url.clone().into(),
        Request::Calls(calls) => {
            for (tool, arguments) in calls {
                model.queue(Reply::call(&tool, arguments));
            }
            Value::Null
        }
    })
    .await;
}
