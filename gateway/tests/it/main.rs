//! Clients that stall, on a clock that skips the wait. All else is tested through the binary, in the root's tests.
#![cfg(test)]

use std::{sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::Instant,
};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use toolgate_gateway::{Config, serve};
use toolgate_proto::{
    WhoAmIRequest, WhoAmIResponse, assistant_service_server::AssistantService, gating_service_server::GatingService,
};
use toolgate_serving::Lifecycle;

struct KnowsEveryone;

#[tonic::async_trait]
impl GatingService for KnowsEveryone {
    async fn who_am_i(&self, _: Request<WhoAmIRequest>) -> Result<Response<WhoAmIResponse>, Status> {
        Ok(Response::new(WhoAmIResponse::default()))
    }
}

impl AssistantService for KnowsEveryone {}

#[tonic::async_trait]
impl Lifecycle for KnowsEveryone {
    async fn is_ready(&self) -> bool {
        true
    }
}

/// Sends `bytes` and no more. Gives all that the gateway says after its first line, up to where it hangs up.
async fn stall_after(bytes: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
    let (gating, public_url) = (Arc::new(KnowsEveryone), "http://localhost".parse().unwrap());
    let (assistant, readiness) = (gating.clone(), gating.clone());
    let config = Config { gating, assistant, public_url, allowed_origins: Vec::new(), readiness };
    tokio::spawn(serve(listener, config, CancellationToken::new()));

    let started = Instant::now();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    // The first line shows that the bytes have arrived, so the clock may now run ahead of the network.
    stream.read_line(&mut String::new()).await.unwrap();
    tokio::time::pause();
    let mut rest = String::new();
    stream.read_to_string(&mut rest).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(30));
    rest
}

#[tokio::test]
async fn a_head_that_stalls_ends_the_connection() {
    let said = stall_after("GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\nPOST /mcp HTTP/1.1\r\nhost: lo").await;
    assert!(said.ends_with("ok\n"), "{said}");
}

#[tokio::test]
async fn a_body_that_stalls_is_refused() {
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer t\r\ncontent-type: application/json";
    let said = stall_after(&format!("{head}\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n")).await;
    assert!(said.contains("HTTP/1.1 408") && said.contains("limit of 30s"), "{said}");
}
