//! A real model, served by `scripts/local-model`, works the demo through each API that llama.cpp speaks.

use std::{process::Stdio, time::Duration};

use serde_json::json;

use crate::{
    assistant_api::client::{Api, ApiAnswer, message},
    harness::{Answer, Port, Process, Token, demo, http, toolgate},
};

/// A small model on a busy CPU reads a few tokens a second.
const RUN_TIMEOUT: Duration = Duration::from_mins(11);
const TOOLS: [&str; 2] = ["get_page", "delete_page"];

#[tokio::test]
#[ignore = "needs a model: run scripts/test --on-demand real_model"]
async fn on_demand_a_real_model_makes_a_call_and_a_parked_call() {
    let address = Port::reserve().address;
    let mut server = tokio::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/local-model"));
    server.args(["--port", &address.port().to_string()]).stdin(Stdio::null()).kill_on_drop(true);
    let mut server = server.spawn().unwrap();
    // No deadline, since a first run downloads the model.
    while !http().get(format!("http://{address}/health")).send().await.is_ok_and(|it| it.status().is_success()) {
        assert_eq!(server.try_wait().unwrap(), None, "scripts/local-model ended");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    for api in ["openai-chat", "anthropic", "openai-responses"] {
        work_the_demo(api, &format!("http://{address}/v1")).await;
    }
}

async fn work_the_demo(model_api: &str, model_url: &str) {
    let folder = tempfile::tempdir().unwrap();
    let command = |line: &str| toolgate(&Vec::from_iter(line.split(' '))).env("TOOLGATE_DATA", folder.path());
    let flags = ["--model-api", model_api, "--model-url", model_url, "--model", "smollm2"];
    let demo = Process::start("demo", demo(folder.path()).args(&flags)).await;

    let tools = command("tool list --json").ok().await.json_lines();
    let others = tools.iter().map(|tool| tool["name"].as_str().unwrap()).filter(|name| !TOOLS.contains(name));
    command("tool disable").args(&Vec::from_iter(others)).ok().await;
    let token = command("token create --user admin --scope full --surface assistant --json").ok().await.json();
    let token = Token { id: token["id"].as_str().unwrap().into(), secret: token["token"].as_str().unwrap().into() };
    let api = Api::new(&demo.url("http"), &token);
    let run = async |input| {
        let answer = Answer::to(api.request(reqwest::Method::POST, "messages").json(&input).timeout(RUN_TIMEOUT)).await;
        let said: String = answer.events().iter().filter_map(|event| event["delta"].as_str()).collect();
        println!("{model_api}: {}: {said}", answer.ending());
        answer.ending()
    };
    let statuses = async |tool: &str| {
        let actions = command(&format!("audit list --json --tool {tool}")).ok().await.json_lines();
        Vec::from_iter(actions.iter().map(|action| action["status"].as_str().unwrap().to_owned()))
    };

    assert_eq!(run(message("read", "Call get_page with id 2.")).await, "success");
    assert_eq!(statuses("get_page").await, ["auto_run"]);

    assert_eq!(run(message("delete", "Call delete_page with id 2.")).await, "interrupt");
    assert_eq!(statuses("delete_page").await, ["pending"]);
    let card = api.pending().await.remove(0);
    assert_eq!(card["arguments"], json!({ "id": 2 }));

    let approval = json!({ "interruptId": card["id"], "status": "resolved", "payload": { "approved": true } });
    let resume = json!({ "threadId": "delete", "runId": "r", "messages": [], "resume": [approval] });
    assert_eq!(run(resume).await, "success");
    assert_eq!(statuses("delete_page").await, ["approved"]);
}
