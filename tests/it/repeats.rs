//! Repeating a parked call: its ending is given once, and never in place of a call that should be sent anew.

use futures::future::join_all;
use serde_json::{Value, json};
use toolgate_proto::{self as pb, Surface, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::{
    console::Visitor,
    harness::{Answer, Fixture, Mcp, Reply, Service, Topology, as_holder_of, http, on_every_topology},
};

on_every_topology!(
    a_result_is_given_once_and_then_the_call_parks_anew,
    of_many_repeats_at_once_one_gets_the_result,
    a_later_change_to_the_object_outdates_the_result,
    other_calls_leave_the_result_to_be_collected,
    a_repeat_that_waited_has_had_the_result,
    a_failure_or_an_unknown_outcome_is_told_once,
);

const TOOLS: &str = "
limits: { calls_per_minute: 1000 }
tools:
  set:
    description: Change a repository.
    effect: publish
    confirm: human
    input: &input { properties: { name: { type: string }, value: { type: integer } }, required: [name] }
    request: &request { method: PATCH, path: '/repos/{name}', body: { value: $value } }
  write: { description: A., effect: write, input: *input, request: { method: POST, path: '/repos/{name}/', body: { value: $value } } }
  local: { description: A., effect: publish, confirm: local, input: *input, request: *request }
  route: { description: A., effect: publish, confirm: route, input: *input, request: *request }
  get: { description: A., effect: read, input: *input, request: { method: GET, path: '/repos/{name}', query: { value: $value } } }
  pay:
    description: Make a payment.
    effect: publish
    confirm: human
    input: *input
    request: { method: POST, path: '/accounts/{name}/payments', body: { value: $value } }
";

/// An administrator with a client and a browser. With separate services, they reach different replicas.
struct Person {
    fixture: Fixture,
    token: String,
    mcp: Mcp,
    browser: Visitor,
}

impl Person {
    async fn start(topology: Topology) -> Self {
        let mut fixture = Fixture::start(topology, TOOLS).await;
        if topology == Topology::Separate {
            fixture.stack.add_replicas(&[Service::Gating, Service::Gateway]).await;
        }
        let token = fixture.stack.add_admin().await.secret;
        let mcp = Mcp::new(fixture.stack.urls().last().unwrap(), &token);
        Self { browser: Visitor::sign_in(&fixture.stack, "admin").await, fixture, token, mcp }
    }

    async fn park(&self, tool: &str, arguments: &Value) -> Value {
        let parked = self.mcp.call(tool, arguments.clone()).await.value();
        assert_eq!(parked["status"], "awaiting_user_approval", "{tool} {arguments}: {parked}");
        parked
    }

    async fn run(&self, tool: &str, arguments: &Value) {
        self.browser.decide(&link(&self.park(tool, arguments).await), "approve").await;
    }
}

pub fn link(parked: &Value) -> String {
    url::Url::parse(parked["approvalUrl"].as_str().unwrap()).unwrap()[url::Position::BeforePath..].into()
}

fn ran_at(answer: &Answer) -> Option<&str> {
    answer.json["result"]["_meta"]["toolgate/ranAt"].as_str()
}

fn repo(name: &str, value: u8) -> Value {
    json!({ "name": name, "value": value })
}

async fn a_result_is_given_once_and_then_the_call_parks_anew(topology: Topology) {
    let (person, call) = (Person::start(topology).await, repo("a", 1));
    let first = person.park("set", &call).await;
    assert_eq!(first.get("lastRanAt"), None);
    assert!(!person.browser.page(&link(&first)).await.contains("An equal call"));
    person.browser.decide(&link(&first), "approve").await;

    let result = person.mcp.call("set", call.clone()).await.expect("ok");
    let (time, note) = (ran_at(&result).unwrap(), result.json["result"]["content"][1]["text"].as_str().unwrap());
    assert_eq!(result.text(), r#"{"ok":true}"#);
    assert!(note.contains(&format!("ran earlier, at {time}. Nothing was sent now")), "{note}");

    let second = person.park("set", &call).await;
    assert_ne!(second["actionId"], first["actionId"]);
    assert_eq!((&second["lastRanAt"], &person.park("set", &call).await), (&json!(time), &second));
    assert!(second["instruction"].as_str().unwrap().contains(&format!("An equal call last ran at {time}")));
    let page = person.browser.page(&link(&second)).await;
    assert!(page.contains("An equal call last ran") && page.contains(time), "{page}");

    let Fixture { stack, app, .. } = &person.fixture;
    let assistant = stack.operator().await.token("admin", Surface::Assistant).await;
    let pending = http().get(format!("{}/api/ai/assistant/actions?status=pending", stack.url()));
    let card = Answer::to(pending.bearer_auth(&assistant.secret)).await.json["actions"][0].take();
    assert!(card["lastRanAt"].as_str().unwrap().starts_with(time.trim_end_matches('Z')), "{card}");
    assert_eq!(card["lastRunStatus"], "approved");

    let other_token = stack.mcp(&stack.token("--user admin --scope full").await);
    assert_eq!(other_token.call("set", call.clone()).await.value()["lastRanAt"], time);
    assert_eq!(person.fixture.mcp.call("set", call).await.value().get("lastRanAt"), None, "another user");
    assert_eq!(person.park("set", &repo("a", 2)).await.get("lastRanAt"), None);
    assert_eq!(app.requests().len(), 1);
}

async fn of_many_repeats_at_once_one_gets_the_result(topology: Topology) {
    let (person, call) = (Person::start(topology).await, repo("a", 1));
    person.run("set", &call).await;
    let clients: Vec<_> = person.fixture.stack.urls().iter().map(|url| Mcp::new(url, &person.token)).collect();
    let answers = join_all(clients.iter().cycle().take(12).map(|client| client.call("set", call.clone()))).await;
    let (results, others): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| ran_at(answer).is_some());
    assert_eq!(results.len(), 1);
    let parked = person.park("set", &call).await;
    assert!(others.into_iter().all(|answer| answer.value()["actionId"] == parked["actionId"]));
    assert_eq!(person.fixture.app.requests().len(), 1);
}

async fn a_later_change_to_the_object_outdates_the_result(topology: Topology) {
    let person = Person::start(topology).await;
    let stack = &person.fixture.stack;
    let other_token = stack.mcp(&stack.token("--user admin --scope full").await);
    for way in ["approved", "write", "local", "chat"] {
        person.run("set", &repo(way, 1)).await;
        let mut later = repo(way, 2);
        match way {
            "approved" => person.run("set", &later).await,
            "write" => _ = other_token.call("write", repo("WRITE", 2)).await.expect("ok"),
            "local" => {
                person.mcp.call("local", later.clone()).await.expect("ok");
                later["confirm"] = true.into();
                person.mcp.call("local", later).await.expect("ok");
            }
            _ => {
                let assistant = stack.operator().await.token("admin", Surface::Assistant).await;
                let call =
                    pb::CallToolRequest { name: "set".into(), arguments_json: later.to_string(), ..Default::default() };
                let parked = stack.grpc(Service::Gating).await.call_tool(as_holder_of(&assistant.secret, call)).await;
                let page = format!("/console/approvals/{}", parked.unwrap().into_inner().action_id);
                person.browser.decide(&page, "approve").await;
            }
        }
        assert!(person.park("set", &repo(way, 1)).await["lastRanAt"].is_string(), "{way}");
    }
    assert_eq!(person.fixture.app.requests().len(), 8);
    assert!(ran_at(&person.mcp.call("set", repo("approved", 2)).await).is_some(), "the last change is not outdated");
}

async fn other_calls_leave_the_result_to_be_collected(topology: Topology) {
    let person = Person::start(topology).await;
    person.fixture.app.on("/repos/a", Reply::json(200, json!({ "dryRun": true })));
    person.mcp.call("write", repo("a", 0)).await.expect("ok");
    for (tool, value) in [("set", 1), ("pay", 1), ("pay", 2)] {
        person.run(tool, &repo("a", value)).await;
    }
    for (tool, name) in [("get", "a"), ("local", "a"), ("route", "a"), ("set", "a"), ("write", "b")] {
        person.mcp.call(tool, repo(name, 2)).await.expect("ok");
    }
    person.fixture.mcp.call("write", repo("a", 2)).await.expect("ok");
    for (tool, value) in [("set", 1), ("pay", 1), ("pay", 2)] {
        let answer = person.mcp.call(tool, repo("a", value)).await;
        assert!(ran_at(&answer).is_some(), "{tool}: {answer:?}");
    }
}

async fn a_repeat_that_waited_has_had_the_result(topology: Topology) {
    let (person, call) = (Person::start(topology).await, repo("a", 1));
    let page = link(&person.park("set", &call).await);
    let (name, arguments_json) = ("set".into(), call.to_string());
    let repeat = pb::CallToolRequest { name, arguments_json, decision_wait_ms: 50_000, ..Default::default() };
    let gating = person.fixture.stack.grpc(Service::Gating).await;
    let (waited, _) =
        tokio::join!(gating.call_tool(as_holder_of(&person.token, repeat)), person.browser.decide(&page, "approve"));
    assert!(matches!(waited.unwrap().into_inner().outcome, Some(Outcome::Result(_))));
    assert!(person.park("set", &call).await["lastRanAt"].is_string());
}

async fn a_failure_or_an_unknown_outcome_is_told_once(topology: Topology) {
    let person = Person::start(topology).await;
    for (name, reply, outcome, words) in [
        ("a", Reply::json(409, json!({})), "upstream_refused", "and failed"),
        ("b", Reply::Reset, "outcome_unknown", "may have run"),
    ] {
        person.fixture.app.on(&format!("/repos/{name}"), reply);
        person.run("set", &repo(name, 1)).await;
        let told = person.mcp.call("set", repo(name, 1)).await.expect(outcome);
        assert!(ran_at(&told).is_some() && told.text().contains("Nothing was sent now"), "{told:?}");
        let parked = person.park("set", &repo(name, 1)).await;
        assert!(parked["instruction"].as_str().unwrap().contains(words), "{parked}");
        assert!(person.browser.page(&link(&parked)).await.contains(words));
    }
    person.browser.decide(&link(&person.park("set", &repo("c", 1)).await), "skip").await;
    assert_eq!(ran_at(&person.mcp.call("set", repo("c", 1)).await), None);
    assert_eq!(person.park("set", &repo("c", 1)).await.get("lastRanAt"), None, "a skipped call never ran");
}
