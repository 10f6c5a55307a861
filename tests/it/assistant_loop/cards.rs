//! Calls that park: each card is answered on its own, and the model hears of each ending once.

use serde_json::json;
use tonic::Code;
use toolgate_proto::{
    self as pb,
    Decision::{Approve, Skip},
    gating_service_server::GatingService,
    own_action::Ending,
    run_response::Event,
};
use toolgate_scripted_model::Reply;

use super::fixture::{APIS, LoopFixture, decision, message};
use crate::harness::{self, Service, Topology, as_holder_of, eventually, on_every_topology};

on_every_topology!(
    a_turn_runs_its_low_risk_call_once_and_parks_the_others,
    an_ignored_card_stays_valid_and_only_its_own_chat_decides_it,
    a_card_that_ended_elsewhere_is_told_once,
    a_refused_decision_leaves_the_card_open,
    notes_reach_the_model_and_a_failure_is_never_told_as_done,
    a_secret_reaches_neither_the_model_nor_the_transcript,
);

fn delete(id: &str) -> Reply {
    Reply::call("delete_page", json!({ "id": id }))
}

async fn park(setup: &LoopFixture, chat: &str, id: &str) -> String {
    setup.model.queue(delete(id));
    setup.run(message(chat, id)).await.waiting().remove(0)
}

async fn a_turn_runs_its_low_risk_call_once_and_parks_the_others(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "").await;
        let before = setup.sent().len();
        let turn = delete("1").and_call("create_page", json!({ "title": "A" }));
        setup.model.queue(turn.and_call("delete_page", json!({ "id": "2" }))).always(Reply::text("Noted."));
        let parked = setup.run(message(api, "1")).await;
        assert_eq!(parked.steps()[3..], ["result", "card pending", "result", "result", "card pending", "finished"]);
        let [first, second] = parked.waiting().try_into().unwrap();
        let envelope = &parked.results()[0];
        assert_eq!([&envelope["status"], &envelope["actionId"]], ["awaiting_user_approval", &first]);
        assert_eq!(setup.sent()[before..], ["POST /pages"]);

        for steps in [&["card approved", "text Noted.", "finished"][..], &["card approved", "finished"]] {
            let resumed = setup.run(decision(api, &second, Approve)).await;
            assert_eq!(resumed.steps(), steps, "{api}");
            assert_eq!(resumed.waiting(), [first.as_str()]);
        }
        let skipped = setup.run(decision(api, &first, Skip)).await;
        assert_eq!(skipped.steps(), ["card skipped", "text Noted.", "finished"]);
        assert_eq!(setup.run(decision(api, &first, Approve)).await.steps(), ["card skipped", "finished"]);
        assert_eq!(setup.sent()[before..], ["POST /pages", "DELETE /pages/2"]);
        let told = [r#""status":"approved","result":"#, r#""status":"skipped""#, "tga_"];
        assert_eq!((told.map(|words| setup.times_told(words)), setup.model.requests().len()), ([1, 1, 0], 3));
    }
}

async fn an_ignored_card_stays_valid_and_only_its_own_chat_decides_it(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "").await;
        setup.model.always(Reply::text("Noted."));
        let (before, action, other_chat) = (setup.sent().len(), park(&setup, api, "1").await, format!("other {api}"));
        let next = setup.run(message(api, "2")).await;
        assert_eq!((next.end(), next.waiting()), ("finished".into(), vec![]));

        let misplaced = decision(&other_chat, &action, Approve);
        assert_eq!(setup.refusal(misplaced.clone()).await, Code::NotFound);
        let with_message = pb::RunRequest { decisions: misplaced.decisions, ..message(&other_chat, "1") };
        assert_eq!(setup.run(with_message).await.steps(), ["text Noted.", "finished"]);
        assert_eq!(setup.sent().len(), before);
        assert_eq!(setup.run(decision(api, &action, Approve)).await.steps()[0], "card approved");
        assert_eq!(setup.sent()[before..], ["DELETE /pages/1"]);
    }
}

async fn a_card_that_ended_elsewhere_is_told_once(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    setup.model.always(Reply::text("Noted."));
    let (gating, secret) = (setup.fixture.stack.grpc(Service::Gating).await, &setup.token.secret);
    let look_up = async |id: &str| {
        let found = gating.get_own_action(as_holder_of(secret, pb::GetOwnActionRequest { id: id.into() })).await;
        found.unwrap().into_inner().action.unwrap()
    };
    let id = park(&setup, "chat", "1").await;
    setup.configure("\nlimits: { approval_ttl: 1s }").await;
    let left = park(&setup, "chat", "2").await;
    let approval_token = look_up(&id).await.approval_token;
    let approval = pb::DecideActionRequest { id, approval_token, decision: Approve.into(), remember: false };
    gating.decide_action(as_holder_of(secret, approval)).await.unwrap();
    eventually("it expires", async || (look_up(&left).await.status() == pb::ActionStatus::Expired).then_some(())).await;

    assert_eq!(
        setup.run(message("chat", "3")).await.steps(),
        ["card approved", "card expired", "text Noted.", "finished"]
    );
    assert_eq!(setup.run(message("chat", "4")).await.steps(), ["text Noted.", "finished"]);
    assert_eq!([r#""status":"approved""#, r#""status":"expired""#].map(|words| setup.times_told(words)), [1, 1]);
    assert_eq!(setup.sent(), ["DELETE /pages/1"]);
}

async fn a_refused_decision_leaves_the_card_open(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    setup.model.always(Reply::text("Noted."));
    let approval = decision("chat", &park(&setup, "chat", "1").await, Approve);
    let narrow = setup.fixture.stack.token("--user admin --scope read --surface assistant").await;
    let full = std::mem::replace(&mut setup.token, narrow);
    assert_eq!(setup.run(approval.clone()).await.steps(), ["failed decision_refused"]);
    setup.token = full;
    setup.fixture.stack.operate("tool disable delete_page").await;
    assert_eq!(setup.run(approval).await.steps(), ["card refused", "text Noted.", "finished"]);
    assert!(setup.sent().is_empty());
}

async fn notes_reach_the_model_and_a_failure_is_never_told_as_done(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    setup.configure("\nlimits: { answer_bytes: 2000 }").await;
    setup.fixture.app.on("/pages/long", harness::Reply::json(200, json!(vec!["some words"; 1000])));
    setup.fixture.app.on("/pages/locked", harness::Reply::json(409, json!({ "message": "It is locked." })));
    setup.model.always(Reply::text("Noted."));

    let action = park(&setup, "noted", "long").await;
    let approved = setup.run(decision("noted", &action, Approve)).await;
    let Event::Card(pb::Card { action: Some(card), .. }) = &approved.0[1] else { panic!("{:?}", approved.0) };
    let Some(Ending::Result(result)) = &card.ending else { panic!("{card:?}") };
    assert!(!result.notes.is_empty());
    assert!(result.notes.iter().all(|note| setup.times_told(&format!("\n[toolgate] {note}")) == 1));
    assert_eq!(["Check any notes", "and it ran"].map(|words| setup.times_told(words)), [1, 0]);

    let action = park(&setup, "failed", "locked").await;
    assert_eq!(setup.run(decision("failed", &action, Approve)).await.steps()[0], "card errored");
    let told = ["refused it or failed", "It is locked.", "and it ran"];
    assert_eq!(told.map(|words| setup.times_told(words)), [1, 1, 0]);
}

async fn a_secret_reaches_neither_the_model_nor_the_transcript(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    setup.fixture.app.on("/pages/1", harness::Reply::json(200, json!({ "client_secret": "planted" })));
    setup.model.queue(Reply::call("get_page", json!({ "id": "1" }))).always(Reply::text("Noted."));
    setup.run(message("chat", "Read it")).await;
    setup.model.queue(delete("1"));
    let action = setup.run(message("chat", "Delete it")).await.waiting().remove(0);
    let events = setup.run(decision("chat", &action, Approve)).await.0;
    assert_eq!(["planted", "Never write that text back"].map(|words| setup.times_told(words)), [0, 2]);
    assert!(!format!("{events:?}{:?}", setup.transcript("chat").await).contains("planted"));
}
