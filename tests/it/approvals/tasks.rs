//! A parked call as an MCP task.

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_proto::Decision;

use super::Office;
use crate::harness::{Answer, Mcp, Topology, VERSIONS, eventually, on_every_topology, output_of};

on_every_topology!(a_task_is_its_tokens_alone_and_ends_as_the_call_does);

/// A request of a client that declares the extension, and opens no links.
pub async fn send(mcp: &Mcp, method: &str, mut params: Value) -> Value {
    let mut request = mcp.request(method, params.clone());
    if let Some(id) = params["taskId"].as_str() {
        request = request.header("mcp-name", id);
    }
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": VERSIONS[0],
        "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
    });
    Answer::to(request.body(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()))
        .await
        .json
}

async fn a_task_is_its_tokens_alone_and_ends_as_the_call_does(topology: Topology) {
    let office = Office::start(topology).await;
    let (requester, elsewhere) =
        (office.person("requester").await, Mcp::new(office.stack.urls().last().unwrap(), &office.token));
    let park = async || {
        let created = send(&office.mcp, "tools/call", json!({ "name": "edit", "arguments": { "id": "1" } })).await;
        assert_eq!([&created["result"]["resultType"], &created["result"]["status"]], ["task", "working"], "{created}");
        created["result"]["taskId"].as_str().unwrap().to_owned()
    };
    let get = async |id: &str| send(&elsewhere, "tasks/get", json!({ "taskId": id })).await["result"].take();
    let id = park().await;
    assert_eq!(park().await, id);
    assert!(get(&id).await["statusMessage"].as_str().unwrap().ends_with(&office.link(&id)));

    let other_token = office.stack.mcp(&office.stack.token("--user requester --scope full").await);
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        assert_eq!(send(&other_token, method, json!({ "taskId": id })).await["error"]["code"], -32602, "{method}");
        assert_eq!(send(&office.mcp, method, json!({ "taskId": "none" })).await["error"]["code"], -32602, "{method}");
        let undeclared = Answer::to(office.mcp.request(method, json!({ "taskId": id })).header("mcp-name", &id)).await;
        assert_eq!(undeclared.json["error"]["code"], -32021, "{method}");
    }
    let accept = json!({ "taskId": id, "inputResponses": { "approval": { "action": "accept" } } });
    assert_eq!(send(&office.mcp, "tasks/update", accept).await["result"]["resultType"], "complete");
    assert_eq!((get(&id).await["status"].as_str(), office.sent().len()), (Some("working"), 0));

    requester.approve(&id).await;
    send(&office.mcp, "tasks/cancel", json!({ "taskId": id })).await;
    for _ in 0..2 {
        let done = get(&id).await;
        assert_eq!(
            (&done["status"], &done["result"]["structuredContent"]),
            (&json!("completed"), &json!({ "ok": true }))
        );
    }

    let skipped = park().await;
    requester.try_deciding(&requester.card(&skipped).await, Decision::Skip).await.unwrap();
    assert_eq!(get(&skipped).await["result"]["structuredContent"]["status"], "skipped");
    let changed = park().await;
    office.set_page(json!({ "revision": 2 }));
    requester.approve(&changed).await;
    assert_eq!(get(&changed).await["result"]["_meta"]["toolgate/reason"], "changed");
    assert_eq!(office.sent().len(), 1);
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn the_official_client_follows_and_cancels_tasks() {
    let office = Office::start(Topology::Embedded).await;
    let mut script = Command::new("node");
    script
        .args(["task.js", &format!("{}/mcp", office.stack.url()), &office.app.url])
        .env("TOOLGATE_TOKEN", &office.token);
    let approve = async {
        let opened =
            async || office.app.requests().iter().find_map(|it| Some(it.target.strip_prefix("/opened/")?.to_owned()));
        let id = eventually("the client opens the link", opened).await;
        office.person("requester").await.approve(&id).await;
        id
    };
    let (seen, id) = tokio::join!(output_of(&mut script), approve);
    let expected = json!({
        "statuses": ["input_required", "working", "completed"], "link": office.stack.url() + &office.link(&id),
        "result": { "ok": true }, "cancelled": "cancelled", "read": "result",
    });
    assert_eq!((serde_json::from_str::<Value>(&seen).unwrap(), office.sent().len()), (expected, 1));
}
