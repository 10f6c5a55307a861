//! The official MCP conformance suite. tests/clients/conformance lists each expected failure with its reason.

use axum::{Router, body::Bytes, response::IntoResponse};
use reqwest::{Method, header::HeaderMap};
use serde_json::json;
use tokio::{net::TcpListener, process::Command, task::JoinSet};

use crate::harness::{Fixture, Reply, Service, Stack, Topology, VERSIONS, http, output_of};

const FIXTURES: &str = include_str!("../clients/conformance/tools.yaml");

/// The suite cannot send a token, so it talks to this proxy, which adds one and changes nothing else.
fn with_token(fixture: &Fixture) -> Router {
    let (client, endpoint, token) = (http(), format!("{}/mcp", fixture.stack.url()), fixture.token.secret.clone());
    Router::new().fallback(async move |method: Method, headers: HeaderMap, body: Bytes| {
        let request = client.request(method, endpoint).headers(headers).bearer_auth(token).body(body);
        let answer = request.send().await.unwrap();
        (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response()
    })
}

async fn the_suite_passes_for_what_is_served(topology: Topology) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let stack = Stack::start_with(topology, |service, command| match service {
        Service::Gateway => command.env("TOOLGATE_PUBLIC_URL", &url),
        _ => command,
    });
    let fixture = Fixture::on(stack.await, FIXTURES).await;
    fixture.app.on("/text", Reply::new(200, &[("content-type", "text/plain")], "Plain words."));
    fixture.app.on("/error", Reply::json(500, json!({ "message": "Broken on purpose." })));
    let mut proxy = JoinSet::new();
    proxy.spawn(axum::serve(listener, with_token(&fixture)).into_future());

    // The suite's exit status leaves out the scenarios that it does not score.
    for (version, unscored) in [(VERSIONS[0], "http-header-validation"), (VERSIONS[1], "json-schema-2020-12")] {
        let mut suite = Command::new("node");
        suite.args(["node_modules/.bin/conformance", "server", "--url", &format!("{url}/mcp")]);
        suite.args(["--requirements", version, "--expected-failures", &format!("conformance/{version}.yaml")]);
        let report = output_of(&mut suite).await;
        println!("{report}");
        assert!(report.contains(&format!("✓ {unscored}:")));
    }
}

#[tokio::test]
#[ignore = "needs the MCP conformance suite: run scripts/test"]
async fn embedded() {
    the_suite_passes_for_what_is_served(Topology::Embedded).await
}

#[tokio::test]
#[ignore = "needs the MCP conformance suite, PostgreSQL and Redis: run scripts/test"]
async fn separate() {
    the_suite_passes_for_what_is_served(Topology::Separate).await
}
