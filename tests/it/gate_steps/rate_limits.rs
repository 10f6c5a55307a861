//! A token's rate limit, and a tool's own.

use futures::future::join_all;
use serde_json::json;

use crate::{
    console::Visitor,
    harness::{Fixture, Mcp, Service, Topology, eventually, on_every_topology},
    repeats::link,
};

on_every_topology!(
    a_tokens_limit_comes_first_and_is_exact,
    a_tools_limit_is_per_user,
    a_replay_uses_none_of_a_tools_limit
);

async fn a_tokens_limit_comes_first_and_is_exact(topology: Topology) {
    let mut fixture = Fixture::start(topology, &format!("limits: {{ calls_per_minute: 5 }}{}", Fixture::PAGES)).await;
    if topology == Topology::Separate {
        fixture.stack.add_replicas(&[Service::Ratelimit, Service::Gating, Service::Gateway]).await;
    }
    let clients: Vec<_> = fixture.stack.urls().iter().map(|url| Mcp::new(url, &fixture.token.secret)).collect();
    let burst = clients.iter().cycle().take(30).map(|client| client.call("get_page", json!({ "id": "1" })));
    let admitted = join_all(burst).await.iter().filter(|answer| answer.outcome() == "ok").count();
    assert_eq!((admitted, fixture.app.requests().len()), (5, 5));

    let refused = fixture.mcp.call("no_such_tool", json!({})).await.expect("rate_limited");
    let wait = refused.json["result"]["_meta"]["toolgate/retryAfterMs"].as_u64().unwrap();
    assert!((1..=60_000).contains(&wait), "{wait}");

    let shared = eventually("every refusal is counted", async || {
        let actions = fixture.stack.audit("--status refused").await;
        let counted: u64 = actions.iter().map(|action| action["count"].as_u64().unwrap()).sum();
        (counted == 26).then_some(actions)
    });
    let mut seconds: Vec<_> =
        shared.await.iter().map(|action| action["time"].as_str().unwrap()[..19].to_owned()).collect();
    let actions = seconds.len();
    seconds.dedup();
    assert_eq!(seconds.len(), actions, "one action a second");

    let another = fixture.stack.mcp(&fixture.stack.token("--user editor --scope read").await);
    another.call("get_page", json!({ "id": "1" })).await.expect("ok");
}

async fn a_tools_limit_is_per_user(topology: Topology) {
    let report = "  report: { description: A., effect: read, calls_per_minute: 2, request: { method: GET, path: /r } }";
    let fixture = Fixture::start(topology, &format!("{}{report}", Fixture::PAGES)).await;
    let Fixture { stack, mcp, .. } = &fixture;
    let second_token = stack.mcp(&stack.token("--user editor --scope read").await);
    for (client, outcome) in
        [(mcp, "ok"), (&second_token, "ok"), (mcp, "rate_limited"), (&second_token, "rate_limited")]
    {
        client.call("report", json!({})).await.expect(outcome);
    }
    fixture.read().await.expect("ok");

    stack.mcp(&stack.add_admin().await).call("report", json!({})).await.expect("ok");
}

async fn a_replay_uses_none_of_a_tools_limit(topology: Topology) {
    const TOOLS: &str = "
tools:
  local: { description: A., effect: publish, confirm: local, calls_per_minute: 2, request: { method: POST, path: /a } }
  human: { description: A., effect: publish, confirm: human, calls_per_minute: 2, request: { method: POST, path: /b } }
";
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let confirm = || mcp.call("local", json!({ "confirm": true }));
    for _ in 0..2 {
        mcp.call("local", json!({})).await.expect("ok");
        let mut outcomes: Vec<_> = join_all((0..8).map(|_| confirm())).await.iter().map(|it| it.outcome()).collect();
        outcomes.retain(|outcome| outcome != "not_previewed");
        assert_eq!(outcomes, ["ok"]);
        confirm().await.expect("not_previewed");
    }
    mcp.call("local", json!({})).await.expect("ok");
    confirm().await.expect("rate_limited");

    let editor = Visitor::sign_in(stack, "editor").await;
    for status in [303, 303, 429] {
        let link = link(&mcp.call("human", json!({})).await.value());
        let fields = [("decision", "approve"), ("approval_token", &editor.approval_token(&link).await)];
        let mut answers = join_all((0..8).map(|_| editor.post(&link, &fields))).await;
        answers.push(editor.post(&link, &fields).await);
        assert!(answers.iter().all(|answer| answer.status == status), "{answers:?}");
        mcp.call("human", json!({})).await.expect("ok");
    }
    assert_eq!(app.requests().len(), 4);
}
