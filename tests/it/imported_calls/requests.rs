//! Small documents, imported and called: what signs a request in, an optional body, and a search by POST.

use serde_json::{Value, json};

use crate::harness::{App, Mcp, Reply, Stack, Topology, on_every_topology, toolgate};

on_every_topology!(the_identity_supplies_a_token_that_repeats_it_and_no_caller_sees_it);

const CREDENTIAL: &str = "own/key+1";

/// Imports the document with each of `reads` lowered, and connects a user with a `read` token.
async fn connect(stack: &Stack, app: &App, document: Value, reads: &str) -> Mcp {
    let file = stack.file("api.json", document.to_string());
    let import = toolgate(&["import", "openapi", &file, "--url", &app.url, "--as-read", reads]).ok().await;
    stack.apply(&import.stdout.replace("sends_to: anyone", "")).await;
    stack.operate("user add editor").await;
    stack.store_credential("editor --upstream app", CREDENTIAL).await;
    stack.mcp(&stack.token("--user editor --scope read").await)
}

async fn the_identity_supplies_a_token_that_repeats_it_and_no_caller_sees_it(topology: Topology) {
    let takes = |location| json!({ "parameters": [{ "name": "token", "in": location, "required": true }] });
    let schema = json!({ "schema": { "properties": { "token": {}, "q": {} }, "required": ["token"] } });
    let posts = |media_type: &str| json!({ "requestBody": { "content": { media_type: schema } } });
    let document = json!({
        "openapi": "3.1.0",
        "components": { "securitySchemes": { "s": { "type": "http", "scheme": "bearer" } } },
        "paths": {
            "/query": { "get": takes("query") },
            "/header": { "get": takes("header") },
            "/form": { "post": posts("application/x-www-form-urlencoded") },
            "/json": { "post": posts("application/json") },
        },
    });
    let (app, stack) = (App::start().await, Stack::start(topology).await);
    let mcp = connect(&stack, &app, document.clone(), "post_form,post_json").await;
    app.on("/query", Reply::json(200, json!({ "self": "/query?token=own%2Fkey%2B1", "as": CREDENTIAL })));
    let answer = mcp.call("get_query", json!({})).await.expect("ok");
    assert!(!answer.body.contains("own%2Fkey") && !answer.body.contains(CREDENTIAL), "{}", answer.body);
    assert_eq!(app.last().target, "/query?token=own%2Fkey%2B1");
    assert_eq!(app.last().header("authorization"), Some("Bearer own/key+1"));
    mcp.call("get_header", json!({})).await.expect("ok");
    assert_eq!(app.last().header("token"), Some(CREDENTIAL));
    mcp.call("post_form", json!({ "q": "a" })).await.expect("ok");
    assert_eq!(app.last().body, "q=a&token=own%2Fkey%2B1");
    mcp.call("post_json", json!({})).await.expect("ok");
    assert_eq!(app.last().body, r#"{"token":"own/key+1"}"#);
    mcp.call("get_query", json!({ "token": "other" })).await.expect("invalid_arguments");
}

#[tokio::test]
async fn a_lowered_search_runs_at_once_with_its_secrets_hidden_and_its_body_optional() {
    let body = json!({ "properties": { "text": {}, "limit": {} }, "required": ["text"] });
    let answer = json!({ "properties": { "name": {}, "unlock": { "type": "string", "format": "password" } } });
    let search = json!({
        "requestBody": { "content": { "application/json": { "schema": body } } },
        "responses": { "200": { "content": { "application/json": { "schema": answer } } } },
    });
    let document = json!({ "openapi": "3.1.0", "paths": { "/doors/search": { "post": search } } });
    let (app, stack) = (App::start().await, Stack::start(Topology::Embedded).await);
    let mcp = connect(&stack, &app, document, "POST /doors/search").await;
    app.on("/doors/search", Reply::json(200, json!({ "name": "front", "unlock": "sesame" })));

    let answer = mcp.call("post_doors_search", json!({})).await.expect("ok");
    assert!(answer.body.contains("front") && !answer.body.contains("sesame"), "{}", answer.body);
    assert_eq!((&*app.last().body, app.last().header("content-type")), ("", None));
    mcp.call("post_doors_search", json!({ "limit": 1 })).await.expect("invalid_arguments");
}
