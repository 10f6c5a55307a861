//! Floods of requests that leave no record, of bad credentials, and of warnings.

use futures::{StreamExt, stream};
use serde_json::json;
use tonic::Code;
use toolgate_proto::{self as pb, sign_in_service_server::SignInService};

use crate::harness::{
    Answer, Fixture, Mcp, Relay, Service, Stack, Topology, as_holder_of, http, on_every_topology, random_text,
};

on_every_topology!(
    a_token_that_floods_with_lists_is_slowed_alone,
    bad_tokens_fill_no_log_and_good_ones_work_through_them,
);

/// In the form of a real secret, and never issued.
fn made_up(prefix: &str) -> String {
    prefix.to_owned() + &random_text(55)
}

async fn a_token_that_floods_with_lists_is_slowed_alone(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("limits: {{ calls_per_minute: 10 }}{}", Fixture::PAGES)).await;
    let lists = stream::iter(0..1300).map(|_| fixture.mcp.send("tools/list", json!({}))).buffer_unordered(8);
    let mut refusals = lists.enumerate().filter(|(_, answer)| std::future::ready(answer.outcome() != "ok"));
    let (served, refused) = refusals.next().await.expect("no list was refused");
    assert!(served > 590 && refused.body.contains("limit of 600"), "{served}: {refused:?}");
    assert!(refused.expect("http 429").headers.contains_key("retry-after"));

    fixture.read().await.expect("ok");
    let other = fixture.stack.mcp(&fixture.stack.token("--user editor --scope read").await);
    other.send("tools/list", json!({})).await.expect("ok");
    assert_eq!(fixture.trail().await, ["get_page auto_run"]);
}

async fn bad_tokens_fill_no_log_and_good_ones_work_through_them(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let Fixture { stack, .. } = &fixture;
    let revoked = stack.token("--user editor --scope full").await;
    stack.operate(&format!("token revoke {}", revoked.id)).await;
    let (logged, recorded) = (stack.logs(), stack.audit("").await.len());

    let (client, url) = (http(), format!("{}/mcp", stack.url()));
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "get_page" } });
    let flood = stream::iter(0..1000).for_each_concurrent(32, async |count| {
        let token = if count % 2 == 0 { made_up("tg_") } else { revoked.secret.clone() };
        Answer::to(client.post(&url).bearer_auth(token).json(&call)).await.expect("http 401");
    });
    tokio::join!(flood, async {
        for _ in 0..10 {
            fixture.read().await.expect("ok");
        }
    });
    assert_eq!(stack.audit("").await.len(), recorded + 10);
    assert_eq!(stack.logs(), logged);
}

/// With the database cut off, whatever needed it would be `unavailable`.
#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn made_up_credentials_never_reach_the_database() {
    let mut stack = Stack::start(Topology::Separate).await;
    let relay = Relay::to(stack.setting("DATABASE_URL")).await;
    stack.process(Service::Registry).set_env("TOOLGATE_DATABASE_URL", &relay.url).restart().await;
    let fixture = Fixture::on(stack, Fixture::PAGES).await;
    let (url, sign_in) = (fixture.stack.url(), fixture.stack.grpc(Service::Registry).await);
    relay.cut();

    Mcp::new(&url, &made_up("tg_")).send("tools/list", json!({})).await.expect("http 401");
    let session = sign_in.get_session(as_holder_of(&(made_up("tg_") + ".acme"), pb::GetSessionRequest {})).await;
    let minted = sign_in.mint_assistant_token(as_holder_of(&made_up("tga_"), Default::default())).await;
    assert_eq!([session.unwrap_err().code(), minted.unwrap_err().code()], [Code::Unauthenticated; 2]);
    let refresh = format!("{}.{}", made_up("tgr_"), made_up(""));
    for (grant_type, key, secret) in
        [("authorization_code", "code", &made_up("tgc_")), ("refresh_token", "refresh_token", &refresh)]
    {
        let form = [("grant_type", grant_type), (key, secret), ("client_id", "client")];
        let answer = Answer::to(http().post(format!("{url}/token")).form(&form)).await;
        assert_eq!(answer.json["error"], "invalid_grant", "{answer:?}");
    }
    Answer::to(http().post(format!("{url}/revoke")).form(&[("token", refresh)])).await.expect("http 200");
    fixture.read().await.expect("unavailable");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_service_that_is_down_is_logged_a_few_times_and_not_for_every_call() {
    let mut fixture = Fixture::start(Topology::Separate, Fixture::PAGES).await;
    fixture.stack.process(Service::Ratelimit).kill();
    for _ in 0..50 {
        fixture.read().await.expect("unavailable");
    }
    let log = fixture.stack.process(Service::Gating).log();
    assert!((1..=10).contains(&log.matches("the rate limiter did not answer").count()), "{log}");
}
