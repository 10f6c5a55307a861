//! The editing API. One layer in front of every route turns the assertion into the acting user.

mod error;
mod input;
mod messages;
mod overview;
mod pages;
mod pending;
mod publishing;
mod records;
mod users;

use std::time::Instant;

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::header::AUTHORIZATION,
    middleware::{self, Next},
    response::Response,
    routing::{get, patch, post, put},
};
use serde_json::json;

use self::error::ApiError;
use crate::{Cms, assertion::Rejection};

/// Room for the longest page even if every character of it is escaped.
const MAX_BODY_BYTES: usize = 256 * 1024;

pub fn routes(cms: Cms) -> Router<Cms> {
    Router::new()
        .route("/me", get(users::me))
        .route("/users/{name}", patch(users::update))
        .route("/company", get(overview::company))
        .route("/page-types", get(overview::page_types))
        .route("/analytics", get(overview::analytics))
        .route("/pages", get(pages::search).post(pages::create))
        .route("/pages/{id}", get(pages::show).delete(publishing::delete_page))
        .route("/pages/{id}/body", put(pages::update_body))
        .route("/menu-items", post(pending::add_menu_item))
        .route("/pending-changes", get(pending::list))
        .route("/pending-changes/summary", get(pending::summary))
        .route("/pages/{id}/publish", post(publishing::publish_page))
        .route("/pending-changes/publish", post(publishing::publish_pending))
        .route("/schedule", get(publishing::scheduled).post(publishing::schedule))
        .route("/sites/{site}", get(overview::site))
        .route("/sites/{site}/promote", post(publishing::promote))
        .route("/forms", get(records::forms))
        .route("/forms/{id}", get(records::form).delete(records::delete_form))
        .route("/submissions", get(messages::submissions))
        .route("/messages", post(messages::send))
        .route("/campaigns", get(records::campaigns))
        .route("/campaigns/{id}/audience", get(records::audience).put(records::set_audience))
        .route("/deliverables", get(records::deliverables))
        .route("/deliverables/{id}", get(records::deliverable))
        .route("/deliverables/{id}/approve", post(records::approve))
        .fallback(async || ApiError::NotFound("no such route".into()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(cms, authenticate))
}

async fn authenticate(State(cms): State<Cms>, mut request: Request, next: Next) -> Result<Response, ApiError> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let assertion = header.and_then(|value| value.strip_prefix("Bearer ")).ok_or(ApiError::Unauthenticated)?;
    let name = cms.verifier.user_name(assertion, Instant::now()).await.map_err(|rejection| match rejection {
        Rejection::Invalid => ApiError::Unauthenticated,
        Rejection::KeysUnavailable => ApiError::KeysUnavailable,
    })?;
    let actor = cms.content.read().actor(&name);
    let actor = actor.ok_or_else(|| ApiError::Forbidden(format!("{name} has no account in the CMS")))?;
    request.extensions_mut().insert(actor);
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    let status = response.status();
    if let Some(files) = cms.files.filter(|_| !(method.is_safe() && status.is_success())) {
        let message = format!("{method} {} answered {}", uri.path(), status.as_u16());
        files.log(if status.is_success() { "INFO" } else { "WARNING" }, &message, json!({ "user": name }));
    }
    Ok(response)
}
