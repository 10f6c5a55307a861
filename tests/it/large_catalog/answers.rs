//! Totals, next pages, and answers that are too long for a model.

use serde_json::{Value, json};
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::harness::{Fixture, Reply, Service, Topology, as_holder_of, on_every_topology};

on_every_topology!(paging_stands_beside_the_answer, a_long_answer_is_cut_for_a_model_and_says_so);

const TOOLS: &str = "
limits: { answer_bytes: 1000 }
tools:
  list:
    description: List posts.
    effect: read
    input: { properties: { page: { type: integer }, cursor: { type: string }, author: { type: integer } } }
    request: { method: GET, path: /posts, query: { p: $page, after: $cursor, author: $author } }
    result: { total: X-WP-Total, next: Link }
  plain: { description: List posts., effect: read, request: { method: GET, path: /posts } }
  create: { description: Create a post., effect: write, request: { method: POST, path: /posts } }
  sweep: { description: Sweep., effect: bulk, confirm: route, request: { method: POST, path: /posts } }
  ask: { description: Sweep., effect: bulk, confirm: human, request: { method: POST, path: /posts } }
";

fn page(next: &str, body: &str) -> Reply {
    Reply::new(200, &[("x-wp-total", "57"), ("link", &format!("<{next}>; rel=\"next\""))], body)
}

async fn paging_stands_beside_the_answer(topology: Topology) {
    let Fixture { stack, app, mcp, token, .. } = &Fixture::start(topology, TOOLS).await;
    app.on("/posts", page(&format!("{}/posts?p=2&after=7&token={}", app.url, Fixture::CREDENTIAL), "[1]"));
    let first = mcp.call("list", json!({ "author": u64::MAX })).await;
    let next = r#"{"author":"18446744073709551615","page":2,"cursor":"7"}"#;
    let expected = format!("The app counts 57 in all.\nFor the next page, call list with these arguments: {next}");
    assert_eq!((first.text(), first.notes()), ("[1]", &*expected));
    assert_eq!(first.json["result"].get("structuredContent"), None);
    assert_eq!(app.requests().len(), 1);
    assert_eq!(mcp.call("plain", json!({})).await.notes(), "");

    app.on("/posts", page(&format!("/posts?after={}", Fixture::CREDENTIAL), "[1]"));
    let printed = stack.command(&["call", "list"]).env("TOOLGATE_TOKEN", &token.secret).ok().await;
    assert_eq!(printed.stdout.trim(), "[1]");
    let expected =
        "The app counts 57 in all.\nThe app has a next page. Page with `page`, `cursor`, or narrow it with `author`.";
    assert_eq!(printed.stderr.trim(), expected);
}

async fn a_long_answer_is_cut_for_a_model_and_says_so(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let (Fixture { stack, app, mcp, token, .. }, posts) = (&fixture, vec!["é".repeat(100); 10]);
    let whole = json!({ "dryRun": true, "posts": posts, "count": 10 });
    app.on("/posts", page("?p=2", &whole.to_string()));
    let cut = mcp.call("list", json!({})).await;
    for words in ["first 4 of the 10 items", "Page with `page`, `cursor`", r#"{"toolgate_skip":4}"#] {
        assert!(cut.notes().contains(words), "{}", cut.notes());
    }
    assert_eq!(cut.json["result"]["_meta"]["toolgate/cut"], true);
    assert_eq!(cut.json["result"].get("structuredContent"), None);
    assert_eq!(cut.value(), json!({ "dryRun": true, "posts": posts[..4], "count": 10 }));
    assert!(mcp.call("create", json!({})).await.expect("ok").notes().starts_with("Done: the change was made"));
    assert_eq!(mcp.call("sweep", json!({})).await.value()["posts"], whole["posts"], "a preview is whole");

    let gating = stack.grpc(Service::Gating).await;
    for (cut_long_answer, kept) in [(false, None), (true, Some(4))] {
        let call = pb::CallToolRequest { name: "list".into(), cut_long_answer, ..Default::default() };
        let answer = gating.call_tool(as_holder_of(&token.secret, call)).await.unwrap().into_inner();
        let Some(Outcome::Result(result)) = answer.outcome else { panic!("{answer:?}") };
        assert_eq!(result.text.parse::<Value>().unwrap() == whole, !cut_long_answer);
        assert_eq!((result.cut.map(|cut| cut.kept_items), result.total, result.has_next_page), (kept, Some(57), true));
        assert_eq!(
            result.next_arguments_json,
            if cut_long_answer { r#"{"toolgate_skip":4}"# } else { r#"{"page":2}"# }
        );
    }

    let client = stack.mcp(&stack.add_admin().await);
    let person = stack.token("--user admin --scope full --surface assistant").await.secret;
    let approval = stack.approval_of(&person, client.call("ask", json!({})).await).await;
    gating.decide_action(as_holder_of(&person, approval)).await.unwrap();
    let repeat = client.call("call_change_tool", json!({ "name": "ask" })).await;
    assert!(repeat.notes().starts_with("Done: the change was made"), "{}", repeat.body);
}
