//! An app's response while its body arrives. No body is read past its limit, or without room for it.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderMap, HeaderValue, StatusCode, header::CONTENT_ENCODING, response::Parts};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};
use toolgate_policy::{BodyFault, Reply};
use toolgate_secrets::HIDDEN;

use super::{encoding, slots::Slot};
use crate::telemetry::AppRequest;

pub(in crate::upstream) const MAX_ANSWER_BYTES: usize = 8 << 20;
pub(super) const SMALL_ANSWER_BYTES: usize = 256 << 10;
const UNCOUNTED_ANSWER_BYTES: usize = 16 << 10;
/// How long the end of a stream is waited for, after all that was wanted of it has come.
const END_TIMEOUT: Duration = Duration::from_millis(100);

pub(in crate::upstream) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    /// The most that the body can take once it is decoded.
    most_bytes: usize,
    bytes_read: usize,
    deadline: Instant,
    proxy_login: Option<HeaderValue>,
    _measured: AppRequest,
}

impl Response {
    pub(super) fn new(
        Parts { status, headers, .. }: Parts,
        body: Incoming,
        deadline: Instant,
        proxy_login: Option<HeaderValue>,
        _measured: AppRequest,
    ) -> Self {
        let exact = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let is_encoded = headers.contains_key(CONTENT_ENCODING);
        let most_bytes = exact.filter(|bytes| !is_encoded || *bytes > MAX_ANSWER_BYTES).unwrap_or(MAX_ANSWER_BYTES);
        Self { status, headers, body, most_bytes, bytes_read: 0, deadline, proxy_login, _measured }
    }

    /// The next bytes as they came, or `None` at the end. It waits without a deadline.
    pub async fn chunk(&mut self, slot: &Slot<'_>) -> Result<Option<Bytes>, BodyFault> {
        if self.most_bytes > MAX_ANSWER_BYTES {
            return Err(BodyFault::TooLarge);
        }
        while let Some(frame) = self.body.frame().await {
            let Ok(data) = frame.or(Err(BodyFault::CutOff))?.into_data() else { continue };
            self.bytes_read += data.len();
            if self.bytes_read > MAX_ANSWER_BYTES {
                return Err(BodyFault::TooLarge);
            } else if self.bytes_read > SMALL_ANSWER_BYTES {
                let has_room = Box::pin(slot.allow_large_answer(self.most_bytes, self.deadline)).await;
                has_room.then_some(()).ok_or(BodyFault::CutOff)?;
            } else if self.bytes_read > UNCOUNTED_ANSWER_BYTES {
                slot.count_small_answer(self.bytes_read);
            }
            return Ok(Some(data));
        }
        Ok(None)
    }

    /// With its body read to the end, and decompressed.
    pub async fn whole(mut self, slot: &Slot<'_>) -> Reply {
        let mut body = timeout_at(self.deadline, self.read_all(slot)).await.unwrap_or(Err(BodyFault::CutOff));
        if let Some(login) = &self.proxy_login {
            body = body.map(|body| without_login(body, login));
        }
        let reply = Reply { status: self.status, headers: self.headers, body };
        match reply.headers.contains_key(CONTENT_ENCODING) {
            true => Box::pin(encoding::decoded(reply, slot, self.deadline)).await,
            false => reply,
        }
    }

    async fn read_all(&mut self, slot: &Slot<'_>) -> Result<Vec<u8>, BodyFault> {
        let announced = usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut bytes = Vec::with_capacity(announced.min(SMALL_ANSWER_BYTES));
        while let Some(chunk) = self.chunk(slot).await? {
            if self.bytes_read > SMALL_ANSWER_BYTES {
                bytes.reserve(announced.saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// For a stream whose rest is not wanted. Its connection can serve again only if its end is read.
    pub fn close(self) {
        let mut body = self.body;
        if !body.is_end_stream() && body.frame().now_or_never().is_none() {
            tokio::spawn(async move { timeout(END_TIMEOUT, body.frame()).await.is_ok() });
        }
    }
}

/// A proxy's error page may quote the request's headers.
fn without_login(body: Vec<u8>, login: &HeaderValue) -> Vec<u8> {
    let login = login.to_str().unwrap_or_default().trim_start_matches("Basic ");
    match std::str::from_utf8(&body) {
        Ok(text) if text.contains(login) => text.replace(login, HIDDEN).into(),
        _ => body,
    }
}
