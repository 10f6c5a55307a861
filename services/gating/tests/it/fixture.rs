//! A gate in front of an app that notes, at each request, what the log says of the newest action.

use std::{sync::Arc, time::Duration};

use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tonic::Status;
use toolgate_clock::ManualClock;
use toolgate_gating::{Gate, HeldIn};
use toolgate_in_process::InProcess;
use toolgate_proto::{
    self as pb, Bearer, Named, Surface, call_tool_response::Outcome, gating_service_server::GatingService,
    own_action::Ending,
};
use toolgate_rpc::credentials::OperatorToken;
use toolgate_store::testing::Scratch;

use crate::faulty_audit::FaultyAudit;

const WORKSPACE: &str = "acme";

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
    clock: Arc<ManualClock>,
    _folder: Scratch,
}

impl Fixture {
    /// Each tool may run once a minute.
    pub async fn start() -> Self {
        let folder = Scratch::sqlite().await;
        let services = InProcess::start(&folder.location).await;
        let (url, requests) = start_app(services.audit.clone(), services.operator.clone()).await;
        let tools = [
            ("get", json!({ "effect": "read", "request": { "method": "GET", "path": "/a" } })),
            ("draft", json!({ "effect": "write" })),
            ("local", json!({ "effect": "publish", "confirm": "local" })),
            ("route", json!({ "effect": "publish", "confirm": "route" })),
            ("human", json!({ "effect": "publish", "confirm": "human" })),
        ];
        let names = tools.iter().map(|(name, _)| name.to_string()).collect();
        let tools = Value::from_iter(tools.map(|(name, own)| {
            let mut tool =
                json!({ "description": "d", "calls_per_minute": 1, "request": { "method": "POST", "path": "/a" } });
            tool.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            (name, tool)
        }));
        let app = json!({ "url": url, "identity": { "type": "assertion", "audience": "app" } });
        services.apply(json!({ "workspace": WORKSPACE, "upstreams": { "app": app }, "tools": tools })).await;
        services.switch(names, true).await;
        services.add_admin().await;
        let token = async |surface| Bearer::new(&services.token(surface).await.secret).unwrap();
        let (client, person) = (token(Surface::Mcp).await, token(Surface::Assistant).await);

        let audit = Arc::new(FaultyAudit { real: services.audit.clone(), fault: Mutex::default() });
        let held = HeldIn::Sql(folder.location.clone());
        let gate = services.start_gate_on(audit.clone(), held, services.ratelimit_in_memory()).await;
        let InProcess { operator, clock, .. } = services;
        Self { gate, audit, operator, client, person, requests, clock, _folder: folder }
    }

    /// The action's id, and `ok`, `preview`, `parked` or the reason.
    pub async fn call(&self, tool: &str, arguments: &str) -> (String, &'static str) {
        // Actions sort by their time, so each needs its own.
        self.clock.advance(Duration::from_millis(1));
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
        let approval = pb::DecideActionRequest {
            id: id.into(),
            approval_token,
            decision: pb::Decision::Approve.into(),
            remember: false,
        };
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
