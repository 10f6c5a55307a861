//! Prompts, argument values and approval tokens stay out of logs, traces and the audit log.

use serde_json::json;
use toolgate_scripted_model::Reply;

use super::{client::ApiAnswer, fixture::ApiFixture};
use crate::harness::{Collector, Service, Stack, Topology, on_every_topology};

on_every_topology!(what_is_planted_is_kept_only_where_the_manifest_asks);

/// Runs one call, and parks and approves two, each by a different route. Gives their approval tokens.
async fn plant(setup: &ApiFixture, chat: &str, value: &str) -> Vec<String> {
    setup.model.queue(Reply::call("create_page", json!({ "title": value })));
    setup.model.queue(Reply::text("planted-reply"));
    let mut shown = setup.api.say(chat, "planted-prompt").await.body;
    let first = setup.park(chat, "delete_page", json!({ "id": 1, "note": value })).await;
    shown += &setup.api.get(&format!("sessions/{chat}/messages")).await.body;
    shown += &setup.api.resume(chat, &first, true).await.body;
    let second = setup.park(chat, "delete_page", json!({ "id": 2, "note": value })).await;
    let wrong = json!({ "id": second["id"], "approvalToken": "planted-token" });
    assert_eq!(setup.api.decide("approve", &wrong).await.status, 403);
    shown += &setup.api.decide("approve", &second).await.ok().to_string();
    assert!(setup.fixture.app.last().body.contains(value) && setup.prompts().contains("planted-prompt"));

    let tokens = [first, second].map(|action| action["approvalToken"].as_str().unwrap().to_owned());
    assert!(tokens.iter().all(|token| !shown.contains(token) && !setup.prompts().contains(token)));
    tokens.into()
}

async fn what_is_planted_is_kept_only_where_the_manifest_asks(topology: Topology) {
    let collector = Collector::start();
    let stack = Stack::start_with(topology, |_, command| {
        command.env("TOOLGATE_LOG", "debug").env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
    });
    let mut setup = ApiFixture::on(stack.await).await;
    let mut secrets = plant(&setup, "by-default", "planted-value").await;
    setup.reapply(|manifest| format!("audit: {{ arguments: full }}\n{manifest}")).await;
    secrets.extend(plant(&setup, "in-full", "asked-for-value").await);
    secrets.extend(["planted-".into(), setup.api.token.secret.clone(), "key-of-admin".into()]);

    let stack = &mut setup.fixture.stack;
    let records = json!(stack.audit("").await).to_string();
    assert_eq!(records.matches("asked-for-value").count(), 3, "{records}");
    // A process exports its last spans when it stops.
    for &service in if topology == Topology::Embedded { &[Service::Gateway] } else { Service::ALL }.iter().rev() {
        assert_eq!(stack.process(service).stop().await, Some(0));
    }
    let (traces, logs) = (collector.take_text(), stack.logs());
    assert!(traces.contains("toolgate-gating") && !logs.is_empty(), "the search must see spans and logs");
    assert!(!traces.contains("asked-for-value") && !logs.contains("asked-for-value"));
    for (source, text) in [("records", records), ("traces", traces), ("logs", logs)] {
        for secret in &secrets {
            assert!(!text.contains(secret), "{secret} is in the {source}");
        }
    }
}
