//! SCIM 2.0 over HTTP. The registry reads each request; this only carries it there, and words failures as SCIM does.

use axum::{
    Router,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::any,
};
use http::{StatusCode, header};
use percent_encoding::percent_decode_str;
use tonic::{Code, Status};
use toolgate_limits::Budget;
use toolgate_proto::{Bearer, CheckScimKeyRequest, ProvisionRequest, Scim, is_paused};
use toolgate_scim::{Error, MAX_BODY_BYTES};

use crate::{body, credentials, in_flight};

const BASE: &str = "/scim/v2";
const MEDIA_TYPE: [(header::HeaderName, &str); 2] =
    [(header::CONTENT_TYPE, "application/scim+json"), (header::CACHE_CONTROL, "no-store")];

pub fn routes(scim: Scim) -> Router {
    let paths = [BASE.to_owned(), format!("{BASE}/"), format!("{BASE}/{{*rest}}")];
    paths.iter().fold(Router::new(), |router, path| router.route(path, any(handle))).with_state(scim)
}

async fn handle(State(scim): State<Scim>, request: Request) -> Response {
    provision(&scim, request).await.unwrap_or_else(|error| {
        let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "5")]),
            _ => None,
        };
        // The body may be unread, so the connection cannot carry another request.
        (status, MEDIA_TYPE, [(header::CONNECTION, "close")], advice, error.to_json().to_string()).into_response()
    })
}

async fn provision(scim: &Scim, request: Request) -> Result<Response, Error> {
    let (head, body) = request.into_parts();
    let key = credentials::bearer(&head.headers).and_then(|key| Bearer::new(key).ok()).ok_or_else(no_key)?;
    let (mut charge, weight) = (Budget::of_process().open("scim"), in_flight::weight(&body, MAX_BODY_BYTES));
    if weight > 0 {
        let checked = scim.check_scim_key(key.request(CheckScimKeyRequest {})).await.map_err(failed)?;
        charge = Budget::of_process().open(("scim", &checked.get_ref().workspace));
        charge.grow(weight).then_some(()).ok_or_else(|| Error::new(503, in_flight::OVER_BUDGET))?;
    }
    let body = body::read(body, MAX_BODY_BYTES).await;
    let request = ProvisionRequest {
        body: body.map_err(|error| Error::new(error.status().as_u16(), error.message()))?.into(),
        method: head.method.to_string(),
        path: percent_decode_str(head.uri.path().trim_start_matches(BASE)).decode_utf8_lossy().into(),
        query: head.uri.query().unwrap_or_default().into(),
    };
    let answer = scim.provision(key.request(request)).await.map_err(failed)?.into_inner();
    let status = answer.status.try_into().ok().and_then(|status| StatusCode::from_u16(status).ok());
    let location = (!answer.location.is_empty()).then_some([(header::LOCATION, answer.location)]);
    let response = (status.unwrap_or(StatusCode::BAD_GATEWAY), MEDIA_TYPE, location, answer.body_json);
    Ok(in_flight::until_sent(response.into_response(), charge).await)
}

fn no_key() -> Error {
    Error::new(401, "send a live SCIM key as `Authorization: Bearer KEY`; `toolgate scim-key create` makes one")
}

/// A provider tries again after a 503, and every SCIM change may be repeated.
fn failed(status: Status) -> Error {
    match status.code() {
        Code::Unauthenticated => no_key(),
        _ if is_paused(&status) => Error::new(503, status.message()),
        _ => {
            tracing::warn!(%status, "the registry did not answer a SCIM request");
            Error::new(503, "toolgate could not finish this request; send it again shortly")
        }
    }
}
