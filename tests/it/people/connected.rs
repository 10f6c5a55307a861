//! Accounts that are connected by OAuth, with a scripted token endpoint for the faults that a real one will not show.

use std::collections::HashMap;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use futures::future::join_all;
use serde_json::{Value, json};
use toolgate_ids::sha256;
use url::{Url, form_urlencoded};

use super::{Clients, Company, scim::Scim};
use crate::{
    console::{Visitor, call_eliciting},
    harness::{Answer, App, Reply, Scripted, Service, Topology, eventually, on_every_topology},
};

on_every_topology!(
    a_code_counts_once_and_only_in_the_session_that_asked,
    one_refresh_serves_every_call_on_every_replica,
    a_failed_refresh_says_why_and_loses_nothing,
    after_a_401_a_read_is_repeated_and_a_change_is_not,
    a_client_that_opens_links_is_asked_and_its_call_goes_on,
);

const PATH: &str = "/console/credentials";
/// A lifetime that is over before the next call.
const SPENT: f64 = 0.001;

struct Setup {
    company: Company,
    endpoint: App,
    editor: Visitor,
    mcp: Clients,
}

fn tokens(generation: u32, seconds: f64) -> Reply {
    let (access, refresh) = (format!("access-token-{generation}"), format!("refresh-token-{generation}"));
    Reply::json(200, json!({ "access_token": access, "refresh_token": refresh, "expires_in": seconds }))
}

fn pairs(query: &str) -> HashMap<String, String> {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn identity(endpoint: &str) -> String {
    format!(
        "identity: {{ type: oauth, authorize_url: '{endpoint}/authorize', token_url: '{endpoint}/token', \
         client_id: gate, client_secret: {{ env: APP_SECRET }}, scopes: [read, write] }}"
    )
}

impl Setup {
    async fn start(topology: Topology) -> Self {
        let company = Company::empty(topology, |command| command.env("APP_SECRET", "the-secret")).await;
        let endpoint = App::start().await;
        company.apply(&identity(&endpoint.url), "").await;
        let mcp = company.add("editor --group developers").await;
        Self { editor: Visitor::sign_in(&company.stack, "editor").await, company, endpoint, mcp }
    }

    /// Gives what the app is asked, and the address to which it would send the browser back.
    async fn begin(&self) -> (HashMap<String, String>, String) {
        let sent = self.editor.post(&format!("{PATH}/connect"), &[("upstream", "app")]).await;
        let asked = pairs(Url::parse(sent.headers["location"].to_str().unwrap()).unwrap().query().unwrap());
        let path = asked["redirect_uri"].strip_prefix(&self.company.stack.url()).unwrap();
        let callback = format!("{path}?state={}&code=the-code", asked["state"]);
        (asked, callback)
    }

    async fn connect(&self, seconds: f64) {
        self.endpoint.on("/token", tokens(1, seconds));
        assert_eq!(self.editor.get(&self.begin().await.1).await.status, 303);
    }

    /// The refresh token of each refresh so far.
    fn refreshes(&self) -> Vec<String> {
        self.endpoint.requests().iter().filter_map(|seen| pairs(&seen.body).remove("refresh_token")).collect()
    }

    /// The access token of each request to the app so far.
    fn sent(&self) -> Vec<String> {
        let requests = self.company.app.requests();
        requests.iter().map(|seen| seen.header("authorization").unwrap().replace("Bearer access-token-", "")).collect()
    }

    async fn draft(&self) -> Answer {
        self.mcp.call("draft", json!({})).await
    }
}

async fn a_code_counts_once_and_only_in_the_session_that_asked(topology: Topology) {
    let setup = Setup::start(topology).await;
    let Setup { company, endpoint, editor, mcp } = &setup;
    let (stack, other_mcp) = (&company.stack, company.add("other --group developers").await);
    let other = Visitor::sign_in(stack, "other").await;
    let refusal = setup.draft().await.expect("no_identity");
    let link = refusal.json["result"]["_meta"]["toolgate/connectUrl"].as_str().unwrap();
    assert!(refusal.text().contains(link));
    assert!(other.page(link.strip_prefix(&stack.url()).unwrap()).await.contains("This link was made for"));

    endpoint.on("/token", tokens(1, 3600.0));
    let (asked, callback) = setup.begin().await;
    assert_eq!([&asked["client_id"], &asked["scope"], &asked["code_challenge_method"]], ["gate", "read write", "S256"]);
    for stranger in [other, Visitor::sign_in(stack, "editor").await] {
        assert_eq!(stranger.get(&callback).await.status, 409);
    }
    assert!(endpoint.requests().is_empty());
    assert_eq!([editor.get(&callback).await.status, editor.get(&callback).await.status], [303, 409]);
    let (request, form) = (endpoint.last(), pairs(&endpoint.last().body));
    assert_eq!(BASE64_URL_SAFE_NO_PAD.encode(sha256(form["code_verifier"].as_bytes())), asked["code_challenge"]);
    assert_eq!(
        request.header("authorization").unwrap(),
        format!("Basic {}", BASE64_STANDARD.encode("gate:the-secret"))
    );
    mcp.expect("draft", "ok").await;
    other_mcp.expect("draft", "no_identity").await;

    let denied = editor.get(&format!("{}&error=access_denied", setup.begin().await.1)).await;
    assert!(denied.status == 409 && denied.body.contains("access_denied") && denied.body.contains("Try again"));
    mcp.expect("draft", "ok").await;
    let kept = format!("{}{:?}{}", stack.logs(), stack.audit("").await, editor.page(PATH).await);
    assert!(!kept.contains("-token-1") && !kept.contains("the-secret") && kept.contains("user.connect"));

    // Tokens go only to the endpoint that issued them.
    company.apply(&identity(&format!("{}/moved", endpoint.url)), "").await;
    mcp.expect("look", "no_identity").await;
    company.apply(&identity(&endpoint.url), "").await;
    mcp.expect("look", "ok").await;
    editor.submit(PATH, &[("upstream", "app"), ("remove", "true")]).await;
    mcp.expect("look", "no_identity").await;
}

async fn one_refresh_serves_every_call_on_every_replica(topology: Topology) {
    let setup = Setup::start(topology).await;
    setup.connect(SPENT).await;
    setup.endpoint.on("/token", tokens(2, 3600.0).held());
    let scim = Scim::new(&setup.company.stack, "").await;
    let calls = join_all(setup.mcp.0.iter().cycle().take(20).map(|mcp| mcp.call("draft", json!({}))));
    let release = async {
        setup.endpoint.until_seen(2).await;
        // Under another name its result could not be stored, so a rename has to come again later.
        let path = format!("PUT /Users/{}", scim.find("Users", "userName pr").await[0]);
        scim.expect(503, &path, json!({ "userName": "renamed" })).await;
        // A call on each replica after the others were sent gives those time to arrive.
        setup.mcp.expect("describe_capabilities", "ok").await;
        setup.endpoint.release();
    };
    let (answers, ()) = tokio::join!(calls, release);
    assert_eq!(answers.iter().map(Answer::outcome).collect::<Vec<_>>(), ["ok"; 20]);
    assert_eq!(setup.refreshes(), ["refresh-token-1"]);
    assert_eq!(setup.sent(), ["2"; 20]);
}

async fn a_failed_refresh_says_why_and_loses_nothing(topology: Topology) {
    let setup = Setup::start(topology).await;
    setup.connect(SPENT).await;
    let refusal = |error| Reply::json(400, json!({ "error": error, "error_description": "refresh-token-1 is bad" }));
    for (reply, outcome, words) in [
        (Reply::Reset, "upstream_failed", "could not be reached"),
        (Reply::json(503, json!({})), "upstream_failed", "answered HTTP 503"),
        (Reply::new(200, &[], "<html>"), "upstream_failed", "no usable token"),
        (refusal("invalid_client"), "upstream_failed", "answered invalid_client"),
        (refusal("invalid_grant"), "no_identity", "invalid_grant"),
    ] {
        setup.endpoint.on("/token", reply);
        let answer = setup.draft().await.expect(outcome);
        assert!(answer.text().contains(words) && answer.text().contains(PATH), "{}", answer.text());
        assert!(!answer.body.contains("refresh-token"));
    }
    assert!(setup.sent().is_empty() && setup.editor.page(PATH).await.contains("access has ended"));

    // An app that does not rotate sends no refresh token, and the stored one serves again.
    setup.endpoint.on("/token", Reply::json(200, json!({ "access_token": "access-token-2", "expires_in": "0.001" })));
    setup.draft().await.expect("ok");
    setup.endpoint.on("/token", tokens(3, 3600.0));
    setup.draft().await.expect("ok");
    assert_eq!((setup.refreshes(), setup.sent()), (vec!["refresh-token-1".into(); 7], vec!["2".into(), "3".into()]));
    assert!(setup.editor.page(PATH).await.contains(">connected<"));
}

async fn after_a_401_a_read_is_repeated_and_a_change_is_not(topology: Topology) {
    let setup = Setup::start(topology).await;
    setup.connect(3600.0).await;
    setup.company.app.on("/pages", Reply::json(401, json!({})));
    setup.endpoint.on("/token", tokens(2, 3600.0));
    assert!(setup.draft().await.expect("upstream_refused").text().contains("never sent twice"));
    assert_eq!(setup.sent(), ["1"]);

    setup.endpoint.on("/token", tokens(3, 3600.0));
    setup.mcp.call("look", json!({})).await.expect("upstream_refused");
    assert_eq!(setup.sent(), ["1", "2", "3"]);
    assert_eq!(setup.refreshes(), ["refresh-token-1", "refresh-token-2"]);

    // A change that was sent invites no client to repeat it.
    setup.endpoint.on("/token", Reply::json(400, json!({ "error": "invalid_grant" })));
    let before = setup.sent().len();
    call_eliciting(&setup.mcp, "draft", json!({}), json!({ "url": {} }), json!({})).await.expect("no_identity");
    assert_eq!(setup.sent().len(), before + 1);
}

#[tokio::test]
async fn an_mcp_server_is_called_with_the_connected_account_which_a_401_refreshes() {
    let setup = Setup::start(Topology::Embedded).await;
    let server = setup.company.apply_mcp(&identity(&setup.endpoint.url)).await;
    let sent = |method| {
        Vec::from_iter(
            server.taken(method).iter().map(|it| it.header("authorization").replace("Bearer access-token-", "")),
        )
    };
    setup.draft().await.expect("no_identity");
    setup.connect(3600.0).await;
    setup.endpoint.on("/token", tokens(2, 3600.0));
    server.on("tools/list", Scripted::Http(401, &[], ""));
    setup.mcp.call("look", json!({})).await.expect("upstream_refused");
    assert_eq!(sent("tools/list"), ["1", "2"]);

    server.mend("tools/list");
    setup.draft().await.expect("ok");
    setup.endpoint.on("/token", tokens(3, 3600.0));
    server.on("notes", Scripted::Http(401, &[], ""));
    assert!(setup.draft().await.expect("upstream_refused").text().contains("never sent twice"));
    setup.endpoint.on("/token", tokens(4, 3600.0));
    setup.mcp.call("look", json!({})).await.expect("upstream_refused");
    assert_eq!(sent("tools/call"), ["2", "2", "3", "4"]);
}

async fn a_client_that_opens_links_is_asked_and_its_call_goes_on(topology: Topology) {
    let setup = Setup::start(topology).await;
    let call = async |params: Value| call_eliciting(&setup.mcp, "draft", json!({}), json!({ "url": {} }), params).await;
    let answered = |action| json!({ "inputResponses": { "approval": { "action": action } } });
    let asked = call(json!({})).await.json["result"]["inputRequests"]["approval"]["params"].take();
    let declined = call(answered("decline")).await.expect("no_identity");
    assert_eq!(
        (&asked["mode"], &asked["url"]),
        (&json!("url"), &declined.json["result"]["_meta"]["toolgate/connectUrl"])
    );

    let (retry, ()) = tokio::join!(call(answered("accept")), setup.connect(3600.0));
    retry.expect("ok");
    assert_eq!(setup.sent(), ["1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_rotated_token_outlasts_a_slow_endpoint_and_a_registry_that_is_down() {
    let mut setup = Setup::start(Topology::Separate).await;
    setup.connect(SPENT).await;
    setup.endpoint.on("/token", tokens(2, 3600.0).held());
    assert!(setup.draft().await.expect("upstream_failed").text().contains("has not answered in time"));

    setup.company.stack.process(Service::Registry).kill();
    setup.endpoint.release();
    setup.company.stack.process(Service::Registry).restart().await;
    for mcp in &setup.mcp.0 {
        eventually("a call works", async || (mcp.call("look", json!({})).await.outcome() == "ok").then_some(())).await;
    }
    assert_eq!((setup.refreshes(), setup.sent()), (vec!["refresh-token-1".into()], vec!["2".into(); 2]));
}
