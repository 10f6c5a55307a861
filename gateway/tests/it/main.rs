//! Clients and runs that stall, on a clock that skips the wait. All else is tested through the binary, in the root's tests.
#![cfg(test)]

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::Instant,
};
use tonic::{Request, Response, Status, codegen::BoxStream};
use toolgate_gateway::{Config, serve};
use toolgate_proto::{
    GetAssistantSettingsRequest, GetAssistantSettingsResponse, RunRequest, RunResponse, RunStarted, WhoAmIRequest,
    WhoAmIResponse, assistant_service_server::AssistantService, gating_service_server::GatingService,
    run_response::Event,
};
use toolgate_rpc::Lifecycle;

struct KnowsEveryone;

#[tonic::async_trait]
impl GatingService for KnowsEveryone {
    async fn who_am_i(&self, _: Request<WhoAmIRequest>) -> Result<Response<WhoAmIResponse>, Status> {
        Ok(Response::new(WhoAmIResponse::default()))
    }

    async fn get_assistant_settings(
        &self,
        _: Request<GetAssistantSettingsRequest>,
    ) -> Result<Response<GetAssistantSettingsResponse>, Status> {
        Ok(Response::new(GetAssistantSettingsResponse::default()))
    }
}

#[tonic::async_trait]
impl AssistantService for KnowsEveryone {
    /// Starts, says nothing for a while, and stops without a final event.
    async fn run(&self, _: Request<RunRequest>) -> Result<Response<BoxStream<RunResponse>>, Status> {
        let started = stream::iter([Ok(RunResponse { event: Some(Event::Started(RunStarted {})) })]);
        let silence = stream::pending().take_until(tokio::time::sleep(Duration::from_secs(40)));
        Ok(Response::new(Box::pin(started.chain(silence))))
    }
}

impl toolgate_proto::oauth_service_server::OauthService for KnowsEveryone {}
impl toolgate_proto::registry_service_server::RegistryService for KnowsEveryone {}
impl toolgate_proto::scim_service_server::ScimService for KnowsEveryone {}
impl toolgate_proto::sign_in_service_server::SignInService for KnowsEveryone {}

#[tonic::async_trait]
impl Lifecycle for KnowsEveryone {
    async fn readiness(&self) -> toolgate_rpc::Readiness {
        Ok(())
    }
}

/// Sends `bytes` and no more. Gives all that the gateway says after its first line, up to where it hangs up.
async fn stall_after(bytes: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = BufReader::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
    let (gating, public_url) = (Arc::new(KnowsEveryone), "http://localhost".parse().unwrap());
    let (assistant, readiness) = (gating.clone(), gating.clone());
    let (registry, sign_in, oauth) = (gating.clone(), gating.clone(), gating.clone());
    let (allowed_origins, trusted_proxies) = (Vec::new(), 0);
    let config = Config {
        scim: gating.clone(),
        gating,
        assistant,
        registry,
        sign_in,
        oauth,
        trusted_proxies,
        offers_client_documents: true,
        public_url,
        allowed_origins,
        readiness,
    };
    tokio::spawn(serve(listener, config, toolgate_rpc::Shutdown::default()));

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

#[tokio::test]
async fn a_quiet_run_is_kept_alive_and_has_a_final_event() {
    let body = r#"{"threadId":"c","runId":"r","messages":[{"id":"m","role":"user","content":"Hello"}]}"#;
    let head = "POST /api/ai/assistant/messages HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer t";
    let about_body = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    let said = stall_after(&format!("{head}\r\n{about_body}\r\n\r\n{body}")).await;
    assert!(said.contains("\n:\n\n") && said.contains(r#"{"type":"RUN_ERROR","code":"connection_lost""#), "{said}");
}
