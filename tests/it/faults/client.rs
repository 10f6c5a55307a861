//! The clients' side: each request that the load can make, and a ledger of what it was told.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::{Barrier, OwnedMutexGuard};

use super::checker::{Attempt, Step, Told};
use crate::harness::{Answer, App, Command, Mcp, Reply, Stack, http};

/// The last one joins and leaves their group.
pub const REVIEWERS: [&str; 3] = ["first", "second", "leaver"];

/// Its methods take `gateway`, the index of the gateway to go through: 0 or 1.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    gateways: Vec<String>,
    mcp: Vec<Mcp>,
    assistant_token: String,
    /// The assistant tokens of [`REVIEWERS`].
    reviewers: Vec<String>,
    operator: Command,
    operators_turn: Arc<tokio::sync::Mutex<()>>,
    app: Arc<App>,
    markers: Arc<AtomicU64>,
    ledger: Arc<Mutex<Vec<Attempt>>>,
}

impl Client {
    pub async fn new(stack: &Stack, operator: Command, app: Arc<App>) -> Self {
        let mut reviewers = Vec::new();
        for name in REVIEWERS {
            reviewers.push(stack.token(&format!("--user {name} --scope full --surface assistant")).await.secret);
        }
        let client = Self {
            reviewers,
            http: http(),
            gateways: stack.urls(),
            mcp: Vec::new(),
            assistant_token: stack.token("--user admin --scope full --surface assistant").await.secret,
            operator,
            operators_turn: Arc::default(),
            app,
            markers: Arc::default(),
            ledger: Arc::default(),
        };
        client.with_token(&stack.token("--user admin --scope full").await.secret)
    }

    /// Also gives the token's id.
    pub async fn with_new_token(&self) -> Option<(Self, String)> {
        let made = self.operator(&["token", "create", "--json", "--user", "admin", "--scope", "full"]).run().await;
        let token: Value = serde_json::from_str(&made.stdout).ok()?;
        Some((self.with_token(token["token"].as_str()?), token["id"].as_str()?.into()))
    }

    fn with_token(&self, token: &str) -> Self {
        Self { mcp: self.gateways.iter().map(|url| Mcp::new(url, token)).collect(), ..self.clone() }
    }

    /// A client that decides as one of [`REVIEWERS`].
    pub fn reviewer(&self, index: usize) -> Self {
        Self { assistant_token: self.reviewers[index].clone(), ..self.clone() }
    }

    /// Changes the target of a parked call, which must then never run.
    pub fn edit_target(&self, marker: &str) {
        self.app.on(&format!("/targets/{marker}"), Reply::json(200, json!({ "ok": false })));
        self.forbid(marker);
    }

    pub fn forbid(&self, marker: &str) {
        self.note(marker, Step::Forbidden, Told::NotDone("stopped in flight".into()));
    }

    pub fn marker(&self) -> String {
        format!("m{}", self.markers.fetch_add(1, Ordering::Relaxed))
    }

    pub fn calls(&self) -> usize {
        self.ledger.lock().unwrap().len()
    }

    pub fn attempts(&self) -> Vec<Attempt> {
        self.ledger.lock().unwrap().clone()
    }

    pub fn operator(&self, args: &[&str]) -> Command {
        self.operator.clone().args(args)
    }

    /// Held by whoever revokes. The operator who resumes must know of every revocation that may have been lost.
    pub async fn operators_turn(&self) -> OwnedMutexGuard<()> {
        self.operators_turn.clone().lock_owned().await
    }

    /// Revokes its own token while the app holds back the answer that one of its writes is waiting for.
    pub async fn revoke_during_a_rules_read(&self, gateway: usize, token_id: &str) -> bool {
        let (marker, barrier) = (self.marker(), Arc::new(Barrier::new(2)));
        self.app.on(&format!("/checks/{marker}"), Reply::Between(barrier.clone()));
        let mut write = Box::pin(self.call(gateway, Step::Write, "ruled", &marker));
        tokio::select! {
            _ = barrier.wait() => {}
            _ = &mut write => return self.revoke(token_id).await,
        }
        let is_revoked = self.revoke(token_id).await;
        if is_revoked {
            self.forbid(&marker);
        }
        barrier.wait().await;
        write.await;
        is_revoked
    }

    pub async fn revoke(&self, token_id: &str) -> bool {
        let done = self.operator(&["token", "revoke", token_id]).run().await.code == 0;
        self.note(token_id, Step::Revoke, if done { Told::Done } else { Told::Unknown })
    }

    pub async fn call(&self, gateway: usize, step: Step, tool: &str, marker: &str) -> bool {
        self.send(self.tool_call(gateway, step, tool, marker), step, marker).await
    }

    /// A write whose client does not wait for the answer.
    pub async fn hang_up(&self, gateway: usize, marker: &str, after: Duration) {
        self.send(self.tool_call(gateway, Step::Write, "write", marker).timeout(after), Step::Write, marker).await;
    }

    fn tool_call(&self, gateway: usize, step: Step, tool: &str, marker: &str) -> RequestBuilder {
        let mut arguments = json!({ "marker": marker });
        if step == Step::Confirm {
            arguments["confirm"] = true.into();
        }
        self.mcp[gateway].request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    async fn send(&self, request: RequestBuilder, mut step: Step, marker: &str) -> bool {
        let answer = answer_to(request).await;
        // The repeat of a parked call gives the app's answer, once there is one.
        if step == Step::Park && answer.as_ref().is_ok_and(|answer| answer.body.contains("dryRun")) {
            step = Step::Collect;
        }
        self.note(marker, step, answer.map_or_else(|told| told, |answer| Told::from_word(&answer.outcome())))
    }

    /// Has the assistant's model call `tool`. The same marker again is a retry of the same message.
    pub async fn chat(&self, gateway: usize, step: Step, tool: &str, marker: &str) -> bool {
        let message = json!({ "id": marker, "role": "user", "content": format!("{tool}={marker}") });
        let input = json!({ "threadId": marker, "runId": "r", "messages": [message] });
        let answer = answer_to(self.post(gateway, "messages", input)).await;
        self.note(marker, step, answer.map_or_else(|told| told, |answer| told_in_chat(&answer)))
    }

    pub async fn card(&self, gateway: usize, marker: &str) -> Option<Value> {
        let request = self.http.get(self.route(gateway, "actions?status=pending")).bearer_auth(&self.assistant_token);
        let listed = answer_to(request).await.ok()?.json;
        listed["actions"].as_array()?.iter().find(|card| card["arguments"]["marker"] == marker).cloned()
    }

    /// `step` is `Skip`, or one that approves.
    pub async fn decide(&self, gateway: usize, step: Step, card: &Value) -> bool {
        let decision = if step == Step::Skip { "skip" } else { "approve" };
        let path = format!("actions/{}/{decision}", card["id"].as_str().unwrap());
        let answer = answer_to(self.post(gateway, &path, json!({ "approvalToken": card["approvalToken"] }))).await;
        let told = answer.map(|answer| match answer.json["status"].as_str() {
            Some("approved" | "skipped") if answer.status == 200 => Told::Done,
            Some("pending") if answer.status == 200 => Told::NotDone("waits for others".into()),
            Some(_) if answer.status == 200 => Told::from_word(answer.json["reason"].as_str().unwrap()),
            _ => told_by_error(&answer),
        });
        self.note(card["arguments"]["marker"].as_str().unwrap(), step, told.unwrap_or_else(|told| told))
    }

    pub async fn is_ready(&self, gateway: usize) -> bool {
        answer_to(self.http.get(format!("{}/readyz", self.gateways[gateway])))
            .await
            .is_ok_and(|ready| ready.status == 200)
    }

    fn post(&self, gateway: usize, path: &str, body: Value) -> RequestBuilder {
        self.http.post(self.route(gateway, path)).bearer_auth(&self.assistant_token).json(&body)
    }

    fn route(&self, gateway: usize, path: &str) -> String {
        format!("{}/api/ai/assistant/{path}", self.gateways[gateway])
    }

    /// Gives whether it was done.
    fn note(&self, marker: &str, step: Step, told: Told) -> bool {
        let done = told == Told::Done;
        self.ledger.lock().unwrap().push(Attempt { marker: marker.into(), step, told });
        done
    }
}

/// With no answer, gives what the client may conclude.
async fn answer_to(request: RequestBuilder) -> Result<Answer, Told> {
    let lost =
        |error: reqwest::Error| if error.is_connect() { Told::NotDone("no connection".into()) } else { Told::Unknown };
    let response = request.send().await.map_err(lost)?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = response.text().await.map_err(lost)?;
    Ok(Answer { status, headers, json: serde_json::from_str(&body).unwrap_or_default(), body })
}

fn told_by_error(answer: &Answer) -> Told {
    match answer.json["error"]["reason"].as_str() {
        Some("outcome_unknown") => Told::Unknown,
        _ => Told::NotDone(format!("http {}", answer.status)),
    }
}

fn told_in_chat(answer: &Answer) -> Told {
    if answer.status != 200 {
        return told_by_error(answer);
    }
    let mut events =
        answer.body.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let told = events.find_map(|event| match event["type"].as_str()? {
        "TOOL_CALL_RESULT" if event["metadata"]["isError"] == true => {
            Some(Told::from_word(event["metadata"]["reason"].as_str().unwrap_or("no reason")))
        }
        "TOOL_CALL_RESULT" => Some(Told::Done),
        "RUN_FINISHED" if event["outcome"]["type"] == "interrupt" => Some(Told::Done),
        _ => None,
    });
    // A run that ends without mentioning the call claims nothing about it.
    told.unwrap_or(Told::Unknown)
}
