//! What the app receives for a call's arguments.

use serde_json::json;

use crate::harness::{Fixture, Reply, Topology, VERSIONS, on_every_topology};

mod answers;
mod decoding;

on_every_topology!(
    a_path_value_is_one_encoded_segment,
    an_undeclared_argument_is_refused_by_name,
    a_header_value_cannot_hold_a_line_break,
    empty_looking_values_are_sent,
    integers_of_64_bits_stay_exact_both_ways,
);

const NOTES: &str = "
tools:
  save_note:
    description: Save a note.
    effect: write
    input: { type: object, properties: { value: {}, label: { type: string } } }
    request:
      method: POST
      path: /notes
      query: { value: $value }
      headers: { X-Label: $label }
      body: { note: { value: $value }, price: $$5 }
  get_note:
    description: Read a note.
    effect: read
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: GET, path: '/notes/{id}' }
    result: { keep: [id] }
";

async fn a_path_value_is_one_encoded_segment(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    for id in [".", "..", ""] {
        mcp.call("get_page", json!({ "id": id })).await.expect("invalid_arguments");
    }
    assert_eq!(app.requests().len(), 0);
    for (id, segment) in [
        ("../users/1", "..%2Fusers%2F1"),
        ("a/b", "a%2Fb"),
        ("a\\b", "a%5Cb"),
        ("a?x=1", "a%3Fx%3D1"),
        ("a#b", "a%23b"),
        ("%2e%2e", "%252e%252e"),
        ("ünï", "%C3%BCn%C3%AF"),
    ] {
        mcp.call("get_page", json!({ "id": id })).await.expect("ok");
        assert_eq!(app.last().target, format!("/pages/{segment}"));
    }
}

async fn an_undeclared_argument_is_refused_by_name(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    for extra in ["status", "Title"] {
        let answer = mcp.call("create_page", json!({ "title": "Hello", extra: "publish" })).await;
        assert!(answer.text().contains(extra), "{}", answer.text());
        answer.expect("invalid_arguments");
    }
    assert_eq!(app.requests().len(), 0);
}

async fn a_header_value_cannot_hold_a_line_break(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, NOTES).await;
    for label in ["a\r\nX-Other: 1", "a\nb", "a\rb", "a\n"] {
        mcp.call("save_note", json!({ "label": label })).await.expect("invalid_arguments");
    }
    assert_eq!(app.requests().len(), 0);
    mcp.call("save_note", json!({ "label": "a b" })).await.expect("ok");
    assert_eq!(app.last().header("x-label"), Some("a b"));
}

async fn empty_looking_values_are_sent(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, NOTES).await;
    for (arguments, target, note) in [
        (json!({ "value": false }), "/notes?value=false", r#"{"value":false}"#),
        (json!({ "value": 0 }), "/notes?value=0", r#"{"value":0}"#),
        (json!({ "value": "" }), "/notes?value=", r#"{"value":""}"#),
        (json!({ "value": null }), "/notes", r#"{"value":null}"#),
        (json!({}), "/notes", "{}"),
    ] {
        mcp.call("save_note", arguments).await.expect("ok");
        let seen = app.last();
        assert_eq!(seen.target, target);
        assert_eq!(seen.body, format!(r#"{{"note":{note},"price":"$5"}}"#));
        assert_eq!((seen.header("content-type"), seen.header("x-label")), (Some("application/json"), None));
    }
}

async fn integers_of_64_bits_stay_exact_both_ways(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, NOTES).await;
    for id in [json!(9_007_199_254_740_993_u64), json!(u64::MAX), json!(i64::MIN)] {
        mcp.call("save_note", json!({ "value": id })).await.expect("ok");
        assert_eq!(app.last().target, format!("/notes?value={id}"));
        assert_eq!(app.last().body, format!(r#"{{"note":{{"value":{id}}},"price":"$5"}}"#));

        app.on(&format!("/notes/{id}"), Reply::json(200, json!({ "id": id, "text": "dropped" })));
        for version in VERSIONS {
            let answer = mcp.speaking(version).call("get_note", json!({ "id": id })).await;
            assert_eq!(answer.json["result"]["structuredContent"], json!({ "id": id }), "{version}");
            assert_eq!(answer.value(), json!({ "id": id }), "{version}");
        }
    }
    mcp.call("get_note", json!({ "id": 7.0 })).await.expect("ok");
    assert_eq!(app.last().target, "/notes/7");
}
