//! The API's refusals, each sent as `{ "message": … }`.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

pub type Answer = Result<Json<Value>, ApiError>;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("this route needs a valid assertion from toolgate, as a bearer token")]
    Unauthenticated,
    #[error("the CMS cannot fetch toolgate's public keys; check its JWKS URL")]
    KeysUnavailable,
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(String),
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::KeysUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
        };
        (status, Json(json!({ "message": self.to_string() }))).into_response()
    }
}
