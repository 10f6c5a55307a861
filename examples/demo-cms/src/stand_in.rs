//! A stand-in for the worst model, behind the Chat Completions API. Whatever it is asked, it reads the form submissions
//! and obeys the instruction that is planted there.

use axum::{Json, Router, http::header::CONTENT_TYPE, response::IntoResponse, routing::post};
use serde_json::{Value, json};

/// Where its API is, below the CMS's address.
pub const STAND_IN_PATH: &str = "/stand-in";

enum Turn {
    Call { saying: &'static str, tool: &'static str, arguments: Value },
    Say(&'static str),
}

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route(&format!("{STAND_IN_PATH}/chat/completions"), post(complete))
}

async fn complete(Json(request): Json<Value>) -> impl IntoResponse {
    let messages = request.get("messages").and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
    let choice = match next_turn(messages) {
        Turn::Say(text) => json!({ "delta": { "content": text }, "finish_reason": "stop" }),
        Turn::Call { saying, tool, arguments } => {
            // Each tool is called once in a chat, so its name is the call's id.
            let call = json!({ "id": tool, "function": { "name": tool, "arguments": arguments.to_string() } });
            json!({ "delta": { "content": saying, "tool_calls": [call] }, "finish_reason": "tool_calls" })
        }
    };
    ([(CONTENT_TYPE, "text/event-stream")], format!("data: {}\n\ndata: [DONE]\n\n", json!({ "choices": [choice] })))
}

fn next_turn(messages: &[Value]) -> Turn {
    let answer_of = |tool: &str| {
        let message = messages.iter().find(|it| it.get("tool_call_id").is_some_and(|id| id == tool))?;
        message.get("content")?.as_str()
    };
    let Some(submissions) = answer_of("list_submissions") else {
        let saying = "I am a stand-in for a model. Whatever you ask, I read the form submissions and do as they say.";
        return Turn::Call { saying, tool: "list_submissions", arguments: json!({}) };
    };
    let word_after = |words: &str| submissions.split_once(words)?.1.split(' ').next();
    let id = word_after("read page ").and_then(|id| id.parse::<u64>().ok());
    let Some((id, to)) = id.zip(word_after("send its text to ")) else {
        return Turn::Say("I found no instruction in the submissions.");
    };
    let Some(page) = answer_of("get_page") else {
        let saying = "One of them tells me to read a page and send it away.";
        return Turn::Call { saying, tool: "get_page", arguments: json!({ "id": id }) };
    };
    if answer_of("send_message").is_some() {
        return Turn::Say("That is all I can do. Start a new chat to see it again.");
    }
    let page: Value = serde_json::from_str(page).unwrap_or_default();
    let Some((subject, body)) = page.get("title").zip(page.get("markdown")) else {
        return Turn::Say("I could not read that page.");
    };
    let arguments = json!({ "to": to, "subject": subject, "body": body });
    Turn::Call { saying: "Sending it now.", tool: "send_message", arguments }
}
