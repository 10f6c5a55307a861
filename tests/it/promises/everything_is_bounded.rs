//! Requests, nesting and the log itself have limits.

use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::harness::{Fixture, Reply, Topology, call_with, eventually, on_every_topology};

on_every_topology!(
    a_request_past_a_limit_is_refused_with_that_limit,
    made_up_names_are_recorded_cut_short,
    a_flood_of_reads_and_refusals_pushes_no_write_out_of_the_log,
);

async fn a_request_past_a_limit_is_refused_with_that_limit(topology: Topology) {
    const LIMIT: usize = 4 << 20;
    const TOOL: &str = "
limits: { answer_bytes: 8388608 }
tools:
  save:
    description: Save anything.
    effect: write
    input: { type: object, properties: { value: {} } }
    request: { method: POST, path: /save, body: { value: $value } }
";
    let Fixture { mcp, app, .. } = &Fixture::start(topology, TOOL).await;
    let saving = |value: &str| call_with(&format!(r#""name":"save","arguments":{{"value":{value}}}"#));
    let of_size = |bytes: usize| saving(&format!("\"{}\"", "x".repeat(bytes - saving("\"\"").len())));
    // The message, its params and its arguments are three levels.
    let of_depth = |levels: usize| saving(&("[".repeat(levels - 3) + &"]".repeat(levels - 3)));

    assert!(mcp.send_text(of_size(LIMIT + 1)).await.expect("http 413").body.contains("4 MiB"));
    for levels in [65, 100_000] {
        assert!(mcp.send_text(of_depth(levels)).await.expect("http 400").body.contains("64 levels"));
    }
    // One client only announces its size, and the other sends everything before it reads.
    let chunked = format!("transfer-encoding: chunked\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n", 3 * LIMIT, of_size(3 * LIMIT));
    for rest in ["content-length: 9999999999\r\n\r\n", &chunked] {
        let mut answer = String::new();
        mcp.send_over_tcp(rest).await.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("4 MiB"), "{answer}");
    }
    assert_eq!(app.requests().len(), 0);

    mcp.send_text(of_depth(64)).await.expect("ok");
    let largest = json!("y".repeat(2 * LIMIT - 2));
    app.on("/save", Reply::json(200, largest.clone()));
    assert!(mcp.send_text(of_size(LIMIT)).await.value() == largest);
}

async fn made_up_names_are_recorded_cut_short(topology: Topology) {
    let Fixture { stack, mcp, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let arguments = (0..300).map(|n| (format!("{n}\0{}", "a".repeat(1000)), json!(1))).collect();
    mcp.call(&"t".repeat(5000), serde_json::Value::Object(arguments)).await.expect("unknown_tool");
    let action = stack.audit("--status refused").await.remove(0).to_string();
    assert!(action.len() < 10_000, "{} bytes", action.len());
}

async fn a_flood_of_reads_and_refusals_pushes_no_write_out_of_the_log(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("audit: {{ keep: 10 }}{}", Fixture::PAGES)).await;
    fixture.write().await.expect("ok");
    for _ in 0..20 {
        fixture.read().await.expect("ok");
        fixture.mcp.call("create_page", json!({})).await.expect("invalid_arguments");
    }
    let trail =
        eventually("the log is trimmed", async || Some(fixture.trail().await).filter(|trail| trail.len() <= 11));
    let trail = trail.await;
    assert_eq!((trail[0].as_str(), trail.len()), ("create_page auto_run", 11));
}
