//! A model that keeps no state, so that any number of chats can share it. Told `TOOL=MARKER`, it makes that call.

use axum::{Json, Router, http::header::CONTENT_TYPE, response::IntoResponse};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

pub struct Model {
    pub url: String,
    _listener: JoinSet<std::io::Result<()>>,
}

impl Model {
    pub async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, mut listener) = (format!("http://{}/v1", socket.local_addr().unwrap()), JoinSet::new());
        listener.spawn(axum::serve(socket, Router::new().fallback(reply)).into_future());
        Self { url, _listener: listener }
    }
}

async fn reply(Json(request): Json<Value>) -> impl IntoResponse {
    let last = request["messages"].as_array().unwrap().last().unwrap();
    // The assistant adds words of its own to the person's.
    let order = last["content"].as_str().and_then(|text| text.split_whitespace().find_map(|word| word.split_once('=')));
    let (delta, reason) = match order {
        Some((tool, marker)) if last["role"] == "user" => {
            let function = json!({ "name": tool, "arguments": json!({ "marker": marker }).to_string() });
            let call = json!({ "index": 0, "id": format!("call_{marker}"), "type": "function", "function": function });
            (json!({ "tool_calls": [call] }), "tool_calls")
        }
        _ => (json!({ "content": "Done." }), "stop"),
    };
    let chunk = json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] });
    ([(CONTENT_TYPE, "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
