//! Answers one request: checks it, and plays the next reply.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response, Sse};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Api, Reply, Script, rules};

pub(crate) async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let mut script = script.lock();
    let reply = choose(&mut script, &headers, &request).unwrap_or_else(|violation| {
        let refusal = Reply::error(400, &violation);
        script.violations.push(violation);
        refusal
    });
    let mut response = match &reply.plain {
        Some((status, body)) => (StatusCode::from_u16(*status).unwrap(), Json(body)).into_response(),
        None => {
            let (content, ending) = crate::stream::events(script.api, &reply, &request, script.requests.len());
            let ending = stream::once(async move {
                if let Some(release) = reply.stall {
                    release.0.cancelled().await;
                }
                stream::iter(ending)
            });
            Sse::new(stream::iter(content).chain(ending.flatten()).map(Ok::<_, Infallible>)).into_response()
        }
    };
    for (name, value) in reply.headers {
        response.headers_mut().insert(name, value.parse().unwrap());
    }
    script.requests.push(request);
    script.last_headers = headers;
    response
}

fn choose(script: &mut Script, headers: &HeaderMap, request: &Value) -> Result<Reply, String> {
    let (name, scheme) = if script.api == Api::Anthropic { ("x-api-key", "") } else { ("authorization", "Bearer ") };
    let sent = headers.get(name).map_or("", |value| value.to_str().unwrap());
    if script.key.as_ref().is_some_and(|key| sent != format!("{scheme}{key}")) {
        // Real providers, too, quote the key.
        return Ok(Reply::error(401, &format!("wrong key: {sent}")));
    }
    let mut usual = request.clone();
    usual.as_object_mut().unwrap().retain(|name, _| !script.own_fields.contains(&name.as_str()));
    rules::check(script.api, headers, &usual)?;
    if let Some((_, reply)) = script.filter.as_ref().filter(|(word, _)| request.to_string().contains(word)) {
        return Ok(reply.clone());
    }
    script.queue.pop_front().or_else(|| script.default.clone()).ok_or_else(|| "the script has no reply left".to_owned())
}
