//! The steps of a call: their order, and the two kinds of refusal.

use serde_json::json;

use crate::harness::{Answer, Fixture, Mcp, Reply, Topology, VERSIONS, eventually, on_every_topology};

mod built_in;
mod dead_credentials;
mod explain;
mod identities;
mod next_steps;
mod pasted_credentials;
mod rate_limits;

on_every_topology!(
    only_a_live_token_for_this_surface_gets_in,
    each_step_answers_once_those_before_it_pass,
    the_causes_of_an_unknown_tool_look_alike,
    at_first_only_ordinary_reads_are_on,
);

async fn only_a_live_token_for_this_surface_gets_in(topology: Topology) {
    let Fixture { stack, app, mcp, token, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    let assistant = stack.token("--user admin --scope full --surface assistant").await;
    for wrong in [&format!("{}0", token.secret), &token.id, &assistant.secret, stack.setting("OPERATOR_TOKEN")] {
        Mcp::new(&stack.url(), wrong).call("get_page", json!({ "id": "1" })).await.expect("http 401");
    }
    let call = mcp.request("tools/call", json!({ "name": "get_page", "arguments": { "id": "1" } }));
    Answer::to(call.header("origin", "https://other.example")).await.expect("http 403");
    assert_eq!(app.requests().len(), 0);

    let brief = stack.mcp(&stack.token("--user editor --scope read --expires 1s").await);
    eventually("it expires", async || (brief.send("tools/list", json!({})).await.status == 401).then_some(())).await;
}

/// One call that fails every step, with the causes removed one by one.
async fn each_step_answers_once_those_before_it_pass(topology: Topology) {
    let rest = |edition: &str| {
        format!(
            "edition: {edition}
tools:
  rename_site:
    description: Rename the site.
    effect: write
    admin: true
    editions: [plus]
    input: {{ type: object, properties: {{ name: {{ type: string }} }}, required: [name] }}
    request: {{ method: POST, path: /site, body: {{ name: $name }} }}
"
        )
    };
    let fixture = Fixture::start(topology, &rest("standard")).await;
    let Fixture { stack, app, mcp, .. } = &fixture;
    stack.operate("tool disable rename_site").await;
    stack.operate("read-only on").await;
    let hidden_from = async |client: &Mcp, outcome: &str, remedy: &str| {
        assert_eq!(client.tool_names().await, ["describe_capabilities", "search_tools"]);
        let answer = client.call("rename_site", json!({})).await.expect(outcome);
        assert!(answer.body.contains(remedy), "{}", answer.body);
    };

    let narrow = stack.mcp(&stack.token("--user editor --scope content").await);
    hidden_from(&narrow, "unknown_tool", "unknown tool: rename_site").await;
    hidden_from(mcp, "edition", "edition").await;
    fixture.reapply(&app.url, &rest("plus")).await;
    hidden_from(mcp, "read_only", &format!("turn that off at {}/console/tools", stack.url())).await;
    stack.operate("read-only off").await;
    hidden_from(mcp, "disabled", &format!("switch it on at {}/console/tools", stack.url())).await;
    stack.operate("tool enable rename_site").await;
    hidden_from(mcp, "admin_only", "administrator").await;
    let reasons = ["unknown_tool", "edition", "read_only", "disabled", "admin_only"];
    assert_eq!(fixture.trail().await, reasons.map(|reason| format!("rename_site refused {reason}")));

    stack.operate("user add admin --admin").await;
    let admin = stack.mcp(&stack.token("--user admin --scope full").await);
    assert_eq!(admin.tool_names().await, ["describe_capabilities", "rename_site", "search_tools"]);
    admin.call("rename_site", json!({})).await.expect("invalid_arguments");
    let rename = || admin.call("rename_site", json!({ "name": "New" }));
    rename().await.expect("no_identity");
    assert_eq!(app.requests().len(), 0);

    stack.store_credential("admin --upstream app", "the-admins-key").await;
    app.on("/site", Reply::json(403, json!({})));
    rename().await.expect("upstream_refused");
    app.on("/site", Reply::json(200, json!({})));
    rename().await.expect("ok");
}

async fn the_causes_of_an_unknown_tool_look_alike(topology: Topology) {
    let Fixture { stack, app, workspace, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let reader = stack.mcp(&stack.token("--user editor --scope read").await);
    let everything_it_sees = async || {
        let mut seen = Vec::new();
        for version in VERSIONS {
            let mut answer = reader.speaking(version).call("secret", json!({ "a": 1 })).await;
            assert_eq!(answer.json["error"], json!({ "code": -32602, "message": "unknown tool: secret" }));
            answer.headers.remove("date");
            seen.push((answer.status, answer.headers, answer.body));
        }
        seen
    };
    let absent = everything_it_sees().await;
    for keys in ["effect: read, surfaces: [assistant]", "effect: write", "effect: read, admin: true"] {
        let tool = format!("tools:\n  secret: {{ description: A., {keys}, request: {{ method: GET, path: /s }} }}");
        stack.apply(&Fixture::manifest(workspace, &app.url, &tool)).await;
        assert_eq!(everything_it_sees().await, absent, "{keys}");
    }
}

async fn at_first_only_ordinary_reads_are_on(topology: Topology) {
    let other = "tools:\n  other: { description: A., effect: read, request: { method: GET, path: /other } }";
    let fixture = Fixture::start(topology, other).await;
    fixture.reapply(&fixture.app.url, Fixture::PAGES).await;
    fixture.read().await.expect("ok");
    fixture.write().await.expect("disabled");
    fixture.mcp.call("other", json!({})).await.expect("unknown_tool");
}
