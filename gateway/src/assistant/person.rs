//! Admits a request by its bearer token or the console's cookie. Gating says whether that is an administrator's.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, Method, StatusCode, header};
use tonic::{Code, Status};
use toolgate_limits::Charge;
use toolgate_proto::{Assistant, Bearer, Gating, GetAssistantSettingsRequest, Named, Reason};
use url::Url;

use super::{Services, error::ApiError, input::MAX_BYTES};
use crate::{
    credentials::{Cookie, bearer, may_use_cookie},
    in_flight,
};

/// The services, as reached with an administrator's credential. They check it again on every call.
#[derive(Clone)]
pub struct Person {
    pub gating: Gating,
    pub assistant: Assistant,
    pub credential: Bearer,
}

/// Runs before any of the request's input is read, and hands its route a [`Person`].
pub async fn admit(State(services): State<Services>, mut request: Request, next: Next) -> Response {
    match identify(services, request.method(), request.headers()).await {
        Ok((person, mut charge)) => {
            if !charge.grow(in_flight::weight(request.body(), MAX_BYTES)) {
                return ApiError::unavailable(in_flight::OVER_BUDGET).with_body_unread().into_response();
            }
            request.extensions_mut().insert(person);
            let only_reads = request.method().is_safe();
            let response = next.run(request).await;
            match in_flight::large_length(&response) {
                Some(length) if only_reads && !charge.grow(length) => {
                    ApiError::unavailable(in_flight::OVER_BUDGET).into_response()
                }
                _ => in_flight::until_sent(response, charge).await,
            }
        }
        Err(error) => error.with_body_unread().into_response(),
    }
}

async fn identify(services: Services, method: &Method, headers: &HeaderMap) -> Result<(Person, Charge), ApiError> {
    let Services { gating, assistant, public_url } = services;
    let token = token(method, headers, &public_url)?;
    let credential = Bearer::new(token)?;
    match gating.get_assistant_settings(credential.request(GetAssistantSettingsRequest {})).await {
        Ok(settings) => {
            let charge = in_flight::charge_to(&settings.into_inner().caller.unwrap_or_default());
            Ok((Person { gating, assistant, credential }, charge))
        }
        Err(status) if status.code() == Code::PermissionDenied => {
            Err(ApiError::new(StatusCode::FORBIDDEN, Reason::AdminOnly.name(), status.message()))
        }
        Err(status) if status.code() == Code::Unauthenticated => {
            let fix = "this API takes a token from `toolgate token create --surface assistant`";
            Err(Status::unauthenticated(format!("{}; {fix}", status.message())).into())
        }
        Err(status) => Err(status.into()),
    }
}

/// The cookie never stands in for a bad `Authorization` header.
fn token<'a>(method: &Method, headers: &'a HeaderMap, public_url: &Url) -> Result<&'a str, ApiError> {
    let session = Cookie::session(public_url).read(headers).filter(|_| !headers.contains_key(header::AUTHORIZATION));
    if session.is_some() && !may_use_cookie(method, headers, public_url) {
        let message = "the console's cookie counts only from toolgate's own origin; send a bearer token";
        return Err(ApiError::new(StatusCode::FORBIDDEN, "origin", message));
    }
    let missing =
        "send one `Authorization: Bearer TOKEN` header; `toolgate token create --surface assistant` makes a token";
    session.or_else(|| bearer(headers)).ok_or_else(|| Status::unauthenticated(missing).into())
}
