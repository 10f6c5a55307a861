//! Approving and skipping by their routes.

use futures::future::join_all;
use serde_json::json;

use super::{
    client::ApiAnswer,
    fixture::{ApiFixture, second_client, sign_in},
};
use crate::harness::{Reply, Service, Topology, eventually, on_every_topology};

on_every_topology!(
    an_approval_runs_the_exact_call_once_and_a_skip_ends_it,
    a_wrong_token_or_too_narrow_a_scope_leaves_the_action_waiting,
    a_card_has_the_words_of_the_preview_and_a_late_answer_shows_how_it_ended,
    an_unknown_name_parks_and_approving_it_is_refused,
    fifty_approvals_at_once_dispatch_once,
    what_changed_while_a_call_was_parked_refuses_it,
    the_app_refuses_what_the_persons_role_forbids,
    a_call_parked_over_mcp_is_listed_and_approved,
    a_parked_call_outlives_a_restart,
    an_expired_action_cannot_be_approved,
);

async fn an_approval_runs_the_exact_call_once_and_a_skip_ends_it(topology: Topology) {
    const ID: u64 = u64::MAX - 1;
    let setup = ApiFixture::start(topology).await;
    let (api, path) = (&setup.api, format!("/pages/{ID}/delete"));
    let answer = format!("{{\r\n  \"deleted\": {ID}\r\n}}");
    setup.fixture.app.on(&path, Reply::new(200, &[("content-type", "application/json")], &answer));
    let (first, second) = (setup.park_deletion("c", ID).await, setup.park_deletion("c", 2).await);
    assert_eq!(["title", "source", "sessionId"].map(|key| &first[key]), ["Deleting page", "assistant", "c"]);
    assert_eq!(first["arguments"], json!({ "id": ID }));
    assert_eq!(first["argumentsJson"], format!(r#"{{"id":{ID}}}"#));
    assert!(setup.dispatched().is_empty());

    let approved = api.decide("approve", &first).await;
    assert_eq!([&approved.ok()["status"], &approved.json["result"]], [&json!("approved"), &json!({ "deleted": ID })]);
    assert_eq!(api.decide("skip", &second).await.ok()["status"], "skipped");
    for (action, status) in [(&first, "approved"), (&second, "skipped")] {
        for decision in ["approve", "skip"] {
            let again = api.decide(decision, action).await;
            assert_eq!(again.refusal(), "409 already_decided");
            assert_eq!(again.json["action"]["status"], status);
        }
    }
    let transcript = api.get("sessions/c/messages").await;
    assert_eq!([0, 1].map(|index| &transcript.ok()["cards"][index]["status"]), ["approved", "skipped"]);
    let listed = api.get("sessions/c/actions").await;
    assert_eq!([1, 0].map(|index| &listed.ok()["actions"][index]["status"]), ["approved", "skipped"]);
    assert!(!listed.body.contains("approvalToken"));

    let next = api.say("c", "Is it gone?").await;
    assert_eq!(next.ending(), "success");
    assert!(next.events().iter().any(|event| event["value"]["result"]["deleted"] == ID), "{}", next.body);
    assert!(setup.prompts().contains("deleted"));
    assert_eq!(setup.dispatched(), [path]);
}

async fn a_card_has_the_words_of_the_preview_and_a_late_answer_shows_how_it_ended(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let turn = toolgate_scripted_model::Reply::call("delete_page", json!({ "id": 7 }));
    setup.model.queue(turn.and_call("publish_page", json!({ "id": 7 })));
    let finished = setup.api.say("c", "Go ahead.").await.events().pop().unwrap();
    let interrupts = &finished["outcome"]["interrupts"];
    assert_eq!(interrupts[0]["message"], "Delete page 7\nPage 7 is gone for good.\nLinks to it break.");
    assert_eq!(interrupts[1]["message"], "publish_page");
    let listed = setup.api.pending().await.remove(1);
    setup.api.resume("c", &listed, false).await.ok();
    let late = setup.api.resume("c", &listed, true).await.events().remove(1);
    assert_eq!([&late["name"], &late["value"]["status"]], ["toolgate.card", "skipped"]);
    for card in [&interrupts[0]["metadata"], &listed, &late["value"]] {
        assert_eq!(card["summary"], "Delete page 7");
        assert_eq!(card["effects"], json!(["Page 7 is gone for good.", "Links to it break."]));
    }
    assert!(setup.dispatched().is_empty());
}

async fn a_wrong_token_or_too_narrow_a_scope_leaves_the_action_waiting(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let (action, other) = (setup.park_deletion("c", 1).await, setup.park_deletion("c", 2).await);
    for token in [&json!(""), &other["approvalToken"]] {
        for decision in ["approve", "skip"] {
            let guess = json!({ "id": action["id"], "approvalToken": token });
            assert_eq!(setup.api.decide(decision, &guess).await.refusal(), "403 forbidden");
        }
    }
    let reader = sign_in(&setup.fixture.stack, "admin", "read").await;
    assert_eq!(reader.decide("approve", &action).await.refusal(), "403 forbidden");
    assert_eq!(setup.api.pending().await, [other, action]);
    assert!(setup.dispatched().is_empty());
}

async fn an_unknown_name_parks_and_approving_it_is_refused(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let action = setup.park("c", "drop_database", json!({})).await;
    let answer = setup.api.decide("approve", &action).await;
    assert_eq!(answer.refusal(), "409 unknown_tool");
    assert_eq!(answer.json["action"]["status"], "refused");
    assert!(setup.dispatched().is_empty() && setup.api.pending().await.is_empty());
}

async fn fifty_approvals_at_once_dispatch_once(topology: Topology) {
    let mut setup = ApiFixture::start(topology).await;
    let ways = [setup.api.clone(), second_client(&mut setup.fixture.stack).await];
    let action = setup.park_deletion("c", 7).await;
    let answers = join_all(ways.iter().cycle().take(50).map(|api| api.decide("approve", &action))).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(200), count(409)), (1, 49), "{answers:?}");
    assert_eq!(setup.dispatched(), ["/pages/7/delete"]);
}

async fn what_changed_while_a_call_was_parked_refuses_it(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let (api, stack) = (&setup.api, &setup.fixture.stack);
    let mut parked = Vec::new();
    for page in 0..5 {
        parked.push(setup.park_deletion("c", page).await);
    }
    stack.operate("tool disable delete_page").await;
    assert_eq!(api.decide("approve", &parked[0]).await.refusal(), "409 disabled");
    stack.operate("tool enable delete_page").await;
    assert_eq!(api.decide("approve", &parked[0]).await.status, 409);

    stack.operate("read-only on").await;
    assert_eq!(api.decide("approve", &parked[1]).await.refusal(), "409 read_only");
    stack.operate("read-only off").await;

    setup.reapply(|manifest| manifest.replace("/delete", "/purge")).await;
    stack.operate("tool enable delete_page").await;
    assert_eq!(api.decide("approve", &parked[2]).await.json["action"]["status"], "refused");

    let (asked_with_old_token, renewed) = (setup.park_deletion("c", 9).await, sign_in(stack, "admin", "full").await);
    stack.operate(&format!("token revoke {}", api.token.id)).await;
    assert_eq!(renewed.decide("approve", &asked_with_old_token).await.json["action"]["status"], "refused");

    stack.operate("user disable admin").await;
    assert_eq!(renewed.decide("approve", &parked[4]).await.refusal(), "401 unauthenticated");
    assert!(setup.dispatched().is_empty());
}

async fn the_app_refuses_what_the_persons_role_forbids(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    setup.fixture.app.on("/pages/7/delete", Reply::json(403, json!({ "message": "Your role may not delete pages." })));
    let answer = setup.api.decide("approve", &setup.park_deletion("c", 7).await).await;
    assert_eq!(["status", "reason"].map(|key| &answer.ok()[key]), ["errored", "upstream_refused"]);
    assert!(answer.json["message"].as_str().unwrap().contains("Your role may not"), "{}", answer.body);
    assert_eq!(setup.fixture.app.last().header("authorization"), Some("Bearer key-of-admin"));
    let [record] = &setup.fixture.stack.audit("--tool delete_page").await[..] else { panic!() };
    assert_eq!(["status", "approvedBy", "sessionId"].map(|key| &record[key]), ["errored", "admin", "c"]);
}

async fn a_call_parked_over_mcp_is_listed_and_approved(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let mcp = setup.fixture.stack.mcp(&setup.fixture.stack.token("--user admin --scope full").await);
    let parked = mcp.call("publish_page", json!({ "id": 7 })).await.value();
    let [action] = &setup.api.pending().await[..] else { panic!() };
    assert_eq!([&action["id"], &action["source"]], [&parked["actionId"], &json!("mcp")]);
    assert_eq!(setup.api.decide("approve", action).await.ok()["result"], json!({ "ok": true }));
    assert_eq!(mcp.call("publish_page", json!({ "id": 7 })).await.value(), json!({ "ok": true }));
    assert_eq!(setup.dispatched(), ["/pages/7/publish"]);
}

async fn a_parked_call_outlives_a_restart(topology: Topology) {
    let mut setup = ApiFixture::start(topology).await;
    let action = setup.park_deletion("c", 7).await;
    for &service in if topology == Topology::Embedded { &[Service::Gateway] } else { Service::ALL } {
        setup.fixture.stack.process(service).restart().await;
    }
    assert_eq!(setup.api.pending().await, std::slice::from_ref(&action));
    assert_eq!(setup.api.resume("c", &action, true).await.ending(), "success");
    assert_eq!(setup.dispatched(), ["/pages/7/delete"]);
}

async fn an_expired_action_cannot_be_approved(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    setup.reapply(|manifest| format!("limits: {{ approval_ttl: 2s }}\n{manifest}")).await;
    let action = setup.park_deletion("c", 7).await;
    eventually("it has expired", async || setup.api.pending().await.is_empty().then_some(())).await;
    assert_eq!(setup.api.decide("approve", &action).await.refusal(), "409 expired");
    assert!(setup.dispatched().is_empty());
}
