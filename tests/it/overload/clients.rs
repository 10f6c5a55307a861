//! Clients that send much, read nothing, say nothing or wait, and what they can hold on to.

use futures::{StreamExt, future::select_all, stream::FuturesUnordered};
use serde_json::json;
use tokio::{io::AsyncReadExt, net::TcpStream};
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use crate::harness::{Answer, Fixture, Reply, Service, Topology, as_holder_of, eventually, on_every_topology};

on_every_topology!(neither_a_silent_connection_nor_a_wait_for_a_person_holds_up_a_stop);

const MIB: usize = 1 << 20;

/// Announces `length` bytes, and sends `body`.
async fn post(fixture: &Fixture, length: usize, body: &str) -> TcpStream {
    fixture.mcp.send_over_tcp(&format!("content-length: {length}\r\n\r\n{body}")).await
}

async fn status_line(stream: &mut TcpStream) -> String {
    let mut line = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut line).await.unwrap();
    String::from_utf8_lossy(&line).into()
}

#[tokio::test]
async fn a_head_past_its_limit_is_refused() {
    let Fixture { mcp, .. } = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    for (kib, outcome) in [(60, "ok"), (65, "http 431")] {
        Answer::to(mcp.request("tools/list", json!({})).header("padding", "x".repeat(kib << 10))).await.expect(outcome);
    }
}

#[tokio::test]
async fn a_user_has_a_share_of_memory_for_their_bodies() {
    let fixture = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (other, large) = (fixture.stack.mcp(&fixture.stack.add_admin().await), json!({ "title": "x".repeat(MIB) }));
    let mut stalled = Vec::new();
    for _ in 0..21 {
        stalled.push(post(fixture, 4 * MIB, &" ".repeat(40 << 10)).await);
    }
    assert_eq!(select_all(stalled.iter_mut().map(|stream| Box::pin(status_line(stream)))).await.0, "HTTP/1.1 503");
    other.call("create_page", large.clone()).await.expect("ok");
    drop(stalled);
    let again = async || (fixture.mcp.call("create_page", large.clone()).await.outcome() == "ok").then_some(());
    eventually("the share is free again", again).await;
}

#[tokio::test]
async fn a_token_that_reads_no_answers_gets_no_more() {
    let fixture =
        &Fixture::start(Topology::Embedded, &format!("limits: {{ answer_bytes: 8388608 }}{}", Fixture::PAGES)).await;
    let other = fixture.stack.mcp(&fixture.stack.add_admin().await);
    fixture.app.on("/pages/1", Reply::new(200, &[("content-type", "text/plain")], &"x".repeat(8 * MIB)));
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_page","arguments":{"id":"1"}}}"#;
    let mut unread = Vec::new();
    for _ in 0..12 {
        let mut stream = post(fixture, call.len(), call).await;
        assert_eq!(status_line(&mut stream).await, "HTTP/1.1 200");
        unread.push(stream);
    }
    assert!(fixture.read().await.expect("ok").text().contains("Its large answer is left out"));
    assert!(other.call("get_page", json!({ "id": "1" })).await.expect("ok").text().len() > 7 * MIB);
    drop(unread);
    let again = async || (fixture.read().await.text().len() > 7 * MIB).then_some(());
    eventually("the share is free again", again).await;
}

#[tokio::test]
async fn a_user_has_a_share_of_memory_for_their_calls_in_flight() {
    let fixture = &Fixture::start(Topology::Embedded, &format!("    timeout: 5m{}", Fixture::PAGES)).await;
    let (other, gating) =
        (fixture.stack.mcp(&fixture.stack.add_admin().await), fixture.stack.grpc(Service::Gating).await);
    fixture.app.on("/pages", Reply::Held);
    // White space counts against the budget like any other byte, and is quick to parse.
    let arguments_json = format!(r#"{{"title":"t"}}{}"#, " ".repeat(4 * MIB - 100));
    let request = pb::CallToolRequest { name: "create_page".into(), arguments_json, ..Default::default() };
    let mut in_flight = FuturesUnordered::new();
    let first_answer = loop {
        in_flight.push(gating.call_tool(as_holder_of(&fixture.token.secret, request.clone())));
        let count = in_flight.len();
        tokio::select! {
            answer = in_flight.next() => break answer.unwrap().unwrap().into_inner().outcome,
            () = fixture.app.until_seen(count) => {}
        }
    };
    let no_room = |refusal: &pb::Refusal| refusal.message.contains("too many large calls");
    assert!(matches!(&first_answer, Some(Outcome::Refusal(refusal)) if no_room(refusal)), "{first_answer:?}");
    assert_eq!(fixture.app.requests().len(), 8);
    other.call("get_page", json!({ "id": "1" })).await.expect("ok");
    fixture.app.release();
    assert!(
        in_flight.all(async |answer| matches!(answer.unwrap().into_inner().outcome, Some(Outcome::Result(_)))).await
    );
}

async fn neither_a_silent_connection_nor_a_wait_for_a_person_holds_up_a_stop(topology: Topology) {
    const REST: &str = "limits: { calls_per_minute: 2 }
tools:
  ask: { description: Ask., effect: publish, confirm: human, request: { method: POST, path: /ask } }
";
    let Fixture { stack, mcp, token, .. } = &mut Fixture::start(topology, REST).await;
    mcp.call("ask", json!({})).await.expect("ok");
    let gating = stack.grpc(Service::Gating).await;
    let repeat = pb::CallToolRequest { name: "ask".into(), decision_wait_ms: 60_000, ..Default::default() };
    let repeat = async || gating.call_tool(as_holder_of(&token.secret, repeat.clone())).await.unwrap().into_inner();
    // The rate limit admits only one of the two, so the refusal of one shows that the other is in flight.
    let (refused, _, mut waiting) = select_all([Box::pin(repeat()), Box::pin(repeat())]).await;
    assert!(matches!(refused.outcome, Some(Outcome::Refusal(_))), "{refused:?}");
    let mut silent = TcpStream::connect(stack.grpc_url(Service::Gating).trim_start_matches("http://")).await.unwrap();
    silent.read_u8().await.unwrap();

    let process = stack.process(Service::Gating);
    let (answer, exit_code) = tokio::join!(waiting.remove(0), process.stop());
    assert!(matches!(answer.outcome, Some(Outcome::Parked(_))), "{answer:?}");
    assert_eq!(exit_code, Some(0));
    assert!(!process.log().contains("still open"), "{}", process.log());
}
