//! Which values of a call are destinations, once its caller is exposed.

use serde_json::{Value, json};
use toolgate_manifest::{Manifest, Surface};
use toolgate_policy::{Call, Catalog, Caution};

use crate::fixture::{Scripted, caller, catalog_of, manifest};

const MARKED: &str = "
workspace: acme
trust: { known: [sales, '*@acme.example'] }
upstreams:
  app: { url: 'https://app.test', identity: { type: assertion, audience: app }, untrusted: true }
tools:
  send:
    description: d
    effect: write
    input:
      properties:
        to: { properties: { email: {}, name: {} } }
        message: { properties: { cc: { items: { properties: { email: {}, name: {} } } }, text: {} } }
    request: { method: POST, path: /a, body: { to: $to, message: $message } }
    sends_to: [to, message.cc.email]
";

fn marked() -> Catalog {
    catalog_of(Manifest::parse(MARKED).unwrap())
}

fn exposed() -> Scripted {
    Scripted { is_exposed: true, ..Scripted::default() }
}

fn caution(arguments: &Value) -> Caution {
    let (catalog, arguments) = (marked(), arguments.to_string());
    let decision = exposed().decide(&caller(Surface::Mcp), &catalog, &Call::from_client("send", &arguments));
    decision.trace.caution.map(|caution| *caution).unwrap_or_default()
}

#[test]
fn every_value_under_a_path_counts_and_elsewhere_every_link() {
    for (arguments, expected) in [
        (json!({ "to": ["sales", null, "", { "email": "a@acme.example" }] }), &[][..]),
        (json!({ "to": [[{ "email": "sales", "name": "x" }], 7, false, " "] }), &["x", "7", "false", " "]),
        (json!({ "to": { "x@evil.test": null } }), &["x@evil.test"]),
        (json!({ "to": "a@acme.example,x@evil.test" }), &["x@evil.test"]),
        (json!({ "to": "sales, a@acme.example" }), &["sales, a@acme.example"]),
        (json!({ "message": { "cc": [{ "email": "sales", "name": "Sales" }], "text": "Hello" } }), &[]),
        (json!({ "message": { "cc": [{ "email": "x" }, "y"], "CC": { "EMAIL": "z" } } }), &["x", "y", "EMAIL", "z"]),
        (json!({ "message": { "bcc": "x", "text": "y" } }), &["x"]),
        (json!({ "message": { "cc.email": "x", "cc": { "email[0]": "y" } } }), &["x", "y", "cc.email"]),
        (json!({ "message": { "text": [{ "evil.test": "see www.evil.test" }] } }), &["evil.test", "www.evil.test"]),
    ] {
        let values: Vec<_> = caution(&arguments).destinations.into_iter().map(|it| it.value).collect();
        assert_eq!(values, expected, "{arguments}");
    }
}

#[test]
fn too_many_or_too_long_destinations_ask() {
    let many: Vec<_> = (0..5_000).map(|number| format!("p{number}@partner.test")).collect();
    let Caution { destinations, has_more, .. } = caution(&json!({ "to": many }));
    assert!(destinations.len() == 20 && has_more);
    let mut facts = Scripted { known: Some(many.clone()), ..exposed() };
    let mut verdict = |to: &[String]| {
        facts.verdict(&caller(Surface::Mcp), &marked(), &Call::from_client("send", &json!({ "to": to }).to_string()))
    };
    assert_eq!([verdict(&many[..256]), verdict(&many[..257])], ["runs", "asks"]);

    let long = caution(&json!({ "to": format!("{}@acme.example", "é".repeat(100_000)) }));
    assert!((2_049..2_060).contains(&long.destinations[0].value.len()));
}

#[test]
fn a_store_that_does_not_answer_refuses_and_a_manifest_with_no_marks_asks_nothing_more() {
    let (caller, mut facts) = (caller(Surface::Mcp), Scripted { known: None, ..exposed() });
    assert_eq!(facts.verdict(&caller, &marked(), &Call::from_client("send", r#"{"to":"x"}"#)), "unavailable");
    assert_eq!(facts.verdict(&caller, &marked(), &Call::from_client("send", r#"{"to":"sales"}"#)), "runs");
    assert!(!facts.asked.contains(&"parked".into()));
    assert_eq!(facts.verdict(&caller, &catalog_of(manifest()), &Call::from_client("exempt", "")), "runs");
}
