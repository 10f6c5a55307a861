//! `protocol: mcp`, `call` and pins.

use serde_json::json;
use toolgate_manifest::{Manifest, mcp::pin};

use super::{build, compiled, parsed, problems};

/// `keys` are those of the tool `t`, beside the read `get`.
fn manifest(keys: &str) -> String {
    let source = format!(
        "workspace: acme
upstreams:
  cms: {{ url: 'https://cms.example.com/mcp', protocol: mcp, identity: {{ type: credential }} }}
  web: {{ url: 'https://cms.example.com', identity: {{ type: credential }} }}
tools:
  get: {{ description: d, effect: read, upstream: cms, call: {{ name: get-page, pin: PIN }} }}
  t: {{ description: d, effect: write, input: {{ properties: {{ id: {{}}, 2nd: {{}} }} }}, {keys} }}"
    );
    source.replace("PIN", &format!("'{}'", pin(&json!({}))))
}

#[test]
fn a_call_sends_its_own_arguments_or_its_template() {
    let arguments = r#"{"id":1,"2nd":null}"#;
    let source = manifest("upstream: cms, call: { name: 'save/page', pin: PIN }");
    let request = build(&compiled(&source), arguments).unwrap();
    let sent = format!("{} {} {}", request.method(), request.uri().path(), request.body());
    assert_eq!(sent, format!("CALL /mcp/save%2Fpage {arguments}"));
    assert_eq!(
        (parsed(&source).format(), Manifest::from_stored(&parsed(&source).to_stored()).unwrap()),
        (5, parsed(&source))
    );

    let keys = "upstream: cms, audit_values: [2nd], call: { name: s, pin: PIN, arguments: { page: $id, draft: true } }";
    assert_eq!(build(&compiled(&manifest(keys)), arguments).unwrap().body(), r#"{"page":1,"draft":true}"#);
}

#[test]
fn check_names_each_mistake() {
    let call = "upstream: cms, call: { name: save, pin: PIN }";
    for (keys, words) in [
        ("upstream: cms", "`call` is missing"),
        ("upstream: cms, request: { method: GET, path: / }", "use `call` in place of `request`"),
        ("upstream: web, call: { name: save, pin: PIN }", "needs an upstream with `protocol: mcp`"),
        ("upstream: cms, call: { name: save }", "`pin` is missing"),
        ("upstream: cms, call: { name: save, pin: abc }", "as `toolgate import mcp URL` prints it"),
        ("upstream: cms, call: { name: save, pin: PIN, arguments: { a: $di } }", "`$di` is not an argument"),
        ("upstream: cms, call: { name: save, pin: PIN, arguments: { a: $id } }", "name it in `call.arguments`"),
        ("CALL, target: { get: /page }", "use `call` in place of `get`"),
        ("CALL, target: { call: { name: save } }", "`save` is no `read` tool of this upstream"),
        ("CALL, target: { call: { name: get-pgae } }", "did you mean `get-page`"),
        ("CALL, target: { call: { name: get }, query: { a: 1 } }", "`query` is for an app's routes"),
        ("CALL, require: [{ call: { name: get, arguments: { a: $z } }, that: true, else: No. }]", "`$z` is not"),
        ("CALL, result: { next: Link }", "`next` is for an app's routes"),
    ] {
        let problems = problems(&manifest(&keys.replace("CALL", call)));
        assert!(problems.contains(words), "{keys}: {problems}");
    }
}

#[test]
fn a_pin_covers_what_a_tool_does_and_not_how_it_is_written() {
    let tool = json!({ "name": "a", "description": "b", "inputSchema": { "type": "object", "properties": {} } });
    let respelt = json!({
        "inputSchema": { "properties": {}, "type": "object" }, "description": "b", "name": "a",
        "title": null, "icons": [], "_meta": { "build": 7 },
    });
    assert_eq!(pin(&tool), pin(&respelt));
    for key in ["name", "title", "description", "inputSchema", "outputSchema", "annotations"] {
        let mut changed = tool.clone();
        changed[key] = "other".into();
        assert_ne!(pin(&changed), pin(&tool), "{key}");
    }
}
