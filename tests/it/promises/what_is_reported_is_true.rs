//! Promise 9: no success for what was not done, and no data altered or left out without saying so.

use serde_json::{Value, json};
use toolgate_proto::{self as pb, gating_service_server::GatingService};

use crate::{
    console::Visitor,
    harness::{Fixture, Mcp, Reply, Service, Topology, as_holder_of, on_every_topology},
    repeats::link,
};

on_every_topology!(
    a_denied_mutation_is_a_failure_in_the_answer_the_card_and_the_log,
    a_2xx_is_judged_by_its_body,
    a_change_to_several_items_says_how_many_failed,
    an_approved_call_keeps_the_outcome_of_each_item,
    an_answer_with_no_body_says_what_it_means,
    following_the_next_call_gives_every_row_once,
);

const TOOLS: &str = "
limits: { calls_per_minute: 100000, answer_bytes: 10000 }
tools:
  read: { description: A., effect: read, request: { method: GET, path: /it } }
  keeps: { description: A., effect: read, request: { method: GET, path: /it }, result: { keep: [id] } }
  write: { description: A., effect: write, request: &post { method: POST, path: /it } }
  ids: { description: A., effect: write, request: *post, result: { keep: [id] } }
  human: { description: A., effect: publish, confirm: human, request: *post }
  judged: { description: A., effect: write, request: *post, result: { failed_when: \"response.state != 'done'\" } }
  rows:
    description: A.
    effect: read
    input: { properties: { 'page[number]': { type: integer }, team: { type: integer } } }
    request: { method: GET, path: /rows, query: { page: '$page[number]', team: $team } }
    result: { total: X-Total-Count, next: Link }
";

async fn a_denied_mutation_is_a_failure_in_the_answer_the_card_and_the_log(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let Fixture { stack, app, mcp, .. } = &fixture;
    app.on("/it", Reply::json(200, json!({ "data": null, "errors": [{ "message": "denied" }] })));
    let parked = mcp.call("human", json!({})).await.value();
    let card = Visitor::sign_in(stack, "editor").await.decide(&link(&parked), "approve").await;
    assert!(card.contains("denied") && !card.contains("Approved and done"), "{card}");
    assert!(mcp.call("human", json!({})).await.expect("upstream_failed").text().contains("denied"));
    assert_eq!(fixture.trail().await[0], "human errored upstream_failed");

    let person = Visitor::sign_in(stack, "editor").await;
    let partly = Reply::json(200, json!({ "data": { "a": 1 }, "errors": [{}] }));
    for (reply, note) in [(partly, "part of this call failed"), (Reply::new(202, &[], ""), "only accepted")] {
        app.on("/it", reply);
        let card = person.decide(&link(&mcp.call("human", json!({})).await.value()), "approve").await;
        assert!(card.contains(note) && !card.contains("Approved and done"), "{card}");
        mcp.call("human", json!({})).await.expect("ok");
    }
}

async fn a_2xx_is_judged_by_its_body(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    for (tool, body, outcome, words) in [
        ("write", json!({ "ok": false, "error": "not_in_channel" }), "upstream_failed", "not_in_channel"),
        ("write", json!({ "success": false }), "upstream_failed", "reports a failure"),
        ("write", json!({ "data": { "a": 1, "b": null }, "errors": [{}] }), "ok", "part of this call failed"),
        ("write", json!({ "data": { "m": { "userErrors": [{}] } } }), "ok", "may report a failure"),
        ("keeps", json!({ "ok": false, "error": "no_channel" }), "ok", "no_channel"),
        ("keeps", json!({ "id": 1, "error": "the job's own" }), "ok", r#""structuredContent":{"id":1}"#),
        ("read", json!({ "success": false }), "ok", "structuredContent"),
        ("judged", json!({ "state": "rejected" }), "upstream_failed", "rejected"),
        ("judged", json!({ "state": "done", "ok": false }), "ok", "structuredContent"),
        ("judged", json!({}), "outcome_unknown", "`failed_when` cannot tell"),
    ] {
        app.on("/it", Reply::json(200, body));
        let answer = mcp.call(tool, json!({})).await.expect(outcome);
        assert!(answer.body.contains(words), "{}", answer.body);
    }
}

/// An answer for the items 1 to `count`, of which those after `done` failed.
fn outcomes(done: u32, count: u32) -> Value {
    let item = |id| match id <= done {
        true => json!({ "id": id, "ok": true, "title": format!("Page {id}") }),
        false => json!({ "id": id, "ok": false, "error": "locked, with password=hunter22" }),
    };
    json!({ "state": "done", "results": (1..=count).map(item).collect::<Value>() })
}

async fn a_change_to_several_items_says_how_many_failed(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let refused_in_part = json!({ "ok": false, "results": outcomes(1, 2)["results"] });
    for (tool, body, outcome, words, summary) in [
        ("write", outcomes(2, 3), "ok", "1 of 3 items failed, so part of this call failed", "1 of 3 items failed"),
        ("write", outcomes(999, 1000), "ok", "The items that failed: 1000 (locked", "1 of 1000 items failed"),
        ("ids", outcomes(1, 3), "ok", "2 of 3 items failed", "2 of 3 items failed"),
        ("write", outcomes(0, 2), "upstream_failed", "but 2 of 2 items failed: 1 (locked", "2 of 2 items failed"),
        ("ids", outcomes(0, 1), "upstream_failed", "but 1 of 1 item failed", "1 of 1 item failed"),
        ("judged", outcomes(0, 2), "ok", "Do not call this done", "2 of 2 items failed"),
        ("write", refused_in_part, "upstream_failed", "the others may have been done", "1 of 2 items failed"),
    ] {
        app.on("/it", Reply::json(200, body));
        let answer = mcp.call(tool, json!({})).await.expect(outcome);
        assert!(answer.body.contains(words) && !answer.body.contains("hunter22"), "{}", answer.body);
        assert!(tool != "ids" || !answer.body.contains("locked"), "{}", answer.body);
        let id = &answer.json["result"]["_meta"]["toolgate/actionId"];
        let logged = stack.audit("").await.into_iter().find(|action| action["id"] == *id).unwrap();
        assert!(logged["resultSummary"].as_str().unwrap().ends_with(summary), "{logged}");
    }
    let jobs = json!([{ "id": 1, "status": "failed" }]);
    for (tool, body) in [("write", outcomes(2, 2)), ("write", jobs), ("read", json!([{ "ok": false }]))] {
        app.on("/it", Reply::json(200, body));
        assert_eq!(mcp.call(tool, json!({})).await.expect("ok").notes(), "");
    }
}

async fn an_approved_call_keeps_the_outcome_of_each_item(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    app.on("/it", Reply::json(200, outcomes(1, 2)));
    let parked = mcp.call("human", json!({})).await.value();
    let card = Visitor::sign_in(stack, "editor").await.decide(&link(&parked), "approve").await;
    assert!(card.contains("1 of 2") && !card.contains("Approved and done"), "{card}");

    let request = pb::GetOwnActionRequest { id: parked["actionId"].as_str().unwrap().into() };
    let session = stack.session("editor").await;
    let stored = stack.grpc(Service::Gating).await.get_own_action(as_holder_of(&session, request)).await;
    let ending = stored.unwrap().into_inner().action.unwrap().ending;
    let Some(pb::own_action::Ending::Result(result)) = ending else { panic!("{ending:?}") };
    let items: Vec<_> = result.items.iter().map(|item| (&*item.name, item.failed, &*item.message)).collect();
    assert_eq!(items, [("Page 1", false, ""), ("2", true, "locked, with password=[hidden by toolgate]")]);
    assert_eq!((result.item_count, result.failed_item_count), (2, 1));
}

async fn an_answer_with_no_body_says_what_it_means(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    for (status, headers, text) in [
        (201, &[("location", "/it/7")][..], "Done (HTTP 201). What it made is at /it/7"),
        (202, &[("location", "/jobs/7")], "Its progress is at /jobs/7"),
        (202, &[], "Accepted, and not yet done"),
    ] {
        app.on("/it", Reply::new(status, headers, ""));
        let answer = mcp.call("write", json!({})).await.expect("ok");
        assert!(answer.text().contains(text) && answer.text().contains("Done") == (status == 201), "{}", answer.text());
    }
    app.on("/it", Reply::json(202, json!({ "job": 7 })));
    assert!(mcp.call("write", json!({})).await.notes().starts_with("Accepted, and not yet done"));
}

/// The ids of 250 rows, which the app gives in fixed pages of 100 that are each too long for one answer.
async fn ids_from(fixture: &Fixture, mcp: &Mcp, mut call: Value) -> Vec<u64> {
    let mut ids = Vec::new();
    while !call.is_null() {
        let arguments = call["arguments"].get("arguments").unwrap_or(&call["arguments"]);
        let page = arguments["page_number_"].as_u64().unwrap_or(1);
        let rows = (page * 100 - 100..250.min(page * 100)).map(|id| json!({ "id": id, "text": "x".repeat(250) }));
        let link = format!("</rows?page={}>; rel={}", page + 1, if page < 3 { "next" } else { "none" });
        let body = json!({ "rows": rows.collect::<Value>() }).to_string();
        fixture.app.on("/rows", Reply::new(200, &[("x-total-count", "250"), ("link", &link)], &body));

        let answer = mcp.send("tools/call", call).await;
        let sent = fixture.app.last().target;
        assert!(sent.ends_with("team=725653563933458433") && (page == 1 || sent.contains(&format!("page={page}"))));
        call = answer.json["result"]["_meta"]["toolgate/next"].clone();
        assert!(answer.notes().contains("The app counts 250") && answer.json["result"]["structuredContent"].is_null());
        assert!(call.is_null() || answer.notes().ends_with(&call["arguments"].to_string()), "{}", answer.notes());
        // A JavaScript client would round a bare number of this size.
        assert!(call.is_null() || call.to_string().contains(r#""725653563933458433""#), "{call}");
        ids.extend(answer.value()["rows"].as_array().unwrap().iter().map(|row| row["id"].as_u64().unwrap()));
    }
    ids
}

async fn following_the_next_call_gives_every_row_once(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let direct = json!({ "name": "rows", "arguments": { "team": 725_653_563_933_458_433_u64 } });
    for call in [json!({ "name": "call_read_tool", "arguments": direct }), direct.clone()] {
        assert_eq!(ids_from(&fixture, &fixture.mcp, call).await, Vec::from_iter(0..250));
    }
    fixture.mcp.call("write", json!({ "toolgate_skip": 1 })).await.expect("invalid_arguments");
    fixture.mcp.call("rows", json!({ "toolgate_skip": -1 })).await.expect("invalid_arguments");
}
