//! Requests over MCP, the assistant's API and gRPC, each of which fails unless its answer holds an expected text.

use std::net::SocketAddr;

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes, header};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::{Value, json};
use tonic::transport::Channel;
use toolgate_proto::{
    Bearer, CallToolRequest, CallToolResponse, call_tool_response::Outcome, gating_service_client::GatingServiceClient,
};

use crate::mcp;

/// One user's tokens.
pub struct Person {
    pub mcp: String,
    pub assistant: String,
}

pub struct Client {
    address: SocketAddr,
    http: legacy::Client<HttpConnector, Full<Bytes>>,
    gating: GatingServiceClient<Channel>,
    people: Vec<Person>,
}

impl Client {
    pub fn new(address: SocketAddr, gating: Channel, people: Vec<Person>) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let http = legacy::Client::builder(TokioExecutor::new()).build(connector);
        Self { address, http, gating: GatingServiceClient::new(gating), people }
    }

    /// The people take turns, so any number names one.
    pub fn person(&self, number: usize) -> anyhow::Result<&Person> {
        self.people.get(number % self.people.len()).context("there is nobody")
    }

    pub fn gating(&self) -> GatingServiceClient<Channel> {
        self.gating.clone()
    }

    pub async fn call(&self, person: usize, tool: &str, arguments: &Value, expected: &str) -> anyhow::Result<String> {
        self.send(mcp::call(&self.person(person)?.mcp, tool, arguments)?.request, expected).await
    }

    pub async fn list(&self, person: usize, expected: &str) -> anyhow::Result<String> {
        self.send(mcp::request(&self.person(person)?.mcp, "tools/list", json!({}))?, expected).await
    }

    pub async fn call_over_grpc(&self, person: usize, tool: &str, arguments: &Value) -> anyhow::Result<()> {
        let call = CallToolRequest { name: tool.into(), arguments_json: arguments.to_string(), ..Default::default() };
        let answer = self.gating().call_tool(Bearer::new(&self.person(person)?.mcp)?.request(call)).await?.into_inner();
        ensure!(matches!(answer, CallToolResponse { outcome: Some(Outcome::Result(_)), .. }), "{answer:?}");
        Ok(())
    }

    /// Begins a chat, and reads the answer to its end.
    pub async fn chat(&self, person: usize, chat: usize) -> anyhow::Result<String> {
        let messages = [json!({ "id": "1", "role": "user", "content": "What is on this page?" })];
        let input = json!({ "threadId": format!("chat-{chat}"), "runId": "1", "messages": messages });
        let request = Request::post("/api/ai/assistant/messages")
            .header(header::AUTHORIZATION, format!("Bearer {}", self.person(person)?.assistant))
            .header(header::CONTENT_TYPE, "application/json");
        self.send(request.body(input.to_string().into())?, "RUN_FINISHED").await
    }

    async fn send(&self, mut request: Request<Full<Bytes>>, expected: &str) -> anyhow::Result<String> {
        *request.uri_mut() = format!("http://{}{}", self.address, request.uri()).parse()?;
        let body = self.http.request(request).await?.into_body().collect().await?.to_bytes();
        let body = String::from_utf8(body.into())?;
        ensure!(body.contains(expected), "an answer without {expected}: {body:.2000}");
        Ok(body)
    }
}
