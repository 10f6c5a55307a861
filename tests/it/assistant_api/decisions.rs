//! Approving and skipping by their routes.

use futures::future::join_all;
use serde_json::json;

use super::{
    client::ApiAnswer,
    desk::{Desk, second_way_in, sign_in},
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
    let desk = Desk::start(topology).await;
    let (api, path) = (&desk.api, format!("/pages/{ID}/delete"));
    let answer = format!("{{\r\n  \"deleted\": {ID}\r\n}}");
    desk.scene.app.on(&path, Reply::new(200, &[("content-type", "application/json")], &answer));
    let (first, second) = (desk.park_deletion("c", ID).await, desk.park_deletion("c", 2).await);
    assert_eq!(["title", "source", "sessionId"].map(|key| &first[key]), ["Deleting page", "assistant", "c"]);
    assert_eq!(first["arguments"], json!({ "id": ID }));
    assert_eq!(first["argumentsJson"], format!(r#"{{"id":{ID}}}"#));
    assert!(desk.dispatched().is_empty());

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
    assert_eq!([0, 1].map(|place| &transcript.ok()["cards"][place]["status"]), ["approved", "skipped"]);
    let listed = api.get("sessions/c/actions").await;
    assert_eq!([1, 0].map(|place| &listed.ok()["actions"][place]["status"]), ["approved", "skipped"]);
    assert!(!listed.body.contains("approvalToken"));

    let next = api.say("c", "Is it gone?").await;
    assert_eq!(next.ending(), "success");
    assert!(next.events().iter().any(|event| event["value"]["result"]["deleted"] == ID), "{}", next.body);
    assert!(desk.prompts().contains("deleted"));
    assert_eq!(desk.dispatched(), [path]);
}

async fn a_card_has_the_words_of_the_preview_and_a_late_answer_shows_how_it_ended(topology: Topology) {
    let desk = Desk::start(topology).await;
    let turn = toolgate_scripted_model::Reply::call("delete_page", json!({ "id": 7 }));
    desk.model.queue(turn.and_call("publish_page", json!({ "id": 7 })));
    let finished = desk.api.say("c", "Go ahead.").await.events().pop().unwrap();
    let interrupts = &finished["outcome"]["interrupts"];
    assert_eq!(interrupts[0]["message"], "Delete page 7\nPage 7 is gone for good.\nLinks to it break.");
    assert_eq!(interrupts[1]["message"], "publish_page");
    let listed = desk.api.pending().await.remove(1);
    desk.api.resume("c", &listed, false).await.ok();
    let late = desk.api.resume("c", &listed, true).await.events().remove(1);
    assert_eq!([&late["name"], &late["value"]["status"]], ["toolgate.card", "skipped"]);
    for card in [&interrupts[0]["metadata"], &listed, &late["value"]] {
        assert_eq!(card["summary"], "Delete page 7");
        assert_eq!(card["effects"], json!(["Page 7 is gone for good.", "Links to it break."]));
    }
    assert!(desk.dispatched().is_empty());
}

async fn a_wrong_token_or_too_narrow_a_scope_leaves_the_action_waiting(topology: Topology) {
    let desk = Desk::start(topology).await;
    let (action, other) = (desk.park_deletion("c", 1).await, desk.park_deletion("c", 2).await);
    for token in [&json!(""), &other["approvalToken"]] {
        for decision in ["approve", "skip"] {
            let guess = json!({ "id": action["id"], "approvalToken": token });
            assert_eq!(desk.api.decide(decision, &guess).await.refusal(), "403 forbidden");
        }
    }
    let reader = sign_in(&desk.scene.stack, "admin", "read").await;
    assert_eq!(reader.decide("approve", &action).await.refusal(), "403 forbidden");
    assert_eq!(desk.api.pending().await, [other, action]);
    assert!(desk.dispatched().is_empty());
}

async fn an_unknown_name_parks_and_approving_it_is_refused(topology: Topology) {
    let desk = Desk::start(topology).await;
    let action = desk.park("c", "drop_database", json!({})).await;
    let answer = desk.api.decide("approve", &action).await;
    assert_eq!(answer.refusal(), "409 unknown_tool");
    assert_eq!(answer.json["action"]["status"], "refused");
    assert!(desk.dispatched().is_empty() && desk.api.pending().await.is_empty());
}

async fn fifty_approvals_at_once_dispatch_once(topology: Topology) {
    let mut desk = Desk::start(topology).await;
    let ways = [desk.api.clone(), second_way_in(&mut desk.scene.stack).await];
    let action = desk.park_deletion("c", 7).await;
    let answers = join_all(ways.iter().cycle().take(50).map(|api| api.decide("approve", &action))).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(200), count(409)), (1, 49), "{answers:?}");
    assert_eq!(desk.dispatched(), ["/pages/7/delete"]);
}

async fn what_changed_while_a_call_was_parked_refuses_it(topology: Topology) {
    let desk = Desk::start(topology).await;
    let (api, stack) = (&desk.api, &desk.scene.stack);
    let mut parked = Vec::new();
    for page in 0..5 {
        parked.push(desk.park_deletion("c", page).await);
    }
    stack.operate("tool disable delete_page").await;
    assert_eq!(api.decide("approve", &parked[0]).await.refusal(), "409 disabled");
    stack.operate("tool enable delete_page").await;
    assert_eq!(api.decide("approve", &parked[0]).await.status, 409);

    stack.operate("read-only on").await;
    assert_eq!(api.decide("approve", &parked[1]).await.refusal(), "409 read_only");
    stack.operate("read-only off").await;

    desk.reapply(|manifest| manifest.replace("/delete", "/purge")).await;
    stack.operate("tool enable delete_page").await;
    assert_eq!(api.decide("approve", &parked[2]).await.json["action"]["status"], "refused");

    let (asked_with_old_token, renewed) = (desk.park_deletion("c", 9).await, sign_in(stack, "admin", "full").await);
    stack.operate(&format!("token revoke {}", api.token.id)).await;
    assert_eq!(renewed.decide("approve", &asked_with_old_token).await.json["action"]["status"], "refused");

    stack.operate("user disable admin").await;
    assert_eq!(renewed.decide("approve", &parked[4]).await.refusal(), "401 unauthenticated");
    assert!(desk.dispatched().is_empty());
}

async fn the_app_refuses_what_the_persons_role_forbids(topology: Topology) {
    let desk = Desk::start(topology).await;
    desk.scene.app.on("/pages/7/delete", Reply::json(403, json!({ "message": "Your role may not delete pages." })));
    let answer = desk.api.decide("approve", &desk.park_deletion("c", 7).await).await;
    assert_eq!(["status", "reason"].map(|key| &answer.ok()[key]), ["errored", "upstream_refused"]);
    assert!(answer.json["message"].as_str().unwrap().contains("Your role may not"), "{}", answer.body);
    assert_eq!(desk.scene.app.last().header("authorization"), Some("Bearer key-of-admin"));
    let [record] = &desk.scene.stack.audit("--tool delete_page").await[..] else { panic!() };
    assert_eq!(["status", "approvedBy", "sessionId"].map(|key| &record[key]), ["errored", "admin", "c"]);
}

async fn a_call_parked_over_mcp_is_listed_and_approved(topology: Topology) {
    let desk = Desk::start(topology).await;
    let mcp = desk.scene.stack.mcp(&desk.scene.stack.token("--user admin --scope full").await);
    let parked = mcp.call("publish_page", json!({ "id": 7 })).await.value();
    let [action] = &desk.api.pending().await[..] else { panic!() };
    assert_eq!([&action["id"], &action["source"]], [&parked["actionId"], &json!("mcp")]);
    assert_eq!(desk.api.decide("approve", action).await.ok()["result"], json!({ "ok": true }));
    assert_eq!(mcp.call("publish_page", json!({ "id": 7 })).await.value(), json!({ "ok": true }));
    assert_eq!(desk.dispatched(), ["/pages/7/publish"]);
}

async fn a_parked_call_outlives_a_restart(topology: Topology) {
    let mut desk = Desk::start(topology).await;
    let action = desk.park_deletion("c", 7).await;
    for &service in if topology == Topology::Embedded { &[Service::Gateway] } else { Service::ALL } {
        desk.scene.stack.process(service).restart().await;
    }
    assert_eq!(desk.api.pending().await, std::slice::from_ref(&action));
    assert_eq!(desk.api.resume("c", &action, true).await.ending(), "success");
    assert_eq!(desk.dispatched(), ["/pages/7/delete"]);
}

async fn an_expired_action_cannot_be_approved(topology: Topology) {
    let desk = Desk::start(topology).await;
    desk.reapply(|manifest| format!("limits: {{ approval_ttl: 2s }}\n{manifest}")).await;
    let action = desk.park_deletion("c", 7).await;
    eventually("it has expired", async || desk.api.pending().await.is_empty().then_some(())).await;
    assert_eq!(desk.api.decide("approve", &action).await.refusal(), "409 expired");
    assert!(desk.dispatched().is_empty());
}
