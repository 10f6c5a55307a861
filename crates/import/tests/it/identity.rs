//! Parameters that repeat the identity, fields that only look like it, further keys, and the who-am-I route.

use serde_json::{Value, json};
use toolgate_import::{Filter, FixedHeaders, Selection};

use crate::{Checked, try_import, v3};

const BEARER: &str = "s: { type: http, scheme: bearer }";
const KEY: &str = "s: { type: apiKey, in: header, name: X-Api-Key }";

fn secured(schemes: &str, paths: &str) -> String {
    format!("components: {{ securitySchemes: {{ {schemes} }} }}\npaths: {{ {paths} }}")
}

#[test]
fn the_credential_goes_only_into_a_parameter_that_signs_the_caller_in() {
    let in_query = format!("{BEARER}, q: {{ type: apiKey, in: query, name: token }}");
    for (schemes, description, is_supplied) in [
        (BEARER, "Authentication token. Requires a scope.", true),
        (&in_query, "", true),
        (BEARER, "", false),
        (BEARER, "The Pushover token", false),
        (BEARER, "Access token of the mirror", false),
        ("s: { type: http, scheme: basic }", "Authentication token", false),
    ] {
        let parameter = json!({ "name": "token", "in": "query", "required": true, "description": description });
        let paths = format!("/a: {{ get: {{ parameters: [{parameter}] }} }}, /b: {{ get: {{}} }}");
        let imported = v3(&secured(schemes, &paths));
        let supplied = &imported.value["tools"]["get_a"]["request"]["credential"];
        assert_eq!(*supplied == json!({ "query": "token" }), is_supplied, "{schemes} {description}");
        assert_eq!(imported.names().contains(&"get_a"), is_supplied);
        assert!(imported.arguments("get_a").is_empty());
    }
}

#[test]
fn another_services_token_is_never_filled_with_the_users_own() {
    let takes = |about: &str| json!({ "get": { "parameters": [{ "name": "token", "in": "query", "required": true, "description": about }] } });
    for about in ["The Slack bot token to post with", "Push token of the device", "Token of the mirror"] {
        let paths = format!("/a: {0}, /b: {0}, /c: {1}, /other: {2}", takes(""), takes("Your token"), takes(about));
        assert_eq!(v3(&secured(BEARER, &paths)).names(), ["get_a", "get_b", "get_c"], "{about}");
    }
}

#[test]
fn a_key_that_only_the_query_can_carry_is_sent_there() {
    let paths = "/a: { get: {} }, /open: { get: { security: [] } }";
    let tools = &v3(&secured("s: { type: apiKey, in: query, name: api_key }", paths)).value["tools"];
    let supplied = ["get_a", "get_open"].map(|name| &tools[name]["request"]["credential"]);
    assert_eq!(supplied, [&json!({ "query": "api_key" }), &Value::Null]);
}

#[test]
fn a_body_field_named_like_the_header_is_sent() {
    let posts = |schema: &str| {
        let body = format!("{{ required: true, content: {{ application/json: {{ schema: {schema} }} }} }}");
        v3(&secured(KEY, &format!("/a: {{ post: {{ requestBody: {body} }} }}")))
    };
    for schema in ["{ properties: { apiKey: {} }, required: [apiKey] }", "{ properties: { apiKey: {} } }"] {
        let imported = posts(schema);
        assert_eq!(imported.sends("post_a", json!({ "apiKey": "k" })), r#"POST /a {"apiKey":"k"}"#);
        assert!(imported.value["tools"]["post_a"]["request"].get("credential").is_none());
    }
    let choice = posts("{ oneOf: [{ properties: { apiKey: {} } }, { properties: { url: {} } }] }");
    assert_eq!(choice.sends("post_a", json!({ "body": { "apiKey": "k" } })), r#"POST /a {"apiKey":"k"}"#);
    assert!(choice.call("post_a", json!({ "body": { "api_key": "k" } })).is_err());
}

#[test]
fn a_second_required_key_is_named() {
    let import = |name: &str, security: &str, headers: &[String]| {
        let schemes = format!("{KEY}, t: {{ type: apiKey, in: header, name: {name} }}");
        let document = format!("openapi: 3.0.3\nsecurity: {security}\n{}", secured(&schemes, "/me: { get: {} }"));
        let selection = Selection { headers: FixedHeaders::parse(headers).unwrap(), ..Selection::default() };
        Checked::from(try_import(&document, "http://app", &selection).unwrap())
    };
    let both = "[{ s: [], t: [] }]";
    let two_keys = import("X-App-Key", both, &[]);
    assert!(two_keys.summary.to_string().contains("also requires `X-App-Key` to sign in, which is not sent"));
    assert!(two_keys.value["upstreams"]["app"].get("privileges").is_none());
    assert!(import("X-Project", both, &[]).summary.to_string().contains("--header X-Project=VALUE"));
    assert!(import("X-Project", both, &["X-Project=1".into()]).summary.warnings.is_empty());
    assert!(import("X-App-Key", "[{ s: [], t: [] }, { s: [] }]", &[]).summary.warnings.is_empty());
}

#[test]
fn the_who_am_i_route_gives_the_privileges() {
    let schema = "{ properties: { data: { properties: { id: {}, bio: {}, roles: {}, admin_token: {} } } } }";
    let answers = format!("responses: {{ 200: {{ content: {{ application/json: {{ schema: {schema} }} }} }} }}");
    for (path, spec, is_one) in [
        ("/auth/me", "", true),
        ("/api/v2/users/current", "", true),
        ("/user", "summary: Get the authenticated user", true),
        ("/user", "summary: Get all users", false),
        ("/session/current.json", "", true),
        ("/orders/me", "", false),
        ("/{tenant}/me", "", false),
        ("/me", "parameters: [{ name: q, in: query, required: true }]", false),
    ] {
        let imported = v3(&format!("paths: {{ '{path}': {{ get: {{ {answers}, {spec} }} }} }}"));
        let wanted = if is_one { json!({ "path": path, "keep": ["data.id", "data.roles"] }) } else { Value::Null };
        assert_eq!(imported.value["upstreams"]["app"]["privileges"], wanted, "{path} {spec}");
    }
    let without = Selection { exclude: vec![Filter::Path("/me".into())], ..Selection::default() };
    let imported = try_import("openapi: 3.0.3\npaths: { /me: { get: {} }, /a: { get: {} } }", "http://app", &without);
    assert!(!imported.unwrap().manifest.contains("privileges"));
}
