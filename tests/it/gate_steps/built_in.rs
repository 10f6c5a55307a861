//! `describe_capabilities` and `search_tools`.

use serde_json::{Value, json};

use crate::harness::{Fixture, Reply, Topology, on_every_topology};

on_every_topology!(they_see_only_tools_that_can_be_called, capabilities_include_the_apps_own_account);

async fn they_see_only_tools_that_can_be_called(topology: Topology) {
    let mut rest = String::from("edition: standard\ntools:\n");
    for (name, keys) in [
        ("page_read", "effect: read"),
        ("page_write", "effect: write"),
        ("page_off", "effect: read"),
        ("page_plus", "effect: read, editions: [plus]"),
        ("page_admin", "effect: read, admin: true"),
        ("page_assistant", "effect: read, surfaces: [assistant]"),
    ] {
        rest += &format!("  {name}: {{ description: A page., {keys}, request: {{ method: GET, path: /a }} }}\n");
    }
    let Fixture { stack, mcp, .. } = &Fixture::start(topology, &rest).await;
    stack.operate("tool disable page_off").await;
    let reader = stack.mcp(&stack.token("--user editor --scope read").await);

    for (read_only, client, expected) in
        [("off", mcp, &["page_read", "page_write"][..]), ("off", &reader, &["page_read"]), ("on", mcp, &["page_read"])]
    {
        stack.operate(&format!("read-only {read_only}")).await;
        let described = client.call("describe_capabilities", json!({})).await.value();
        let found = client.call("search_tools", json!({ "query": "page" })).await.value();
        for answer in [&described, &found, &json!(client.tool_names().await)] {
            assert_eq!(pages_named_in(answer), expected, "{answer}");
        }
        assert_eq!([&described["toolCount"], &found["total"]], [expected.len() + 2, expected.len()]);
    }
}

fn pages_named_in(answer: &Value) -> Vec<String> {
    let text = answer.to_string();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("page_")).map(String::from).collect()
}

async fn capabilities_include_the_apps_own_account(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("    privileges: {{ path: /me }}{}", Fixture::PAGES)).await;
    fixture.app.on("/me", Reply::json(200, json!({ "sections": ["news"] })));
    let described = fixture.mcp.call("describe_capabilities", json!({})).await.value();
    assert_eq!([&described["user"], &described["scope"]], ["editor", "full"]);
    assert_eq!(described["limits"]["callsPerMinute"], 120);
    assert_eq!(described["privileges"], json!({ "app": { "sections": ["news"] } }));
    assert_eq!(fixture.app.last().header("authorization").unwrap(), format!("Bearer {}", Fixture::CREDENTIAL));
    assert_eq!(fixture.trail().await, ["describe_capabilities auto_run"]);
}
