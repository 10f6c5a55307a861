//! `ask` rules: who may approve, and how many it takes.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tokio::sync::Barrier;
use tonic::Code;
use toolgate_proto::{ActionStatus, Decision, Reason};

use super::{Office, message_of, words_on};
use crate::{
    console::{Visitor, call_eliciting},
    harness::{Mcp, Reply, Topology, on_every_topology},
};

on_every_topology!(
    it_takes_two_different_members_and_never_the_requester,
    an_approval_counts_only_while_its_giver_is_a_member,
    a_waiting_call_is_told_of_the_decision,
);

async fn it_takes_two_different_members_and_never_the_requester(topology: Topology) {
    let office = Office::start(topology).await;
    let [requester, first, outsider] =
        [office.person("requester").await, office.person("first").await, office.person("outsider").await];
    let told = office.mcp.call("release", json!({ "id": "1" })).await.value();
    assert!(told["instruction"].as_str().unwrap().contains("2 members of reviewers"), "{told}");
    let id = told["actionId"].as_str().unwrap();
    let card = requester.card(id).await;
    assert_eq!((card.can_approve, card.questions[0].because.as_str()), (false, "It goes to the live site."));
    assert_eq!(requester.try_deciding(&card, Decision::Approve).await.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(outsider.try_card(id).await.unwrap_err().code(), Code::NotFound);
    for decision in [Decision::Approve, Decision::Skip] {
        assert_eq!(outsider.try_deciding(&card, decision).await.unwrap_err().code(), Code::NotFound);
    }
    assert_eq!([first.waiting().await, outsider.waiting().await], [vec![id], vec![]]);

    let listed = office.api("actions?status=pending", None).await.json["actions"][0].take();
    assert_eq!(json!([listed["id"], listed["user"], listed["canApprove"]]), json!([id, "requester", true]));
    let approve = async || {
        office.api(&format!("actions/{id}/approve"), Some(json!({ "approvalToken": listed["approvalToken"] }))).await
    };
    let partial = approve().await;
    assert_eq!(
        (partial.status, &partial.json["status"], &partial.json["approvers"]),
        (200, &json!("pending"), &json!(["admin"]))
    );
    assert_eq!((approve().await.status, office.sent().len()), (409, 0));
    assert_eq!(office.api("actions?status=pending", None).await.json["actions"], json!([]));

    // A member who is no administrator decides in the console.
    office.app.on("/edits/1", Reply::json(200, json!({ "for": "the requester's eyes" })));
    let second = Visitor::sign_in(&office.stack, "second").await;
    assert!(second.page("/console/approvals").await.contains(id));
    let page = words_on(&second.decide(&office.link(id), "approve").await);
    assert!(page.contains("admin, second") && !page.contains("eyes"), "{page}");
    assert_eq!(office.mcp.call("release", json!({ "id": "1" })).await.value()["for"], "the requester's eyes");

    let claims = office.app.last().header("authorization").unwrap().split('.').nth(1).unwrap().to_owned();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["sub"], "requester");
    let logged = office.logged(id).await;
    assert_eq!(
        json!([logged["approvers"], logged["approvedBy"], office.sent().len()]),
        json!([["admin", "second"], "second", 1])
    );
}

async fn an_approval_counts_only_while_its_giver_is_a_member(topology: Topology) {
    let office = Office::start(topology).await;
    let [first, second, admin] =
        [office.person("first").await, office.person("second").await, office.person("admin").await];
    let id = office.park("release", json!({ "id": "1" })).await;
    let card = first.approve(&id).await;
    office.stack.operate("user groups first staff").await;
    assert_eq!(first.try_deciding(&card, Decision::Skip).await.unwrap_err().code(), Code::NotFound);
    assert_eq!((second.approve(&id).await.status(), office.sent().len()), (ActionStatus::Pending, 0));
    assert_eq!(admin.card(&id).await.lapsed_approvers, ["first"]);
    assert_eq!((admin.approve(&id).await.status(), office.sent().len()), (ActionStatus::Approved, 1));
    let listed = office.stack.operate("audit list --changes").await.stdout;
    assert!(listed.contains("approved by first (no longer counts), second, admin"), "{listed}");

    // The member leaves after the last approval has counted them, while the app is asked for the target.
    office.app.on("/pages/2", Reply::json(200, json!({ "ok": true })));
    let (id, barrier) = (office.park("release", json!({ "id": "2" })).await, Arc::new(Barrier::new(2)));
    second.approve(&id).await;
    office.app.on("/pages/2", Reply::Between(barrier.clone()));
    let leave = async {
        barrier.wait().await;
        office.stack.operate("user groups second staff").await;
        barrier.wait().await;
    };
    let (lapsed, ()) = tokio::join!(admin.approve(&id), leave);
    assert!(message_of(&lapsed).contains("no longer may"), "{lapsed:?}");
    assert_eq!(office.sent().len(), 1);
}

/// On separate services the call waits on one replica, and is decided on the other.
async fn a_waiting_call_is_told_of_the_decision(topology: Topology) {
    let office = Office::start(topology).await;
    let (requester, id) = (office.person("requester").await, office.park("edit", json!({ "id": "1" })).await);
    let other = Mcp::new(office.stack.urls().last().unwrap(), &office.token);
    let accepted = json!({ "inputResponses": { "approval": { "action": "accept" } } });
    let waiting = call_eliciting(&other, "edit", json!({ "id": "1" }), json!({ "url": {} }), accepted);
    assert_eq!(tokio::join!(waiting, requester.approve(&id)).0.value(), json!({ "ok": true }));
}

#[tokio::test]
async fn a_condition_is_judged_on_the_target_and_applies_if_it_cannot_be() {
    let office = Office::start(Topology::Embedded).await;
    let requester = office.person("requester").await;
    let groups_asked = async |page, title: &str| {
        office.app.on("/pages/1", Reply::json(200, page));
        let card = requester.card(&office.park("release", json!({ "id": "1", "title": title })).await).await;
        (card.questions[0].group.clone(), card)
    };
    assert_eq!(groups_asked(json!({}), "no site").await.0, "reviewers");
    let (group, card) = groups_asked(json!({ "site": "staging" }), "staged").await;
    assert_eq!(group, "");

    // No pin covers the site, and the requester's own approval is no longer enough.
    office.app.on("/pages/1", Reply::json(200, json!({ "site": "production" })));
    let refused = requester.approve(&card.id).await;
    assert_eq!((refused.reason(), office.sent().len()), (Reason::Changed, 0));
}

#[tokio::test]
async fn every_rule_must_be_met_and_one_skip_ends_it() {
    let office = Office::start(Topology::Embedded).await;
    let [requester, first, second] =
        [office.person("requester").await, office.person("first").await, office.person("second").await];
    let id = office.park("both", json!({ "id": "1" })).await;
    for member in [&first, &second] {
        assert_eq!(member.approve(&id).await.status(), ActionStatus::Pending);
    }
    assert_eq!(requester.approve(&id).await.status(), ActionStatus::Approved);

    let id = office.park("release", json!({ "id": "1" })).await;
    let card = first.approve(&id).await;
    second.try_deciding(&card, Decision::Skip).await.unwrap();
    assert_eq!(
        office.person("admin").await.try_deciding(&card, Decision::Approve).await.unwrap().status(),
        ActionStatus::Skipped
    );
    let told = office.mcp.call("release", json!({ "id": "1" })).await.value();
    assert!(told["instruction"].as_str().unwrap().starts_with("second declined"), "{told}");
    assert_eq!((office.logged(&id).await["skippedBy"].as_str(), office.sent().len()), (Some("second"), 1));
}

#[tokio::test]
async fn neither_an_agents_owner_nor_a_tokens_maker_counts() {
    let office = Office::start(Topology::Embedded).await;
    office.stack.operate("user add nightly --agent --owner first --group staff").await;
    let form = [("user", "nightly"), ("label", ""), ("scope", "full"), ("surface", "mcp"), ("days", "1")];
    let made = Visitor::sign_in(&office.stack, "admin").await.post("/console/tokens", &form).await;
    let token = made.headers["set-cookie"]
        .to_str()
        .unwrap()
        .split(['.', ';'])
        .find(|word| word.starts_with(toolgate_ids::USER_TOKEN_PREFIX))
        .unwrap();
    let parked = Mcp::new(&office.stack.url(), token).call("release", json!({ "id": "1" })).await.value();
    let id = parked["actionId"].as_str().unwrap();
    for (name, words) in [("first", "an agent of yours"), ("admin", "you made the token")] {
        let person = office.person(name).await;
        let refused = person.try_deciding(&person.card(id).await, Decision::Approve).await.unwrap_err();
        assert!(refused.code() == Code::PermissionDenied && refused.message().contains(words), "{refused}");
    }
    office.person("second").await.approve(id).await;
    assert_eq!(office.person("requester").await.approve(id).await.status(), ActionStatus::Approved);
}

#[tokio::test]
async fn a_read_asks_only_when_its_condition_holds() {
    let office = Office::start(Topology::Embedded).await;
    office.app.on("/export", Reply::json(200, json!([1, 2, 3])));
    assert_eq!(office.mcp.call("export", json!({ "all": false })).await.value(), json!([1, 2, 3]));
    let everything = json!({ "all": true, "toolgate_skip": 1 });
    let id = office.park("export", everything.clone()).await;
    assert_eq!(office.app.requests().len(), 1);
    office.person("requester").await.approve(&id).await;
    assert_eq!(office.mcp.call("export", everything).await.value(), json!([2, 3]));
    assert!(office.stack.audit("--changes").await.is_empty());
}
