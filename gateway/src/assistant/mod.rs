//! The assistant HTTP API: chats in AG-UI, and a person's decisions on their parked calls.
//!
//! Nothing is told to a client before gating has accepted it as an administrator, not even that a route is missing.

mod actions;
mod card;
mod caution;
mod error;
mod events;
mod input;
mod openapi;
mod person;
mod run;
mod run_input;
mod sessions;
mod status;
mod table;
mod transcript;
mod view;

use std::sync::Arc;

use axum::{
    Router,
    middleware::{from_fn_with_state, map_response},
    response::Response,
    routing::any,
};
use http::{HeaderValue, StatusCode, header};
use toolgate_proto::{Assistant, Gating};
use url::Url;

use self::error::ApiError;

const PREFIX: &str = "/api/ai/assistant";

#[derive(Clone)]
pub struct Services {
    pub gating: Gating,
    pub assistant: Assistant,
    pub public_url: Arc<Url>,
}

pub fn routes(services: Services) -> Router {
    let wrong_method = async || {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "use the method in the `Allow` header")
    };
    let no_route = async || {
        ApiError::new(StatusCode::NOT_FOUND, "not_found", format!("no such route; {PREFIX}/openapi.json lists them"))
    };
    (table::routes().into_iter())
        .fold(Router::new(), |router, route| {
            router.route(&format!("{PREFIX}{}", route.path), route.handler.fallback(wrong_method))
        })
        .route(&format!("{PREFIX}/{{*rest}}"), any(no_route))
        .route_layer(from_fn_with_state(services, person::admit))
        .route_layer(map_response(keep_private))
}

/// Answers hold chats and approval tokens.
async fn keep_private(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
