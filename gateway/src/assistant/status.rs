//! Says who is chatting, and whether a model is set up.

use axum::{Extension, Json};
use serde::Serialize;
use toolgate_proto as pb;

use super::{error::ApiError, events::Failure, person::Person};

#[derive(Serialize)]
pub struct AssistantStatus {
    workspace: String,
    user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<Failure>,
}

pub async fn read(person: Extension<Person>) -> Result<Json<AssistantStatus>, ApiError> {
    let request = person.credential.request(pb::GetAssistantStatusRequest {});
    let pb::GetAssistantStatusResponse { workspace, user, problem } =
        person.assistant.get_assistant_status(request).await?.into_inner();
    Ok(Json(AssistantStatus { workspace, user, problem: problem.map(Failure::from) }))
}
