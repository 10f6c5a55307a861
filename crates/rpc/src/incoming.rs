//! Limits what gRPC clients can tie up: the number of connections, the time that a new connection may stay silent, and
//! the time and memory that a message takes to arrive.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future::BoxFuture, stream};
use http_body_util::{BodyExt, StreamBody};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, Sleep, sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    body::Body,
    transport::server::{Connected, TcpIncoming},
};
use toolgate_limits::Budget;

use crate::{KEEP_ALIVE, Tls, tls::IoStream};

/// Further clients wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 10_000;
/// The length of an HTTP/2 client's preface. Until it arrives, hyper neither pings the connection nor closes it at
/// shutdown, so the preface needs a deadline of its own.
const PREFACE_BYTES: usize = 24;
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// This much of each message is not charged to the budget, so that large messages cannot crowd out small ones.
const UNCOUNTED_BYTES: usize = 64 << 10;
/// How long the server waits for the client to close a connection, after closing its own side.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    stream: Box<dyn IoStream>,
    preface_left: usize,
    /// Completes at the preface's deadline, or at shutdown.
    preface_timeout: BoxFuture<'static, Option<()>>,
    linger: Option<Pin<Box<Sleep>>>,
    _permit: OwnedSemaphorePermit,
}

pub(crate) fn connections(
    listener: TcpListener,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> impl Stream<Item = io::Result<Connection>> {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let accepted = TcpIncoming::from(listener).with_nodelay(Some(true)).and_then(move |stream| {
        slots.clone().acquire_owned().map(|permit| Ok((stream, permit.map_err(io::Error::other)?)))
    });
    let opening = accepted.map_ok(move |(stream, permit)| open(stream, permit, tls.clone(), shutdown.clone()));
    // Handshakes run concurrently, so that a slow one delays no other.
    opening.try_buffer_unordered(MAX_CONNECTIONS)
}

async fn open(
    stream: TcpStream,
    permit: OwnedSemaphorePermit,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> io::Result<Connection> {
    let (deadline, client) = (Instant::now() + KEEP_ALIVE, stream.peer_addr()?);
    let stream: Box<dyn IoStream> = match tls {
        Some(tls) => timeout_at(deadline, tls.accept(stream)).await?.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                tracing::warn!(%client, %error, "a gRPC client failed the TLS handshake");
            }
        })?,
        None => Box::new(stream),
    };
    let preface_timeout = shutdown.run_until_cancelled_owned(sleep_until(deadline)).boxed();
    Ok(Connection { stream, preface_left: PREFACE_BYTES, preface_timeout, linger: None, _permit: permit })
}

/// Sets a deadline for a request's message, and charges its bytes to `budget` until all of it has arrived.
pub(crate) fn bound_message(request: http::Request<Body>, budget: &Budget) -> http::Request<Body> {
    // Reflection is the only method whose client keeps its request stream open.
    if request.uri().path().ends_with("/ServerReflectionInfo") {
        return request;
    }
    // The caller is not authenticated yet, so the bytes are charged to the method, which at least keeps methods apart.
    let (deadline, charge) = (Instant::now() + MESSAGE_TIMEOUT, budget.open(request.uri().path()));
    request.map(|body| {
        let frames = stream::try_unfold((body, charge, 0), move |(mut body, mut charge, before)| async move {
            let late = |_| Status::deadline_exceeded(format!("the message did not arrive within {MESSAGE_TIMEOUT:?}"));
            let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)?.transpose()? else {
                return Ok(None);
            };
            let length = before + frame.data_ref().map_or(0, |data| data.len());
            if length > UNCOUNTED_BYTES && !charge.grow(length - before.max(UNCOUNTED_BYTES)) {
                return Err(Status::unavailable("too many large messages are on their way; try again shortly"));
            }
            Ok(Some((frame, (body, charge, length))))
        });
        Body::new(StreamBody::new(frames.fuse()))
    })
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(cx, buf);
        self.preface_left = self.preface_left.saturating_sub(buf.filled().len() - before);
        if read.is_pending() && self.preface_left > 0 {
            ready!(self.preface_timeout.poll_unpin(cx));
            self.preface_left = 0;
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        read
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.linger.is_none() {
            ready!(Pin::new(&mut self.stream).poll_shutdown(cx))?;
        }
        // Closing over unread bytes resets the connection, and the client could lose the last answers.
        while self.linger.get_or_insert_with(|| Box::pin(sleep(LINGER))).poll_unpin(cx).is_pending() {
            let mut bytes = [0; 1024];
            let mut unread = ReadBuf::new(&mut bytes);
            if ready!(Pin::new(&mut self.stream).poll_read(cx, &mut unread)).is_err() || unread.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;
    use tonic::{Code, codegen::Bytes};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_message_that_stalls_or_finds_no_room_is_refused() {
        let budget = Budget::default();
        let receive = async |body| bound_message(http::Request::new(body), &budget).collect().await.map(drop);
        let of_size = |bytes| Body::new(Full::new(Bytes::from(vec![0; bytes])));
        let stalled = Body::new(StreamBody::new(stream::pending::<Result<_, Status>>()));
        assert_eq!(receive(stalled).await.unwrap_err().code(), Code::DeadlineExceeded);

        let mut others = budget.open("/");
        others.overdraw(1 << 30);
        assert_eq!(receive(of_size(UNCOUNTED_BYTES + 1)).await.unwrap_err().code(), Code::Unavailable);
        receive(of_size(UNCOUNTED_BYTES)).await.unwrap();
        drop(others);
        receive(of_size(toolgate_proto::MAX_MESSAGE_BYTES)).await.unwrap();
    }
}
