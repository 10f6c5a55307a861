//! What a card and a preview show of the object, and that a release is bound to it.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Barrier;
use tonic::Code;
use toolgate_proto::{ActionStatus, CallToolRequest, Decision, Reason, gating_service_server::GatingService};

use super::{Office, message_of, words_on};
use crate::{
    console::Visitor,
    harness::{Reply, Service, Stack, Topology, as_holder_of, on_every_topology},
};

on_every_topology!(
    of_two_releases_on_one_object_the_second_sees_the_first,
    a_card_shows_the_object_and_nothing_is_sent_if_a_pinned_field_differs,
    a_confirmation_is_bound_to_its_latest_preview,
);

async fn a_card_shows_the_object_and_nothing_is_sent_if_a_pinned_field_differs(topology: Topology) {
    let office = Office::start(topology).await;
    let (requester, visitor) = (office.person("requester").await, Visitor::sign_in(&office.stack, "requester").await);
    let edit = json!({ "id": "1", "title": "Prices", "private": false, "body": "one\n2\nthree" });
    let id = office.park("edit", edit.clone()).await;
    let card = requester.card(&id).await;
    let changes = json!([
        { "field": "body", "before": "one\ntwo\nthree", "after": "one\n2\nthree", "diff": " one\n-two\n+2\n three" },
        { "field": "private", "before": true, "after": false },
    ]);
    let link = "https://cms.example.com/pages/1";
    assert_eq!(
        json!(card.target),
        json!({ "name": "Prices", "link": link, "fields": { "status": "draft" }, "changes": changes })
    );
    let page = visitor.page(&office.link(&id)).await;
    for words in
        ["Prices", "private: true → false", "-two\n+2", "Change a page.", &format!("PATCH {}/edits/1", office.app.url)]
    {
        assert!(words_on(&page).contains(words), "{words} in {}", words_on(&page));
    }
    assert!(page.contains(&format!(r#"href="{link}""#)));

    // The name, a shown field, a pinned one, and one that the request sets.
    for (field, value) in
        [("title", json!("Old")), ("status", json!("live")), ("revision", json!(2)), ("body", json!(""))]
    {
        office.set_page(json!({}));
        let id = office.park("edit", edit.clone()).await;
        office.set_page(json!({ field: value }));
        let refused = requester.approve(&id).await;
        assert_eq!((refused.status(), refused.reason()), (ActionStatus::Refused, Reason::Changed));
        assert!(message_of(&refused).contains(&format!("differs in `{field}`.")), "{}", message_of(&refused));
        office.set_page(json!({}));
        assert_eq!(requester.try_deciding(&card, Decision::Approve).await.unwrap().status(), ActionStatus::Refused);
        office.mcp.call("edit", edit.clone()).await.expect("changed");
    }
    assert_eq!(office.sent(), [""; 0]);

    let id = office.park("edit", edit).await;
    office.set_page(json!({ "views": 2 }));
    assert_eq!(requester.approve(&id).await.status(), ActionStatus::Approved);
    assert_eq!(office.sent().len(), 1);
    let recorded = format!("{}{:?}", office.stack.logs(), office.stack.audit("").await);
    assert!(["Prices", "three", "cms.example.com"].iter().all(|shown| !recorded.contains(shown)), "{recorded}");
}

async fn a_confirmation_is_bound_to_its_latest_preview(topology: Topology) {
    let office = Office::start(topology).await;
    office.app.on("/edits/1", Reply::json(200, json!({ "dryRun": true })));
    let (edit, confirmed) =
        (json!({ "id": "1", "private": false }), json!({ "id": "1", "private": false, "confirm": true }));
    for tool in ["local", "route"] {
        office.set_page(json!({}));
        let preview = office.mcp.call(tool, edit.clone()).await.value();
        assert_eq!(preview["target"]["changes"], json!([{ "field": "private", "before": true, "after": false }]));
        assert_eq!(
            [&preview["description"], &preview["app"], &preview["request"]["method"]],
            ["Change a page.", "app", "PATCH"]
        );
        let before = office.sent();
        office.set_page(json!({ "revision": 2 }));
        assert!(office.mcp.call(tool, confirmed.clone()).await.expect("changed").text().contains("`revision`"));
        office.set_page(json!({}));
        office.mcp.call(tool, confirmed.clone()).await.expect("not_previewed");
        assert_eq!(office.sent(), before, "{tool}");

        office.mcp.call(tool, edit.clone()).await.expect("ok");
        office.set_page(json!({ "revision": 3 }));
        office.mcp.call(tool, edit.clone()).await.expect("ok");
        office.mcp.call(tool, confirmed.clone()).await.expect("ok");
        office.mcp.call(tool, confirmed.clone()).await.expect("not_previewed");
    }
}

#[tokio::test]
async fn a_target_that_cannot_be_read_parks_nothing_and_says_why() {
    let office = Office::start(Topology::Embedded).await;
    let huge = json!({ "title": "x".repeat(9 << 20) });
    for (reply, reason, words) in [
        (Reply::json(404, json!({ "message": "planted" })), "upstream_refused", "no such thing"),
        (Reply::json(403, json!({ "message": "planted" })), "upstream_refused", "403"),
        (Reply::json(500, json!({ "message": "planted" })), "upstream_failed", "500"),
        (Reply::new(302, &[("location", "/planted")], ""), "upstream_failed", "302"),
        (Reply::new(200, &[], "<html>planted</html>"), "upstream_failed", "not a JSON object"),
        (Reply::json(200, json!(["planted"])), "upstream_failed", "not a JSON object"),
        (Reply::json(200, huge), "upstream_failed", "8 MiB"),
        (Reply::json(200, json!({ "status": "x".repeat(600 << 10) })), "upstream_failed", "512 KiB"),
        (Reply::Held, "upstream_failed", "2 s"),
    ] {
        office.app.on("/pages/1", reply);
        let answer = office.mcp.call("edit", json!({ "id": "1" })).await.expect(reason);
        assert!(answer.text().contains(words) && !answer.text().contains("planted"), "{}", answer.text());
    }
    let requester = office.person("requester").await;
    assert_eq!((requester.waiting().await, office.sent()), (vec![], vec![]));

    // An app that fails for a moment says nothing against the call.
    office.set_page(json!({}));
    let card = requester.card(&office.park("edit", json!({ "id": "1" })).await).await;
    office.app.on("/pages/1", Reply::json(503, json!({})));
    assert_eq!(requester.try_deciding(&card, Decision::Approve).await.unwrap_err().code(), Code::Unavailable);
    office.app.on("/pages/1", Reply::json(404, json!({})));
    assert!(message_of(&requester.approve(&card.id).await).contains("no longer exists"));
}

#[tokio::test]
async fn absence_is_shown_and_pinned() {
    let office = Office::start(Topology::Embedded).await;
    let requester = office.person("requester").await;
    office.app.on_every_path(Reply::json(404, json!({})));
    let [first, second] = [
        office.park("upsert", json!({ "id": "1x", "title": "New" })).await,
        office.park("upsert", json!({ "id": "2" })).await,
    ];
    let changes = json!([{ "field": "title", "before": null, "after": "New" }]);
    assert_eq!(
        json!(requester.card(&first).await.target),
        json!({ "name": "/pages/1x", "link": null, "fields": {}, "changes": changes, "new": true })
    );
    office.app.on("/pages/1x", Reply::json(200, json!({})));
    assert!(message_of(&requester.approve(&first).await).contains("it exists now"));
    office.app.on("/edits/2", Reply::json(201, json!({})));
    assert_eq!(requester.approve(&second).await.status(), ActionStatus::Approved);
}

#[tokio::test]
async fn the_apps_text_stays_text_and_its_secrets_stay_hidden() {
    let office = Office::start(Topology::Embedded).await;
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let title = format!("<script>alert(1)</script>\u{202e} {secret}");
    office.set_page(json!({ "title": title, "url": "javascript:alert(1)", "notes": "for people only" }));
    let mut shown = Vec::new();
    // A right guess at a hidden value looks like a wrong one.
    for guess in ["the-old-password", "another-password"] {
        let edit = json!({ "id": "1", "password": guess, "notes": "for people only" });
        let mut preview = office.mcp.call("local", edit).await.value();
        let changes = preview["target"]["changes"].as_array_mut().unwrap();
        shown.push(changes.iter_mut().map(|change| change["before"].take()).collect::<Value>());
        assert!(!preview["target"].to_string().contains(&secret), "{preview}");
    }
    assert_eq!(shown, vec![json!(["[hidden by toolgate]", "[hidden by toolgate]"]); 2]);

    let id = office.park("edit", json!({ "id": "1", "password": "new", "notes": "" })).await;
    let page = Visitor::sign_in(&office.stack, "requester").await.page(&office.link(&id)).await;
    assert!(page.contains("&lt;script&gt;") && page.contains("U+202E") && page.contains("for people only"), "{page}");
    for hidden in ["<script>", "javascript:", &secret, "the-old-password"] {
        assert!(!page.contains(hidden), "{hidden} in {page}");
    }
}

#[tokio::test]
async fn a_request_sends_its_targets_field_and_etag() {
    let office = Office::start(Topology::Embedded).await;
    office.set_page(json!({ "revision": 9007199254740993_u64 }));
    office.mcp.call("save", json!({ "id": "1" })).await.expect("ok");
    let sent = office.app.last();
    assert_eq!((sent.header("if-match"), sent.body.as_str()), (Some("\"v1\""), r#"{"at":9007199254740993}"#));
    office.mcp.call("save", json!({ "id": "1", "target.revision": 7 })).await.expect("invalid_arguments");
}

#[tokio::test]
async fn a_route_tools_card_has_its_dry_run() {
    let office = Office::start(Topology::Embedded).await;
    let token = office.stack.token("--user admin --scope full --surface assistant").await.secret;
    let gating = office.stack.grpc(Service::Gating).await;
    let park = async || {
        let call =
            CallToolRequest { name: "route".into(), arguments_json: r#"{"id":"1"}"#.into(), ..Default::default() };
        gating.call_tool(as_holder_of(&token, call)).await.unwrap().into_inner().action_id
    };
    office.app.on("/edits/1", Reply::json(422, json!({})));
    assert_eq!(office.logged(&park().await).await["status"], "errored");

    office.app.on("/edits/1", Reply::json(200, json!({ "dryRun": true, "wouldChange": 3 })));
    let id = park().await;
    let cards = office.api("actions?status=pending", None).await.json["actions"].take();
    assert_eq!(
        json!([cards.as_array().unwrap().len(), cards[0]["dryRun"]["wouldChange"], cards[0]["target"]["name"]]),
        json!([1, 3, "Prices"])
    );
    assert_eq!(office.logged(office.logged(&id).await["previewId"].as_str().unwrap()).await["status"], "previewed");
    assert!(office.sent().iter().all(|sent| sent.ends_with(r#"{"confirm":false}"#)));

    office.set_page(json!({ "revision": 2 }));
    let decision = json!({ "approvalToken": cards[0]["approvalToken"] });
    let refused = office.api(&format!("actions/{id}/approve"), Some(decision)).await;
    assert_eq!((refused.status, &refused.json["error"]["reason"], office.sent().len()), (409, &json!("changed"), 2));
}

#[tokio::test]
async fn a_value_that_the_request_takes_from_its_target_is_shown_as_the_target_is() {
    let office = Office::start(Topology::Embedded).await;
    let preview = office.mcp.call("round_trip", json!({ "id": "1", "title": "New" })).await.value();
    assert!(!preview.to_string().contains("production") && !preview.to_string().contains("three"), "{preview}");
    let changes = preview["target"]["changes"].as_array().unwrap();
    assert_eq!(changes.iter().map(|change| &change["field"]).collect::<Vec<_>>(), ["title", "was"]);
    office.mcp.call("round_trip", json!({ "id": "1", "title": "New", "confirm": true })).await.expect("ok");
    let body = json!({ "title": "New", "body": "one\ntwo\nthree", "was": "production", "status": "draft" });
    assert_eq!(office.sent(), [format!("PUT /edits/1?site=production {body}")]);
}

#[tokio::test]
async fn an_object_that_lacks_its_pins_is_compared_whole() {
    let office = Office::start(Topology::Embedded).await;
    let requester = office.person("requester").await;
    let id = office.park("misspelt", json!({ "id": "1" })).await;
    assert_eq!(requester.approve(&id).await.status(), ActionStatus::Approved);
    for tool in ["misspelt", "misshown"] {
        let id = office.park(tool, json!({ "id": "1", "title": "New" })).await;
        office.set_page(json!({ "body": tool }));
        assert!(message_of(&requester.approve(&id).await).contains("lacks a field that the target names"));
    }
    assert_eq!(office.sent().len(), 1);
}

async fn of_two_releases_on_one_object_the_second_sees_the_first(topology: Topology) {
    let office = Office::start(topology).await;
    let (requester, barrier) = (office.person("requester").await, Arc::new(Barrier::new(2)));
    let first = office.park("edit", json!({ "id": "1", "title": "One" })).await;
    office.mcp.call("local", json!({ "id": "1", "title": "Two" })).await.expect("ok");
    office.app.on("/edits/1", Reply::Between(barrier.clone()));
    let second = async {
        barrier.wait().await;
        let confirming = office.mcp.call("local", json!({ "id": "1", "title": "Two", "confirm": true }));
        let finish_first = async {
            // By the end of this call, a confirmation that had not waited would have read the target.
            office.mcp.call("edit", json!({ "id": "1", "title": "Three" })).await;
            office.set_page(json!({ "title": "One" }));
            barrier.wait().await;
        };
        tokio::join!(confirming, finish_first).0
    };
    let (first, second) = tokio::join!(requester.approve(&first), second);
    second.expect("changed");
    assert_eq!((first.status(), office.sent().len()), (ActionStatus::Approved, 1));
}

#[tokio::test]
async fn an_apply_that_pins_or_asks_less_switches_the_tool_off() {
    let stack = Stack::start(Topology::Embedded).await;
    let tool = "description: d, effect: write, request: { method: POST, path: /a }";
    let head = "workspace: w\nupstreams: { app: { url: 'https://app.example', identity: { type: credential } } }";
    let apply = async |keys: &str| stack.apply(&format!("{head}\ntools: {{ t: {{ {tool}, {keys} }} }}")).await;
    for (keys, stays_on) in [
        ("ask: [{ because: Why }, { when: user.admin }], target: { get: /a, name: n, show: [v], pin: [w] }", true),
        ("ask: [{ when: user.admin }], target: { get: /a, pin: [v] }", false),
        ("ask: [{}], target: { get: /a, pin: [w] }", false),
        ("ask: [{}], target: { get: /b, pin: [v] }", false),
        ("ask: [{}], target: { get: /a, pin: [v], parent: true }", false),
        ("ask: [{}]", false),
    ] {
        apply("ask: [{}], target: { get: /a, pin: [v] }").await;
        stack.operate("tool enable t").await;
        apply(keys).await;
        let tools = stack.operate("tool list --json").await.json_lines();
        let listed = tools.iter().find(|it| it["name"] == "t").unwrap();
        assert_eq!(listed["enabled"] == true, stays_on, "{keys}");
    }
}

#[tokio::test]
async fn a_second_confirmation_does_not_blame_the_object_for_what_the_first_did() {
    let (office, barrier) = (Office::start(Topology::Embedded).await, Arc::new(Barrier::new(2)));
    office.mcp.call("local", json!({ "id": "1", "title": "One" })).await.expect("ok");
    office.app.on("/edits/1", Reply::Between(barrier.clone()));
    let confirm = || office.mcp.call("local", json!({ "id": "1", "title": "One", "confirm": true }));
    let (answers, _) = tokio::join!(futures::future::join_all([(); 5].map(|()| confirm())), async {
        barrier.wait().await;
        office.set_page(json!({ "title": "One" }));
        barrier.wait().await
    });
    let refused = answers.iter().filter(|it| it.json["result"]["_meta"]["toolgate/reason"] == "not_previewed");
    assert_eq!((refused.count(), office.sent().len()), (4, 1));
}
