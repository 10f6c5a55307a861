//! One request to a server as one user, and its answer, as JSON or in a stream of events. Nothing is sent twice here.

use std::{borrow::Cow, num::NonZeroUsize, time::Duration};

use bytes::Bytes;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE},
};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::{Instant, timeout_at};
use toolgate_policy::BodyFault;

use super::{
    messages::Message,
    protocol::{Dialect, Request, SESSION_ID},
};
use crate::{
    identity::Credential,
    results::mcp::{Reply, error_code},
    upstream::{
        StopCheck,
        http::{HttpUpstream, MAX_ANSWER_BYTES, NoReply, Response, Slot},
    },
};

const UNSUPPORTED_VERSION: i64 = -32022;
/// How many requests of its own a server may make while it answers one.
const MOST_SERVER_REQUESTS: usize = 32;
const MOST_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(MAX_ANSWER_BYTES).unwrap();
const DECLINED: &str = r#""error":{"code":-32601,"message":"toolgate passes no request on to its clients"}"#;

#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(in crate::upstream) app: &'a HttpUpstream,
    pub(in crate::upstream) credential: &'a Credential,
    pub(in crate::upstream) slot: &'a Slot<'a>,
    /// Sent besides the credential.
    pub(in crate::upstream) headers: Option<&'a HeaderMap>,
    /// What the deadline was set by, for messages.
    pub(in crate::upstream) timeout: Duration,
    pub(in crate::upstream) deadline: Instant,
}

pub(in crate::upstream) struct Answer<T> {
    pub reply: Reply<T>,
    /// The secret that was sent.
    pub secret: Option<SecretString>,
    /// Whether the server asked for something meanwhile, and was declined.
    pub asked_for_input: bool,
    pub(super) tools_have_changed: bool,
    pub(super) session_id: Option<HeaderValue>,
}

impl Link<'_> {
    pub(super) fn within(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(self.timeout), deadline: self.deadline.min(Instant::now() + timeout), ..self }
    }

    pub(super) async fn ask<T: DeserializeOwned>(
        self,
        dialect: &Dialect,
        Request { id, headers, body }: Request,
        stops: Option<&dyn StopCheck>,
    ) -> Result<Answer<T>, NoReply> {
        let (response, secret) = self.send(Method::POST, headers, body, stops).await?;
        let session_id =
            matches!(dialect, Dialect::Opening).then(|| response.headers.get(SESSION_ID).cloned()).flatten();
        let mut answer =
            Answer { reply: Reply::NotMcp, secret, asked_for_input: false, tools_have_changed: false, session_id };
        let media_type = response.headers.get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        let is_stream = media_type.get(..17).is_some_and(|start| start.eq_ignore_ascii_case(b"text/event-stream"));
        answer.reply = if is_stream && response.status.is_success() {
            let reading = timeout_at(self.deadline, self.read_stream(response, (dialect, id), &mut answer)).await;
            reading.or(Err(NoReply::TimedOut(self.timeout)))?.unwrap_or_else(Reply::Unreadable)
        } else {
            reply_in(response.whole(self.slot).await, dialect, id)
        };
        Ok(answer)
    }

    /// For a message that has no answer. It returns the status.
    pub(super) async fn tell(self, dialect: &Dialect, method: Method, body: String) -> Result<StatusCode, NoReply> {
        let (response, _) = self.send(method, dialect.headers(), body, None).await?;
        let status = response.status;
        response.close();
        Ok(status)
    }

    async fn send(
        self,
        method: Method,
        mut headers: HeaderMap,
        body: String,
        stops: Option<&dyn StopCheck>,
    ) -> Result<(Response, Option<SecretString>), NoReply> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.extend(self.headers.cloned().into_iter().flatten());
        let mut message = http::Request::new(body);
        let uri = self.app.definition.settings.url.as_str().parse();
        *message.uri_mut() = uri.or(Err(NoReply::NeverSent("its URL cannot be used".into())))?;
        (*message.method_mut(), *message.headers_mut()) = (method, headers);
        self.app.exchange_as(self.credential, message, stops, left).await.map_err(|fault| match fault {
            NoReply::TimedOut(_) => NoReply::TimedOut(self.timeout),
            other => other,
        })
    }

    /// It ends at the answer, whether or not the server then ends the stream.
    async fn read_stream<T: DeserializeOwned>(
        self,
        response: Response,
        (dialect, request): (&Dialect, u64),
        answer: &mut Answer<T>,
    ) -> Result<Reply<T>, BodyFault> {
        let (mut open, mut chunk) = match response.headers.contains_key(CONTENT_ENCODING) {
            true => (None, Box::pin(response.whole(self.slot)).await.body?.into()),
            false => (Some(response), Bytes::new()),
        };
        let (mut events, mut requests, mut is_damaged) = (SseDecoder::with_limit(MOST_EVENT_BYTES), 0, false);
        loop {
            let data = match events.next(&mut chunk) {
                None => {
                    chunk = open.as_mut().ok_or(BodyFault::CutOff)?.chunk(self.slot).await?.ok_or(BodyFault::CutOff)?;
                    is_damaged |= has_invalid_utf8(&chunk);
                    continue;
                }
                Some(Err(_)) => return Err(BodyFault::TooLarge),
                Some(Ok(SseEvent::Message(event))) if event.event == "message" && !event.data.trim().is_empty() => {
                    event.data
                }
                Some(Ok(_)) => continue,
            };
            match Message::read(&data, request, true) {
                Some(Message::Response(reply)) => {
                    if let Some(response) = open {
                        response.close();
                    }
                    return Ok(reply.damaged_if(is_damaged));
                }
                Some(Message::Request { id, is_ping }) if requests < MOST_SERVER_REQUESTS => {
                    requests += 1;
                    answer.asked_for_input |= !is_ping;
                    let outcome = if is_ping { r#""result":{}"# } else { DECLINED };
                    let body = format!(r#"{{"jsonrpc":"2.0","id":{id},{outcome}}}"#);
                    // If this is lost, the server waits for it, and the call ends at its deadline.
                    let _ = Box::pin(self.tell(dialect, Method::POST, body)).await;
                }
                Some(Message::ToolsHaveChanged) => answer.tools_have_changed = true,
                Some(Message::Other) => {}
                Some(Message::Request { .. }) | None => return Ok(Reply::NotMcp),
            }
        }
    }
}

/// A character may be split between two chunks, so those at the ends are not judged.
fn has_invalid_utf8(chunk: &[u8]) -> bool {
    let continued = chunk.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
    str::from_utf8(chunk.split_at(continued).1).is_err_and(|error| error.error_len().is_some())
}

fn reply_in<T: DeserializeOwned>(whole: toolgate_policy::Reply, dialect: &Dialect, request: u64) -> Reply<T> {
    let status = whole.status;
    let bytes = whole.body.as_deref().unwrap_or_default();
    // The lossy reader is several times slower on sound text.
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    let is_damaged = matches!(text, Cow::Owned(_));
    let said = match Message::read(&text, request, status.is_success()) {
        Some(Message::Response(reply)) => Some(reply.damaged_if(is_damaged)),
        _ => None,
    };
    match (status.as_u16(), said) {
        (200..300, said) => said.unwrap_or_else(|| whole.body.err().map_or(Reply::NotMcp, Reply::Unreadable)),
        // The protocol says 404, and servers that follow its examples say 400.
        (404, _) | (400, None) if dialect.has_session() => Reply::SessionEnded,
        (400, Some(Reply::Error(error))) if error_code(&error) == Some(UNSUPPORTED_VERSION) => Reply::SessionEnded,
        (400 | 404 | 500, Some(error @ Reply::Error(_))) => error,
        _ => Reply::Http(whole),
    }
}
