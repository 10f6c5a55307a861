//! Switches and read-only mode. The wait for the lease is tested in `src/service/tests.rs`.

use futures::FutureExt;
use serde_json::json;
use tonic::Code;
use toolgate_proto::{Effect, Risk, Scope};
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, database, edited, manifest, tool};

on_every_database!(
    tools_are_switched_all_or_none,
    every_replica_lists_what_was_applied_last_without_parsing_it,
    a_switch_revises_the_catalog_and_not_the_manifest,
    a_stop_outlives_a_caller_who_hangs_up,
    the_gate_switches_a_tool_off_in_its_own_name,
);

async fn tools_are_switched_all_or_none(location: &Location) {
    let fixture = Fixture::acme(location).await;
    assert_refused(fixture.switch(&["save", "*"], true).await, Code::NotFound, "no tool `*`");
    assert_refused(fixture.switch(&[], true).await, Code::InvalidArgument, "at least one");
    let tools = call!(operator, fixture, list_tool_switches).await.unwrap().tools;
    let rows: Vec<_> = tools.iter().map(|t| (&*t.name, t.enabled, t.effect(), t.risk(), t.scope())).collect();
    let get = ("get", true, Effect::Read, Risk::Low, Scope::Read);
    assert_eq!(rows, [get, ("save", false, Effect::Write, Risk::Low, Scope::Content)]);

    assert_eq!(fixture.switch(&["save", "get", "save"], true).await.unwrap(), ["save"]);
    assert_eq!(fixture.catalog().await.enabled_tools, ["get", "save"]);
}

async fn every_replica_lists_what_was_applied_last_without_parsing_it(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let replica = fixture.replica().await;
    let listed = async || {
        let tools = call!(operator, replica, list_tool_switches).await.unwrap().tools;
        tools.iter().map(|tool| format!("{} {}", tool.name, tool.enabled)).collect::<Vec<_>>()
    };
    assert_eq!(listed().await, ["get true", "save false"]);
    fixture.apply(&edited(manifest(), |manifest| manifest["tools"] = json!({ "find": tool("read") }))).await;
    sqlx::query("UPDATE manifests SET whole = ''").execute(database(location).await.writer()).await.unwrap();
    assert_eq!(listed().await, ["find true"]);
}

async fn a_switch_revises_the_catalog_and_not_the_manifest(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let (token, start) = (fixture.token().await, fixture.catalog().await);
    let revision = async || fixture.resolve(&token).await.unwrap().context.unwrap().catalog_revision;
    assert_eq!(revision().await, start.catalog_revision);
    fixture.switch(&["get"], false).await.unwrap();
    let switched = revision().await;
    call!(operator, fixture, set_read_only, read_only: true).await.unwrap();
    assert!(start.catalog_revision < switched && switched < revision().await);

    let known = start.manifest_revision;
    let now = call!(service, fixture, get_catalog, workspace: "acme", known_manifest_revision: known).await.unwrap();
    assert_eq!((now.catalog_revision, now.manifest_revision), (revision().await, known));
    assert!(now.read_only && now.enabled_tools.is_empty() && now.manifest_json.is_empty());
}

async fn the_gate_switches_a_tool_off_in_its_own_name(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let before = fixture.catalog().await;
    assert_refused(call!(operator, fixture, trip_tool, tool: "get").await, Code::Unauthenticated, "service token");
    assert_refused(call!(service, fixture, trip_tool, tool: "gone").await, Code::NotFound, "no tool `gone`");
    for _ in 0..2 {
        call!(service, fixture, trip_tool, workspace: "acme", tool: "get", action_id: "act_1").await.unwrap();
    }
    let after = fixture.catalog().await;
    assert!(after.enabled_tools.is_empty() && after.catalog_revision > before.catalog_revision);
    let records = fixture.audit.actions("tool.disable");
    let records: Vec<_> = records.iter().map(|record| (&*record.user, &*record.arguments_json)).collect();
    assert_eq!(records, [("(gate)", r#"{"tools":["get"],"action":"act_1"}"#)]);
}

async fn a_stop_outlives_a_caller_who_hangs_up(location: &Location) {
    let fixture = Fixture::acme(location).await;
    assert!(call!(operator, fixture, set_read_only, read_only: true).now_or_never().is_none());
    fixture.registry.drain().await;
    assert!(fixture.replica().await.catalog().await.read_only);
}
