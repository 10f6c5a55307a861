//! Accounts at first sign-in, at a real OpenID Connect provider.

use serde_json::{Value, json};

use super::{ASSERTION, Company, scim::Scim};
use crate::{
    harness::{Provider, Topology, eventually, run_sql},
    oauth::client::{CALLBACK, Client},
    sign_in::provider::Visitor,
};

struct Setup {
    company: Company,
    provider: Provider,
}

impl Setup {
    /// Gives the session's cookie, or else the page that refuses.
    async fn sign_in(&self, subject: &str, claims: Value) -> Result<String, String> {
        self.provider.set_claims(subject, claims).await;
        let answer = Visitor::sign_in(&self.company.stack, subject).await.1;
        match answer.headers().get("set-cookie") {
            Some(cookie) => Ok(cookie.to_str().unwrap().split(';').next().unwrap().into()),
            None => Err(answer.text().await.unwrap()),
        }
    }

    async fn refused(&self, subject: &str, claims: Value, words: &str) {
        let page = self.sign_in(subject, claims).await.unwrap_err();
        assert!(page.contains(words), "{page}");
    }

    async fn groups(&self, name: &str) -> Value {
        self.company.user(name).await["groups"].take()
    }
}

fn claims(name: &str, groups: &[&str]) -> Value {
    json!({ "preferred_username": name, "groups": groups })
}

/// One test in stages, because the provider takes a moment to start.
async fn people_sign_up(topology: Topology) {
    let provider = Provider::start().await;
    let company = Company::empty(topology, |command| provider.configure(command)).await;
    company.apply(ASSERTION, "sign_up: { subject: oid, name_is_managed: true }").await;
    let setup = Setup { company, provider };
    a_name_is_never_taken_over_or_changed(&setup).await;
    claimed_groups_last_for_a_while_and_yield_to_the_operator(&setup).await;
    scim_and_a_sign_in_meet_in_one_account_in_either_order(&setup).await;
    a_deactivation_or_removal_holds_whichever_account_scim_knew(&setup).await;
    a_name_that_someone_chose_is_not_taken_for_a_provisioned_person(&setup).await;
}

async fn a_name_is_never_taken_over_or_changed(setup: &Setup) {
    let Company { stack, .. } = &setup.company;
    stack.operate("user add admin --admin").await;
    setup.refused("s-1", claims("editor", &["sales"]), "none of your groups has access").await;
    setup.refused("s-1", json!({ "preferred_username": "editor" }), "has no claim").await;
    setup.refused("s-1", json!({ "groups": ["support"] }), "the provider sent no").await;
    setup.refused("s-1", claims("Admin", &["support"]), "already has a user").await;
    setup.refused("s-1", claims("editor\r\nSudo: admin", &["support"]), "control or invisible").await;
    assert_eq!(stack.operate("user list --json").await.json()["subject"], "");

    for name in ["editor", "admin"] {
        setup.sign_in("s-1", claims(name, &["support"])).await.unwrap();
    }
    let users = stack.operate("user list --json").await.json_lines();
    let links: Vec<_> = users.iter().map(|user| json!([user["name"], user["subject"]])).collect();
    assert_eq!(links, [json!(["admin", ""]), json!(["editor", "s-1"])]);
    assert_eq!(setup.company.changes("user.add").await[1][0], "(sign-in)");

    stack.operate("user disable editor").await;
    setup.refused("s-1", claims("another", &["support"]), "your account is disabled").await;
    stack.operate("user remove editor").await;
    setup.refused("s-1", claims("another", &["support"]), "your account was removed").await;
    setup.refused("s-2", claims("editor", &["support"]), "never given out again").await;
}

async fn claimed_groups_last_for_a_while_and_yield_to_the_operator(setup: &Setup) {
    let Company { stack, .. } = &setup.company;
    let cookie = setup.sign_in("s-3", claims("writer", &["developers", "sales"])).await.unwrap();
    let client = Client::new(&stack.url(), cookie, "Writer", CALLBACK).await;
    let tokens = client.connect(&client.ask_and_choose("content").await).await;
    let (grant, token) = (client.mcp(&tokens), setup.company.clients("writer").await);
    grant.call("draft", json!({})).await.expect("ok");
    for (groups, outcome) in [(&["support"][..], "unknown_tool"), (&[], "unknown_tool"), (&["developers"], "ok")] {
        setup.sign_in("s-3", claims("writer", groups)).await.unwrap();
        token.expect("draft", outcome).await;
    }

    // Eight days later the client is sent to sign in again, and a token that cannot be reaches nothing.
    let (database, schema) = stack.database_of("registry");
    let age =
        "UPDATE ~users SET claimed_at = claimed_at - 691200000; UPDATE ~tokens SET created_at = created_at - 691200000";
    run_sql(&database, &age.replace('~', &schema)).await;
    let outcome = async || grant.call("look", json!({})).await.outcome();
    eventually("the grant is refused", async || (outcome().await == "http 401").then_some(())).await;
    assert_eq!(client.refresh(&tokens).await.json["error"], "invalid_grant");
    assert_eq!(client.ask("read", CALLBACK).await.status, 303, "the session has to be renewed too");
    eventually("the token reaches nothing", async || token.tools().await.is_empty().then_some(())).await;
    setup.sign_in("s-3", claims("writer", &["developers"])).await.unwrap();
    token.expect("draft", "ok").await;

    stack.operate("user groups writer support").await;
    setup.sign_in("s-3", claims("writer", &["platform"])).await.unwrap();
    assert_eq!(setup.groups("writer").await, json!(["support"]));
    stack.operate("user groups writer --from-provider").await;
    assert_eq!(setup.groups("writer").await, json!(["platform"]));
}

async fn scim_and_a_sign_in_meet_in_one_account_in_either_order(setup: &Setup) {
    let scim = Scim::new(&setup.company.stack, "").await;
    let claims =
        |name: &str| json!({ "preferred_username": name, "groups": ["platform"], "oid": format!("oid-{name}") });
    let provision = async |name: &str| {
        let id = scim.create("Users", json!({ "userName": name, "externalId": format!("oid-{name}") })).await;
        scim.create("Groups", json!({ "displayName": format!("team-{name}"), "members": [{ "value": id }] })).await;
        id
    };
    let first = provision("first").await;
    setup.sign_in("s-first", claims("first")).await.unwrap();
    setup.sign_in("s-second", claims("second")).await.unwrap();
    let second = provision("second").await;
    setup.refused("s-stranger", claims("first"), "linked to another subject").await;

    for (name, id) in [("first", first), ("second", second)] {
        let (subject, mcp) = (format!("s-{name}"), setup.company.clients(name).await);
        let cookie = setup.sign_in(&subject, claims(name)).await.unwrap();
        assert_eq!(setup.groups(name).await, json!([format!("team-{name}")]), "a claim overwrote SCIM's groups");
        scim.patch(&format!("/Users/{id}"), json!([{ "op": "replace", "value": { "active": false } }])).await;
        mcp.expect("look", "http 401").await;
        let client = Client::new(&setup.company.stack.url(), cookie, "Writer", CALLBACK).await;
        assert_eq!(client.open("/console/connections").await.status, 303);
        setup.refused(&subject, claims(name), "no active account").await;
    }
}

async fn a_deactivation_or_removal_holds_whichever_account_scim_knew(setup: &Setup) {
    let (scim, claims) =
        (Scim::new(&setup.company.stack, "").await, |oid| json!({ "groups": ["support"], "oid": oid }));
    let veteran = setup.company.add("veteran --group support --subject s-veteran").await;
    let id = scim.create("Users", json!({ "userName": "veteran@example.com", "externalId": "oid-veteran" })).await;
    setup.sign_in("s-veteran", claims("oid-veteran")).await.unwrap();
    for (active, outcome) in [(false, "http 401"), (true, "ok")] {
        scim.patch(&format!("/Users/{id}"), json!([{ "op": "replace", "path": "active", "value": active }])).await;
        veteran.expect("look", outcome).await;
    }

    let id = scim.create("Users", json!({ "userName": "unseen", "externalId": "oid-unseen" })).await;
    scim.expect(204, &format!("DELETE /Users/{id}"), Value::Null).await;
    setup.refused("s-unseen", claims("oid-unseen"), "your account was removed").await;
}

async fn a_name_that_someone_chose_is_not_taken_for_a_provisioned_person(setup: &Setup) {
    let scim = Scim::new(&setup.company.stack, "").await;
    for (name, managed, status) in [("chosen", false, 409), ("given", true, 200)] {
        setup
            .company
            .apply("identity: { type: credential }", &format!("sign_up: {{ name_is_managed: {managed} }}"))
            .await;
        setup.sign_in(&format!("s-{name}"), claims(name, &["support"])).await.unwrap();
        let (mcp, found) =
            (setup.company.clients(name).await, scim.find("Users", &format!("userName eq \"{name}\"")).await);
        scim.expect(status, &format!("PUT /Users/{}", found[0]), json!({ "userName": name, "externalId": name })).await;
        mcp.expect("look", "no_identity").await;
    }
}

#[tokio::test]
#[ignore = "needs Node.js: run scripts/test"]
async fn embedded() {
    people_sign_up(Topology::Embedded).await;
}

#[tokio::test]
#[ignore = "needs Node.js, PostgreSQL and Redis: run scripts/test"]
async fn across_two_replicas() {
    people_sign_up(Topology::Separate).await;
}
