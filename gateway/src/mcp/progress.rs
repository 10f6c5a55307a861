//! Progress notifications, which keep a client from giving up on a slow call that goes on without it.
//!
//! Only a call that outlasts the first interval becomes an event stream. Any other is answered as plain JSON.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, header};
use serde_json::value::RawValue;
use tokio::time::timeout;
use toolgate_limits::Charge;
use tracing::Instrument;

use super::{elicitation, envelope::Envelope, failure::Failure};
use crate::in_flight;

/// Far longer than a token's check, whose refusal needs its own HTTP status, and far shorter than a client's time-out.
const INTERVAL: Duration = Duration::from_secs(2);
/// Each notification repeats the token, so a longer one gets none.
const MAX_TOKEN_BYTES: usize = 1024;

type Call = BoxFuture<'static, Result<Message, Failure>>;

/// A whole JSON-RPC message.
pub struct Message {
    pub bytes: Vec<u8>,
    /// Set if it is large.
    pub charge: Option<Charge>,
}

impl Message {
    /// `of_request` counts it unless it has a charge of its own.
    pub fn into_bytes(self, of_request: Charge) -> Bytes {
        match self.bytes.len() {
            ..=in_flight::SMALL_BYTES => self.bytes.into(),
            _ => in_flight::charged(self.bytes.into(), self.charge.unwrap_or(of_request)),
        }
    }
}

/// What a request is answered with.
pub enum Reply {
    Ready(Message),
    Slow(SlowCall),
}

pub struct SlowCall {
    call: Call,
    id: Box<RawValue>,
    token: Box<RawValue>,
    message: &'static str,
}

/// Waits for `call`, but only for one interval if the client asked for progress and takes an event stream.
pub async fn watch(
    call: impl Future<Output = Result<Message, Failure>> + Send + 'static,
    id: &RawValue,
    envelope: &Envelope<'_>,
    headers: &HeaderMap,
) -> Result<Reply, Failure> {
    let token = envelope.progress_token.filter(|token| token.get().len() <= MAX_TOKEN_BYTES && takes_events(headers));
    let Some(token) = token else { return call.await.map(Reply::Ready) };
    let mut call: Call = Box::pin(call.in_current_span());
    if let Ok(answered) = timeout(INTERVAL, &mut call).await {
        return answered.map(Reply::Ready);
    }
    let message = match elicitation::decision_wait_ms(envelope) {
        0 => "The call is still running",
        _ => "Waiting for the person's decision and its result",
    };
    Ok(Reply::Slow(SlowCall { call, id: id.to_owned(), token: token.to_owned(), message }))
}

fn takes_events(headers: &HeaderMap) -> bool {
    let ranges = headers.get_all(header::ACCEPT).iter().flat_map(|line| line.to_str().unwrap_or_default().split(','));
    ranges.filter_map(|range| range.split(';').next()).any(|kind| kind.trim().eq_ignore_ascii_case("text/event-stream"))
}

impl SlowCall {
    /// A notification now and after each interval, and then the call's answer.
    pub fn into_response(self, charge: Charge) -> Response {
        let first = self.notification(1);
        let rest = stream::unfold(Some((self, charge, 2)), async |open| {
            let (mut slow, charge, intervals) = open?;
            let Ok(answered) = timeout(INTERVAL, &mut slow.call).await else {
                return Some((slow.notification(intervals), Some((slow, charge, intervals + 1))));
            };
            let failed = |failure: Failure| Message { bytes: failure.message(Some(&slow.id)), charge: None };
            let message = answered.unwrap_or_else(failed);
            Some((in_flight::charged(event(&message.bytes), message.charge.unwrap_or(charge)), None))
        });
        // Without the last header, nginx holds events back until its buffer is full.
        let headers =
            [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
        (headers, Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>))).into_response()
    }

    /// An app reports no progress, so this counts the seconds waited, and has no total.
    fn notification(&self, intervals: u64) -> Bytes {
        let (Self { token, message, .. }, seconds) = (self, intervals * INTERVAL.as_secs());
        let params = format!(r#"{{"progressToken":{token},"progress":{seconds},"message":"{message}"}}"#);
        event(format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{params}}}"#).as_bytes())
    }
}

/// A line break would end the event's data. In JSON it can only be white space, so a space takes its place.
fn event(json: &[u8]) -> Bytes {
    let one_line = json.iter().map(|byte| if b"\r\n".contains(byte) { &b' ' } else { byte });
    b"event: message\ndata: ".iter().chain(one_line).chain(b"\n\n").copied().collect()
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;
    use serde_json::{Value, json};
    use toolgate_limits::Budget;

    use super::*;

    const BOTH: &str = "application/json, text/event-stream;q=0.9";

    /// The messages of the stream, or `None` for plain JSON.
    async fn streamed(token: &str, accept: &str, seconds: u64, answer: Result<&str, Failure>) -> Option<Vec<Value>> {
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":7,"method":"m","params":{{"_meta":{{"progressToken":{token}}}}}}}"#);
        let (mut envelope, answer) =
            (Envelope::default(), answer.map(|text| Message { bytes: text.into(), charge: None }));
        envelope.read(body.as_bytes()).unwrap();
        let call = async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            answer
        };
        let headers = HeaderMap::from_iter([(header::ACCEPT, accept.parse().unwrap())]);
        let Reply::Slow(slow) = watch(call, envelope.id.unwrap(), &envelope, &headers).await.unwrap() else {
            return None;
        };
        let text = to_bytes(slow.into_response(Budget::default().open(0)).into_body(), usize::MAX).await.unwrap();
        let lines = str::from_utf8(&text).unwrap().split(['\r', '\n']);
        Some(lines.filter_map(|line| Some(line.strip_prefix("data: ")?.parse().unwrap())).collect())
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_call_of_a_client_that_asked_is_streamed() {
        for (token, accept, seconds) in [("1", BOTH, 1), ("null", BOTH, 99), ("{}", BOTH, 99), ("1", "*/*", 99)] {
            assert_eq!(streamed(token, accept, seconds, Ok("{}")).await, None, "{token} {accept}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn progress_rises_until_the_answer_or_the_failure() {
        let mut messages = streamed("9007199254740993", BOTH, 301, Ok("{\r\n\"a\":\n\n\"b\\n\"}")).await.unwrap();
        assert_eq!((messages.pop().unwrap(), messages.len()), (json!({ "a": "b\n" }), 150));
        for (message, seconds) in messages.iter().zip((2_u64..).step_by(2)) {
            assert_eq!(
                [&message["params"]["progressToken"], &message["params"]["progress"]],
                [9007199254740993, seconds]
            );
        }
        let messages = streamed(r#""t""#, BOTH, 3, Err(Failure::invalid_params("no"))).await.unwrap();
        assert_eq!([&messages[1]["id"], &messages[1]["error"]["code"]], [7, -32602]);
    }
}
