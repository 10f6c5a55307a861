//! Path parameters of several segments, and what they must not reach.

use serde_json::{Value, json};
use toolgate_import::{Filter, Selection};

use crate::{Checked, try_import, v3};

/// What `t` at `path` sends for `a/b`, beside the `other` paths.
fn sent(path: &str, parameter: &str, other: &str) -> Option<String> {
    let get = format!("{{ operationId: t, parameters: [{{ in: path, {parameter} }}] }}");
    let imported = v3(&format!("paths: {{ '{path}': {{ get: {get} }}, {other} }}"));
    imported.call("t", json!({ imported.arguments("t")[0]: "a/b" })).ok()
}

#[test]
fn a_mark_or_a_plain_name_makes_a_parameter_hold_several_segments() {
    for (placeholder, parameter) in [
        ("{+x}", "name: x"),
        ("{x*}", "name: x"),
        ("{x+}", "name: x+"),
        ("{x:path}", "name: x"),
        ("{x:.*}", "name: x"),
        ("{x=**}", "name: x"),
        ("*x", "name: x"),
        ("{x}", "name: x, allowReserved: true"),
        ("{x}", "name: x, x-multi-segment: true"),
        ("{filepath}", "name: filepath"),
        ("{path}", "name: path, description: The path of the file"),
    ] {
        assert_eq!(sent(&format!("/docs/{placeholder}"), parameter, "").unwrap(), "GET /docs/a/b", "{placeholder}");
    }
    for (placeholder, parameter) in [
        ("{path}", "name: path, description: The path of the resource"),
        ("{file_path}", "name: file_path, description: URL-encoded full path"),
    ] {
        assert_eq!(sent(&format!("/docs/{placeholder}"), parameter, "").unwrap(), "GET /docs/a%2Fb", "{placeholder}");
    }
    assert_eq!(sent("/files/{path}", "name: path", "").unwrap(), "GET /files/a/b");
    assert!(v3("paths: { '/docs/{+x}': { get: { operationId: t } } }").call("t", json!({ "x": "a/../../b" })).is_err());
}

#[test]
fn it_stays_one_segment_where_more_could_reach_something_else() {
    for (path, other) in [
        ("/{+x}", ""),
        ("/api/v1/{+x}", ""),
        ("/docs/{+x}/raw", ""),
        ("/docs/{+x}", "'/docs/{id}/secrets': { get: {} }"),
        ("/docs/{+x}", "'/{kind}/all/purge': { head: {} }"),
        ("/docs/{+x}", "/Docs/all/purge: { $ref: '#/nowhere' }"),
    ] {
        assert_eq!(sent(path, "name: x", other), None, "{path} {other}");
    }
    assert_eq!(sent("/docs/{filepath}", "name: filepath", "/docs/a/b: { get: {} }").unwrap(), "GET /docs/a%2Fb");
    assert!(sent("/docs/{+x}", "name: x", "/docs/a/b: { delete: {} }, /notes/a/b: { get: {} }").is_some());
}

#[test]
fn a_target_reads_no_other_operation_either() {
    let target = |other: &str| {
        let read =
            "{ responses: { 200: { content: { application/json: { schema: { properties: { name: {} } } } } } } }";
        let imported =
            v3(&format!("paths: {{ '/docs/{{+x}}': {{ get: {read}, delete: {{ operationId: t }} }}, {other} }}"));
        imported.value["tools"]["t"]["target"]["get"].clone()
    };
    assert_eq!(target(""), "/docs/{x*}");
    assert_eq!(target("'/docs/{id}/secrets': { get: {} }"), Value::Null);
}

#[test]
fn no_wildcard_can_spell_the_path_of_another_operation() {
    let (mut random, mut wide, mut narrow) = (fastrand::Rng::with_seed(3), 0, 0);
    for _ in 0..150 {
        let mut path = |most: usize| -> Vec<_> {
            (0..random.usize(1..=most))
                .map(|at| random.choice(["docs", "notes", ["{a}", "{b}", "{c}", "{d}"][at]]).unwrap())
                .collect()
        };
        let (start, other) = (path(2), path(4));
        let paths = json!({
            format!("/{}/{{+rest}}", start.join("/")): { "get": { "operationId": "t" } },
            format!("/{}", other.join("/")): { "get": { "operationId": "other" } },
        });
        let selection = Selection { exclude: vec![Filter::Operation("other".into())], ..Selection::default() };
        let document = json!({ "openapi": "3.1.0", "paths": paths }).to_string();
        let imported = Checked::from(try_import(&document, "http://app", &selection).unwrap());
        let is_wide = imported.value["tools"]["t"]["request"]["path"].as_str().unwrap().ends_with("*}");
        let agree = |(one, other): (&&str, &&str)| one == other || one.contains('{') || other.contains('{');
        assert!(!(is_wide && other.len() > start.len() + 1 && start.iter().zip(&other).all(agree)), "{paths}");
        *if is_wide { &mut wide } else { &mut narrow } += 1;
    }
    assert!(wide > 20 && narrow > 20, "{wide} and {narrow}");
}
