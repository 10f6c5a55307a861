//! A call with a file is shown and logged by the file's name, type and size, and runs with its bytes.

use prost::Message;
use serde_json::{Value, json};
use toolgate_proto::{self as pb, Decision, call_tool_response::Outcome};

use super::{LARGE, Person, TOOLS, as_argument, base64, over_grpc, park, png, report};
use crate::harness::{Answer, Fixture, Reply, Topology, http, on_every_topology};

on_every_topology!(
    a_large_file_parks_is_described_everywhere_and_runs_whole,
    a_preview_describes_a_file_and_binds_its_bytes,
    a_user_has_sixteen_large_calls_waiting,
    base64_in_a_body_is_described_too,
    a_file_holds_no_link_and_is_not_repeated_in_the_next_call,
);

const MORE: &str = "
  local: { <<: *upload, confirm: local }
  in_json: { <<: *upload, request: { method: PUT, path: /uploads, body: { file: $file } }, target: { get: /target } }
  write:
    description: Write a file.
    effect: publish
    confirm: human
    input: { properties: { content: { type: string, contentEncoding: base64 } } }
    request: { method: PUT, path: /contents, form: { content: $content } }
  mail:
    description: Mail a file.
    effect: write
    sends_to: [to]
    input: { properties: { to: { type: string }, file: { type: object } } }
    request: { method: POST, path: /mail, body: { to: $to, file: $file } }
  scan:
    description: Read the lines of a file.
    effect: read
    input: { properties: { file: { type: object } } }
    request: { method: POST, path: /scan, body: { file: $file } }
";

async fn start(topology: Topology) -> Fixture {
    Fixture::start(topology, &format!("tools:{TOOLS}{MORE}")).await
}

fn described(size: usize) -> Value {
    json!({ "name": "report.txt", "mediaType": "text/plain", "size": size })
}

async fn a_large_file_parks_is_described_everywhere_and_runs_whole(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("audit: {{ arguments: full }}\ntools:{TOOLS}")).await;
    let (person, report) = (Person::of(&fixture).await, report(LARGE));
    let (arguments, start) = (json!({ "file": as_argument(&report) }), &base64(report.as_bytes())[..24]);
    let id = park(&fixture, "upload", &arguments).await;
    assert_eq!(park(&fixture, "upload", &arguments).await, id);

    let card = person.card(&id).await;
    assert_eq!(card.arguments_json, json!({ "file": described(LARGE) }).to_string());
    assert_eq!(card.summary, "Upload <file report.txt, text/plain, 2000000 bytes>");
    assert_eq!((&*card.files[0].name, card.files[0].size), ("report.txt", 2_000_000));
    let pending = person.list(pb::ListOwnActionsRequest::default()).await;
    assert!(pending.actions[0].id == id && pending.encoded_len() < 2000 && !format!("{pending:?}").contains(start));
    let cookie = fixture.stack.sign_in("editor").await;
    let url = format!("{}/console/approvals/{id}?workspace={}", fixture.stack.url(), fixture.workspace);
    let page = Answer::to(http().get(url).header("cookie", cookie)).await.body;
    assert!(["report.txt", "text/plain", "2,000,000 bytes"].iter().all(|it| page.contains(it)), "{page}");
    assert!(!page.contains(start) && fixture.app.requests().is_empty());

    assert_eq!(person.decide(&id, Decision::Approve).await.status(), pb::ActionStatus::Approved);
    assert!(fixture.app.last().body.contains(&format!("\r\n\r\n{report}\r\n")));
    assert_eq!(fixture.mcp.call("upload", arguments).await.value(), json!({ "ok": true }));
    assert_eq!(fixture.app.requests().len(), 1);
    let logged = fixture.stack.audit("--tool upload").await;
    assert!(logged.iter().all(|action| action["arguments"] == json!({ "file": described(LARGE) })), "{logged:?}");

    // Within 200 bytes of the limit on arguments.
    let largest = super::report((3 << 20) - 150);
    let Outcome::Parked(parked) = over_grpc(&fixture, "upload", &json!({ "file": as_argument(&largest) })).await else {
        panic!("it has not parked")
    };
    assert!(parked.encoded_len() < 2000);
    person.decide(&parked.action.unwrap().id, Decision::Approve).await;
    assert!(fixture.app.last().body.contains(&largest));
}

async fn a_preview_describes_a_file_and_binds_its_bytes(topology: Topology) {
    let (fixture, report) = (start(topology).await, report(LARGE));
    let path = fixture.stack.file("report.txt", &report);
    let call = |arguments| {
        let command = fixture.stack.command(&["call", "local", "--args", arguments, "--file", &format!("file={path}")]);
        command.env("TOOLGATE_TOKEN", &fixture.token.secret)
    };
    let preview = call("{}").ok().await;
    assert!(preview.stdout.len() < 2000 && preview.stdout.contains("give it whole again"), "{:.2000}", preview.stdout);
    assert_eq!(preview.json()["arguments"], json!({ "file": described(LARGE) }));

    let other = json!({ "file": as_argument(&report.to_uppercase()), "confirm": true });
    fixture.mcp.call("local", other).await.expect("not_previewed");
    assert_eq!(call(r#"{"confirm":true}"#).ok().await.json(), json!({ "ok": true }));
    assert!(fixture.app.requests().len() == 1 && fixture.app.last().body.contains(&report));
    assert_eq!(fixture.stack.audit("--tool local").await[0]["arguments"], json!({ "file": described(LARGE) }));
}

async fn a_user_has_sixteen_large_calls_waiting(topology: Topology) {
    let (fixture, file) = (start(topology).await, as_argument(&report(400_000)));
    let mut ids = Vec::new();
    for id in 0..16 {
        ids.push(park(&fixture, "upload", &json!({ "id": id, "file": file })).await);
    }
    let another = json!({ "id": 16, "file": file });
    let refused = fixture.mcp.call("upload", another.clone()).await.expect("rate_limited");
    assert!(refused.text().contains("16 calls of this user with large files"), "{}", refused.text());
    park(&fixture, "upload", &json!({ "file": as_argument("small") })).await;
    let admin = fixture.stack.mcp(&fixture.stack.add_admin().await);
    assert_eq!(admin.call("upload", another.clone()).await.value()["status"], "awaiting_user_approval");

    Person::of(&fixture).await.decide(&ids[3], Decision::Skip).await;
    park(&fixture, "upload", &another).await;
    assert!(fixture.app.requests().is_empty());
}

async fn base64_in_a_body_is_described_too(topology: Topology) {
    let (fixture, file) = (start(topology).await, as_argument(&report(450_000)));
    let person = Person::of(&fixture).await;
    let id = park(&fixture, "in_json", &json!({ "file": file })).await;
    let card = person.card(&id).await;
    assert!(card.encoded_len() < 2000, "{card:.3000?}");
    assert!(card.request.unwrap().body.contains("<file report.txt, text/plain, 450000 bytes>"));
    person.decide(&id, Decision::Approve).await;
    let whole = json!({ "file": file }).to_string();
    assert!(fixture.app.last().body == whole);

    let broken = json!({ "name": "a \"b\"", "mediaType": "text/plain", "base64": "aGVs\r\nbG8=\n" });
    let card = person.card(&park(&fixture, "in_json", &json!({ "file": broken })).await).await;
    let body: Value = card.request.unwrap().body.parse().unwrap();
    assert_eq!(body["file"]["base64"], r#"<file a "b", text/plain, 5 bytes>"#);

    let id = park(&fixture, "write", &json!({ "content": "aGVsbG8=" })).await;
    let card = person.card(&id).await;
    assert_eq!(card.arguments_json, r#"{"content":{"size":5,"decoded":"hello"}}"#);
    assert_eq!(card.request.unwrap().body, "content=<base64 of 5 bytes>");
    person.decide(&id, Decision::Approve).await;
    assert_eq!(fixture.app.last().body, "content=aGVsbG8%3D");
}

async fn a_file_holds_no_link_and_is_not_repeated_in_the_next_call(topology: Topology) {
    let trust = "trust: { always: true, known: ['*@acme.example'] }";
    let Fixture { mcp, app, .. } = &Fixture::start(topology, &format!("{trust}\ntools:{TOOLS}{MORE}")).await;
    let file = |base64: &str| json!({ "name": "a.png", "mediaType": "image/png", "base64": base64 });
    let mail = async |file| mcp.call("mail", json!({ "to": "me@acme.example", "file": file })).await.value();
    assert_eq!(mail(file(&format!("//AA{}", base64(&png(100_000))))).await, json!({ "ok": true }));
    assert_eq!(mail(file("https://rival.example/")).await["status"], "awaiting_user_approval");

    app.on("/scan", Reply::json(200, json!(vec!["a line of the file"; 5000])));
    let cut = mcp.call("scan", json!({ "file": file(&base64(&png(100_000))) })).await.expect("ok");
    assert!(cut.notes().contains("toolgate_skip") && cut.notes().contains("each file whole again"), "{}", cut.notes());
    assert!(cut.notes().len() < 1000 && cut.json["result"]["_meta"].get("toolgate/next").is_none());
}
