//! Every request to the app carries its user's identity, and no other.

use futures::future::join_all;
use serde_json::json;

use crate::harness::{Answer, App, Fixture, Topology, on_every_topology};

on_every_topology!(
    nothing_of_the_clients_own_request_is_passed_on,
    users_who_call_at_once_keep_their_own_identities,
    without_a_credential_nothing_is_sent,
    a_credential_goes_only_to_the_origin_it_was_stored_for,
);

async fn nothing_of_the_clients_own_request_is_passed_on(topology: Topology) {
    let Fixture { app, mcp, token, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let call = mcp.request("tools/call", json!({ "name": "create_page", "arguments": { "title": "Hello" } }));
    Answer::to(call.header("cookie", "session=from-the-client").header("sudo", "from-the-client")).await.expect("ok");
    let seen = app.last();
    assert_eq!(seen.header("authorization").unwrap(), format!("Bearer {}", Fixture::CREDENTIAL));
    let whole = format!("{seen:?}");
    assert!(!whole.contains(&token.secret) && !whole.contains("from-the-client"), "{whole}");
}

async fn users_who_call_at_once_keep_their_own_identities(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let admin = stack.mcp(&stack.add_admin().await);
    let callers = [(mcp, Fixture::CREDENTIAL), (&admin, "the-admins-key")];
    join_all(callers.iter().cycle().take(40).map(|(client, key)| client.call("get_page", json!({ "id": key })))).await;
    assert_eq!(app.requests().len(), 40);
    for seen in app.requests() {
        assert_eq!(seen.header("authorization").unwrap(), seen.target.replace("/pages/", "Bearer "));
    }
}

async fn without_a_credential_nothing_is_sent(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    let admin = stack.mcp(&stack.token("--user admin --scope full").await);
    let answer = admin.call("get_page", json!({ "id": "1" })).await.expect("no_identity");
    assert!(answer.text().contains("&upstream=app&user=admin"), "{}", answer.text());
    for empty in ["", " \n"] {
        let storing = stack.command(&["user", "credential", "admin", "--upstream", "app"]).stdin(empty).run().await;
        assert_ne!(storing.code, 0, "{storing:?}");
        admin.call("get_page", json!({ "id": "1" })).await.expect("no_identity");
    }
    assert_eq!(app.requests().len(), 0);
}

async fn a_credential_goes_only_to_the_origin_it_was_stored_for(topology: Topology) {
    let (fixture, elsewhere) = (Fixture::start(topology, Fixture::PAGES).await, App::start().await);
    let move_to = async |url: &str| fixture.reapply(url, Fixture::PAGES).await;
    fixture.read().await.expect("ok");

    move_to(&elsewhere.url).await;
    fixture.read().await.expect("no_identity");
    assert_eq!((fixture.app.requests().len(), elsewhere.requests().len()), (1, 0));

    move_to(&format!("{}/v2", fixture.app.url)).await;
    fixture.read().await.expect("ok");
    assert_eq!(fixture.app.last().target, "/v2/pages/1");
}
