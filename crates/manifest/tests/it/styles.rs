//! Styles and forms: how each spells a value, and that none lets a value reach another parameter.

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_manifest::RequestTemplate;
use url::form_urlencoded;

use crate::properties::{any_value, awkward_text};
use crate::{HEAD, build, compiled, problems};

fn source(schema: &str, request: &str) -> String {
    format!(
        "{HEAD}  t: {{ description: d, effect: write, input: {{ properties: {{ v: {schema} }}, required: [v] }}, request: {request} }}
schemas:
  Ids: {{ type: array }}
  Paging: {{ allOf: [{{ properties: {{ page: {{}} }} }}, {{ properties: {{ tags: {{}} }} }}] }}"
    )
}

/// `v` goes into `location` as `k`, in that style, between constants.
fn styled(location: &str, style: &str) -> RequestTemplate {
    let styles = if style.is_empty() { String::new() } else { format!("k: {style}") };
    let pairs = "{ first: 1, 'k[status]': draft, k: $v, last: 2 }";
    let request = format!("{{ method: POST, path: /, {location}: {pairs}, styles: {{ {styles} }} }}");
    compiled(&source("{ $ref: '#/$defs/Paging' }", &request))
}

fn sent(template: &RequestTemplate, value: &Value) -> Result<String, String> {
    let request = build(template, &json!({ "v": value }).to_string())?;
    Ok(request.uri().query().unwrap_or(request.body()).to_owned())
}

#[test]
fn each_style_spells_a_query_and_a_form_alike() {
    for (style, value, expected) in [
        ("", json!(["a", 1]), "k=a&k=1&"),
        ("comma", json!(["a b", null, 1]), "k=a%20b,1&"),
        ("comma", json!({ "r": 1, "g": null, "b": true }), "k=r,1,b,true&"),
        ("comma", json!("a"), "k=a&"),
        ("comma", json!([]), ""),
        ("space", json!(["a,b", 1]), "k=a%2Cb%201&"),
        ("pipe", json!(["a", 1]), "k=a%7C1&"),
        ("tab", json!(["a", 1]), "k=a%091&"),
        ("deep", json!({ "a": 1, "b": { "c": "x&y" }, "n": null }), "k%5Ba%5D=1&k%5Bb%5D%5Bc%5D=x%26y&"),
        ("deep", json!({ "a": [1, { "b": 2 }] }), "k%5Ba%5D%5B%5D=1&k%5Ba%5D%5B1%5D%5Bb%5D=2&"),
        ("deep", json!(null), ""),
    ] {
        for location in ["query", "form"] {
            let expected = format!("first=1&k%5Bstatus%5D=draft&{expected}last=2");
            assert_eq!(sent(&styled(location, style), &value), Ok(expected), "{style} in {location}");
        }
    }
    let spread = sent(&styled("query", "spread"), &json!({ "page": 2, "tags": ["a", "b"] }));
    assert_eq!(spread.unwrap(), "first=1&k%5Bstatus%5D=draft&page=2&tags=a&tags=b&last=2");
}

#[test]
fn a_value_that_its_style_cannot_carry_is_refused() {
    for (style, value, cause) in [
        ("", json!({ "a": 1 }), "is sent in a form"),
        ("comma", json!(["a,b"]), "no item can hold one"),
        ("comma", json!({ "a": "1,role,admin" }), "no item can hold one"),
        ("pipe", json!([[1]]), "flat list"),
        ("deep", json!({ "a]&sudo[": 1 }), "holds a bracket"),
        ("deep", json!({ "status\0": 1 }), "control character"),
        ("deep", json!({ "Status": "live" }), "another parameter"),
        ("deep", json!({ "status": { "ne": "draft" } }), "another parameter"),
        ("deep", json!("x"), "must be an object"),
        ("deep", json!({ "a".repeat(600): 1 }), "limit of 512 bytes"),
        ("deep", json!({ "a".repeat(500): vec![1; 40_000] }), "limit of 16 MiB"),
        ("spread", json!({ "sudo": "admin" }), "cannot have `sudo`; its keys are: page, tags"),
        ("spread", json!({ "_method": "DELETE" }), "cannot have `_method`"),
        ("spread", json!({ "page": { "a": 1 } }), "is sent in a form"),
        ("spread", json!([1]), "must be an object"),
    ] {
        let error = sent(&styled("form", style), &value).unwrap_err();
        assert!(error.contains(cause), "{style}: {error}");
    }
}

#[test]
fn in_no_style_does_a_value_or_a_key_reach_another_parameter() {
    let mut rng = Rng::with_seed(4);
    let tempting = ["sudo", "_method", "first", "status", "status]", "][sudo", "page", "tags", "x"];
    for style in ["", "comma", "space", "pipe", "tab", "deep", "spread"] {
        for template in ["query", "form"].map(|location| styled(location, style)) {
            let mut accepted = 0;
            for _ in 0..1_000 {
                let key = if rng.bool() { rng.choice(tempting).unwrap().to_owned() } else { awkward_text(&mut rng) };
                let inner = any_value(&mut rng, 2);
                let value = if rng.bool() { json!({ key: inner }) } else { inner };
                let Ok(text) = sent(&template, &value) else { continue };
                accepted += 1;
                let is_own = |key: &str| match style {
                    "spread" => ["page", "tags"].contains(&key),
                    "deep" => is_member_of_k(key) && !key.starts_with("k[status]"),
                    _ => key == "k",
                };
                let pairs = form_urlencoded::parse(text.as_bytes()).filter(|(key, _)| !is_own(key));
                let others: Vec<_> = pairs.map(|(key, value)| [key, value]).collect();
                assert_eq!(others, [["first", "1"], ["k[status]", "draft"], ["last", "2"]], "{style}: {value}");
                assert!(!text.contains([';', '#', '+', ' ']), "{text}");
            }
            assert!(accepted > 50, "{style}: {accepted}");
        }
    }
}

fn is_member_of_k(key: &str) -> bool {
    let inside = key.strip_prefix("k[").and_then(|rest| rest.strip_suffix(']'));
    inside.is_some_and(|inside| inside.split("][").all(|member| !member.contains(['[', ']', '\0'])))
}

#[test]
fn commas_join_a_declared_array_in_the_path_and_in_a_header() {
    let template =
        compiled(&source("{ $ref: '#/$defs/Ids' }", "{ method: PUT, path: '/p/{v}', headers: { X-V: $v } }"));
    let request = build(&template, r#"{"v":["a/b",2]}"#).unwrap();
    assert_eq!(request.uri().path(), "/api/p/a%2Fb,2");
    assert_eq!(request.headers().values().collect::<Vec<_>>(), ["a/b,2"]);
    for unfit in [json!([]), json!([null]), json!([".."]), json!([""]), json!(["a,b"]), json!([[1]]), json!(["a\nb"])] {
        assert!(sent(&template, &unfit).is_err(), "{unfit}");
    }
}

#[test]
fn a_form_says_what_it_is_and_a_delete_may_have_a_body() {
    for (body, media_type, text) in
        [("form", "application/x-www-form-urlencoded", "k=a%20b"), ("body", "application/json", r#"{"k":"a b"}"#)]
    {
        let template = compiled(&source("{}", &format!("{{ method: DELETE, path: /, {body}: {{ k: $v }} }}")));
        let request = build(&template, r#"{"v":"a b"}"#).unwrap();
        assert_eq!((request.headers()["content-type"].to_str().unwrap(), request.body().as_str()), (media_type, text));
    }
}

#[test]
fn a_style_or_a_form_that_cannot_hold_is_a_mistake() {
    let spread = "query: { k: $v, status: draft, 'f[a]': 1 }, styles: { k: spread }";
    for (schema, rest, cause) in [
        ("{}", "query: { key: $v }, styles: { kay: comma }", "`kay` is not in `query` or `form`; did you mean `key`?"),
        ("{}", "query: { k: $v }, styles: { k: coma }", "did you mean `comma`?"),
        ("{}", "query: { k: [$v, 1] }, styles: { k: deep }", "takes one argument"),
        ("{}", "query: { '': $v }, styles: { '': deep }", "needs a name"),
        ("{}", "form: { k: $v }, body: {}", "cannot be used together"),
        ("{}", "form: { _method: $v }", "overrides the method"),
        ("{}", "form: { k: $w }", "`$w` is not an argument"),
        ("{}", "form: { k: $v }, headers: { Content-Type: application/json }", "is set by `form`"),
        ("{ type: object }", spread, "must declare each member"),
        ("{ properties: { Sudo: {} } }", spread, "chooses the method or the user"),
        ("{ properties: { run_as: {} } }", spread, "chooses the method or the user"),
        ("{ properties: { .method: {} } }", spread, "chooses the method or the user"),
        ("{ properties: { '[sudo]': {} } }", spread, "chooses the method or the user"),
        ("{ properties: { status: {} } }", spread, "is another parameter"),
        ("{ properties: { f: {} } }", spread, "is another parameter"),
    ] {
        let found = problems(&source(schema, &format!("{{ method: POST, path: /, {rest} }}")));
        assert!(found.contains(cause) && found.lines().count() == 1, "{rest}: {found}");
    }
    assert!(problems(&source("{}", "{ method: GET, path: /, form: { k: $v } }")).contains("cannot have a `form`"));
    let routed = source("{}", "{ method: POST, path: /, form: { k: $v } }").replace("write", "bulk, confirm: route");
    assert!(problems(&routed).contains("use `body` in place of `form`"));
}
