//! Two-phase calls, over MCP and gRPC alike: a confirmation acts once, and only after its own preview.

use serde_json::{Value, json};
use tokio::task::JoinSet;
use toolgate_proto::{self as pb, Named, Remote, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::harness::{App, Fixture, Mcp, Service, Stack, Token, Topology, as_holder_of, on_every_topology};

mod route;
mod shown;

on_every_topology!(
    a_local_preview_sends_nothing_and_its_confirmation_acts_once,
    a_refused_confirmation_arms_and_disarms_nothing,
    a_redefined_tool_needs_a_new_preview,
    a_preview_ends_with_its_lifetime,
    fifty_confirmations_at_once_dispatch_once,
    a_preview_and_its_use_outlive_a_restart,
    an_exempt_tool_runs_at_once_and_a_human_one_cannot_be_confirmed,
);

const TOOLS: &str = "
limits: { calls_per_minute: 1000, approval_ttl: 60m }
tools:
  publish:
    description: Publish a page.
    effect: publish
    confirm: local
    preview: { summary: 'Publish page {id}', effects: ['Page {id} becomes public.'] }
    input: &input { properties: { id: { type: integer }, options: { type: object } }, required: [id] }
    request: { method: POST, path: '/pages/{id}/publish', body: { options: $options } }
  schedule:
    description: Schedule a page.
    effect: bulk
    confirm: route
    input: *input
    request: { method: POST, path: /schedule, body: { id: $id, options: $options } }
  purge:
    description: Empty the cache.
    effect: bulk
    confirm: { exempt: The cache refills itself. }
    request: { method: POST, path: /purge }
  erase:
    description: Erase the site.
    effect: delete
    surfaces: [mcp]
    confirm: human
    request: { method: DELETE, path: /site }
";

#[derive(Clone)]
enum Client {
    Mcp(Mcp),
    Grpc(Remote, Token),
}

impl Client {
    /// An MCP client and a gRPC client for `editor`, each with a new token.
    async fn both(stack: &Stack) -> [Self; 2] {
        let token = async || stack.token("--user editor --scope full").await;
        [Self::Mcp(stack.mcp(&token().await)), Self::Grpc(stack.grpc(Service::Gating).await, token().await)]
    }

    /// `ok` with the result or envelope, or a refusal's reason with its message.
    async fn send(&self, tool: &str, arguments: Value) -> (String, String) {
        let (gating, token) = match self {
            Self::Grpc(gating, token) => (gating, token),
            Self::Mcp(mcp) => {
                let answer = mcp.call(tool, arguments).await;
                if answer.outcome() == "ok" {
                    assert_eq!(answer.json["result"]["structuredContent"], answer.text().parse::<Value>().unwrap());
                }
                return (answer.outcome(), answer.text().into());
            }
        };
        let call =
            pb::CallToolRequest { name: tool.into(), arguments_json: arguments.to_string(), ..Default::default() };
        match gating.call_tool(as_holder_of(&token.secret, call)).await.unwrap().into_inner().outcome.unwrap() {
            Outcome::Refusal(refusal) => (refusal.reason().name().into(), refusal.message),
            Outcome::Result(pb::ToolResult { text, .. })
            | Outcome::Preview(pb::Preview { envelope_json: text, .. })
            | Outcome::Parked(pb::Parked { envelope_json: text, .. }) => ("ok".into(), text),
        }
    }

    async fn expect(&self, outcome: &str, tool: &str, arguments: Value) -> String {
        let (actual, text) = self.send(tool, arguments.clone()).await;
        assert_eq!(actual, outcome, "{tool} {arguments}: {text}");
        text
    }

    async fn value(&self, tool: &str, arguments: Value) -> Value {
        self.expect("ok", tool, arguments).await.parse().unwrap()
    }
}

fn confirmed(id: u64) -> Value {
    json!({ "id": id, "confirm": true })
}

fn sent(app: &App) -> Vec<String> {
    app.requests().iter().map(|seen| format!("{} {}", seen.target, seen.body).trim_end().into()).collect()
}

async fn a_local_preview_sends_nothing_and_its_confirmation_acts_once(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    for (before, client) in Client::both(&fixture.stack).await.iter().enumerate() {
        let mut preview = client.value("publish", json!({ "id": 7, "options": { "a": 1, "b": 2 } })).await;
        let again = json!({ "id": 7, "options": { "a": 1, "b": 2 }, "confirm": false });
        assert_eq!(client.value("publish", again).await, preview);
        let instruction = preview.as_object_mut().unwrap().remove("instruction").unwrap().to_string();
        assert!(instruction.contains("Nothing has changed") && instruction.contains("confirm: true"), "{instruction}");
        let url = format!("{}/pages/7/publish", fixture.app.url);
        let envelope = json!({
            "preview": true, "action": "publish", "summary": "Publish page 7", "effects": ["Page 7 becomes public."],
            "arguments": { "id": 7, "options": { "a": 1, "b": 2 } }, "description": "Publish a page.", "app": "app",
            "request": { "method": "POST", "url": url, "body": r#"{"options":{"a":1,"b":2}}"# },
        });
        assert_eq!((preview, sent(&fixture.app).len()), (envelope, before));

        let reordered = json!({ "confirm": true, "options": { "b": 2, "a": 1 }, "id": 7.0 });
        assert_eq!(client.value("publish", reordered.clone()).await, json!({ "ok": true }));
        client.expect("not_previewed", "publish", reordered).await;
    }
    assert_eq!(sent(&fixture.app), [r#"/pages/7/publish {"options":{"b":2,"a":1}}"#; 2]);
    let trail = ["publish previewed", "publish previewed", "publish confirmed", "publish refused not_previewed"];
    assert_eq!(fixture.trail().await, trail.repeat(2));
}

async fn a_refused_confirmation_arms_and_disarms_nothing(topology: Topology) {
    // As floats, this id and the one below it are equal.
    const ID: u64 = (1 << 53) + 1;
    let Fixture { stack, app, .. } = &Fixture::start(topology, TOOLS).await;
    let [mcp, grpc] = &Client::both(stack).await;
    for (before, (client, another_token)) in [(mcp, grpc), (grpc, mcp)].into_iter().enumerate() {
        client.expect("not_previewed", "publish", confirmed(ID)).await;
        client.expect("not_previewed", "publish", confirmed(ID)).await;

        client.value("publish", json!({ "id": ID })).await;
        another_token.expect("not_previewed", "publish", confirmed(ID)).await;
        client.expect("not_previewed", "schedule", confirmed(ID)).await;
        client.expect("not_previewed", "publish", confirmed(ID - 1)).await;
        client.expect("not_previewed", "publish", json!({ "id": ID, "options": {}, "confirm": true })).await;
        for (arguments, wanted) in [
            (json!({ "id": ID, "confirm": "true" }), "boolean"),
            (json!({ "id": ID, "confirm": 1 }), "boolean"),
            (json!({ "id": ID, "options": "{}", "confirm": true }), "object"),
        ] {
            let message = client.expect("invalid_arguments", "publish", arguments).await;
            assert!(message.contains(wanted), "{message}");
        }
        stack.operate("read-only on").await;
        client.expect("read_only", "publish", confirmed(ID)).await;
        stack.operate("read-only off").await;
        assert_eq!(sent(app).len(), before);

        client.value("publish", confirmed(ID)).await;
        assert_eq!(app.last().target, format!("/pages/{ID}/publish"));
    }
}

async fn a_redefined_tool_needs_a_new_preview(topology: Topology) {
    let Fixture { stack, app, workspace, .. } = &Fixture::start(topology, TOOLS).await;
    let clients = Client::both(stack).await;
    for client in &clients {
        client.value("publish", json!({ "id": 1 })).await;
    }
    stack.apply(&Fixture::manifest(workspace, &app.url, &TOOLS.replace("{id}/publish", "{id}/broadcast"))).await;
    stack.operate("tool enable publish").await;
    for client in &clients {
        client.expect("not_previewed", "publish", confirmed(1)).await;
        client.value("publish", json!({ "id": 1 })).await;
    }
    assert!(sent(app).is_empty());

    let changed = TOOLS.replace("{id}/publish", "{id}/broadcast") + "assistant: { instructions: Be brief. }";
    let report = stack.apply(&Fixture::manifest(workspace, &app.url, &changed)).await.stdout;
    assert!(report.contains("assistant"), "{report}");
    for client in &clients {
        client.value("publish", confirmed(1)).await;
    }
    assert_eq!(sent(app), ["/pages/1/broadcast {}"; 2], "a change elsewhere in the manifest ends no preview");
}

async fn a_preview_ends_with_its_lifetime(topology: Topology) {
    let fixture = Fixture::start(topology, &TOOLS.replace("60m", "1ms")).await;
    for client in Client::both(&fixture.stack).await {
        client.value("publish", json!({ "id": 1 })).await;
        // Running a command takes longer than the lifetime.
        assert_eq!(fixture.trail().await.last().unwrap(), "publish previewed");
        client.expect("not_previewed", "publish", confirmed(1)).await;
    }
    assert!(sent(&fixture.app).is_empty());
}

async fn fifty_confirmations_at_once_dispatch_once(topology: Topology) {
    let Fixture { mut stack, app, token, .. } = Fixture::start(topology, TOOLS).await;
    if topology == Topology::Separate {
        stack.add_replicas(&[Service::Audit, Service::Gating, Service::Gateway]).await;
    }
    let mut clients: Vec<_> = stack.urls().iter().map(|url| Client::Mcp(Mcp::new(url, &token.secret))).collect();
    clients.push(Client::Grpc(stack.grpc(Service::Gating).await, token));
    for client in &clients {
        client.value("publish", json!({ "id": 1 })).await;
    }
    let racers = clients.into_iter().cycle().take(50);
    let racers: JoinSet<_> = racers.map(|client| async move { client.send("publish", confirmed(1)).await.0 }).collect();
    let outcomes = racers.join_all().await;
    let count = |wanted| outcomes.iter().filter(|outcome| *outcome == wanted).count();
    assert_eq!((count("ok"), count("not_previewed"), sent(&app).len()), (1, 49, 1), "{outcomes:?}");
    assert_eq!(stack.audit("--status confirmed").await.len(), 1);
}

async fn a_preview_and_its_use_outlive_a_restart(topology: Topology) {
    let Fixture { mut stack, app, token, .. } = Fixture::start(topology, TOOLS).await;
    for (arguments, outcome) in [(json!({ "id": 1 }), "ok"), (confirmed(1), "ok"), (confirmed(1), "not_previewed")] {
        stack.process(Service::Gating).restart().await;
        Client::Grpc(stack.grpc(Service::Gating).await, token.clone()).expect(outcome, "publish", arguments).await;
    }
    assert_eq!(sent(&app), ["/pages/1/publish {}"]);
}

async fn an_exempt_tool_runs_at_once_and_a_human_one_cannot_be_confirmed(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    for client in Client::both(&fixture.stack).await {
        assert_eq!(client.value("purge", json!({})).await, json!({ "ok": true }));
        assert_eq!(client.value("erase", json!({})).await["status"], "awaiting_user_approval");
        client.expect("invalid_arguments", "erase", json!({ "confirm": true })).await;
    }
    assert_eq!(sent(&fixture.app), ["/purge"; 2]);
    assert_eq!(fixture.trail().await, ["purge auto_run", "erase pending", "erase refused invalid_arguments"].repeat(2));
}
