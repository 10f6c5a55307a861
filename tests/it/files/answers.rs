//! A file in an app's answer, over MCP, gRPC and `toolgate call`.

use prost::Message;
use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_proto::{self as pb, Decision, call_tool_response::Outcome};

use super::{LARGE, PDF, Person, TOOLS, WAV, ZIP, base64, content, over_grpc, park, png, unlabelled};
use crate::{
    approvals::tasks,
    harness::{Fixture, Reply, Topology, VERSIONS, on_every_topology, output_of},
};

on_every_topology!(
    each_kind_of_file_is_its_own_block_in_every_version,
    what_may_not_pass_is_left_out_with_the_reason,
    an_approved_calls_file_reaches_its_repeat_and_its_task,
    a_program_gets_the_bytes,
);

const FILTERED: &str = "
  kept: { <<: *download, result: { keep: [id] } }
  dropped: { <<: *download, result: { drop: [pay] } }
  masked: { <<: *download, result: { mask: [email] } }
  revealed: { <<: *download, result: { reveal: ['*'] } }
  inbox: { <<: *download, result: { untrusted: true } }
  post: { description: Post., effect: write, sends_to: anyone, request: { method: POST, path: /posts } }
";

async fn start(topology: Topology) -> Fixture {
    let fixture = Fixture::start(topology, &format!("tools:{TOOLS}{FILTERED}")).await;
    for (name, bytes) in [("a.png", &png(300)[..]), ("a.wav", WAV), ("a.pdf", PDF), ("a.zip", ZIP)] {
        fixture.app.on(&format!("/files/{name}"), unlabelled(name, bytes));
    }
    fixture.app.on("/files/large", unlabelled("large.png", &png(LARGE)));
    fixture
}

#[track_caller]
fn assert_blocks([image, audio, pdf, zip]: [&Value; 4]) {
    assert_eq!(image[0], json!({ "type": "image", "mimeType": "image/png", "data": base64(&png(300)) }));
    assert_eq!(image[1]["text"], r#"The app's answer has a file, "a.png" (image/png, 300 bytes)."#);
    assert_eq!(audio[0], json!({ "type": "audio", "mimeType": "audio/wav", "data": base64(WAV) }));
    for (blocks, name, media_type, bytes) in
        [(pdf, "/a.pdf", "application/pdf", PDF), (zip, "/a.zip", "application/zip", ZIP)]
    {
        let uri = blocks[0]["resource"]["uri"].as_str().unwrap();
        assert!(url::Url::parse(uri).unwrap().path().ends_with(name));
        let resource = json!({ "uri": uri, "mimeType": media_type, "blob": base64(bytes) });
        assert_eq!(blocks[0], json!({ "type": "resource", "resource": resource }));
    }
}

async fn each_kind_of_file_is_its_own_block_in_every_version(topology: Topology) {
    let Fixture { mcp, stack, .. } = &start(topology).await;
    for version in VERSIONS {
        let mcp = mcp.speaking(version);
        let get = async |id| mcp.call("download", json!({ "id": id })).await.expect("ok");
        let answers = [get("a.png").await, get("a.wav").await, get("a.pdf").await, get("a.zip").await];
        assert_blocks(answers.each_ref().map(content));
        assert_eq!(answers[0].json["result"].get("structuredContent"), None);
    }
    let large = mcp.call_through("read", "download", json!({ "id": "large" })).await.expect("ok");
    assert!(content(&large)[0]["data"] == base64(&png(LARGE)));

    let logged = stack.audit("--user editor").await.pop().unwrap();
    assert_eq!(logged["resultSummary"], "HTTP 200, 2000000 bytes", "{logged}");
    assert!(!format!("{logged}{}", stack.logs()).contains("large.png"));
}

async fn what_may_not_pass_is_left_out_with_the_reason(topology: Topology) {
    let Fixture { mcp, app, .. } = &start(topology).await;
    let with = |text: &str| [&png(300), text.as_bytes(), b"\0"].concat();
    app.on("/files/huge", unlabelled("huge.png", &png(4_000_000)));
    app.on("/files/echo", unlabelled("a.png", &with(Fixture::CREDENTIAL)));
    app.on("/files/key", unlabelled("a.png", &with("\0DB_PASSWORD=hunter2hunter2")));
    for (tool, id, reason) in [
        ("kept", "a.png", "cannot be filtered"),
        ("dropped", "a.pdf", "cannot be filtered"),
        ("masked", "a.png", "cannot be filtered"),
        ("download", "huge", "at most 3 MiB"),
        ("revealed", "echo", "the credential"),
        ("download", "key", "a secret"),
    ] {
        let answer = mcp.call(tool, json!({ "id": id })).await.expect("ok");
        assert!(answer.text().contains("left out") && answer.text().contains(reason), "{tool}: {}", answer.text());
        assert_eq!(content(&answer).as_array().unwrap().len(), 1);
    }

    for label in ["image/png", "image/svg+xml", "text/html"] {
        let page = format!("<svg onload='steal()'><!-- {} --></svg>", Fixture::CREDENTIAL);
        app.on("/files/page", Reply::new(200, &[("content-type", label)], &page));
        let answer = mcp.call("download", json!({ "id": "page" })).await.expect("ok");
        assert_eq!(answer.text(), "<svg onload='steal()'><!-- [hidden by toolgate] --></svg>");
    }
    app.on("/files/named", unlabelled(Fixture::CREDENTIAL, &png(300)));
    let named = mcp.call("download", json!({ "id": "named" })).await.expect("ok");
    assert!(content(&named)[0]["type"] == "image" && !named.body.contains(Fixture::CREDENTIAL));

    assert_eq!(mcp.call("post", json!({})).await.value(), json!({ "ok": true }));
    let untrusted = mcp.call("inbox", json!({ "id": "a.png" })).await.expect("ok");
    assert_eq!(untrusted.json["result"]["_meta"]["toolgate/untrusted"], true);
    assert_eq!(mcp.call("post", json!({})).await.value()["status"], "awaiting_user_approval");
}

async fn an_approved_calls_file_reaches_its_repeat_and_its_task(topology: Topology) {
    let (fixture, arguments) = (start(topology).await, json!({ "id": "large" }));
    let (person, id) = (Person::of(&fixture).await, park(&fixture, "render", &arguments).await);
    assert_eq!(person.decide(&id, Decision::Approve).await.status(), pb::ActionStatus::Approved);

    let repeat = fixture.mcp.call("render", arguments).await.expect("ok");
    let task = tasks::send(&fixture.mcp, "tasks/get", json!({ "taskId": id })).await;
    let image = json!({ "type": "image", "mimeType": "image/png", "data": base64(&png(LARGE)) });
    assert!(task["result"]["result"]["content"][0] == image && content(&repeat)[0] == image);
    assert!(repeat.notes().contains("Nothing was sent now"));
    assert_eq!(fixture.app.requests().len(), 1);

    let past = person.list(pb::ListOwnActionsRequest { past: true, ..Default::default() }).await;
    assert!(past.actions[0].id == id && past.encoded_len() < 2000);
}

async fn a_program_gets_the_bytes(topology: Topology) {
    let fixture = start(topology).await;
    let Outcome::Result(result) = over_grpc(&fixture, "download", &json!({ "id": "large" })).await else { panic!() };
    let [file] = &result.files[..] else { panic!("{:?}", result.notes) };
    assert_eq!((&*file.name, &*file.media_type, file.size, &*result.text), ("large.png", "image/png", 2_000_000, ""));
    assert!(file.data == png(LARGE));

    let call = |more: &[&str]| {
        let command = fixture.stack.command(&["call", "download", "--args", r#"{"id":"a.png"}"#]);
        command.args(more).env("TOOLGATE_TOKEN", &fixture.token.secret)
    };
    let plain = call(&[]).ok().await;
    assert!(plain.stdout.is_empty() && plain.stderr.contains("a.png") && plain.stderr.contains("--save"));
    let listed = json!([{ "name": "a.png", "mediaType": "image/png", "base64": base64(&png(300)) }]);
    assert_eq!(call(&["--json"]).ok().await.json()["files"], listed);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.png");
    call(&["--save", path.to_str().unwrap()]).ok().await;
    assert_eq!(std::fs::read(&path).unwrap(), png(300));
    let sent = fixture.app.requests().len();
    call(&["--save", path.to_str().unwrap()]).fails_with(&["exists already"]).await;
    assert_eq!(fixture.app.requests().len(), sent);
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn the_official_clients_take_each_kind_of_file() {
    let Fixture { stack, token, app: _app, .. } = &start(Topology::Embedded).await;
    let calls = ["a.png", "a.wav", "a.pdf", "a.zip"].map(|id| json!({ "name": "download", "arguments": { "id": id } }));
    for (program, script, mode) in [
        ("node", "client.js", "auto"),
        ("node", "client.js", "legacy"),
        ("node", "client.js", "sdk-1"),
        ("python3", "client.py", "auto"),
        ("python3", "client.py", "legacy"),
    ] {
        let mut client = Command::new(program);
        client.args([script, &format!("{}/mcp", stack.url()), mode, &json!(calls).to_string()]);
        let seen: Value = serde_json::from_str(&output_of(client.env("TOOLGATE_TOKEN", &token.secret)).await).unwrap();
        assert_blocks([0, 1, 2, 3].map(|place| &seen["answers"][place]["content"]));
    }
}
