//! The routes that take no credential: health checks, the public keys, and the answer to an unknown path.

use std::sync::Arc;

use axum::{
    Router,
    extract::{RawQuery, State},
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header};
use tokio_util::sync::CancellationToken;
use toolgate_proto::{Gating, GetPublicKeysRequest};
use toolgate_rpc::Lifecycle;

pub fn routes(gating: Gating, readiness: Arc<dyn Lifecycle>, stopping: CancellationToken) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready).with_state((readiness, stopping)))
        .route("/.well-known/jwks.json", get(public_keys).with_state(gating))
        .fallback(async || (StatusCode::NOT_FOUND, "nothing is at this path; MCP clients connect to /mcp\n"))
}

async fn ready(
    State((readiness, stopping)): State<(Arc<dyn Lifecycle>, CancellationToken)>,
    RawQuery(query): RawQuery,
) -> (StatusCode, String) {
    let verdict = match query.as_deref() {
        _ if stopping.is_cancelled() => Err("stopping".into()),
        Some("only=self") => Ok(()),
        _ => readiness.readiness().await,
    };
    match verdict {
        Ok(()) => (StatusCode::OK, "ready\n".into()),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {cause}\n")),
    }
}

async fn public_keys(State(gating): State<Gating>) -> Response {
    match gating.get_public_keys(tonic::Request::new(GetPublicKeysRequest {})).await {
        Ok(keys) => {
            let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "max-age=60")];
            (headers, keys.into_inner().jwks_json).into_response()
        }
        Err(status) => {
            tracing::warn!(%status, "gating did not give its public keys");
            (StatusCode::SERVICE_UNAVAILABLE, "the keys are unavailable; try again shortly\n").into_response()
        }
    }
}
