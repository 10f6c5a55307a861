//! Clients that name themselves in their own ways, and that refresh many times at once.

use serde_json::{Value, json};
use tokio::process::Command;

use super::client::{CALLBACK, Client};
use crate::harness::{
    Answer, Fixture, Reply, Service, Stack, Topology, eventually, http, on_every_topology, output_of, run_sql,
};

on_every_topology!(a_registration_keeps_its_good_addresses_and_basic_names_the_client);

/// Makes every grant look as if it was last refreshed long ago, so that its access token and its grace are over.
pub async fn expire_access_tokens(stack: &Stack) {
    let (database, schema) = stack.database_of("registry");
    let expire = format!("UPDATE {schema}tokens SET access_expires_at = 1 WHERE access_expires_at IS NOT NULL");
    run_sql(&database, &expire).await;
}

async fn the_official_client_makes_parallel_calls_across_an_expiry(topology: Topology) {
    for mode in ["auto", "legacy", "sdk-1"] {
        let Fixture { mut stack, app, .. } = Fixture::start(topology, Fixture::PAGES).await;
        if topology == Topology::Separate {
            stack.add_replicas(&[Service::Registry, Service::Gateway]).await;
        }
        let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
        let tokens = client.connect(&client.ask("read", CALLBACK).await).await;
        let grant = json!({ "client": { "client_id": client.id }, "tokens": tokens.json });
        let mut script = Command::new("node");
        script.args(["parallel.js", &format!("{}/mcp", stack.url()), mode]).env("TOOLGATE_GRANT", grant.to_string());

        app.on("/pages/held", Reply::Held);
        let expire_during_the_first_call = async {
            app.until_seen(1).await;
            expire_access_tokens(&stack).await;
            let status = async || client.mcp(&tokens).send("tools/list", json!({})).await.status;
            eventually("the access token has expired", async || (status().await == 401).then_some(())).await;
            app.release();
        };
        let (printed, ()) = tokio::join!(output_of(&mut script), expire_during_the_first_call);
        assert_eq!(printed.parse::<Value>().unwrap(), json!(vec!["ok"; 14]), "{mode}");
        assert_eq!((app.requests().len(), stack.audit("--tool token.revoke").await.len()), (14, 0));
    }
}

#[tokio::test]
#[ignore = "needs the MCP clients: run scripts/test"]
async fn parallel_calls_across_an_expiry_embedded() {
    the_official_client_makes_parallel_calls_across_an_expiry(Topology::Embedded).await
}

#[tokio::test]
#[ignore = "needs the MCP clients, PostgreSQL and Redis: run scripts/test"]
async fn parallel_calls_across_an_expiry_separate() {
    the_official_client_makes_parallel_calls_across_an_expiry(Topology::Separate).await
}

async fn a_registration_keeps_its_good_addresses_and_basic_names_the_client(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let (url, cookie) = (stack.url(), stack.sign_in("editor").await);
    let metadata = json!({ "redirect_uris": ["editor://callback", CALLBACK] });
    let registered = Answer::to(http().post(format!("{url}/register")).json(&metadata)).await.json;
    assert_eq!(registered["redirect_uris"], json!([CALLBACK]));
    let id = registered["client_id"].as_str().unwrap();
    let client = Client { gateway: url.clone(), public_url: url.clone(), id: id.into(), cookie };
    assert_eq!(client.ask("read", "editor://callback").await.status, 400);

    let tokens = client.connect(&client.ask("read", CALLBACK).await).await;
    let token = tokens.json["refresh_token"].as_str().unwrap();
    let form = [("grant_type", "refresh_token"), ("refresh_token", token), ("resource", &url)];
    let refresh_as = |id| Answer::to(http().post(format!("{url}/token")).basic_auth(id, Some("")).form(&form));
    assert_eq!(refresh_as("cli_other").await.json["error"], "invalid_grant");
    client.mcp(&refresh_as(id).await).call("get_page", json!({ "id": "1" })).await.expect("ok");
}

#[tokio::test]
async fn with_no_way_out_clients_are_told_to_register() {
    for (setting, offers_documents) in [("false", true), ("true", false)] {
        let start = Stack::start_with(Topology::Embedded, |_, it| it.env("TOOLGATE_NO_CLIENT_DOCUMENTS", setting));
        let stack = start.await;
        let server = Answer::to(http().get(format!("{}/.well-known/oauth-authorization-server", stack.url()))).await;
        assert_eq!(server.json["client_id_metadata_document_supported"], offers_documents);
        assert!(server.json["registration_endpoint"].is_string());
    }
}
