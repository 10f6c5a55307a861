//! Every change reaches the audit log, later if audit is down.

use std::time::Duration;

use serde_json::{Value, json};
use tonic::Code;
use toolgate_clock::Clock;
use toolgate_proto::{ActionStatus, Source};
use toolgate_rpc::Lifecycle;
use toolgate_store::{
    Location, on_every_database,
    testing::{Fault, Scratch},
};

use crate::{
    audit_stand_in::Health,
    fixture::{Fixture, assert_refused, database, id, until},
};

on_every_database!(every_change_is_on_record_when_it_returns, stops_work_without_audit_and_are_recorded_later);

async fn every_change_is_on_record_when_it_returns(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let token = fixture.token().await;
    call!(operator, fixture, set_credential, user: "editor", upstream: "cms", credential: "secret").await.unwrap();
    call!(operator, fixture, revoke_token, id: id(&token)).await.unwrap();
    for stop in [true, true, false] {
        call!(operator, fixture, set_user_disabled, name: "editor", disabled: stop).await.unwrap();
        call!(operator, fixture, set_read_only, read_only: stop).await.unwrap();
        fixture.switch(&["get"], !stop).await.unwrap();
    }
    let made = json!({
        "token": id(&token), "user": "editor", "scope": "content", "surface": "mcp", "label": "",
        "expires": "2030-01-31T12:00:00.001Z",
    });
    let sha256 = hex::encode(toolgate_ids::sha256(crate::fixture::manifest().to_string().as_bytes()));
    let expected = [
        ("manifest.apply", json!({ "created": true, "sha256": sha256, "added": ["get", "save"] })),
        ("user.add", json!({ "user": "editor", "admin": false })),
        ("token.create", made),
        ("user.credential", json!({ "user": "editor", "upstream": "cms", "origin": "https://cms.test" })),
        ("token.revoke", json!({ "token": id(&token), "user": "editor" })),
        ("user.disable", json!({ "user": "editor" })),
        ("read_only.on", json!({ "readOnly": true })),
        ("tool.disable", json!({ "tools": ["get"] })),
        ("user.enable", json!({ "user": "editor" })),
        ("read_only.off", json!({ "readOnly": false })),
        ("tool.enable", json!({ "tools": ["get"] })),
    ];
    let actions = fixture.audit.0.borrow().actions.clone();
    let recorded = actions.iter().map(|action| (&*action.tool, action.arguments_json.parse::<Value>().unwrap()));
    assert_eq!(recorded.collect::<Vec<_>>(), expected);
    for action in &actions {
        let heading = (action.source(), action.status(), &*action.user, &*action.workspace);
        assert_eq!(heading, (Source::Admin, ActionStatus::AutoRun, "(operator)", "acme"));
    }
}

async fn stops_work_without_audit_and_are_recorded_later(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let token = fixture.token().await;
    let stopped_at = fixture.clock.now();
    fixture.audit.set(Health::Down);
    call!(operator, fixture, revoke_token, id: id(&token)).await.unwrap();
    assert_refused(fixture.resolve(&token).await, Code::NotFound, "revoked");
    fixture.audit.set(Health::Hung);
    call!(operator, fixture, set_read_only, read_only: true).await.unwrap();
    fixture.registry.drain().await;

    fixture.audit.set(Health::Down);
    fixture.clock.advance(Duration::from_hours(1));
    let restarted = fixture.replica().await;
    restarted.switch(&["get"], false).await.unwrap();
    let before = fixture.audit.0.borrow().actions.len();
    fixture.audit.set(Health::Up);
    fixture.audit.wait_for_actions(before + 3).await;
    for kind in ["token.revoke", "read_only.on"] {
        assert_eq!(fixture.audit.actions(kind)[0].time, Some(stopped_at.into()), "{kind}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn delivery_goes_on_after_a_connection_goes_silent() {
    let scratch = Scratch::postgres().await;
    let ((relayed, faults), direct) = (scratch.relayed().await, database(&scratch.location).await);
    let fixture = Fixture::acme(&relayed).await;
    let before = fixture.audit.0.borrow().actions.len();
    fixture.audit.set(Health::Down);
    call!(operator, fixture, set_read_only, read_only: true).await.unwrap();

    // The lock keeps the next look at the outbox waiting, so that the silence strikes in the middle of it.
    let mut lock = direct.begin().await.unwrap();
    sqlx::query("LOCK TABLE outbox").execute(&mut *lock).await.unwrap();
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    until(async || sqlx::query(waiting).fetch_optional(direct.reader()).await.unwrap().is_some()).await;
    assert!(faults.send(Fault::Silence).is_ok());
    lock.commit().await.unwrap();
    fixture.audit.set(Health::Up);
    assert_eq!(fixture.audit.wait_for_actions(before + 1).await[before].tool, "read_only.on");
}
