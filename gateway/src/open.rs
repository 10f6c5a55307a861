//! The routes that take no credential: health checks, the public keys, and the answer to an unknown path.

use std::{sync::Arc, time::Duration};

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

const READINESS_TIMEOUT: Duration = Duration::from_secs(3);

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
) -> (StatusCode, &'static str) {
    if stopping.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "not ready: stopping\n");
    }
    let check = async { query.as_deref() == Some("only=self") || readiness.is_ready().await };
    match tokio::time::timeout(READINESS_TIMEOUT, check).await {
        Ok(true) => (StatusCode::OK, "ready\n"),
        Ok(false) | Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready: a service or a store does not answer\n"),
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
