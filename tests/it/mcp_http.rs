//! The HTTP layer of MCP: origins and tokens, and a gateway that stops or loses gating.

use reqwest::Method;
use serde_json::json;

use crate::harness::{
    Answer, Fixture, Mcp, Reply, Service, Stack, Topology, VERSIONS, eventually, http, on_every_topology,
};

on_every_topology!(
    the_origin_is_checked_before_the_token,
    every_request_needs_an_mcp_token,
    a_gateway_that_is_asked_to_stop_answers_the_calls_in_flight,
);

async fn the_origin_is_checked_before_the_token(topology: Topology) {
    const ALLOWED: &str = "https://app.example.com";
    let stack = Stack::start_with(topology, |service, command| match service {
        Service::Gateway => command.env("TOOLGATE_ALLOW_ORIGIN", ALLOWED),
        _ => command,
    });
    let Fixture { mcp, stack, app, .. } = &Fixture::on(stack.await, Fixture::PAGES).await;
    let call = |mcp: &Mcp| mcp.request("tools/call", json!({ "name": "get_page", "arguments": { "id": "1" } }));
    let preflight = || http().request(Method::OPTIONS, format!("{}/mcp", stack.url()));
    for origin in ["https://other.example.com", "null", "http://app.example.com", "https://app.example.com.test", ""] {
        for request in [call(mcp), call(&Mcp::new(&stack.url(), "wrong")), preflight()] {
            let answer = Answer::to(request.header("origin", origin)).await.expect("http 403");
            assert_eq!(answer.headers.get("access-control-allow-origin"), None);
        }
    }
    let renamed = call(mcp).header("host", "other.example.com").header("origin", "http://other.example.com");
    Answer::to(renamed).await.expect("http 403");
    assert_eq!(app.requests().len(), 0);

    for origin in [ALLOWED, &stack.url()] {
        let answer = Answer::to(call(mcp).header("origin", origin)).await.expect("ok");
        assert_eq!(answer.headers["access-control-allow-origin"], origin);
    }
    let asking = preflight().header("origin", ALLOWED).header("access-control-request-headers", "authorization");
    let allowed = Answer::to(asking).await.expect("http 204");
    assert_eq!(allowed.headers["access-control-allow-headers"], "authorization");
}

async fn every_request_needs_an_mcp_token(topology: Topology) {
    let Fixture { mcp, stack, app, token, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    let assistant = stack.token("--user admin --scope full --surface assistant").await;
    let endpoint = format!("{}/mcp", stack.url());
    let params = json!({ "name": "get_page", "arguments": { "id": "1" } });
    let mut answers = vec![
        Answer::to(http().post(&endpoint).json(&params)).await,
        Answer::to(http().post(&endpoint).basic_auth("editor", Some(&token.secret)).json(&params)).await,
        Answer::to(mcp.request("tools/call", params.clone()).bearer_auth("second")).await,
    ];
    for secret in ["tg_unknown", "", &assistant.secret, stack.setting("OPERATOR_TOKEN")] {
        let stranger = Mcp::new(&stack.url(), secret);
        for method in ["server/discover", "initialize", "ping", "tools/list", "tools/call", "nothing"] {
            for version in VERSIONS {
                answers.push(stranger.speaking(version).send(method, params.clone()).await);
            }
        }
        for body in ["{", "[]", r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#, &" ".repeat(5 << 20)] {
            answers.push(stranger.send_text(body).await);
        }
        answers.push(Answer::to(stranger.post().body("no content type")).await);
        answers.push(Answer::to(http().get(&endpoint).bearer_auth(secret)).await);
    }
    for answer in answers {
        assert!(answer.expect("http 401").headers["www-authenticate"].to_str().unwrap().starts_with("Bearer "));
    }
    assert_eq!(app.requests().len(), 0);

    for method in [Method::GET, Method::DELETE] {
        let answer = Answer::to(http().request(method, &endpoint).bearer_auth(&token.secret)).await;
        assert_eq!(answer.expect("http 405").headers["allow"], "POST");
    }
    for path in ["/healthz", "/readyz"] {
        Answer::to(http().get(format!("{}{path}", stack.url()))).await.expect("http 200");
    }
    let keys = Answer::to(http().get(format!("{}/.well-known/jwks.json", stack.url()))).await;
    assert_eq!((&keys.json["keys"][0]["kty"], keys.json["keys"][0].get("d")), (&json!("EC"), None));
}

async fn a_gateway_that_is_asked_to_stop_answers_the_calls_in_flight(topology: Topology) {
    let Fixture { mcp, stack, app, .. } = &mut Fixture::start(topology, Fixture::PAGES).await;
    app.on("/pages", Reply::Held);
    let health = format!("{}/healthz", stack.url());
    let stopping = async {
        app.until_seen(1).await;
        let releasing = async {
            eventually("the gateway takes no more", async || http().get(&health).send().await.err()).await;
            app.release();
        };
        tokio::join!(stack.process(Service::Gateway).stop(), releasing).0
    };
    let (answer, exit_code) = tokio::join!(mcp.call("create_page", json!({ "title": "t" })), stopping);
    answer.expect("ok");
    assert_eq!(exit_code, Some(0));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn without_gating_a_call_is_unavailable_only_if_it_never_left() {
    let Fixture { mcp, stack, app, .. } = &mut Fixture::start(Topology::Separate, Fixture::PAGES).await;
    app.on("/pages", Reply::Held);
    let call = async || mcp.call("create_page", json!({ "title": "t" })).await;
    let (lost, ()) = tokio::join!(call(), async {
        app.until_seen(1).await;
        stack.process(Service::Gating).kill();
    });
    lost.expect("outcome_unknown");
    mcp.send("tools/list", json!({})).await.expect("http 503");
    call().await.expect("unavailable");
    Answer::to(http().get(format!("{}/readyz", stack.url()))).await.expect("http 503");
    assert_eq!(app.requests().len(), 1);
}

#[tokio::test]
async fn a_wrong_path_is_told_the_right_one() {
    let stack = Stack::start(Topology::Embedded).await;
    let answer = Answer::to(http().post(format!("{}/sse", stack.url()))).await;
    assert!(answer.status == 404 && answer.body.lines().count() == 1 && answer.body.contains("/mcp"), "{answer:?}");
}
