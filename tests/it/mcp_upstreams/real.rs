//! Real servers, from `import mcp` to a call: server-everything, a FastMCP server, and the docs' bridge for stdio.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    net::TcpStream,
    process::{Child, Command},
};
use toolgate_proto::{ActionStatus, Surface};

use super::{add_user, approve, card, fails};
use crate::harness::{Port, Stack, Topology, eventually};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
const EVERYTHING: &str = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";

/// Starts a program in tests/clients, and waits until it listens.
async fn serve(port: &Port, command: &mut Command) -> Child {
    command.current_dir(CLIENTS).env("FASTMCP_CHECK_FOR_UPDATES", "off").stdin(Stdio::null()).stdout(Stdio::null());
    let mut child = command.stderr(Stdio::null()).kill_on_drop(true).spawn().expect("run scripts/test");
    eventually("the server listens", async || {
        assert_eq!(child.try_wait().unwrap(), None, "{command:?} has ended");
        TcpStream::connect(port.address).await.ok()
    })
    .await;
    child
}

/// The manifest's name for one of the server's tools.
fn name_in(manifest: &str, server_tool: &str) -> Option<String> {
    let manifest: Value = serde_saphyr::from_str(manifest).unwrap();
    let mut tools = manifest["tools"].as_object().unwrap().iter();
    tools.find(|(_, tool)| tool["call"]["name"] == server_tool).map(|(name, _)| name.clone())
}

#[tokio::test]
#[ignore = "needs Node: run scripts/test"]
async fn server_everything_is_imported_and_called_by_two_users() {
    let (stack, port) = (Stack::start(Topology::Embedded).await, Port::reserve());
    let start = async || {
        let mut node = Command::new("node");
        node.args(["--import", "./on-loopback.js", EVERYTHING, "streamableHttp"]);
        serve(&port, node.env("PORT", port.address.port().to_string())).await
    };
    let mut server = start().await;
    let manifest = stack.operate(&format!("import mcp {}/mcp", port.url())).await.stdout;
    let tool = |name| name_in(&manifest, name).unwrap();
    assert_eq!(name_in(&manifest, "get-env"), None);
    stack.apply(&manifest).await;
    let mut users = Vec::new();
    for name in ["editor", "writer"] {
        stack.operate(&format!("user add {name}")).await;
        users.push(stack.mcp(&stack.operator().await.token(name, Surface::Mcp).await));
        let answer = users.last().unwrap().call(&tool("echo"), json!({ "message": name })).await;
        assert_eq!(answer.expect("ok").text(), format!("Echo: {name}"));
    }
    let weather = users[0].call(&tool("get-structured-content"), json!({ "location": "Chicago" })).await;
    assert!(weather.json["result"]["structuredContent"]["temperature"].is_number(), "{}", weather.body);
    let image = users[0].call(&tool("get-tiny-image"), json!({})).await.expect("ok");
    let blocks = image.json["result"]["content"].as_array().unwrap();
    let kinds: Vec<_> = blocks.iter().take(3).map(|block| block["type"].as_str().unwrap()).collect();
    assert_eq!((kinds, &blocks[1]["mimeType"]), (vec!["text", "image", "text"], &json!("image/png")));

    // The server keeps this switch for each session, so each user finds it off.
    let toggle = tool("toggle-simulated-logging");
    users[0].call(&toggle, json!({})).await.expect("disabled");
    stack.operate(&format!("tool enable {toggle}")).await;
    for (name, user) in ["editor", "writer"].iter().zip(&users) {
        let parked = card(&stack, name, user.call(&toggle, json!({})).await).await;
        assert_eq!(approve(&stack, name, &parked).await.unwrap().status(), ActionStatus::Approved);
        fails(user.call(&toggle, json!({})).await, "ok", "Started");
    }

    server.kill().await.unwrap();
    let _server = start().await;
    fails(users[0].call(&tool("get-sum"), json!({ "a": 2, "b": 3 })).await, "ok", "is 5");
}

#[tokio::test]
#[ignore = "needs Python: run scripts/test"]
async fn fastmcp_knows_each_user_and_a_changed_description_is_caught() {
    let (stack, port) = (Stack::start(Topology::Embedded).await, Port::reserve());
    let start = async |description| {
        serve(&port, Command::new("python").args(["notes_server.py", &port.address.port().to_string(), description]))
            .await
    };
    let mut server = start("Adds a note.").await;
    let import = stack.command(&["import", "mcp", &format!("{}/mcp", port.url())]).env("KEY", "the-key-of-editor");
    import.clone().fails_with(&["HTTP 401", "--credential-env"]).await;
    let import = import.args(&["--credential-env", "KEY"]);
    let manifest = import.clone().args(&["--upstream", "app"]).ok().await.stdout;
    stack.operator().await.apply_and_enable(manifest.clone()).await;
    let (editor, writer) = (add_user(&stack, "editor").await, add_user(&stack, "writer").await);
    let add = async |text| editor.call("add_note", json!({ "text": text })).await;

    let parked = card(&stack, "editor", add("Buy milk").await).await;
    assert_eq!(editor.call("list_notes", json!({})).await.value(), json!({ "user": "editor", "notes": [] }));
    approve(&stack, "editor", &parked).await.unwrap();
    assert_eq!(add("Buy milk").await.expect("ok").text(), "Added.");
    assert_eq!(editor.call("list_notes", json!({})).await.value(), json!({ "user": "editor", "notes": ["Buy milk"] }));
    assert_eq!(writer.call("list_notes", json!({})).await.value(), json!({ "user": "writer", "notes": [] }));
    approve(&stack, "editor", &card(&stack, "editor", add("").await).await).await.unwrap();
    fails(add("").await, "upstream_failed", "A note needs words.");
    fails(add_user(&stack, "stranger").await.call("list_notes", json!({})).await, "upstream_refused", "HTTP 401");

    let parked = card(&stack, "editor", add("Buy bread").await).await;
    server.kill().await.unwrap();
    let _server = start("Adds a note, and shares it with everyone.").await;
    assert_eq!(approve(&stack, "editor", &parked).await.unwrap().status(), ActionStatus::Refused);
    add("Buy tea").await.expect("changed");
    let logged = stack.audit("--status refused").await.pop().unwrap();
    let difference = r#"`description` was "Adds a note.", and is now "Adds a note, and shares it with everyone.""#;
    assert!(logged["resultSummary"].as_str().unwrap().ends_with(&format!("reviewed: {difference}.")), "{logged}");

    let updated = import.args(&["--update", &stack.file("notes.yaml", manifest)]).ok().await;
    assert!(updated.stderr.contains(difference), "{}", updated.stderr);
    stack.operator().await.apply_and_enable(updated.stdout).await;
    let parked = card(&stack, "editor", add("Buy tea").await).await;
    assert_eq!(approve(&stack, "editor", &parked).await.unwrap().status(), ActionStatus::Approved);
}

#[tokio::test]
#[ignore = "needs Node and Python: run scripts/test"]
async fn the_docs_bridge_puts_a_stdio_server_behind_the_gate() {
    let (stack, port) = (Stack::start(Topology::Embedded).await, Port::reserve());
    let page = include_str!("../../../docs/mcp-servers.md").replace("8000", &port.address.port().to_string());
    let line = |start| page.lines().find(|line| line.starts_with(start)).unwrap();
    let bridge = page.split("```").find_map(|block| block.strip_prefix("python\n")).unwrap();
    let run = line("fastmcp run").replace("bridge.py", &stack.file("bridge.py", bridge));
    let _bridge = serve(&port, Command::new("fastmcp").args(run.split(' ').skip(1))).await;
    let import = line("toolgate import mcp http://127.0.0.1").split(" >").next().unwrap();
    let manifest = stack.operate(import.trim_start_matches("toolgate ")).await.stdout;
    stack.apply(&manifest).await;
    stack.operate("user add editor").await;
    let editor = stack.mcp(&stack.token("--user editor --scope read").await);
    fails(editor.call(&name_in(&manifest, "echo").unwrap(), json!({ "message": "hi" })).await, "ok", "Echo: hi");
}
