//! The metrics port, its labels, and the alert rules that read it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use toolgate_clock::{Clock, SystemClock};

use crate::{
    assistant_api::{client::ApiAnswer, fixture::ApiFixture},
    harness::{Port, Reply, Service, Stack, Topology, eventually, http, on_every_topology},
};

on_every_topology!(metrics_follow_calls_and_serve_the_alert_rules);

/// Each series with its labels, summed over the processes.
async fn scrape(ports: &[Port]) -> BTreeMap<String, f64> {
    let mut series = BTreeMap::new();
    for port in ports {
        let text = http().get(port.url() + "/metrics").send().await.unwrap().text().await.unwrap();
        assert!(text.ends_with("# EOF\n"), "{text}");
        for (name, value) in text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '))
        {
            *series.entry(name.into()).or_default() += value.parse::<f64>().unwrap();
        }
    }
    series
}

async fn until_open_approvals(ports: &[Port], count: f64) {
    let is_so = async || (scrape(ports).await["toolgate_open_approvals"] == count).then_some(());
    eventually("open approvals are counted", is_so).await;
}

async fn metrics_follow_calls_and_serve_the_alert_rules(topology: Topology) {
    let processes = if topology == Topology::Embedded { 1 } else { Service::ALL.len() };
    let ports: Vec<_> = (0..processes).map(|_| Port::reserve()).collect();
    let stack = Stack::start_with(topology, |service, command| {
        command.env("TOOLGATE_METRICS_LISTEN", ports[service as usize % processes].address.to_string())
    });
    let setup = ApiFixture::on(stack.await).await;
    let fixture = &setup.fixture;
    let at_first = scrape(&ports).await;
    assert_eq!(at_first[r#"toolgate_calls_total{outcome="unavailable"}"#], 0.0);
    assert_eq!(at_first[r#"toolgate_audit_events_total{status="unknown"}"#], 0.0);

    fixture.read().await.expect("ok");
    fixture.read().await.expect("ok");
    fixture.app.on("/pages", Reply::Reset);
    fixture.write().await.expect("outcome_unknown");
    let parked = setup.park_deletion("chat", 1).await;
    for number in 0..20 {
        fixture.mcp.call(&format!("planted_{number}"), json!({ "planted": "planted" })).await.expect("unknown_tool");
        assert_eq!(setup.api.get(&format!("planted/{number}?planted")).await.status, 404);
    }
    until_open_approvals(&ports, 1.0).await;

    let series = scrape(&ports).await;
    for (name, value) in [
        (r#"toolgate_calls_total{outcome="ok"}"#, 2.0),
        (r#"toolgate_calls_total{outcome="parked"}"#, 1.0),
        (r#"toolgate_calls_total{outcome="unknown_tool"}"#, 20.0),
        (r#"toolgate_call_duration_seconds_count{outcome="ok"}"#, 2.0),
        (r#"toolgate_app_request_duration_seconds_count{status="2xx"}"#, 2.0),
        (r#"toolgate_app_request_duration_seconds_count{status="none"}"#, 1.0),
        (r#"toolgate_http_request_duration_seconds_count{routes="assistant",status="4xx"}"#, 20.0),
        (
            r#"toolgate_grpc_request_duration_seconds_count{method="toolgate.v1.GatingService/CallTool",result="ok"}"#,
            24.0,
        ),
        (r#"toolgate_audit_events_total{status="unknown"}"#, 1.0),
        ("toolgate_audit_failed_commits_total", 0.0),
        ("toolgate_audit_queued_events", 0.0),
    ] {
        assert_eq!(series.get(name), Some(&value), "{name}");
    }
    assert!(series["toolgate_audit_commit_duration_seconds_count"] >= 24.0);
    assert!(series.keys().all(|name| !name.contains("planted") && !name.contains("_page")));
    assert_eq!(http().get(fixture.stack.url() + "/metrics").send().await.unwrap().status(), 404);

    let rules: Value = serde_saphyr::from_str(include_str!("../../../deploy/helm/toolgate/files/alerts.yaml")).unwrap();
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        let words = rule["expr"].as_str().unwrap().split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let named: Vec<_> = words.filter(|word| word.starts_with("toolgate_")).collect();
        let is_exported = |name: &&str| series.keys().any(|series| series.split('{').next() == Some(name));
        assert!(!named.is_empty() && named.iter().all(is_exported), "{rule}");
    }

    let before = (SystemClock.now_ms() / 1000) as f64;
    setup.api.decide("skip", &parked).await.ok();
    until_open_approvals(&ports, 0.0).await;
    let is_signed = async || (scrape(&ports).await["toolgate_audit_signed_timestamp_seconds"] >= before).then_some(());
    eventually("the log is signed again", is_signed).await;
}
