//! Turns to refresh a connected account, and who is given a manifest with groups.

use std::time::Duration;

use serde_json::json;
use tonic::Code;
use toolgate_proto::{Refresh, SealedCredential};
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, edited, manifest};

on_every_database!(a_turn_passes_on_only_when_its_holder_is_gone, a_gating_that_would_ignore_groups_gets_no_manifest);

async fn a_turn_passes_on_only_when_its_holder_is_gone(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let url = "https://cms.test/oauth";
    let identity = json!({ "type": "oauth", "authorize_url": url, "token_url": url, "client_id": "c" });
    let upstream = json!({ "url": "https://cms.test", "identity": identity });
    fixture.apply(&edited(manifest(), |manifest| manifest["upstreams"]["cms"] = upstream)).await;
    let connect = async |sealed: &str| {
        let origin = format!("https://cms.test|{url}|c");
        let credential = SealedCredential { upstream: "cms".into(), origin, sealed: sealed.into() };
        call!(service, fixture, connect_account, workspace: "acme", user: "editor", credential: credential)
            .await
            .unwrap();
    };
    let attempt = |id: &str, sealed: &str| {
        let [workspace, user, upstream, id] = ["acme", "editor", "cms", id].map(String::from);
        Refresh { workspace, user, upstream, sealed: sealed.into(), id }
    };
    let begin = async |id, sealed| {
        let turn = call!(service, fixture, begin_refresh, refresh: attempt(id, sealed)).await.unwrap();
        if turn.granted { "granted".into() } else { String::from_utf8(turn.replacement).unwrap() }
    };
    let finish = async |id, sealed, replacement: &str| {
        call!(service, fixture, finish_refresh, refresh: attempt(id, sealed), replacement: replacement).await.unwrap();
    };
    connect("first").await;
    for _ in 0..3 {
        assert_eq!([begin("a", "first").await, begin("b", "first").await], ["granted", ""]);
        fixture.clock.advance(Duration::from_secs(5));
    }
    // After a silence the holder gets a moment more, since it may have been the registry that was away.
    fixture.clock.advance(Duration::from_hours(1));
    assert_eq!(begin("b", "first").await, "");
    fixture.clock.advance(Duration::from_secs(2));
    assert_eq!(begin("b", "first").await, "granted");

    // The late result is the only live one, and the failure that follows must not undo it.
    finish("a", "first", "second").await;
    finish("b", "first", "").await;
    assert_eq!([begin("c", "first").await, begin("c", "second").await], ["second", "granted"]);
    connect("anew").await;
    finish("c", "second", "third").await;
    assert_eq!(begin("d", "second").await, "anew");
}

async fn a_gating_that_would_ignore_groups_gets_no_manifest(location: &Location) {
    let fixture = Fixture::acme(location).await;
    fixture.apply(&edited(manifest(), |manifest| manifest["tools"]["get"]["groups"] = json!(["support"]))).await;
    assert_refused(call!(service, fixture, get_catalog, workspace: "acme").await, Code::FailedPrecondition, "upgrade");
    call!(service, fixture, get_catalog, workspace: "acme", manifest_format: 2_u32).await.unwrap();
}
