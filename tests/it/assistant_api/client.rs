//! A plain client of the assistant API that shows exactly what came back.

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Answer, Token, http};

pub const PREFIX: &str = "/api/ai/assistant";

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub url: String,
    pub token: Token,
}

impl Api {
    pub fn new(gateway: &str, token: &Token) -> Self {
        Self { client: http(), url: format!("{gateway}{PREFIX}"), token: token.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/{path}", self.url)).bearer_auth(&self.token.secret)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path)).await
    }

    pub async fn say(&self, chat: &str, text: &str) -> Answer {
        self.post("messages", message(chat, text)).await
    }

    pub async fn resume(&self, chat: &str, action: &Value, approved: bool) -> Answer {
        let entry = json!({ "interruptId": action["id"], "status": "resolved", "payload": { "approved": approved } });
        self.post("messages", json!({ "threadId": chat, "runId": "r", "messages": [], "resume": [entry] })).await
    }

    /// Newest first.
    pub async fn pending(&self) -> Vec<Value> {
        self.get("actions?status=pending").await.ok()["actions"].as_array().unwrap().clone()
    }

    /// `decision` is `approve` or `skip`.
    pub async fn decide(&self, decision: &str, action: &Value) -> Answer {
        let path = format!("actions/{}/{decision}", action["id"].as_str().unwrap());
        self.post(&path, json!({ "approvalToken": action["approvalToken"] })).await
    }
}

pub fn message(chat: &str, text: &str) -> Value {
    let message = json!({ "id": format!("m{}", fastrand::u64(..)), "role": "user", "content": text });
    json!({ "threadId": chat, "runId": "r", "messages": [message] })
}

pub trait ApiAnswer {
    /// The JSON of an answer that must be 200.
    fn ok(&self) -> &Value;
    /// An error's status and reason, as in `404 not_found`.
    fn refusal(&self) -> String;
    fn events(&self) -> Vec<Value>;
    /// How a run ended: `success`, `interrupt`, or its error's code.
    fn ending(&self) -> String;
}

impl ApiAnswer for Answer {
    #[track_caller]
    fn ok(&self) -> &Value {
        assert_eq!(self.status, 200, "{}", self.body);
        &self.json
    }

    #[track_caller]
    fn refusal(&self) -> String {
        assert!(self.json["error"]["message"].as_str().is_some_and(|words| !words.is_empty()), "{self:?}");
        format!("{} {}", self.status, self.json["error"]["reason"].as_str().unwrap())
    }

    #[track_caller]
    fn events(&self) -> Vec<Value> {
        self.ok();
        events_in(&self.body)
    }

    #[track_caller]
    fn ending(&self) -> String {
        let last = self.events().pop().unwrap();
        last["outcome"]["type"].as_str().or(last["code"].as_str()).unwrap_or_else(|| panic!("ended on {last}")).into()
    }
}

pub fn events_in(stream: &str) -> Vec<Value> {
    let frames = stream.split_terminator("\n\n").filter(|frame| !frame.starts_with(':'));
    frames.map(|frame| serde_json::from_str(frame.strip_prefix("data: ").unwrap()).unwrap()).collect()
}
