//! Files in answers and on cards, for MCP clients, programs and the assistant's models.

mod answers;
mod cards;
mod chats;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use toolgate_proto::{self as pb, Decision, Remote, gating_service_server::GatingService};

use crate::harness::{Answer, Fixture, Reply, Service, as_holder_of};

const TOOLS: &str = "
  download: &download
    description: Download a file.
    effect: read
    input: { properties: { id: { type: string } }, required: [id] }
    request: { method: GET, path: '/files/{id}' }
  render:
    <<: *download
    effect: publish
    confirm: human
    enabled: true
    request: { method: POST, path: '/files/{id}' }
  upload: &upload
    title: Uploading file
    description: Upload a file.
    effect: publish
    confirm: human
    enabled: true
    input:
      properties:
        id: { type: integer }
        file:
          type: object
          properties: { name: { type: string }, mediaType: { type: string }, base64: { type: string } }
          required: [name, mediaType, base64]
      required: [file]
    request: { method: POST, path: /uploads, multipart: { attachment: $file } }
    preview: { summary: 'Upload {file}' }
    audit_values: [file, id]
";
const LARGE: usize = 2_000_000;
const PDF: &[u8] = b"%PDF-1.4\n1 0 obj << /Type /Catalog >> endobj\n%%EOF\n";
const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0";
const ZIP: &[u8] = b"PK\x03\x04\x14\0\0\0\x08\0";

/// A PNG's signature, and then bytes that look compressed.
pub fn png(size: usize) -> Vec<u8> {
    let (mut bytes, start) = (vec![0; size], b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes[..start.len()].copy_from_slice(start);
    bytes
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// As many apps send a file.
fn unlabelled(name: &str, bytes: &[u8]) -> Reply {
    let disposition = format!("attachment; filename=\"{name}\"");
    Reply::of_bytes(200, &[("content-type", "application/octet-stream"), ("content-disposition", &disposition)], bytes)
}

/// The scripted app reads requests as text, so a file to upload is text too.
fn report(size: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..size).map(|_| random.alphanumeric()).collect()
}

fn as_argument(report: &str) -> Value {
    json!({ "name": "report.txt", "mediaType": "text/plain", "base64": base64(report.as_bytes()) })
}

fn content(answer: &Answer) -> &Value {
    &answer.json["result"]["content"]
}

/// `editor`, signed in.
struct Person {
    gating: Remote,
    session: String,
}

impl Person {
    async fn of(Fixture { stack, .. }: &Fixture) -> Self {
        Self { gating: stack.grpc(Service::Gating).await, session: stack.session("editor").await }
    }

    async fn card(&self, id: &str) -> pb::OwnAction {
        let request = as_holder_of(&self.session, pb::GetOwnActionRequest { id: id.into() });
        self.gating.get_own_action(request).await.unwrap().into_inner().action.unwrap()
    }

    async fn decide(&self, id: &str, decision: Decision) -> pb::OwnAction {
        let pb::OwnAction { id, approval_token, .. } = self.card(id).await;
        let request = pb::DecideActionRequest { id, approval_token, decision: decision.into(), remember: false };
        self.gating.decide_action(as_holder_of(&self.session, request)).await.unwrap().into_inner().action.unwrap()
    }

    async fn list(&self, request: pb::ListOwnActionsRequest) -> pb::ListOwnActionsResponse {
        self.gating.list_own_actions(as_holder_of(&self.session, request)).await.unwrap().into_inner()
    }
}

/// Gives the action's id.
async fn park(fixture: &Fixture, tool: &str, arguments: &Value) -> String {
    let parked = fixture.mcp.call(tool, arguments.clone()).await.value();
    assert_eq!(parked["status"], "awaiting_user_approval", "{parked}");
    parked["actionId"].as_str().unwrap().into()
}

async fn over_grpc(fixture: &Fixture, tool: &str, arguments: &Value) -> pb::call_tool_response::Outcome {
    let call = pb::CallToolRequest { name: tool.into(), arguments_json: arguments.to_string(), ..Default::default() };
    let gating = fixture.stack.grpc(Service::Gating).await;
    gating.call_tool(as_holder_of(&fixture.token.secret, call)).await.unwrap().into_inner().outcome.unwrap()
}
