//! One trace from the client, through every service, to the app and the audit record.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;
use toolgate_proto::{CallToolRequest, gating_service_server::GatingService};
use toolgate_scripted_model::Reply;

use super::{CLIENT_SPAN, TRACE, traceparent};
use crate::{
    assistant_api::{
        client::{ApiAnswer, message},
        fixture::ApiFixture,
    },
    harness::{Answer, Collector, Fixture, Service, Span, Stack, Topology, as_holder_of, on_every_topology},
};

on_every_topology!(every_way_in_gives_one_connected_trace, without_a_collector_the_callers_trace_is_passed_on);

/// Stops the stack, which sends its last spans.
async fn all_spans(stack: &mut Stack, collector: &Collector) -> Vec<Span> {
    for &service in if stack.topology == Topology::Embedded { &[Service::Gateway] } else { Service::ALL }.iter().rev() {
        assert_eq!(stack.process(service).stop().await, Some(0));
    }
    collector.take_spans()
}

/// Asserts that the trace is one tree under `root`, and gives its links, each as `CALLER>CALLED`.
fn links(spans: &[Span], trace: &str, root: &str) -> BTreeSet<String> {
    let spans: Vec<_> = spans.iter().filter(|span| span.trace == trace).collect();
    let (tops, rest): (Vec<&Span>, Vec<_>) = spans.iter().partition(|span| span.parent == root);
    assert_eq!(tops.len(), 1, "{spans:#?}");
    let link = |span: &Span| {
        let parent = spans.iter().find(|other| other.id == span.parent).unwrap_or_else(|| panic!("orphan {span:?}"));
        let called = if parent.service == span.service { &span.name } else { &span.service };
        format!("{}>{called}", parent.service).replace("toolgate-", "")
    };
    rest.into_iter().map(link).collect()
}

async fn call_over_grpc(fixture: &Fixture, trace: &str) {
    let call =
        CallToolRequest { name: "get_page".into(), arguments_json: r#"{"id":"1"}"#.into(), ..Default::default() };
    let mut request = as_holder_of(&fixture.token.secret, call);
    request.metadata_mut().insert("traceparent", traceparent(trace).parse().unwrap());
    fixture.stack.grpc(Service::Gating).await.call_tool(request).await.unwrap();
}

async fn every_way_in_gives_one_connected_trace(topology: Topology) {
    let collector = Collector::start();
    let stack = Stack::start_with(topology, |_, command| command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url));
    let ApiFixture { mut fixture, model, api } = ApiFixture::on(stack.await).await;
    let [in_meta, by_grpc, in_chat, unsampled] = ["1", "2", "3", "4"].map(|digit| digit.repeat(32));
    let call = |meta| {
        let call = json!({ "name": "get_page", "arguments": { "id": "planted-value" }, "_meta": meta });
        fixture.mcp.request("tools/call", call).query(&[("planted", "planted-query")])
    };
    let first = call(json!({})).header("traceparent", traceparent(TRACE)).header("tracestate", "a=planted-state");
    Answer::to(first).await.expect("ok");
    Answer::to(call(json!({ "traceparent": traceparent(&in_meta) }))).await.expect("ok");
    call_over_grpc(&fixture, &by_grpc).await;
    model.queue(Reply::call("create_page", json!({ "title": "planted-value" })));
    let chat = api.request(Method::POST, "messages").json(&message("chat", "planted-prompt"));
    assert_eq!(Answer::to(chat.header("traceparent", traceparent(&in_chat))).await.ending(), "success");
    Answer::to(call(json!({}))).await.expect("ok");
    Answer::to(call(json!({ "traceparent": format!("00-{unsampled}-{CLIENT_SPAN}-00") }))).await.expect("ok");
    fixture.mcp.call("planted-name", json!({})).await.expect("unknown_tool");

    let actions = fixture.stack.audit("--status auto_run").await;
    let calls = actions.iter().filter(|action| action["source"] != "admin");
    let recorded: Vec<_> = calls.map(|action| action["traceId"].as_str().unwrap()).collect();
    let begun_here = recorded[4];
    assert_eq!(recorded, [TRACE, &in_meta, &by_grpc, &in_chat, begun_here, &unsampled]);

    let spans = all_spans(&mut fixture.stack, &collector).await;
    let whole_way = ["gateway>gating", "gating>app", "gating>audit", "gating>ratelimit", "gating>registry"];
    assert_eq!(Vec::from_iter(links(&spans, TRACE, CLIENT_SPAN)), whole_way);
    for (trace, root, expected) in [
        (&*in_meta, CLIENT_SPAN, &whole_way[..4]),
        (&*by_grpc, CLIENT_SPAN, &whole_way[1..4]),
        (&*in_chat, CLIENT_SPAN, &["gateway>assistant", "assistant>model", "assistant>gating", "gating>app"][..]),
        (begun_here, "", &whole_way[..4]),
    ] {
        let links = links(&spans, trace, root);
        assert!(expected.iter().all(|link| links.contains(*link)), "{trace}: {links:?}");
    }
    assert!(spans.iter().all(|span| span.trace != unsampled));

    let seen = fixture.app.requests();
    for (request, trace) in seen.iter().zip(&recorded[..5]) {
        let sent = spans.iter().find(|span| span.trace == *trace && span.name == "app").unwrap();
        assert_eq!(request.header("traceparent").unwrap(), format!("00-{trace}-{}-01", sent.id));
    }
    assert!(seen[5].header("traceparent").unwrap().ends_with("-00"));
    assert!(spans.iter().any(|span| span.whole.contains("get_page")), "the search must see attributes");
    for secret in ["planted", &fixture.token.secret, &api.token.secret, Fixture::CREDENTIAL] {
        assert!(spans.iter().all(|span| !span.whole.contains(secret)), "{secret} is in a span");
    }
}

async fn without_a_collector_the_callers_trace_is_passed_on(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    call_over_grpc(&fixture, TRACE).await;
    assert_eq!(fixture.app.last().header("traceparent").unwrap(), traceparent(TRACE));
    assert_eq!(fixture.stack.audit("--tool get_page --user editor").await[0]["traceId"], TRACE);
    for (sent, passed_on) in [(traceparent(TRACE), true), (traceparent(&"0".repeat(32)), false), ("x".into(), false)] {
        let call = fixture.mcp.request("tools/call", json!({ "name": "get_page", "arguments": { "id": "1" } }));
        Answer::to(call.header("traceparent", &sent)).await.expect("ok");
        assert_eq!(fixture.app.last().header("traceparent"), passed_on.then_some(&*sent));
    }
}
