//! JSON logs, and telemetry settings that are wrong.

use serde_json::{Value, json};

use super::{TRACE, traceparent};
use crate::harness::{Answer, Fixture, Port, Process, Service, Stack, Topology, eventually, toolgate};

fn lines(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[tokio::test]
async fn json_lines_parse_and_name_their_trace_while_the_collector_is_down() {
    let closed = Port::reserve();
    let stack = Stack::start_with(Topology::Embedded, |_, command| {
        let command = command.env("TOOLGATE_LOG_FORMAT", "json").env("TOOLGATE_LOG", "debug");
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", closed.url()).env("OTEL_BSP_SCHEDULE_DELAY", "50")
    });
    let mut fixture = Fixture::on(stack.await, Fixture::PAGES).await;
    fixture.read().await.expect("ok");
    fixture.move_app(&closed.url(), "").await;
    let call = fixture.mcp.request("tools/call", json!({ "name": "get_page", "arguments": { "id": "planted" } }));
    Answer::to(call.header("traceparent", traceparent(TRACE))).await.expect("upstream_failed");
    eventually("the lost spans are logged", async || fixture.stack.logs().contains("spans were dropped").then_some(()))
        .await;

    let server = fixture.stack.process(Service::Gateway);
    assert_eq!(server.stop().await, Some(0));
    let lines = lines(&server.log());
    assert!(lines.iter().all(|line| ["timestamp", "level", "message"].iter().all(|key| line[key].is_string())));
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).unwrap();
    assert_eq!(line("an app cannot be reached")["trace_id"], TRACE);
    assert_eq!(line("serving all").get("trace_id"), None);
    assert!(!server.log().contains("planted"));
}

#[tokio::test]
async fn a_wrong_setting_stops_start_up_with_its_name() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (variable, value) in [
        ("TOOLGATE_LOG_FORMAT", "yaml".into()),
        ("TOOLGATE_LOG", "verbose".into()),
        ("TOOLGATE_METRICS_LISTEN", "7402".into()),
        ("TOOLGATE_METRICS_LISTEN", taken.local_addr().unwrap().to_string()),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", taken.local_addr().unwrap().to_string()),
    ] {
        let command = toolgate(&["serve", "all"]).on_free_ports();
        let mut server = Process::new("serve all", command.env("TOOLGATE_LOG_FORMAT", "json").env(variable, value));
        server.launch();
        assert_eq!(server.exit_code().await, Some(1));
        assert!(server.log().contains(variable), "{}", server.log());
        if variable != "TOOLGATE_LOG_FORMAT" {
            assert_eq!(lines(&server.log())[0]["level"], "ERROR");
        }
    }
}

#[tokio::test]
async fn a_servers_earliest_errors_are_json_too_and_an_operators_are_not() {
    for (line, code, words) in [("serve gating", 1, "TOOLGATE_REDIS_URL"), ("serve all --listen 7400", 2, "--listen")] {
        let output = toolgate(&line.split(' ').collect::<Vec<_>>()).env("TOOLGATE_LOG_FORMAT", "json").run().await;
        let [error] = &lines(&output.stderr)[..] else { panic!("{output:?}") };
        assert_eq!((output.code, &error["level"]), (code, &json!("ERROR")));
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    let operator = toolgate(&["user", "list"]).env("TOOLGATE_LOG_FORMAT", "json").run().await;
    assert!(operator.stderr.starts_with("error: no server is running"), "{operator:?}");
}
