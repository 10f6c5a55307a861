//! Every route of the API. The router and the OpenAPI description are both made from this table.

use axum::{
    handler::Handler,
    routing::{MethodRouter, delete, get, post},
};

use super::{actions, openapi, run, sessions, status, transcript, view};

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub handler: MethodRouter,
    pub spec: Operation,
}

/// Names of schemas, parameters and responses are those in components.json.
#[derive(Default)]
pub struct Operation {
    pub id: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [&'static str],
    pub body: Option<&'static str>,
    pub answer: &'static str,
    /// Error statuses beyond those that every route, or every route with a body, can give.
    pub errors: &'static [u16],
}

impl Route {
    fn get<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, spec: Operation) -> Self {
        Self { method: "get", path, handler: get(handler), spec }
    }

    fn post<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, spec: Operation) -> Self {
        Self { method: "post", path, handler: post(handler), spec }
    }

    fn delete<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, spec: Operation) -> Self {
        Self { method: "delete", path, handler: delete(handler), spec }
    }
}

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let plain = Operation::default;
    let decision = || Operation {
        parameters: &["ActionId"], body: Some("Decision"), answer: "Action", errors: &[404, 409, 429, 502], ..plain()
    };
    vec![
        Route::post("/messages", run::start, Operation {
            id: "sendMessage", summary: "Send a message, or answer interrupts, and stream the run",
            body: Some("RunAgentInput"), answer: "Events", errors: &[404, 409, 429, 502], ..plain()
        }),
        Route::get("/status", status::read, Operation {
            id: "getStatus", summary: "Say who you are, and whether a model is set up", answer: "AssistantStatus",
            ..plain()
        }),
        Route::get("/sessions", sessions::list, Operation {
            id: "listChats", summary: "List your chats", parameters: &["PageToken"], answer: "Chats", ..plain()
        }),
        Route::delete("/sessions/{id}", sessions::delete, Operation {
            id: "deleteChat", summary: "Stop a chat's run, skip its open cards, and delete it for good",
            parameters: &["ChatId"], answer: "Deleted", errors: &[404, 409, 502], ..plain()
        }),
        Route::post("/sessions/{id}/stop", sessions::stop, Operation {
            id: "stopRun", summary: "Stop a chat's run",
            parameters: &["ChatId"], answer: "Stopped", errors: &[404, 502], ..plain()
        }),
        Route::get("/sessions/{id}/messages", transcript::read, Operation {
            id: "getTranscript", summary: "Read a chat, to redraw it",
            parameters: &["ChatId"], answer: "Transcript", errors: &[404], ..plain()
        }),
        Route::get("/sessions/{id}/actions", actions::of_chat, Operation {
            id: "listChatActions", summary: "List a chat's actions",
            parameters: &["ChatId", "PageToken"], answer: "Actions", errors: &[404], ..plain()
        }),
        Route::get("/actions", actions::of_person, Operation {
            id: "listActions", summary: "List your actions, from the assistant and from MCP",
            parameters: &["Status", "PageToken"], answer: "Actions", ..plain()
        }),
        Route::post("/actions/{id}/approve", actions::approve, Operation {
            id: "approveAction", summary: "Check a parked call again, and run it once", ..decision()
        }),
        Route::post("/actions/{id}/skip", actions::skip, Operation {
            id: "skipAction", summary: "End a parked call without running it", ..decision()
        }),
        Route::post("/view", view::resolve, Operation {
            id: "resolveView", summary: "Say which resource a page of the app shows",
            body: Some("Page"), answer: "View", ..plain()
        }),
        Route::get("/openapi.json", openapi::describe, Operation {
            id: "describeApi", summary: "Read this description", answer: "Description", ..plain()
        }),
    ]
}
