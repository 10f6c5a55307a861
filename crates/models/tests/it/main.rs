//! The three clients against the scripted server, and their decoders against streams written by hand.
#![cfg(test)]

mod caching;
mod conversations;
mod endings;
mod failures;
mod fuzz;
mod reasoning;
mod streams;
mod tools;

use serde_json::{Value, json};
use toolgate_models::{Api, Endpoint, ModelError, ModelTurn, Models, Piece, Prompt, Reply, ToolSpec, Turn};
use toolgate_scripted_model::ScriptedModel;

const KEY: &str = "planted-key";

struct Chat {
    server: ScriptedModel,
    models: Models,
    endpoint: Endpoint,
    tools: Vec<ToolSpec>,
    turns: Vec<Turn>,
}

fn tool(name: &str, input_schema: Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: "A tool.".into(), input_schema }
}

impl Chat {
    async fn on(api: Api) -> Self {
        let server = ScriptedModel::start(api.name()).await;
        server.require_key(KEY);
        let key = Some(format!("{KEY}\n").into());
        let endpoint = Endpoint { key, ..Endpoint::new(api, server.url().parse().unwrap(), "first".into()) };
        let tools = vec![tool("get_page", json!({ "type": "object" }))];
        Self { server, models: Models::new().unwrap(), endpoint, tools, turns: vec![Turn::User("Hello".into())] }
    }

    async fn start(&self) -> Result<Reply, ModelError> {
        let prompt = Prompt { system: "Be brief.", tools: &self.tools, turns: &self.turns, max_output_tokens: 100 };
        self.models.start(&self.endpoint, prompt).await
    }

    /// Takes the model's next turn, and keeps it as a store would.
    async fn turn(&mut self) -> Result<ModelTurn, ModelError> {
        let (mut reply, mut streamed) = (self.start().await?, String::new());
        loop {
            match reply.next().await? {
                Piece::Text(text) => streamed.push_str(&text),
                Piece::Done(turn) => {
                    assert_eq!(streamed, turn.text);
                    let stored = serde_json::to_string(&Turn::Model(turn.clone())).unwrap();
                    self.turns.push(serde_json::from_str(&stored).unwrap());
                    return Ok(turn);
                }
            }
        }
    }

    fn answer(&mut self, call_id: &str, text: &str) {
        self.turns.push(Turn::ToolResult { call_id: call_id.into(), text: text.into(), is_error: false });
    }

    /// Sends `body` to the server without the client under test.
    async fn post(&self, body: &str) -> reqwest::Response {
        let route = match self.endpoint.api {
            Api::Anthropic => "messages",
            Api::OpenaiResponses => "responses",
            Api::OpenaiChat => "chat/completions",
        };
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.post(format!("{}/{route}", self.server.url())).bearer_auth(KEY).header("x-api-key", KEY);
        request.header("anthropic-version", "2026-10-21").json(&body.parse::<Value>().unwrap()).send().await.unwrap()
    }

    fn last_request(&self) -> String {
        self.server.requests().last().unwrap().to_string()
    }
}
