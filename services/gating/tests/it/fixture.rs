//! A gate in front of an app that notes, at each request, what the log says of the newest action.

use std::sync::Arc;

use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tonic::Status;
use toolgate_clock::SystemClock;
use toolgate_gating::{Gate, HeldIn};
use toolgate_keys::MasterKey;
use toolgate_proto::{
    self as pb, Bearer, Named, Surface, call_tool_response::Outcome, gating_service_server::GatingService,
    own_action::Ending, registry_service_server::RegistryService,
};
use toolgate_ratelimit::Ratelimit;
use toolgate_registry::Registry;
use toolgate_rpc::credentials::{OperatorToken, ServiceToken};
use toolgate_store::testing::Scratch;

use crate::faulty_audit::FaultyAudit;

const WORKSPACE: &str = "acme";
const TOOLS: &str = "
  get: { description: d, effect: read, calls_per_minute: 1, request: { method: GET, path: /a } }
  draft: { description: d, effect: write, calls_per_minute: 1, request: { method: POST, path: /a } }
  local: { description: d, effect: publish, confirm: local, calls_per_minute: 1, request: { method: POST, path: /a } }
  route: { description: d, effect: publish, confirm: route, calls_per_minute: 1, request: { method: POST, path: /a } }
  human: { description: d, effect: publish, confirm: human, calls_per_minute: 1, request: { method: POST, path: /a } }
";

pub struct Fixture {
    pub gate: Arc<Gate>,
    pub audit: Arc<FaultyAudit>,
    pub operator: OperatorToken,
    /// An MCP token.
    pub client: Bearer,
    /// The same user's assistant token, which decides.
    pub person: Bearer,
    /// For each request to the app, the status that the log had for the newest action of a tool, if any.
    pub requests: Arc<Mutex<Vec<&'static str>>>,
    _folder: Scratch,
}

impl Fixture {
    pub async fn start() -> Self {
        let (folder, clock) = (Scratch::sqlite().await, Arc::new(SystemClock));
        let (operator, service) =
            (OperatorToken::new(&"o".repeat(32)).unwrap(), ServiceToken::new(&"s".repeat(32)).unwrap());
        let master_key = MasterKey::new(&"m".repeat(32)).unwrap();
        let public_url: url::Url = "https://toolgate.test".parse().unwrap();
        let ratelimit = Ratelimit::in_memory(service.clone(), clock.clone());
        let real = toolgate_audit::Audit::start(toolgate_audit::Config {
            location: folder.location.clone(),
            key: toolgate_proof::SigningKey::derive(&"k".repeat(32)).unwrap(),
            operator: operator.clone(),
            service: service.clone(),
            clock: clock.clone(),
            shutdown: Default::default(),
        });
        let real: pb::Audit = real.await.unwrap();
        let registry = Registry::start(toolgate_registry::Config {
            location: folder.location.clone(),
            master_key: master_key.clone(),
            operator: operator.clone(),
            service: service.clone(),
            audit: real.clone(),
            ratelimit: ratelimit.clone(),
            public_url: public_url.clone(),
            provider: None,
            oauth: Default::default(),
            clock: clock.clone(),
        });
        let registry = registry.await.unwrap();

        let (url, requests) = start_app(real.clone(), operator.clone()).await;
        let upstreams = format!("{{ app: {{ url: '{url}', identity: {{ type: assertion, audience: app }} }} }}");
        let manifest = format!("workspace: {WORKSPACE}\nupstreams: {upstreams}\ntools:{TOOLS}");
        registry.apply_manifest(operator.request(pb::ApplyManifestRequest { manifest })).await.unwrap();
        let names = ["draft", "local", "route", "human"].map(String::from).into();
        let switches = pb::SetToolSwitchesRequest { names, enabled: true, ..Default::default() };
        registry.set_tool_switches(operator.request(switches)).await.unwrap();
        let admin = pb::AddUserRequest { name: "admin".into(), admin: true, ..Default::default() };
        registry.add_user(operator.request(admin)).await.unwrap();
        let token = async |surface: Surface| {
            let (scope, surface) = (pb::Scope::Full.into(), surface.into());
            let request = pb::CreateTokenRequest { user: "admin".into(), scope, surface, ..Default::default() };
            Bearer::new(&registry.create_token(operator.request(request)).await.unwrap().into_inner().secret).unwrap()
        };
        let (client, person) = (token(Surface::Mcp).await, token(Surface::Assistant).await);

        let audit = Arc::new(FaultyAudit { real, fault: Mutex::default() });
        let gate = Gate::start(toolgate_gating::Config {
            master_key,
            operator: operator.clone(),
            service,
            registry,
            ratelimit,
            audit: audit.clone(),
            held: HeldIn::Sql(folder.location.clone()),
            public_url,
            clock,
            shutdown: Default::default(),
        });
        Self { gate: gate.await.unwrap(), audit, operator, client, person, requests, _folder: folder }
    }

    /// The action's id, and `ok`, `preview`, `parked` or the reason.
    pub async fn call(&self, tool: &str, arguments: &str) -> (String, &'static str) {
        let call = pb::CallToolRequest { name: tool.into(), arguments_json: arguments.into(), ..Default::default() };
        let answer = self.gate.call_tool(self.client.request(call)).await.unwrap().into_inner();
        let outcome = match answer.outcome.unwrap() {
            Outcome::Result(_) => "ok",
            Outcome::Preview(_) => "preview",
            Outcome::Parked(_) => "parked",
            Outcome::Refusal(refusal) => refusal.reason().name(),
        };
        (answer.action_id, outcome)
    }

    /// `ok` or the reason of the card's ending.
    pub async fn approve(&self, id: &str) -> Result<&'static str, Status> {
        let card = self.gate.get_own_action(self.person.request(pb::GetOwnActionRequest { id: id.into() })).await?;
        let approval_token = card.into_inner().action.unwrap().approval_token;
        let approval =
            pb::DecideActionRequest { id: id.into(), approval_token, decision: pb::Decision::Approve.into() };
        let card = self.gate.decide_action(self.person.request(approval)).await?.into_inner().action.unwrap();
        Ok(match card.ending.unwrap() {
            Ending::Result(_) => "ok",
            Ending::Refusal(refusal) => refusal.reason().name(),
        })
    }

    /// The statuses of an action's events, oldest first.
    pub async fn history(&self, id: &str) -> Vec<&'static str> {
        let request = self.operator.request(pb::GetActionHistoryRequest { workspace: WORKSPACE.into(), id: id.into() });
        let events = self.audit.real.get_action_history(request).await.unwrap().into_inner().events;
        events.into_iter().map(|event| event.action.unwrap().status().name()).collect()
    }
}

async fn start_app(audit: pb::Audit, operator: OperatorToken) -> (String, Arc<Mutex<Vec<&'static str>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let seen = requests.clone();
    let answer = async move || {
        let search = pb::ListActionsRequest { workspace: WORKSPACE.into(), user: "admin".into(), ..Default::default() };
        let actions = audit.list_actions(operator.request(search)).await.unwrap().into_inner().actions;
        seen.lock().push(actions.first().map_or("", |newest| newest.status().name()));
        Json(json!({ "dryRun": true }))
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    (url, requests)
}
