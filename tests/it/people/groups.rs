//! Groups cap scope, hide tools, make administrators and auditors, and reach rules.

use serde_json::json;

use super::{ASSERTION, Company};
use crate::{
    console::Visitor,
    harness::{Topology, on_every_topology, toolgate},
    oauth::client::{CALLBACK, Client, link},
};

on_every_topology!(
    a_change_of_groups_counts_from_the_next_call,
    an_auditor_reads_and_exports_the_log_and_changes_nothing,
    a_person_raises_a_connection_as_far_as_their_groups_allow,
);

const MORE: &str = "
  tickets: { description: A., effect: read, groups: [support], request: { method: GET, path: /tickets } }
  logs: { description: A., effect: read, admin: true, enabled: true, request: { method: GET, path: /logs } }
  ruled:
    description: A.
    effect: read
    require: [{ that: '\"developers\" in user.groups', else: Developers only. }]
    request: { method: GET, path: /ruled }
";

async fn a_change_of_groups_counts_from_the_next_call(topology: Topology) {
    let company = Company::empty(topology, |command| command).await;
    company.apply(ASSERTION, MORE).await;
    let (stack, editor) = (&company.stack, company.add("editor").await);
    for (groups, tools, outcomes) in [
        ("", "", ["unknown_tool"; 4]),
        ("support", "look ruled tickets", ["unknown_tool", "ok", "unknown_tool", "rule"]),
        ("developers support", "draft look ruled tickets", ["ok", "ok", "unknown_tool", "ok"]),
        ("platform", "draft logs look publish ruled", ["ok", "unknown_tool", "ok", "rule"]),
        ("", "", ["unknown_tool"; 4]),
    ] {
        stack.operate(&format!("user groups editor {groups}")).await;
        for (tool, outcome) in ["draft", "tickets", "logs", "ruled"].into_iter().zip(outcomes) {
            editor.expect(tool, outcome).await;
        }
        assert_eq!(editor.tools().await, tools, "in {groups:?}");
    }
    stack.command(&["user", "groups", "editor", "suport"]).fails_with(&["no group `suport`", "`support`"]).await;
    let explained = stack.command(&["explain", "look", "--user", "editor", "--scope", "full"]).run().await;
    assert!(explained.stdout.contains("in no group that the manifest lists"), "{explained:?}");

    // An administrator whom the operator made needs no group, but a tool's own list still binds them.
    stack.operate("user role editor admin").await;
    assert_eq!(editor.tools().await, "draft logs look publish ruled");
    company.apply(&format!("{ASSERTION}, groups: [support]"), MORE).await;
    editor.expect("look", "unknown_tool").await;

    stack.operate("user groups editor support platform").await;
    let reader = stack.mcp(&stack.token("--user editor --scope read").await);
    reader.call("draft", json!({})).await.expect("unknown_tool");
}

async fn an_auditor_reads_and_exports_the_log_and_changes_nothing(topology: Topology) {
    let company = Company::start(topology).await;
    company.add("editor --group developers").await.expect("draft", "ok").await;
    company.add("auditor --group compliance").await.expect("draft", "unknown_tool").await;
    let (stack, auditor) = (&company.stack, Visitor::sign_in(&company.stack, "auditor").await);
    let action = stack.audit("--tool draft --user editor").await.remove(0)["id"].take();
    let page = auditor.page("/console/audit").await;
    assert!(page.contains(action.as_str().unwrap()) && !page.contains("/console/tools"), "{page}");
    auditor.page(&format!("/console/audit/{}", action.as_str().unwrap())).await;
    for path in ["/console/tools", "/console/tokens", "/console/people"] {
        assert_eq!(auditor.get(path).await.status, 403, "{path}");
    }
    assert_eq!(auditor.post("/console/people", &[("name", "editor"), ("disabled", "true")]).await.status, 403);

    let export = auditor.page("/console/audit/export").await;
    assert!(export.contains(action.as_str().unwrap()));
    let key = stack.operate("audit key").await.stdout;
    toolgate(&["audit", "verify", &stack.file("export.jsonl", export), "--key", key.trim()]).ok().await;

    stack.operate("user groups auditor support").await;
    assert_eq!(auditor.get("/console/audit/export").await.status, 403);
}

async fn a_person_raises_a_connection_as_far_as_their_groups_allow(topology: Topology) {
    let company = Company::start(topology).await;
    let stack = &company.stack;
    stack.operate("user add editor").await;
    stack.operate("user add other --group platform").await;
    let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let refused = client.ask("", CALLBACK).await;
    assert!(refused.status == 403 && refused.body.contains("in no group"), "{refused:?}");

    // A client that names no scope is offered all that the groups allow, and starts at the least.
    stack.operate("user groups editor developers").await;
    let page = client.ask("", CALLBACK).await;
    assert!(page.body.contains(">content</a>") && !page.body.contains(">full</a>"), "{}", page.body);
    assert_eq!(client.press(&page, &[("allow", "full")]).await.status, 403);
    let mcp = client.mcp(&client.connect(&page).await);
    mcp.call("draft", json!({})).await.expect("unknown_tool");

    let described = mcp.call("describe_capabilities", json!({})).await.value();
    assert_eq!([&described["scope"], &described["highestScope"]], ["read", "content"]);
    let advice = described["toGetMore"].as_str().unwrap();
    assert!(!advice.contains("draft"), "{advice}");
    let path = advice.split(' ').find_map(|word| word.strip_prefix(&stack.url())).unwrap();
    // A link cannot choose for the person.
    assert!(!client.open(&format!("{path}&grant=content")).await.body.contains("Change to"));
    let chosen = client.open(&link(&client.open(path).await, "content")).await.body;
    assert!(chosen.contains("Change to content") && chosen.contains(r#"<li title="draft">"#), "{chosen}");

    let (editor, other) = (Visitor::sign_in(stack, "editor").await, Visitor::sign_in(stack, "other").await);
    assert_eq!([other.get(path).await.status, other.post(path, &[("scope", "full")]).await.status], [404; 2]);
    assert_eq!(editor.post(path, &[("scope", "full")]).await.status, 403);
    editor.submit(path, &[("scope", "content")]).await;
    mcp.call("draft", json!({})).await.expect("ok");
    mcp.call("publish", json!({})).await.expect("unknown_tool");
    assert_eq!(company.changes("grant.scope").await[0][1]["before"], "read");

    let token = stack.token("--user editor --scope read").await;
    let answer = editor.post(&format!("/console/connections/{}", token.id), &[("scope", "content")]).await;
    assert_eq!(answer.status, 409, "the operator chose the scope of an API token");
}
