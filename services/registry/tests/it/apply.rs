//! Loading manifests: what is reported, and that none switches a tool on.

use futures::future::join_all;
use serde_json::{Value, json};
use tonic::Code;
use toolgate_manifest::Manifest;
use toolgate_proto::ApplyManifestResponse;
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, edited, manifest, tool};

on_every_database!(
    an_apply_reports_what_it_changed,
    a_tool_that_does_something_else_is_switched_off,
    a_change_that_more_callers_reach_is_switched_off,
    nothing_but_an_operator_switches_a_tool_back_on,
    racing_applies_leave_switches_that_match_the_manifest,
    ten_thousand_tools_are_loaded_and_switched_with_small_records,
);

fn with_tools(tools: Value) -> Value {
    edited(manifest(), |manifest| manifest["tools"] = tools)
}

async fn an_apply_reports_what_it_changed(location: &Location) {
    let fixture = Fixture::empty(location).await;
    let sha256 = hex::encode(toolgate_ids::sha256(manifest().to_string().as_bytes()));
    let nothing = ApplyManifestResponse { workspace: "acme".into(), sha256, ..Default::default() };
    let created = ApplyManifestResponse { created: true, added: vec!["get".into(), "save".into()], ..nothing.clone() };
    assert_eq!(fixture.apply(&manifest()).await, created);

    let before = fixture.catalog().await;
    assert_eq!(fixture.apply(&manifest()).await, nothing);
    let broken = with_tools(json!({ "find": tool("read"), "save": tool("wrte") })).to_string();
    assert_refused(call!(operator, fixture, apply_manifest, manifest: broken).await, Code::InvalidArgument, "wrte");
    assert_eq!(fixture.catalog().await, before);

    let mut next = with_tools(json!({ "find": tool("read"), "save": tool("write") }));
    next["tools"]["save"]["description"] = "Other words.".into();
    next["audit"] = json!({ "keep": 5000 });
    let report = fixture.apply(&next).await;
    let lists = [report.added, report.changed, report.removed, report.changed_settings];
    assert_eq!(lists, [["find"], ["save"], ["get"], ["audit"]]);
    assert_refused(fixture.switch(&["get"], true).await, Code::NotFound, "no tool `get`");
    let revision = fixture.catalog().await.manifest_revision;
    assert!(fixture.audit.0.borrow().retentions.iter().any(|sent| (sent.keep, sent.revision) == (5000, revision)));
}

async fn a_tool_that_does_something_else_is_switched_off(location: &Location) {
    type Case = (fn(&mut Value), &'static [&'static str]);
    let cases: [Case; 12] = [
        (|m| m["tools"]["save"]["description"] = "Other words.".into(), &[]),
        (|m| m["upstreams"]["cms"]["timeout"] = "5s".into(), &[]),
        (|m| m["tools"]["get"]["request"]["path"] = "/other".into(), &[]),
        (|m| m["tools"]["save"]["request"]["path"] = "/other".into(), &["save"]),
        (|m| m["upstreams"]["cms"]["url"] = "https://cms.test/v2".into(), &["save"]),
        (|m| m["upstreams"]["cms"]["identity"]["scheme"] = "token".into(), &["save"]),
        (|m| m["tools"]["save"]["upstream"] = "wiki".into(), &["save"]),
        (|m| m["tools"]["get"]["admin"] = true.into(), &["get"]),
        (|m| m["tools"]["get"]["admin"] = false.into(), &["get"]),
        (|m| m["tools"] = json!({ "get": tool("write"), "save": tool("read") }), &["get", "save"]),
        (|m| m["tools"]["get"] = edited(tool("publish"), |tool| tool["confirm"] = "human".into()), &["get"]),
        (|m| m["tools"]["get"]["confirm"] = "local".into(), &["get"]),
    ];
    let (fixture, mut manifest) = (Fixture::acme(location).await, manifest());
    for (index, (edit, off)) in cases.into_iter().enumerate() {
        fixture.switch(&["get", "save"], true).await.unwrap();
        edit(&mut manifest);
        assert_eq!(fixture.apply(&manifest).await.switched_off, off, "case {index}");
        let on: Vec<_> = ["get", "save"].into_iter().filter(|name| !off.contains(name)).collect();
        assert_eq!(fixture.catalog().await.enabled_tools, on, "case {index}");
    }
}

async fn a_change_that_more_callers_reach_is_switched_off(location: &Location) {
    let (fixture, mut manifest) = (Fixture::acme(location).await, manifest());
    manifest["edition"] = "standard".into();
    for (key, value, off) in [
        ("surfaces", json!(["assistant"]), [].as_slice()),
        ("surfaces", json!(["mcp", "assistant"]), &["save"]),
        ("surfaces", json!(["assistant", "mcp"]), &[]),
        ("surfaces", json!(["mcp"]), &[]),
        ("surfaces", json!(["assistant"]), &["save"]),
        ("editions", json!(["plus"]), &[]),
        ("editions", json!(["plus", "standard"]), &["save"]),
        ("editions", json!(["plus", "standard", "trial"]), &[]),
        ("admin", json!(true), &["get", "save"]),
        ("surfaces", json!(["mcp", "assistant"]), &["get", "save"]),
        ("admin", json!(false), &["get", "save"]),
    ] {
        fixture.switch(&["get", "save"], true).await.unwrap();
        for name in ["get", "save"] {
            manifest["tools"][name][key] = value.clone();
        }
        assert_eq!(fixture.apply(&manifest).await.switched_off, off, "{key}: {value}");
    }
    for (edition, off) in [("basic", [].as_slice()), ("plus", &["save"]), ("trial", &[])] {
        fixture.switch(&["get", "save"], true).await.unwrap();
        manifest["edition"] = edition.into();
        assert_eq!(fixture.apply(&manifest).await.switched_off, off, "{edition}");
    }
}

async fn nothing_but_an_operator_switches_a_tool_back_on(location: &Location) {
    let (fixture, read, write) = (Fixture::empty(location).await, tool("read"), tool("write"));
    let first = json!({ "on": read, "off": read, "turns_read": write, "returns": write, "returns_read": write });
    fixture.apply(&with_tools(first)).await;
    fixture.switch(&["off"], false).await.unwrap();
    fixture.switch(&["returns", "returns_read"], true).await.unwrap();
    fixture.apply(&with_tools(json!({ "turns_read": read }))).await;
    fixture.registry.drain().await;

    let restarted = fixture.replica().await;
    assert!(restarted.catalog().await.enabled_tools.is_empty());
    let last = json!({ "on": read, "off": read, "turns_read": read, "returns": write, "returns_read": read });
    restarted.apply(&with_tools(last)).await;
    assert_eq!(restarted.catalog().await.enabled_tools, ["on"]);
}

async fn racing_applies_leave_switches_that_match_the_manifest(location: &Location) {
    let first = Fixture::empty(location).await;
    let replicas = [first.replica().await, first];
    let manifests: Vec<_> = (0..6).map(|n| with_tools(json!({ format!("tool_{n}"): tool("read") }))).collect();
    let reports =
        join_all(manifests.iter().zip(replicas.iter().cycle()).map(|(next, fixture)| fixture.apply(next))).await;
    assert_eq!(reports.iter().filter(|report| report.created).count(), 1);
    assert_eq!(reports.iter().flat_map(|report| &report.removed).count(), 5);

    let catalog = replicas[0].catalog().await;
    let stored = Manifest::from_stored(&catalog.manifest_json).unwrap();
    assert_eq!(catalog.enabled_tools, Vec::from_iter(stored.tools.into_keys()));
}

async fn ten_thousand_tools_are_loaded_and_switched_with_small_records(location: &Location) {
    let fixture = Fixture::empty(location).await;
    let names: Vec<_> = (0..10_000).map(|n| format!("tool_{n:05}")).collect();
    fixture.apply(&with_tools(names.iter().map(|name| (name, tool("read"))).collect())).await;
    assert_eq!(fixture.catalog().await.enabled_tools, names);
    call!(operator, fixture, set_tool_switches, names: &names[1..], enabled: false).await.unwrap();
    assert_eq!(fixture.catalog().await.enabled_tools, names[..1]);

    let actions = fixture.audit.wait_for_actions(201).await;
    assert!(actions.iter().all(|action| action.arguments_json.len() < 1000));
    assert!(fixture.audit.actions("manifest.apply")[0].arguments_json.contains(r#""addedCount":10000"#));
}
