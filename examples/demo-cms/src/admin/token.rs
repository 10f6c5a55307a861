//! The panel's `token-url`: turns this app's own session into a short-lived assistant token.

use axum::{Extension, Json, extract::State, http::StatusCode};
use serde_json::{Value, json};
use tonic::Code;
use toolgate_proto::MintAssistantTokenRequest;

use super::Admin;
use crate::permissions::Actor;

const LIFETIME_SECONDS: u64 = 20 * 60;

/// The user's name comes from the session, and never from the request: the app key can mint for anyone.
pub(super) async fn mint(
    State(Admin { area, .. }): State<Admin>,
    Extension(actor): Extension<Actor>,
) -> Result<Json<Value>, StatusCode> {
    let request =
        MintAssistantTokenRequest { user: actor.name.into(), lifetime_seconds: LIFETIME_SECONDS, ..Default::default() };
    match area.sign_in.mint_assistant_token(area.app_key.request(request)).await {
        Ok(minted) => Ok(Json(json!({ "token": minted.into_inner().token, "expiresIn": LIFETIME_SECONDS }))),
        Err(status) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => Err(StatusCode::FORBIDDEN),
        Err(status) => {
            tracing::warn!(%status, "toolgate minted no assistant token");
            Err(StatusCode::BAD_GATEWAY)
        }
    }
}
