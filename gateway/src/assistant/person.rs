//! The one place where a request's credential is read. Gating says whether it is an administrator's.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header};
use tonic::{Code, Status};
use toolgate_proto::{Assistant, Bearer, Gating, GetAssistantSettingsRequest, Named, Reason};

use super::{Services, error::ApiError};

/// The services, as reached with an administrator's credential. They check it again on every call.
#[derive(Clone)]
pub struct Person {
    pub gating: Gating,
    pub assistant: Assistant,
    pub credential: Bearer,
}

/// Runs before any of the request's input is read, and hands its route a [`Person`].
pub async fn admit(State(services): State<Services>, mut request: Request, next: Next) -> Response {
    match identify(services, request.headers()).await {
        Ok(person) => {
            request.extensions_mut().insert(person);
            next.run(request).await
        }
        Err(error) => error.with_body_unread().into_response(),
    }
}

async fn identify(Services { gating, assistant }: Services, headers: &HeaderMap) -> Result<Person, ApiError> {
    let credential = credential(headers)?;
    match gating.get_assistant_settings(credential.request(GetAssistantSettingsRequest {})).await {
        Ok(_) => Ok(Person { gating, assistant, credential }),
        Err(status) if status.code() == Code::PermissionDenied => {
            Err(ApiError::new(StatusCode::FORBIDDEN, Reason::AdminOnly.name(), status.message()))
        }
        Err(status) => Err(status.into()),
    }
}

fn credential(headers: &HeaderMap) -> Result<Bearer, Status> {
    let mut values = headers.get_all(header::AUTHORIZATION).iter();
    let only = values.next().filter(|_| values.next().is_none());
    match only.and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Bearer::new(token.trim()),
        _ => Err(Status::unauthenticated(
            "send one `Authorization: Bearer TOKEN` header; `toolgate token create --surface assistant` makes a token",
        )),
    }
}
