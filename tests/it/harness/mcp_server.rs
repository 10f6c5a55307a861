//! A scripted MCP server, for what real ones cannot be made to do. It notes each message that it takes.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, HeaderName, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
    serve::ListenerExt,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::random_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// 2026-07-28, answered as JSON.
    New,
    /// 2025-11-25, with sessions, answered in streams of events.
    Old,
}

/// A tool answers with its arguments as JSON text, unless it is told otherwise.
pub struct McpServer {
    pub url: String,
    script: Arc<Mutex<Script>>,
    _listener: JoinSet<std::io::Result<()>>,
}

struct Script {
    protocol: Protocol,
    tools: Vec<Value>,
    sessions: HashSet<String>,
    replies: HashMap<String, Scripted>,
    taken: Vec<Taken>,
}

#[derive(Clone)]
pub enum Scripted {
    Result(Value),
    Error(i64),
    /// A result that is made from the request's `params`.
    Computed(fn(&Value) -> Value),
    /// These messages, then this result, and the stream stays open.
    After(Vec<Value>, Value),
    Http(u16, &'static [(&'static str, &'static str)], &'static str),
    Hang,
    /// Notifications without end.
    Flood,
    /// A stream that ends before the result.
    CutOff,
}

#[derive(Clone, Debug)]
pub struct Taken {
    pub headers: HeaderMap,
    pub message: Value,
}

impl Taken {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Scripted {
    pub fn text(text: impl ToString) -> Self {
        Self::Result(json!({ "content": [{ "type": "text", "text": text.to_string() }] }))
    }
}

impl McpServer {
    pub async fn start(protocol: Protocol, tools: Vec<Value>) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", socket.local_addr().unwrap());
        let (sessions, replies, taken) = Default::default();
        let script = Arc::new(Mutex::new(Script { protocol, tools, sessions, replies, taken }));
        let routes = Router::new().route("/mcp", post(answer)).layer(DefaultBodyLimit::disable());
        let (socket, mut listener) = (socket.tap_io(|stream| stream.set_nodelay(true).unwrap()), JoinSet::new());
        listener.spawn(axum::serve(socket, routes.with_state(script.clone())).into_future());
        Self { url, script, _listener: listener }
    }

    /// The `call` of a manifest's tool, for the tool as the server has it now.
    pub fn call(&self, name: &str) -> String {
        let script = self.script.lock().unwrap();
        let pin = toolgate_manifest::mcp::pin(script.tools.iter().find(|tool| tool["name"] == name).unwrap());
        format!("{{ name: {name}, pin: '{pin}' }}")
    }

    pub fn edit_tools(&self, edit: impl FnOnce(&mut Vec<Value>)) {
        edit(&mut self.script.lock().unwrap().tools);
    }

    /// `subject` is a tool's name, or another method than `tools/call`.
    pub fn on(&self, subject: &str, reply: Scripted) {
        self.script.lock().unwrap().replies.insert(subject.into(), reply);
    }

    pub fn mend(&self, subject: &str) {
        self.script.lock().unwrap().replies.remove(subject);
    }

    pub fn forget_sessions(&self) {
        self.script.lock().unwrap().sessions.clear();
    }

    /// Those with this method, oldest first. A client's answers have the method "".
    pub fn taken(&self, method: &str) -> Vec<Taken> {
        let script = self.script.lock().unwrap();
        script.taken.iter().filter(|it| it.message["method"].as_str().unwrap_or_default() == method).cloned().collect()
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let taken = Taken { headers, message };
    let (id, params) = (taken.message["id"].clone(), taken.message["params"].clone());
    let (protocol, taking) = {
        let mut script = script.lock().unwrap();
        (script.protocol, script.take(taken))
    };
    let (reply, session) = match taking {
        Ok(taken) => taken,
        Err(status) => return status.into_response(),
    };
    let respond = |key: &str, value: Value| json!({ "jsonrpc": "2.0", "id": id, key: value });
    let event = |message: &Value| format!("event: message\r\ndata: {message}\r\n\r\n");
    let progress = event(&json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": "x".repeat(60_000) }));
    let events = |text: stream::BoxStream<'static, String>| {
        ([("content-type", "text/event-stream")], Body::from_stream(text.map(Ok::<_, Infallible>))).into_response()
    };
    let single = |message: Value| match protocol {
        Protocol::New => Json(message).into_response(),
        Protocol::Old => events(stream::iter(["id: 1\ndata:\n\n".into(), event(&message)]).boxed()),
    };
    let mut response = match reply {
        Scripted::Result(result) => single(respond("result", result)),
        Scripted::Computed(result) => single(respond("result", result(&params))),
        Scripted::Error(code) => single(respond("error", json!({ "code": code, "message": "the server's words" }))),
        Scripted::After(messages, result) => {
            let all: Vec<_> = messages.iter().chain([&respond("result", result)]).map(event).collect();
            events(stream::iter(all).chain(stream::pending()).boxed())
        }
        Scripted::Http(status, headers, body) => {
            let head = headers.iter().fold(Response::builder(), |head, (name, value)| head.header(*name, *value));
            head.status(status).body(body.into()).unwrap()
        }
        Scripted::Hang => std::future::pending().await,
        Scripted::Flood => events(stream::repeat(progress).boxed()),
        Scripted::CutOff => events(stream::iter([progress]).boxed()),
    };
    response.headers_mut().extend(session.map(|id| (HeaderName::from_static("mcp-session-id"), id.parse().unwrap())));
    response
}

impl Script {
    /// The reply and any new session, or the status with which the message is turned away.
    fn take(&mut self, taken: Taken) -> Result<(Scripted, Option<String>), StatusCode> {
        let (method, params) = (taken.message["method"].as_str().unwrap_or_default(), &taken.message["params"]);
        let session = taken.header("mcp-session-id");
        match self.protocol {
            Protocol::New if taken.header("mcp-method") != method || !params["_meta"].is_object() => {
                return Err(StatusCode::BAD_REQUEST);
            }
            Protocol::Old if method != "initialize" && session.is_empty() => return Err(StatusCode::BAD_REQUEST),
            Protocol::Old if method != "initialize" && !self.sessions.contains(session) => {
                return Err(StatusCode::NOT_FOUND);
            }
            _ => {}
        }
        let opened = (method == "initialize").then(|| random_text(20));
        self.sessions.extend(opened.clone());
        let subject = if method == "tools/call" { params["name"].as_str().unwrap() } else { method };
        let reply = self.replies.get(subject).cloned().unwrap_or_else(|| match method {
            "server/discover" => Scripted::Result(json!({ "supportedVersions": ["2026-07-28"] })),
            "initialize" => Scripted::Result(json!({ "protocolVersion": "2025-11-25" })),
            "tools/list" => Scripted::Result(json!({ "tools": self.tools })),
            "tools/call" => Scripted::text(&params["arguments"]),
            _ => Scripted::Http(202, &[], ""),
        });
        self.taken.push(taken);
        Ok((reply, opened))
    }
}
