//! MCP servers as upstreams: real ones, and a scripted one for what they cannot be made to do.

mod answers;
mod faults;
mod offline;
mod pins;
mod real;
mod steps;

use serde_json::{Value, json};
use toolgate_proto::{self as pb, Surface, gating_service_server::GatingService};

use crate::harness::{Answer, Mcp, McpServer, Protocol, Service, Stack, Topology, as_holder_of};

const PROTOCOLS: [Protocol; 2] = [Protocol::New, Protocol::Old];
const TOOLS: &str = "
tools:
  read: &read
    description: Read a note.
    effect: read
    upstream: app
    input: &input { properties: { id: { type: integer }, title: { type: string } } }
    call: CALL get-note
  kept: { <<: *read, result: { keep: [id] } }
  write: &write { description: Save a note., effect: write, upstream: app, input: *input, call: CALL save-note }
  publish: { <<: *write, effect: publish, confirm: human }
  retitle:
    <<: *write
    effect: publish
    confirm: human
    target: { call: { name: get-note, arguments: { id: $id } }, name: title, pin: [revision] }
  ruled:
    <<: *write
    require: [{ call: { name: read, arguments: { id: $id } }, that: response.draft, else: It is no draft. }]
";

fn definitions() -> Vec<Value> {
    let properties = json!({ "id": { "type": "integer" }, "title": { "type": "string", "x-mcp-header": "Title" } });
    let input = json!({ "type": "object", "properties": properties });
    let hints = json!({ "readOnlyHint": true });
    vec![
        json!({ "name": "get-note", "description": "Read a note.", "inputSchema": input, "annotations": hints }),
        json!({ "name": "save-note", "description": "Save a note.", "inputSchema": input }),
    ]
}

/// `keys` are further keys of the upstream `app`.
fn manifest(server: &McpServer, keys: &str) -> String {
    let tools = ["get-note", "save-note"]
        .iter()
        .fold(TOOLS.to_owned(), |tools, name| tools.replace(&format!("CALL {name}"), &server.call(name)));
    let upstream = format!("{{ url: '{}', protocol: mcp, identity: {{ type: credential }}, {keys} }}", server.url);
    format!("workspace: w{:x}\nupstreams:\n  app: {upstream}{tools}", fastrand::u64(..))
}

/// The users `editor` and `writer`, each with a credential of their own, in front of a scripted server.
struct Notes {
    stack: Stack,
    server: McpServer,
    editor: Mcp,
    writer: Mcp,
}

impl Notes {
    async fn start(topology: Topology, protocol: Protocol) -> Self {
        Self::start_with(topology, protocol, "").await
    }

    async fn start_with(topology: Topology, protocol: Protocol, keys: &str) -> Self {
        let (stack, server) = (Stack::start(topology).await, McpServer::start(protocol, definitions()).await);
        stack.operator().await.apply_and_enable(manifest(&server, keys)).await;
        let (editor, writer) = (add_user(&stack, "editor").await, add_user(&stack, "writer").await);
        Self { stack, server, editor, writer }
    }

    /// Calls a tool as `editor`.
    async fn call(&self, tool: &str) -> Answer {
        self.editor.call(tool, json!({ "id": 1 })).await
    }

    /// How many calls of `save-note` the server has taken.
    fn saves(&self) -> usize {
        self.server.taken("tools/call").iter().filter(|call| call.message["params"]["name"] == "save-note").count()
    }

    /// The last call of `editor`. A sign-in is logged too, under a name with a dot.
    async fn last_logged(&self) -> Value {
        self.stack.audit("--user editor").await.into_iter().rfind(|it| !it["tool"].to_string().contains('.')).unwrap()
    }
}

/// Their credential is `the-key-of-NAME`.
async fn add_user(stack: &Stack, name: &str) -> Mcp {
    let operator = stack.operator().await;
    operator.add_member(name, &format!("the-key-of-{name}")).await;
    stack.mcp(&operator.token(name, Surface::Mcp).await)
}

/// The card of a call that has just parked, as `user` sees it.
async fn card(stack: &Stack, user: &str, parked: Answer) -> pb::OwnAction {
    let parked = parked.value();
    assert_eq!(parked["status"], "awaiting_user_approval", "{parked}");
    let request = pb::GetOwnActionRequest { id: parked["actionId"].as_str().unwrap().into() };
    let (gating, session) = (stack.grpc(Service::Gating).await, stack.session(user).await);
    gating.get_own_action(as_holder_of(&session, request)).await.unwrap().into_inner().action.unwrap()
}

async fn approve(stack: &Stack, user: &str, card: &pb::OwnAction) -> Result<pb::OwnAction, tonic::Status> {
    let (id, approval_token) = (card.id.clone(), card.approval_token.clone());
    let request =
        pb::DecideActionRequest { id, approval_token, decision: pb::Decision::Approve.into(), remember: false };
    let (gating, session) = (stack.grpc(Service::Gating).await, stack.session(user).await);
    Ok(gating.decide_action(as_holder_of(&session, request)).await?.into_inner().action.unwrap())
}

/// Asserts the outcome, and that the message has these words.
#[track_caller]
fn fails(answer: Answer, outcome: &str, words: &str) {
    let answer = answer.expect(outcome);
    assert!(answer.text().contains(words), "no \"{words}\" in: {}", answer.text());
}
