//! Every route of the API. The router and the OpenAPI description are both made from this table.

use axum::{
    handler::Handler,
    routing::{MethodRouter, get, post},
};

use super::{actions, openapi, run, transcript, view};

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub handler: MethodRouter,
    pub about: About,
}

/// Names of schemas, parameters and responses are those in components.json.
#[derive(Default)]
pub struct About {
    pub id: &'static str,
    pub summary: &'static str,
    pub parameters: &'static [&'static str],
    pub body: Option<&'static str>,
    pub answer: &'static str,
    /// Beyond those that every route, or every route with a body, can give.
    pub errors: &'static [u16],
}

impl Route {
    fn get<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, about: About) -> Self {
        Self { method: "get", path, handler: get(handler), about }
    }

    fn post<T: 'static>(path: &'static str, handler: impl Handler<T, ()>, about: About) -> Self {
        Self { method: "post", path, handler: post(handler), about }
    }
}

#[rustfmt::skip]
pub fn routes() -> Vec<Route> {
    let plain = About::default;
    let decision = || About {
        parameters: &["ActionId"], body: Some("Decision"), answer: "Action", errors: &[404, 409, 429, 502], ..plain()
    };
    vec![
        Route::post("/messages", run::start, About {
            id: "sendMessage", summary: "Send a message, or answer interrupts, and stream the run",
            body: Some("RunAgentInput"), answer: "Events", errors: &[404, 409, 429, 502], ..plain()
        }),
        Route::get("/sessions/{id}/messages", transcript::read, About {
            id: "getTranscript", summary: "Read a chat, to redraw it",
            parameters: &["ChatId"], answer: "Transcript", errors: &[404], ..plain()
        }),
        Route::get("/sessions/{id}/actions", actions::of_chat, About {
            id: "listChatActions", summary: "List a chat's actions",
            parameters: &["ChatId"], answer: "Actions", errors: &[404], ..plain()
        }),
        Route::get("/actions", actions::of_person, About {
            id: "listActions", summary: "List your actions, from the assistant and from MCP",
            parameters: &["Status"], answer: "Actions", ..plain()
        }),
        Route::post("/actions/{id}/approve", actions::approve, About {
            id: "approveAction", summary: "Check a parked call again, and run it once", ..decision()
        }),
        Route::post("/actions/{id}/skip", actions::skip, About {
            id: "skipAction", summary: "End a parked call without running it", ..decision()
        }),
        Route::post("/view", view::resolve, About {
            id: "resolveView", summary: "Say which resource a page of the app shows",
            body: Some("Page"), answer: "View", ..plain()
        }),
        Route::get("/openapi.json", openapi::describe, About {
            id: "describeApi", summary: "Read this description", answer: "Description", ..plain()
        }),
    ]
}
