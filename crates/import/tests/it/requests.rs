//! Where each argument of an imported tool goes.

use serde_json::json;
use toolgate_import::Selection;

use crate::{Checked, try_import, v3};

#[test]
fn arrays_and_forms_are_sent_as_declared() {
    let imported = v3("
paths:
  /list: { put: { operationId: list, requestBody: { $ref: '#/components/requestBodies/A' } } }
  /form: { post: { operationId: form, requestBody: { content: { application/x-www-form-urlencoded: {
    schema: { properties: { q: { type: string }, ids: { type: array } } }, encoding: { ids: { explode: false } } } } } } }
  /file: { post: { requestBody: { content: { multipart/form-data: {} } } } }
  /crumb: { get: { parameters: [{ name: sid, in: cookie, required: true }] } }
  /a//b: { get: {} }
components:
  requestBodies:
    A: { $ref: '#/components/requestBodies/B' }
    B: { content: { application/json: { schema: { type: array } } } }");
    assert_eq!(imported.sends("list", json!({ "body": [1, 2] })), "PUT /list [1,2]");
    assert_eq!(imported.sends("form", json!({ "q": "a&b", "ids": [1, 2] })), "POST /form q=a%26b&ids=1,2");
    assert!(imported.reason("POST /file").contains("no fixed list of fields"));
    assert!(imported.reason("GET /crumb").contains("cookie parameter `sid`"));
    assert!(imported.reason("GET /a//b").contains("empty segment"));
}

#[test]
fn each_style_is_kept() {
    let (list, object) = (json!(["a", "b"]), json!({ "k": "v" }));
    let (array, members) = ("schema: { type: array }", "schema: { properties: { k: {}, sudo: {} } }");
    for (version, declared, value, query) in [
        ("openapi: 3.1.0", array.to_owned(), &list, "t=a&t=b"),
        ("openapi: 3.1.0", format!("{array}, explode: false"), &list, "t=a,b"),
        ("openapi: 3.1.0", format!("{array}, style: spaceDelimited"), &list, "t=a%20b"),
        ("openapi: 3.1.0", format!("{array}, style: pipeDelimited"), &list, "t=a%7Cb"),
        ("openapi: 3.1.0", format!("{members}, style: deepObject"), &object, "t%5Bk%5D=v"),
        ("openapi: 3.1.0", members.to_owned(), &object, "k=v"),
        ("swagger: 2.0", "type: array".to_owned(), &list, "t=a,b"),
        ("swagger: 2.0", "type: array, collectionFormat: tsv".to_owned(), &list, "t=a%09b"),
        ("swagger: 2.0", "type: array, collectionFormat: multi".to_owned(), &list, "t=a&t=b"),
    ] {
        let paths = format!("paths: {{ /a: {{ get: {{ parameters: [{{ name: t, in: query, {declared} }}] }} }} }}");
        let imported = Checked::of(&format!("{version}\n{paths}"));
        assert_eq!(imported.sends("get_a", json!({ "t": value })), format!("GET /a?{query}"), "{declared}");
    }
}

#[test]
fn clashing_and_odd_names_each_reach_their_own_place() {
    let imported = v3("
paths:
  /a/{id}/{undeclared}?kind=$x: { $ref: '#/x-item' }
x-item:
  parameters: [{ name: id, in: path, schema: { type: integer } }, { name: 'filter[name]', in: query }]
  post:
    operationId: add
    parameters: [{ name: $top, in: query }, { name: confirm, in: query }, { name: X-Trace, in: header, required: true }]
    requestBody: { content: { application/json: { schema: { properties: { id: {}, 200: {} } } } } }");
    let arguments = json!({
        "id": 1, "undeclared": "u", "filter_name": "f", "top": 2, "query_confirm": true, "X-Trace": "t", "body_id": 3, "body_200": 4,
    });
    let sent = r#"POST /a/1/u?kind=%24x&filter%5Bname%5D=f&%24top=2&confirm=true {"id":3,"200":4}"#;
    assert_eq!(imported.sends("add", arguments), sent);
    assert_eq!(imported.value["tools"]["add"]["request"]["headers"], json!({ "X-Trace": "$X-Trace" }));
}

#[test]
fn tool_names_are_unique_whatever_the_order() {
    let long = "x".repeat(64);
    let ids = ["", "a.b/c", "twin", "twin", "search_tools", &format!("{long}1"), &format!("{long}2")];
    let mut paths: Vec<_> =
        ids.iter().enumerate().map(|(n, id)| format!("  /p{n}: {{ get: {{ operationId: '{id}' }} }}\n")).collect();
    let forwards = v3(&format!("paths:\n{}", paths.concat()));
    paths.reverse();
    assert_eq!(forwards.value["tools"], v3(&format!("paths:\n{}", paths.concat())).value["tools"]);
    assert_eq!((forwards.names().len(), &forwards.names()[..2]), (7, &["get_p0", "a_b_c"][..]));
}

#[test]
fn the_base_path_is_never_doubled() {
    let server = "openapi: 3.0.0\nservers: [{ url: 'https://{host}/api/{v}', variables: { v: { default: v1 } } }]";
    for (head, route, url) in [
        (server, "/a", "http://app"),
        (server, "/a", "http://app/api/v1/"),
        (server, "/api/v1/a", "http://app"),
        ("swagger: '2.0'\nbasePath: /api/v1", "/a", "http://app/"),
        ("swagger: '2.0'\nbasePath: /other", "/a", "http://app/api/v1"),
        ("swagger: '2.0'", "/api/v1/a", "http://app/api/v1"),
    ] {
        let document = format!("{head}\npaths: {{ {route}: {{ get: {{ operationId: a }} }} }}");
        let imported = Checked::from(try_import(&document, url, &Selection::default()).unwrap());
        assert_eq!(imported.sends("a", json!({})), "GET /api/v1/a", "{head} {url}");
    }
}

#[test]
fn lists_pass_on_their_totals_and_links() {
    let imported = v3("
paths:
  /a: { get: { responses: { 200: { headers: { X-Total: {} } } } } }
  /b: { get: { parameters: [{ name: page, in: query }] } }
  /c: { get: {} }");
    let results = ["get_a", "get_b", "get_c"].map(|name| &imported.value["tools"][name]["result"]);
    assert_eq!(json!(results), json!([{ "total": "X-Total" }, { "total": "X-Total-Count", "next": "Link" }, null]));
}

#[test]
fn a_frameworks_own_path_syntax_is_read() {
    let import = |path: &str| crate::v3(&format!("paths: {{ '{path}': {{ get: {{ operationId: t }} }} }}"));
    for (path, sent) in [
        ("/orders/:id/lines(.:format)", "/orders/7/lines"),
        ("(/:locale)/orders/:id(/:page(.:format))", "/orders/7"),
        ("/files/*id", "/files/7"),
        ("/orders/{id:[0-9]+}/notes", "/orders/7/notes"),
        (r"/orders/{id:\d{1,3}/?}.json", "/orders/7.json"),
        ("/orders/{id:int}", "/orders/7"),
        ("/orders/{id}:status", "/orders/7:status"),
        ("/orders({id})", "/orders(7)"),
    ] {
        let imported = import(path);
        assert_eq!(imported.arguments("t"), ["id"], "{path}");
        assert_eq!(imported.sends("t", json!({ "id": "7" })), format!("GET {sent}"));
    }
    assert!(import("/orders/{id:[0-9]+}").call("t", json!({ "id": "7a" })).unwrap_err().contains("pattern"));
}

#[test]
fn an_optional_body_is_sent_whole_or_not_at_all() {
    let import = |required: bool| {
        v3(&format!(
            "paths: {{ /a: {{ post: {{ parameters: [{{ name: q, in: query }}], requestBody: {{ required: {required},
            content: {{ application/json: {{ schema: {{ properties: {{ a: {{}}, b: {{}} }}, required: [a] }} }} }} }} }} }} }}"
        ))
    };
    assert_eq!(import(false).sends("post_a", json!({ "q": 1 })), "POST /a?q=1");
    assert_eq!(import(false).sends("post_a", json!({ "a": 1 })), r#"POST /a {"a":1}"#);
    assert_eq!(import(false).call("post_a", json!({ "b": 1 })).unwrap_err(), "argument `a` is required");
    assert_eq!(import(true).call("post_a", json!({})).unwrap_err(), "argument `a` is required");
}
