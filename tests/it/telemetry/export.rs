//! The standard `OTEL_` variables, each against a listening collector.

use std::path::Path;

use serde_json::json;

use crate::harness::{Authority, Collector, Mcp, Process, Service, Span, Stack, Topology, toolgate};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
const CA: &str = "OTEL_EXPORTER_OTLP_CERTIFICATE";
const CLIENT_CERTIFICATE: &str = "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE";
const CLIENT_KEY: &str = "OTEL_EXPORTER_OTLP_CLIENT_KEY";
const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
/// `http/json` has the same client as `http/protobuf`.
const TRANSPORTS: [&str; 2] = ["grpc", "http/protobuf"];
const DROPPED: &str = "spans were dropped";

/// Starts a server, sends it one request and stops it, which exports its spans. Returns its log.
async fn serve_one_request(variables: &[(&str, &str)]) -> String {
    let mut stack = Stack::start_with(Topology::Embedded, |_, command| {
        variables.iter().fold(command, |command, (name, value)| command.env(name, value))
    })
    .await;
    assert_eq!(Mcp::new(&stack.url(), "no-such-token").send("tools/list", json!({})).await.status, 401);
    assert_eq!(stack.process(Service::Gateway).stop().await, Some(0));
    stack.logs()
}

/// Asserts that the export succeeded, and returns the gateway's span.
async fn exported(collector: &Collector, variables: &[(&str, &str)]) -> Span {
    let log = serve_one_request(variables).await;
    assert!(!log.contains("spans were"), "{variables:?}: {log}");
    collector.take_spans().into_iter().find(|span| span.name == "mcp").unwrap_or_else(|| panic!("{variables:?}: {log}"))
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test]
async fn each_protocol_arrives_with_its_headers_and_grpc_is_the_default() {
    let collector = Collector::start();
    for (protocol, content_type, path) in [
        ("", "application/grpc", GRPC_PATH),
        ("grpc", "application/grpc", GRPC_PATH),
        ("http/protobuf", "application/x-protobuf", "/v1/traces"),
        ("http/json", "application/json", "/v1/traces"),
    ] {
        let headers = ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20a2V5==, team=web");
        let empty_is_unset = ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "");
        let variables = [(ENDPOINT, &*collector.url), (PROTOCOL, protocol), headers, empty_is_unset];
        let span = exported(&collector, &variables).await;
        assert_eq!((&*span.service, &*span.path), ("toolgate-gateway", path));
        let sent = ["content-type", "authorization", "team"].map(|name| span.headers[name].to_str().unwrap());
        assert_eq!(sent, [content_type, "Basic a2V5==", "web"]);
    }
}

#[tokio::test]
async fn a_variable_for_traces_wins_over_the_one_for_all_signals() {
    let (collector, other) = (Collector::start(), Collector::start());
    let with_path = format!("{}/spans", collector.url);
    for (for_all, for_traces, endpoint, path) in
        [("grpc", "http/protobuf", &with_path, "/spans"), ("http/protobuf", "grpc", &collector.url, GRPC_PATH)]
    {
        let variables = [
            (ENDPOINT, &*other.url),
            (TRACES_ENDPOINT, endpoint),
            (PROTOCOL, for_all),
            ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", for_traces),
            ("OTEL_EXPORTER_OTLP_HEADERS", "all=1"),
            ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "traces=1"),
        ];
        let span = exported(&collector, &variables).await;
        assert_eq!(span.path, path);
        assert_eq!(span.headers.get_all("traces").iter().count(), 1);
        assert!(!span.headers.contains_key("all") && other.take_text().is_empty());
    }
}

#[tokio::test]
async fn export_can_be_switched_off_while_an_endpoint_is_set() {
    let collector = Collector::start();
    let endpoint = (TRACES_ENDPOINT, &*collector.url);
    for off in [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")]
    {
        serve_one_request(&[endpoint, off]).await;
        assert_eq!(collector.take_text(), "", "{off:?}");
    }
    exported(&collector, &[endpoint, ("OTEL_SDK_DISABLED", "false"), ("OTEL_TRACES_EXPORTER", "otlp")]).await;
}

#[tokio::test]
async fn spans_are_exported_with_the_log_off_and_under_the_resource_that_is_set() {
    let collector = Collector::start();
    let resource = [("OTEL_SERVICE_NAME", "edge"), ("OTEL_RESOURCE_ATTRIBUTES", "team=web")];
    let span =
        exported(&collector, &[(ENDPOINT, &collector.url), ("TOOLGATE_LOG", "off"), resource[0], resource[1]]).await;
    assert_eq!((&*span.service, &*span.resource["team"]), ("edge", "web"));
}

#[tokio::test]
async fn the_timeout_ends_an_export_that_is_never_answered() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ca = Authority::create().issue(&["127.0.0.1"]);
    for protocol in TRANSPORTS {
        for (scheme, ca) in [("http", ""), ("https", text(&ca.ca))] {
            // The only export begins at shutdown, which waits five seconds for it. The default timeout is ten.
            let log = serve_one_request(&[
                (ENDPOINT, &format!("{scheme}://{}", silent.local_addr().unwrap())),
                (PROTOCOL, protocol),
                (CA, ca),
                ("OTEL_BSP_SCHEDULE_DELAY", "600000"),
                ("OTEL_EXPORTER_OTLP_TIMEOUT", "100"),
            ])
            .await;
            assert!(log.contains(DROPPED), "{protocol} {scheme}: {log}");
        }
    }
}

#[tokio::test]
async fn an_https_collector_is_checked_against_the_named_ca_or_else_the_systems() {
    let (own, stranger) = (Authority::create().issue(&["127.0.0.1"]), Authority::create().issue(&["127.0.0.1"]));
    let collector = Collector::with_tls(&own, false);
    for protocol in TRANSPORTS {
        let trusting =
            |named, system| [(ENDPOINT, &*collector.url), (PROTOCOL, protocol), (CA, named), ("SSL_CERT_FILE", system)];
        exported(&collector, &trusting(text(&own.ca), text(&stranger.ca))).await;
        exported(&collector, &trusting("", text(&own.ca))).await;
        for variables in [trusting(text(&stranger.ca), text(&own.ca)), trusting("", text(&stranger.ca))] {
            let log = serve_one_request(&variables).await;
            assert!(log.contains(DROPPED) && log.contains("UnknownIssuer"), "{variables:?}: {log}");
            assert_eq!(collector.take_text(), "");
        }
    }
}

#[tokio::test]
async fn a_collector_that_wants_a_client_certificate_gets_it() {
    let authority = Authority::create();
    let (collector, client) =
        (Collector::with_tls(&authority.issue(&["127.0.0.1"]), true), authority.issue(&["client"]));
    let [certificate, key, ca] = client.files().map(text);
    for protocol in TRANSPORTS {
        let variables = [
            (ENDPOINT, &*collector.url),
            (PROTOCOL, protocol),
            (CA, ca),
            (CLIENT_CERTIFICATE, certificate),
            (CLIENT_KEY, key),
        ];
        exported(&collector, &variables).await;
        assert!(serve_one_request(&variables[..3]).await.contains(DROPPED), "{protocol}");
        assert_eq!(collector.take_text(), "");
    }
}

#[tokio::test]
async fn an_unusable_setting_stops_start_up_and_shows_no_secret() {
    let authority = Authority::create();
    let (own, other) = (authority.issue(&["127.0.0.1"]), authority.issue(&["client"]));
    let (collector, key_itself) = (Collector::with_tls(&own, true), std::fs::read_to_string(&own.key).unwrap());
    for (variable, value, words) in [
        ("OTEL_TRACES_EXPORTER", "zipkin", "must be `otlp` or `none`"),
        (PROTOCOL, "thrift", "must be `grpc`, `http/protobuf` or `http/json`"),
        (CA, text(&own.key), "whole certificates"),
        (CLIENT_KEY, text(&own.cert), "a private key"),
        (CLIENT_KEY, text(&other.key), "not a usable pair"),
        (CLIENT_KEY, &key_itself, "cannot read"),
    ] {
        let command = toolgate(&["serve", "all"]).on_free_ports().env(ENDPOINT, &collector.url).env(CA, &own.ca);
        let command = command.env(CLIENT_CERTIFICATE, &own.cert).env(CLIENT_KEY, &own.key);
        let mut server = Process::new("serve all", command.env(variable, value));
        server.launch();
        assert_eq!(server.exit_code().await, Some(1));
        let log = server.log();
        assert!(log.contains(variable) && log.contains(words) && !log.contains("PRIVATE KEY"), "{log}");
    }
}
