//! From the 401 to a call, and on through refreshes to the end of the grant.

use serde_json::json;

use super::{
    client::{CALLBACK, Client, register},
    staying_connected::expire_access_tokens,
};
use crate::harness::{Answer, Fixture, Provider, Service, Stack, Topology, http, on_every_topology};

on_every_topology!(
    a_401_leads_to_both_documents,
    a_redirect_goes_only_where_the_client_registered,
    a_second_use_or_a_revocation_ends_the_grant,
    linking_a_user_to_someone_else_ends_their_grants_and_codes,
    an_access_token_works_only_at_the_address_it_was_issued_for,
    one_rate_limit_and_one_preview_span_refreshes_and_replicas,
);

async fn a_401_leads_to_both_documents(topology: Topology) {
    let stack = Stack::start(topology).await;
    let url = stack.url();
    let refused = Answer::to(http().post(format!("{url}/mcp")).header("host", "other.test")).await;
    let metadata = format!("{url}/.well-known/oauth-protected-resource");
    let challenge =
        format!(r#"Bearer realm="toolgate", resource_metadata="{metadata}/mcp", scope="read content full""#);
    assert_eq!((refused.status, refused.headers["www-authenticate"].to_str().unwrap()), (401, &*challenge));
    for address in [format!("{metadata}/mcp"), metadata] {
        let resource = Answer::to(http().get(address).header("origin", "https://page.test")).await;
        assert_eq!(resource.json["resource"], format!("{url}/mcp"));
        assert_eq!(resource.json["authorization_servers"], json!([url]));
        assert_eq!(resource.headers["access-control-allow-origin"], "*");
    }
    let server = Answer::to(http().get(format!("{url}/.well-known/oauth-authorization-server"))).await.json;
    assert_eq!([&server["issuer"], &server["code_challenge_methods_supported"]], [&json!(url), &json!(["S256"])]);
    for endpoint in ["token_endpoint", "registration_endpoint", "revocation_endpoint"] {
        let endpoint = server[endpoint].as_str().unwrap();
        let preflight = http().request("OPTIONS".parse().unwrap(), endpoint).header("origin", "https://page.test");
        let preflight = Answer::to(preflight.header("access-control-request-headers", "content-type")).await;
        assert_eq!(preflight.headers["access-control-allow-headers"], "content-type");
        let large = Answer::to(http().post(endpoint).body("x".repeat(17 << 10))).await;
        assert_eq!((large.status, &large.json["error"]), (400, &json!("invalid_request")));
        assert_eq!(large.json["error_description"], "the request is larger than the limit of 16 KiB");
    }
}

async fn a_redirect_goes_only_where_the_client_registered(topology: Topology) {
    let stack = Stack::start_with(topology, |_, command| command.env("TOOLGATE_ALLOW_REDIRECT", "myapp://oauth/done"));
    let Fixture { stack, .. } = &Fixture::on(stack.await, Fixture::PAGES).await;
    let (url, cookie) = (stack.url(), stack.sign_in("editor").await);
    for uri in ["javascript:alert(1)", "http://client.test/cb", "cursor://anysphere.cursor-mcp/other"] {
        let refused = register(&url, "Writer", uri).await;
        assert_eq!((refused.status, &refused.json["error"]), (400, &json!("invalid_redirect_uri")), "{uri}");
    }
    let cursor = "cursor://anysphere.cursor-mcp/oauth/callback";
    for (registered, asked, is_accepted) in [
        (cursor, cursor, true),
        ("myapp://oauth/done", "myapp://oauth/done", true),
        (CALLBACK, "http://127.0.0.1:61234/cb", true),
        ("http://localhost/callback", "http://localhost:61234/callback", true),
        ("https://client.test:5000/cb", "https://client.test:61234/cb", false),
    ] {
        let client = Client::new(&url, cookie.clone(), "Writer", registered).await;
        let page = client.ask("read", asked).await;
        if is_accepted {
            let denied = client.press(&page, &[]).await;
            assert_eq!(client.sent_back(&denied)["error"], "access_denied");
            assert!(denied.headers["location"].to_str().unwrap().starts_with(&format!("{asked}?")));
        } else {
            assert_eq!((page.status, page.headers.get("location")), (400, None));
        }
    }
}

async fn linking_a_user_to_someone_else_ends_their_grants_and_codes(topology: Topology) {
    let provider = Provider::down();
    let stack = Stack::start_with(topology, |_, command| provider.configure(command)).await;
    let Fixture { stack, .. } = &Fixture::on(stack, Fixture::PAGES).await;
    stack.operate("user link editor --subject subject-1").await;
    let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let page = client.ask("read", CALLBACK).await;
    let (tokens, code) = (client.connect(&page).await, client.allow(&page).await);
    let read = async || client.mcp(&tokens).call("get_page", json!({ "id": "1" })).await;

    stack.operate("user link editor --subject subject-1").await;
    read().await.expect("ok");
    stack.operate("user link editor --subject subject-2").await;
    read().await.expect("http 401");
    assert_eq!(client.refresh(&tokens).await.json["error"], "invalid_grant");
    assert_eq!(client.redeem(&code).await.json["error"], "invalid_grant");
    assert_eq!(stack.audit("--tool token.revoke").await.len(), 1);
}

async fn a_second_use_or_a_revocation_ends_the_grant(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let page = client.follow(&client.ask("content offline_access", CALLBACK).await, "content").await;
    for ending in ["code", "refresh token", "revocation"] {
        let code = client.allow(&page).await;
        let first = client.redeem(&code).await;
        assert_eq!((&first.json["scope"], &first.json["expires_in"]), (&json!("content"), &json!(3600)));
        assert_eq!(first.headers["cache-control"], "no-store");
        let second = client.refresh(&first).await;
        let read = async || client.mcp(&second).call("get_page", json!({ "id": "1" })).await;
        read().await.expect("ok");
        let refresh_token = second.json["refresh_token"].as_str().unwrap();
        match ending {
            "code" => assert_eq!(client.redeem(&code).await.json["error"], "invalid_grant"),
            "refresh token" => {
                assert_eq!(client.refresh(&first).await.json["access_token"], second.json["access_token"]);
                expire_access_tokens(stack).await;
                assert_eq!(client.refresh(&first).await.json["error"], "invalid_grant");
            }
            _ => assert_eq!(client.post("/revoke", &[("token", refresh_token)]).await.status, 200),
        }
        let challenge = read().await.expect("http 401").headers["www-authenticate"].clone();
        assert!(challenge.to_str().unwrap().contains(r#"error="invalid_token", resource_metadata="#));
        assert_eq!(client.refresh(&second).await.json["error"], "invalid_grant");
        let kept = format!("{}{}", stack.logs(), json!(stack.audit("").await));
        assert!([&*code, refresh_token].iter().all(|secret| !kept.contains(secret)));
    }
    for kind in ["grant.create", "token.revoke"] {
        assert_eq!(stack.audit(&format!("--tool {kind}")).await.len(), 3);
    }
}

async fn an_access_token_works_only_at_the_address_it_was_issued_for(topology: Topology) {
    let Fixture { mut stack, app, mcp: by_api_token, .. } = Fixture::start(topology, Fixture::PAGES).await;
    let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let granted = client.mcp(&client.connect(&client.ask("read", CALLBACK).await).await);
    granted.call("get_page", json!({ "id": "1" })).await.expect("ok");
    assert_eq!(stack.audit("--tool get_page").await[0]["client"], "Writer");

    stack.process(Service::Gateway).set_env("TOOLGATE_PUBLIC_URL", "https://moved.test").restart().await;
    for method in ["tools/call", "tools/list", "server/discover", "initialize", "ping", "no/such"] {
        let refused = granted.send(method, json!({ "name": "get_page", "arguments": { "id": "1" } })).await;
        assert!(refused.status == 401 && refused.body.contains("another MCP address"), "{method}: {refused:?}");
    }
    assert_eq!(app.requests().len(), 1);
    by_api_token.call("get_page", json!({ "id": "1" })).await.expect("ok");
}

async fn one_rate_limit_and_one_preview_span_refreshes_and_replicas(topology: Topology) {
    let tools = "
limits: { calls_per_minute: 3 }
tools:
  publish: { description: A., effect: publish, confirm: local, request: { method: POST, path: /publish } }";
    let Fixture { mut stack, app, .. } = Fixture::start(topology, tools).await;
    let one = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    if topology == Topology::Separate {
        stack.add_replicas(&[Service::Registry, Service::Gating, Service::Gateway]).await;
    }
    let other = Client { gateway: stack.urls().pop().unwrap(), ..one.clone() };
    let page = one.ask_and_choose("full").await;
    let (first, unrelated) = (other.redeem(&one.allow(&page).await).await, one.connect(&page).await);
    assert_eq!(one.mcp(&first).call("publish", json!({})).await.value()["preview"], true);
    one.mcp(&unrelated).call("publish", json!({ "confirm": true })).await.expect("not_previewed");

    let second = one.refresh(&first).await;
    other.mcp(&second).call("publish", json!({ "confirm": true })).await.expect("ok");
    assert_eq!(app.requests().len(), 1);
    one.mcp(&second).call("publish", json!({})).await.expect("ok");
    assert_eq!(other.refresh(&first).await.json["refresh_token"], second.json["refresh_token"]);
    expire_access_tokens(&stack).await;
    let third = other.refresh(&second).await;
    one.mcp(&second).call("publish", json!({})).await.expect("http 401");
    one.mcp(&third).call("publish", json!({})).await.expect("rate_limited");
}
