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
    harness::{
        Answer, Collector, Fixture, Port, Service, Span, Stack, Topology, VERSIONS, as_holder_of, on_every_topology,
    },
};

on_every_topology!(
    every_way_in_gives_one_connected_trace,
    spans_hold_their_named_attributes_and_nothing_else,
    without_a_collector_the_callers_trace_is_passed_on
);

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

/// Every attribute that a span may have. An addition must never hold text that a caller chose.
const ATTRIBUTES: [&str; 17] = [
    "error.type",
    "gen_ai.operation.name",
    "gen_ai.provider.name",
    "gen_ai.request.model",
    "gen_ai.tool.name",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
    "http.request.method",
    "http.response.status_code",
    "mcp.method.name",
    "mcp.protocol.version",
    "rpc.grpc.status_code",
    "server.address",
    "toolgate.action_id",
    "toolgate.outcome",
    "toolgate.tool",
    "toolgate.workspace",
];

async fn spans_hold_their_named_attributes_and_nothing_else(topology: Topology) {
    let collector = Collector::start();
    let stack = Stack::start_with(topology, |_, command| {
        // Libraries are named too, so that their spans and events are switched on.
        let command = command.env("TOOLGATE_LOG", "trace,h2=debug,hyper_util=trace,sqlx=trace,tower=trace");
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
    });
    let ApiFixture { mut fixture, model, api } = ApiFixture::on(stack.await).await;
    let [called, unknown_tool, unknown_method, chat, failed_chat, failed_call] =
        ["1", "2", "3", "4", "5", "6"].map(|digit| digit.repeat(32));
    let send = |trace, request: reqwest::RequestBuilder| Answer::to(request.header("traceparent", traceparent(trace)));
    let call = |name| fixture.mcp.request("tools/call", json!({ "name": name, "arguments": { "id": "planted-id" } }));
    let say = |session| api.request(Method::POST, "messages").json(&message(session, "planted-prompt"));
    send(&called, call("get_page")).await.expect("ok");
    send(&unknown_tool, call("planted-tool")).await.expect("unknown_tool");
    send(&unknown_method, fixture.mcp.speaking("planted-version").request("planted/method", json!({}))).await;
    model.queue(Reply::text("planted-reply").tokens(300));
    assert_eq!(send(&chat, say("planted-chat")).await.ending(), "success");
    let model_name = model.requests()[0]["model"].clone();
    model.queue(Reply::error(401, "planted-error"));
    let failure = send(&failed_chat, say("planted-other-chat")).await.ending();
    let closed = Port::reserve();
    fixture.move_app(&closed.url(), "").await;
    send(&failed_call, call("get_page")).await.expect("upstream_failed");

    let spans = all_spans(&mut fixture.stack, &collector).await;
    let logs = fixture.stack.logs();
    let logged_in_span = |line: &str| line.contains("an app cannot be reached") && line.contains(&failed_call);
    assert!(logs.lines().any(logged_in_span), "an event must have been logged inside a span");
    for span in &spans {
        let is_ours =
            span.name.starts_with("toolgate.v1.") || ["mcp", "assistant", "app", "model"].contains(&&*span.name);
        assert!(is_ours && span.events == 0 && !span.whole.contains("planted"), "{span:#?}");
        assert_eq!(span.failed, span.attributes.contains_key("error.type"), "{span:#?}");
        let only_joins = ["toolgate-registry", "toolgate-ratelimit", "toolgate-audit"].contains(&&*span.service);
        assert!(!(only_joins && span.parent.is_empty()), "{span:#?}");
    }
    let used: BTreeSet<_> = spans.iter().flat_map(|span| span.attributes.keys()).collect();
    assert_eq!(Vec::from_iter(used), ATTRIBUTES);

    let call_tool = "toolgate.v1.GatingService/CallTool";
    for (trace, name, key, expected) in [
        (&called, "mcp", "mcp.method.name", Some("tools/call")),
        (&called, "mcp", "mcp.protocol.version", Some(VERSIONS[0])),
        (&called, call_tool, "gen_ai.operation.name", Some("execute_tool")),
        (&called, call_tool, "gen_ai.tool.name", Some("get_page")),
        (&called, call_tool, "toolgate.tool", Some("get_page")),
        (&called, call_tool, "toolgate.workspace", Some(&*fixture.workspace)),
        (&called, call_tool, "toolgate.outcome", Some("ok")),
        (&called, call_tool, "error.type", None),
        (&called, "app", "http.response.status_code", Some("200")),
        (&unknown_tool, call_tool, "gen_ai.tool.name", Some("(unknown)")),
        (&unknown_method, "mcp", "mcp.method.name", Some("_OTHER")),
        (&unknown_method, "mcp", "mcp.protocol.version", None),
        (&chat, "model", "gen_ai.operation.name", Some("chat")),
        (&chat, "model", "gen_ai.provider.name", Some("openai")),
        (&chat, "model", "gen_ai.request.model", model_name.as_str()),
        (&chat, "model", "gen_ai.usage.input_tokens", Some("200")),
        (&chat, "model", "gen_ai.usage.output_tokens", Some("100")),
        (&failed_chat, "model", "error.type", Some(&*failure)),
        (&failed_call, call_tool, "error.type", Some("upstream_failed")),
        (&failed_call, "app", "error.type", Some("no_response")),
    ] {
        let span = spans.iter().find(|span| span.trace == *trace && span.name == name).unwrap();
        assert_eq!(span.attributes.get(key).map(String::as_str), expected, "{key} of {span:#?}");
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
