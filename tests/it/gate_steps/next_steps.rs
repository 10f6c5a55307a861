//! A refusal sends a member to a page of the console. An operator is given a command.

use std::{fs, path::Path};

use serde_json::json;
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::{
    console::Visitor,
    harness::{Answer, Fixture, Mcp, Reply, Service, Stack, Topology, as_holder_of, http, on_every_topology},
};

on_every_topology!(each_refusal_links_to_a_page_that_opens);

const TOOLS: &str = "
tools:
  read: { description: A., effect: read, request: { method: GET, path: /it } }
  ask: { description: A., effect: publish, confirm: human, request: { method: POST, path: /it } }
";

/// `page` must be named by its whole URL, and open for the person who is to use it.
async fn assert_leads(stack: &Stack, message: &str, page: &str, person: &Visitor) {
    assert!(!message.contains("`toolgate"), "{message}");
    let mut paths = message.split([' ', '"']).filter_map(|word| word.strip_prefix(&stack.url()));
    let path = paths.find(|path| path.starts_with(&format!("/console/{page}")));
    person.page(path.unwrap_or_else(|| panic!("no link to {page}: {message}"))).await;
}

async fn each_refusal_links_to_a_page_that_opens(topology: Topology) {
    let Fixture { stack, app, mcp, token, .. } = &Fixture::start(topology, TOOLS).await;
    stack.operate("user add admin --admin").await;
    let (editor, admin) = (Visitor::sign_in(stack, "editor").await, Visitor::sign_in(stack, "admin").await);
    let gating = stack.grpc(Service::Gating).await;
    let over_grpc = async |secret: &str, tool: &str| {
        let call = pb::CallToolRequest { name: tool.into(), ..Default::default() };
        match gating.call_tool(as_holder_of(secret, call)).await.map(|answer| answer.into_inner().outcome) {
            Ok(Some(Outcome::Refusal(refusal))) => refusal.message,
            other => other.unwrap_err().message().into(),
        }
    };

    // An approval that is refused reaches the model at its repeat.
    let card = crate::repeats::link(&mcp.call("ask", json!({})).await.value());
    let approval = editor.approval_token(&card).await;
    stack.operate("tool disable ask").await;
    editor.submit(&card, &[("decision", "approve"), ("approval_token", &approval)]).await;
    stack.operate("tool enable ask").await;
    assert_leads(stack, mcp.call("ask", json!({})).await.expect("disabled").text(), "tools", &admin).await;

    app.on("/it", Reply::json(401, json!({})));
    assert_leads(stack, mcp.call("read", json!({})).await.text(), "credentials", &editor).await;
    for (change, tool, page, person, command) in [
        ("user credential editor --upstream app --remove", "read", "credentials", &editor, "user credential editor"),
        ("tool disable ask", "ask", "tools", &admin, "tool enable ask"),
        ("read-only on", "ask", "tools", &admin, "read-only off"),
    ] {
        stack.operate(change).await;
        assert_leads(stack, mcp.call(tool, json!({})).await.text(), page, person).await;
        assert_leads(stack, &over_grpc(&token.secret, tool).await, page, person).await;
        let explained = stack.command(&["explain", tool, "--user", "editor", "--scope", "full"]).run().await;
        assert!(explained.stdout.contains(&format!("`toolgate {command}")), "{explained:?}");
    }

    let narrow = stack.mcp(&stack.token("--user editor --scope read").await);
    assert_leads(stack, narrow.call("describe_capabilities", json!({})).await.text(), "tokens", &admin).await;

    stack.operate(&format!("token revoke {}", token.id)).await;
    let revoked = Mcp::new(&stack.url(), &token.secret).call("read", json!({})).await.expect("http 401");
    let without = Answer::to(http().post(format!("{}/mcp", stack.url())).json(&json!({}))).await;
    for message in [&revoked.body, &without.body, &over_grpc(&token.secret, "read").await] {
        assert_leads(stack, message, "connections", &editor).await;
    }
}

/// The code that words what members are told. A new refusal in it is covered unasked.
#[test]
fn no_message_for_a_member_names_an_operators_command() {
    const FOR_OPERATORS: [&str; 2] = ["services/gating/src/api/explain.rs", "crates/policy/src/next_step.rs"];
    let folders = "crates/domain/src crates/policy/src services/gating/src services/registry/src/oauth \
        gateway/src/mcp gateway/src/oauth";
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut paths, mut read) = (Vec::from_iter(folders.split_whitespace().map(|folder| root.join(folder))), 0);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if !FOR_OPERATORS.iter().any(|file| path.ends_with(file)) {
            let source = fs::read_to_string(&path).unwrap();
            let mut code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
            assert_eq!(code.find(|line| line.contains("`toolgate ")), None, "{}", path.display());
            read += 1;
        }
    }
    assert!(read > 100);
}
