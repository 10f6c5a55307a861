//! The real services in one process, on one manual clock, in front of the recording app.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};
use tonic::Code;
use toolgate_gating::Gate;
use toolgate_proto::{
    self as pb, ActionStatus, Decision, Reason, Surface, call_tool_response::Outcome,
    gating_service_server::GatingService, registry_service_server::RegistryService,
};
use toolgate_ratelimit::Ratelimit;
use toolgate_store::Location;

use super::{
    held_store::{Contents, HeldStore},
    model::{Call, Effect, LIFETIME_MINUTES, Step, Tool},
};
use crate::harness::{App, InProcess, Reply, as_holder_of, random_text};

pub const TOOLS: [Tool; 4] = [Tool::Local, Tool::Route, Tool::Human, Tool::Reviewed];
pub const REVIEWERS: usize = 3;
pub const PAGES: u8 = 2;
/// The token with which the person decides. It is never revoked.
const PERSON: usize = 0;

pub struct System {
    app: App,
    workspace: String,
    services: InProcess,
    gates: Vec<Arc<Gate>>,
    held: HeldStore,
    tokens: Vec<pb::CreateTokenResponse>,
    /// Their assistant tokens.
    reviewers: Vec<String>,
    redefined: Mutex<BTreeSet<Tool>>,
    copy: Mutex<Contents>,
    /// Each parked call, with its approval token.
    cards: Mutex<HashMap<String, (Call, String)>>,
}

fn name(tool: Tool) -> String {
    format!("{tool:?}").to_lowercase()
}

fn path(tool: Tool, page: u8) -> String {
    format!("/{}/{page}", name(tool))
}

impl System {
    pub async fn start(location: &Location) -> Self {
        let services = InProcess::start(location).await;
        let held = HeldStore::beside(location, services.keyring().await).await;
        let ratelimit = match &held {
            HeldStore::Sql(..) => services.ratelimit_in_memory(),
            HeldStore::Redis(connection, ..) => Ratelimit::in_redis(services.service.clone(), connection.clone()),
        };
        let mut gates = Vec::new();
        for _ in 0..2 {
            gates.push(services.start_gate(held.held_in(), ratelimit.clone()).await);
        }

        let (app, workspace) = (App::start().await, format!("w{:x}", fastrand::u64(..)));
        (0..PAGES).for_each(|page| app.on(&path(Tool::Route, page), Reply::json(200, json!({ "dryRun": true }))));
        let (tokens, reviewers, redefined, copy, cards) = Default::default();
        let mut system = Self { app, workspace, services, gates, held, tokens, reviewers, redefined, copy, cards };
        system.apply().await;
        system.switch(&TOOLS, true).await;
        system.services.add_admin().await;
        assert_eq!(system.new_token(Surface::Assistant).await, PERSON);
        for reviewer in 0..REVIEWERS {
            system.add_reviewer(reviewer).await;
        }
        system
    }

    /// An administrator, whose token therefore still works once they have left the group.
    async fn add_reviewer(&mut self, reviewer: usize) {
        let (InProcess { registry, operator, .. }, user) = (&self.services, format!("reviewer{reviewer}"));
        let new = pb::AddUserRequest {
            name: user.clone(),
            admin: true,
            groups: vec!["reviewers".into()],
            ..Default::default()
        };
        registry.add_user(operator.request(new)).await.unwrap();
        let (scope, surface) = (pb::Scope::Full.into(), Surface::Assistant.into());
        let request = operator.request(pb::CreateTokenRequest { user, scope, surface, ..Default::default() });
        self.reviewers.push(registry.create_token(request).await.unwrap().into_inner().secret);
    }

    pub async fn new_token(&mut self, surface: Surface) -> usize {
        self.tokens.push(self.services.token(surface).await);
        self.tokens.len() - 1
    }

    /// Takes a step, on the given replica of gating if the step is a call or a decision.
    pub async fn take(&self, step: &Step, replica: usize) -> Effect {
        let gate = &self.gates[replica];
        match *step {
            Step::Preview(call) | Step::ParkInChat(call) | Step::ParkOverMcp(call) => {
                return self.call(gate, call, false).await;
            }
            Step::Confirm(call) => return self.call(gate, call, true).await,
            Step::Approve(ref id, reviewer) => return self.decide(gate, id, Some(reviewer)).await,
            Step::Skip(ref id) => return self.decide(gate, id, None).await,
            Step::Edit { page } => {
                self.app.on(&format!("/pages/{page}"), Reply::json(200, json!({ "version": random_text(20) })))
            }
            Step::Membership { reviewer, is_member } => {
                let (name, groups) =
                    (format!("reviewer{reviewer}"), Vec::from_iter(is_member.then(|| "reviewers".into())));
                let request =
                    self.services.operator.request(pb::SetUserGroupsRequest { name, groups, ..Default::default() });
                self.services.registry.set_user_groups(request).await.unwrap();
            }
            Step::Wait { minutes, sweep } => {
                self.services.clock.advance(Duration::from_mins(minutes));
                if sweep {
                    self.services.audit.sweep().await.unwrap();
                }
            }
            Step::Revoke(token) => {
                let id = self.tokens[token].token.clone().unwrap().id;
                let request = self.services.operator.request(pb::RevokeTokenRequest { id, ..Default::default() });
                self.services.registry.revoke_token(request).await.unwrap();
            }
            Step::Switch(tool, enabled) => self.switch(&[tool], enabled).await,
            Step::Redefine(tool) => {
                let before = self.redefined.lock().unwrap().clone();
                *self.redefined.lock().unwrap() = &before ^ &BTreeSet::from([tool]);
                self.apply().await;
            }
            Step::CopyStore => *self.copy.lock().unwrap() = self.held.contents().await,
            Step::LoseStore => self.replace_store(Contents::new()).await,
            Step::RestoreStore => {
                let copy = self.copy.lock().unwrap().clone();
                self.replace_store(copy).await;
            }
        }
        Effect::Nothing
    }

    /// The path that the app is asked for when this step runs.
    pub fn path_of(&self, step: &Step) -> String {
        let call = match step {
            Step::Confirm(call) => *call,
            Step::Approve(id, _) => self.cards.lock().unwrap()[id].0,
            _ => panic!("{step:?} released a call"),
        };
        path(call.tool, call.page)
    }

    /// The paths of all that the app has really been asked to do.
    pub fn runs(&self) -> Vec<String> {
        let is_dry = |body: &str| serde_json::from_str::<Value>(body).is_ok_and(|body| body["confirm"] == false);
        self.app
            .requests()
            .into_iter()
            .filter(|seen| seen.method == "POST" && !is_dry(&seen.body))
            .map(|seen| seen.target)
            .collect()
    }

    /// Also moves the clock by a minute, after which gating treats a missing card as lost, not as still being stored.
    async fn replace_store(&self, contents: Contents) {
        self.held.replace(contents).await;
        self.services.clock.advance(Duration::from_mins(1));
    }

    async fn call(&self, gate: &Gate, call: Call, confirm: bool) -> Effect {
        let arguments =
            if confirm { json!({ "page": call.page, "confirm": true }) } else { json!({ "page": call.page }) };
        let request =
            pb::CallToolRequest { name: name(call.tool), arguments_json: arguments.to_string(), ..Default::default() };
        let answer = match gate.call_tool(as_holder_of(&self.tokens[call.token].secret, request)).await {
            Err(status) if status.code() == Code::Unauthenticated => return Effect::Nothing,
            answer => answer.unwrap().into_inner(),
        };
        match answer.outcome.unwrap() {
            Outcome::Result(_) if confirm => Effect::Ran,
            Outcome::Preview(_) => Effect::Previewed,
            Outcome::Parked(pb::Parked { action: Some(card), .. }) if card.status() == ActionStatus::Pending => {
                let request = as_holder_of(&self.tokens[PERSON].secret, pb::GetOwnActionRequest { id: card.id });
                let card = gate.get_own_action(request).await.unwrap().into_inner().action.unwrap();
                self.cards.lock().unwrap().insert(card.id.clone(), (call, card.approval_token));
                Effect::Parked(card.id)
            }
            Outcome::Refusal(refusal) if refusal.reason() == Reason::Unavailable => panic!("{refusal:?}"),
            _ => Effect::Nothing,
        }
    }

    /// Without a reviewer, the person skips it. They also approve any card that is not for reviewers.
    async fn decide(&self, gate: &Gate, id: &str, reviewer: Option<usize>) -> Effect {
        let (call, approval_token) = self.cards.lock().unwrap()[id].clone();
        let decision = if reviewer.is_some() { Decision::Approve } else { Decision::Skip };
        let reviewer = reviewer.filter(|_| call.tool == Tool::Reviewed);
        let token = reviewer.map_or(&self.tokens[PERSON].secret, |reviewer| &self.reviewers[reviewer]);
        let request =
            pb::DecideActionRequest { id: id.into(), approval_token, decision: decision.into(), remember: false };
        let answer = match gate.decide_action(as_holder_of(token, request)).await {
            Err(status) if status.code() == Code::NotFound && reviewer.is_some() => return Effect::Nothing,
            answer => answer.unwrap().into_inner(),
        };
        match (answer.carried_out, answer.action.unwrap().status()) {
            (false, _) => Effect::Nothing,
            (true, ActionStatus::Approved) => Effect::Ran,
            (true, ActionStatus::Pending) => Effect::Counted,
            (true, ActionStatus::Skipped) => Effect::Skipped,
            (true, status) => panic!("a decision was carried out as {status:?}"),
        }
    }

    async fn switch(&self, tools: &[Tool], enabled: bool) {
        self.services.switch(tools.iter().copied().map(name).collect(), enabled).await;
    }

    /// A tool's two definitions differ in a way that leaves it switched on.
    async fn apply(&self) {
        let tools = TOOLS.map(|tool| {
            let most = if self.redefined.lock().unwrap().contains(&tool) { 99 } else { 9 };
            let page = json!({ "type": "integer", "maximum": most });
            let mut definition = json!({
                "description": "Publish a page.", "effect": "publish", "confirm": name(tool.min(Tool::Human)),
                "target": { "get": "/pages/{page}", "pin": ["version"] },
                "input": { "type": "object", "properties": { "page": page }, "required": ["page"] },
                "request": { "method": "POST", "path": format!("/{}/{{page}}", name(tool)), "body": { "page": "$page" } },
            });
            if tool == Tool::Reviewed {
                definition["ask"] = json!([{ "approvers": "reviewers", "count": 2 }]);
            }
            (name(tool), definition)
        });
        let manifest = json!({
            "workspace": self.workspace,
            "limits": { "calls_per_minute": 10_000, "approval_ttl": format!("{LIFETIME_MINUTES}m") },
            "upstreams": { "app": { "url": self.app.url, "identity": { "type": "assertion", "audience": "app" } } },
            "groups": { "reviewers": { "scope": "full" } },
            "tools": Value::from_iter(tools),
        });
        self.services.apply(manifest).await;
    }
}
