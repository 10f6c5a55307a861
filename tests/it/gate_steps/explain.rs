//! What `toolgate explain` tells an operator of each step.

use crate::harness::{Fixture, Topology};

#[tokio::test]
async fn only_the_operator_learns_why_a_tool_is_unknown() {
    let peek = "  peek: { description: A., effect: read, surfaces: [assistant], request: { method: GET, path: /a } }";
    let Fixture { stack, .. } = &Fixture::start(Topology::Embedded, &format!("{}{peek}", Fixture::PAGES)).await;
    let token = stack.token("--user editor --scope read").await;
    for (tool, cause) in
        [("get_pgae", "did you mean get_page?"), ("peek", "not on the mcp surface"), ("create_page", "scope content")]
    {
        let explained = stack.operate(&format!("explain {tool} --user editor --scope read --json")).await.json();
        assert!(explained["steps"][2]["detail"].as_str().unwrap().contains(cause), "{explained}");
        let called = stack.command(&["call", tool]).env("TOOLGATE_TOKEN", &token.secret).run().await;
        assert_eq!(called.stderr, format!("error: unknown tool: {tool}\n"));
    }
}

#[tokio::test]
async fn explain_says_that_a_high_risk_call_asks_first() {
    let tools = "tools:\n  go: { description: A., effect: bulk, confirm: local, request: { method: POST, path: /a } }";
    let Fixture { stack, .. } = &Fixture::start(Topology::Embedded, tools).await;
    let explained = stack.operate("explain go --user editor --scope full --json").await.json();
    assert_eq!(explained["steps"][8]["verdict"], "at_call_time");
}

#[tokio::test]
async fn explain_says_where_the_credential_goes_and_what_becomes_of_the_answer() {
    let tools = "
    mask: [email]
tools:
  go:
    description: A.
    effect: read
    request: { method: GET, path: /a, credential: { query: key } }
    result: { keep: [id], reveal: [token], hide: [dsn], failed_when: has(response.error) }";
    let Fixture { stack, .. } = &Fixture::start(Topology::Embedded, tools).await;
    let explained = stack.operate("explain go --user editor --scope full").await.stdout;
    let lines =
        ["/a?key=CREDENTIAL", "when: has(response.error)", "pass: id", "except: token", "hidden: dsn", "masked: email"];
    assert!(lines.iter().all(|line| explained.contains(line)), "{explained}");
}
