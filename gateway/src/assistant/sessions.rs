//! Lists a person's chats, stops a chat's run, and deletes a chat.

use axum::{
    Extension, Json,
    extract::{Query, rejection::QueryRejection},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_proto as pb;

use super::{card::rfc_3339, error::ApiError, input::Id, person::Person};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    #[serde(default)]
    page_token: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sessions {
    sessions: Vec<Session>,
    #[serde(skip_serializing_if = "String::is_empty")]
    next_page_token: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    id: String,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    updated_at: Option<String>,
    running: bool,
    unfinished: bool,
}

impl From<pb::ChatSession> for Session {
    fn from(pb::ChatSession { id, title, update_time, running, unfinished }: pb::ChatSession) -> Self {
        Self { id, title, updated_at: update_time.map(rfc_3339), running, unfinished }
    }
}

pub async fn list(
    person: Extension<Person>,
    page: Result<Query<Page>, QueryRejection>,
) -> Result<Json<Sessions>, ApiError> {
    let Query(Page { page_token }) = page.map_err(|rejection| ApiError::invalid(rejection.body_text()))?;
    let request = person.credential.request(pb::ListSessionsRequest { page_token });
    let pb::ListSessionsResponse { sessions, next_page_token } =
        person.assistant.list_sessions(request).await?.into_inner();
    Ok(Json(Sessions { sessions: sessions.into_iter().map(Session::from).collect(), next_page_token }))
}

pub async fn stop(person: Extension<Person>, Id(session_id): Id) -> Result<Json<Value>, ApiError> {
    let stopped = person.assistant.stop_run(person.credential.request(pb::StopRunRequest { session_id })).await;
    let lost = "the request to stop was sent and its answer was lost; repeat it";
    let stopped = stopped.map_err(|status| ApiError::unanswered(status, lost))?.into_inner();
    Ok(Json(json!({ "wasRunning": stopped.was_running })))
}

pub async fn delete(person: Extension<Person>, Id(session_id): Id) -> Result<Json<Value>, ApiError> {
    let request = person.credential.request(pb::DeleteSessionRequest { session_id });
    let lost =
        "the request to delete was sent and its answer was lost; repeat it, and a 404 says that the chat is gone";
    let deleted = person.assistant.delete_session(request).await;
    let deleted = deleted.map_err(|status| ApiError::unanswered(status, lost))?.into_inner();
    Ok(Json(json!({ "skipped": deleted.skipped })))
}
