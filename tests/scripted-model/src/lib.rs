//! A model server for tests. It plays the replies that it is given, and refuses a request that breaks its API's rules.
#![expect(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing, reason = "a fault here should fail the test")]

mod parts;
mod reply;
mod rules;
mod server;
mod stream;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

pub use reply::{Release, Reply};
pub use rules::without_breakpoints;

#[derive(Clone, Copy, Default, PartialEq)]
enum Api {
    #[default]
    Anthropic,
    Responses,
    Chat,
}

#[derive(Default)]
struct Script {
    api: Api,
    key: Option<String>,
    queue: VecDeque<Reply>,
    default: Option<Reply>,
    /// A word, and the reply to every request that holds it.
    filter: Option<(String, Reply)>,
    /// The fields that this server takes beside its API's usual ones.
    own_fields: Vec<&'static str>,
    requests: Vec<Value>,
    last_headers: HeaderMap,
    violations: Vec<String>,
}

/// Stops listening when dropped, and then fails the test if a violation was noted and never taken.
pub struct ScriptedModel {
    url: String,
    script: Arc<Mutex<Script>>,
    _server: AbortOnDropHandle<()>,
}

impl ScriptedModel {
    /// `api_name` is `anthropic`, `openai-responses` or `openai-chat`.
    pub async fn start(api_name: &str) -> Self {
        let (api, route) = match api_name {
            "anthropic" => (Api::Anthropic, "/v1/messages"),
            "openai-responses" => (Api::Responses, "/v1/responses"),
            "openai-chat" => (Api::Chat, "/v1/chat/completions"),
            other => panic!("no API is called {other}"),
        };
        let script = Arc::new(Mutex::new(Script { api, ..Script::default() }));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let app = axum::Router::new().route(route, axum::routing::post(server::answer));
        let app = app.layer(axum::extract::DefaultBodyLimit::disable()).with_state(script.clone());
        let server = tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
        Self { url, script, _server: AbortOnDropHandle::new(server) }
    }

    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Answers 401 unless this key comes in the API's own header.
    pub fn require_key(&self, key: &str) {
        self.script.lock().key = Some(key.to_owned());
    }

    /// Adds a reply, which answers one request.
    pub fn queue(&self, reply: Reply) -> &Self {
        self.script.lock().queue.push_back(reply);
        self
    }

    /// Sets the reply for whenever the queue is empty.
    pub fn always(&self, reply: Reply) {
        self.script.lock().default = Some(reply);
    }

    /// Gives `reply` to every request that holds `word`, as a content filter does.
    pub fn filter(&self, word: &str, reply: Reply) {
        self.script.lock().filter = Some((word.to_owned(), reply));
    }

    pub fn allow_field(&self, name: &'static str) {
        self.script.lock().own_fields.push(name);
    }

    /// The values of a header in the latest request.
    pub fn header(&self, name: &str) -> Vec<String> {
        self.script.lock().last_headers.get_all(name).iter().map(|value| value.to_str().unwrap().to_owned()).collect()
    }

    /// The body of every request so far.
    pub fn requests(&self) -> Vec<Value> {
        self.script.lock().requests.clone()
    }

    /// Takes the broken rules that have been noted.
    pub fn violations(&self) -> Vec<String> {
        std::mem::take(&mut self.script.lock().violations)
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let violations = self.violations();
        assert!(violations.is_empty() || std::thread::panicking(), "the model API's rules were broken: {violations:?}");
    }
}
