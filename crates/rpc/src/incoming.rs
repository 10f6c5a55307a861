//! Bounds what a gRPC client can hold on to: connections, a connection that says nothing, and messages on their way.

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

use crate::{KEEP_ALIVE, Tls, tls::Wire};

/// Further clients wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 10_000;
/// What an HTTP/2 client sends first. Until then, hyper neither pings a connection nor ends it at shutdown.
const PREFACE_BYTES: usize = 24;
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// Of each message, so that large ones cannot crowd out the usual kind.
const UNCOUNTED_BYTES: usize = 64 << 10;
/// How long a connection that has said its last waits for the client to close it.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    stream: Box<dyn Wire>,
    preface_left: usize,
    patience: BoxFuture<'static, Option<()>>,
    linger: Option<Pin<Box<Sleep>>>,
    _place: OwnedSemaphorePermit,
}

pub(crate) fn connections(
    listener: TcpListener,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> impl Stream<Item = io::Result<Connection>> {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let accepted = TcpIncoming::from(listener).with_nodelay(Some(true)).and_then(move |stream| {
        places.clone().acquire_owned().map(|place| Ok((stream, place.map_err(io::Error::other)?)))
    });
    let opening = accepted.map_ok(move |(stream, place)| open(stream, place, tls.clone(), shutdown.clone()));
    // Side by side, so that a slow handshake holds up no other.
    opening.try_buffer_unordered(MAX_CONNECTIONS)
}

async fn open(
    stream: TcpStream,
    place: OwnedSemaphorePermit,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> io::Result<Connection> {
    let (by, client) = (Instant::now() + KEEP_ALIVE, stream.peer_addr()?);
    let stream: Box<dyn Wire> = match tls {
        Some(tls) => timeout_at(by, tls.accept(stream)).await?.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                tracing::warn!(%client, %error, "a gRPC client failed the TLS handshake");
            }
        })?,
        None => Box::new(stream),
    };
    let patience = shutdown.run_until_cancelled_owned(sleep_until(by)).boxed();
    Ok(Connection { stream, preface_left: PREFACE_BYTES, patience, linger: None, _place: place })
}

/// Gives a request's message a time to arrive in, and counts it against `budget` until it has.
pub(crate) fn bound_message(request: http::Request<Body>, budget: &Budget) -> http::Request<Body> {
    // The one method whose client keeps its side open.
    if request.uri().path().ends_with("/ServerReflectionInfo") {
        return request;
    }
    // No credential has been checked yet, so the holder is the method's name, which at least keeps methods apart.
    let (by, charge) = (Instant::now() + MESSAGE_TIMEOUT, budget.open(request.uri().path()));
    request.map(|body| {
        let frames = stream::try_unfold((body, charge, 0), move |(mut body, mut charge, before)| async move {
            let late = |_| Status::deadline_exceeded(format!("the message did not arrive within {MESSAGE_TIMEOUT:?}"));
            let Some(frame) = timeout_at(by, body.frame()).await.map_err(late)?.transpose()? else { return Ok(None) };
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
            ready!(self.patience.poll_unpin(cx));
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
    use tokio::io::AsyncReadExt;
    use tonic::{Code, codegen::Bytes};

    use super::*;

    #[tokio::test]
    async fn a_connection_that_says_nothing_is_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::spawn(crate::GrpcServer::new(crate::Shutdown::default()).serve(listener, None));
        // The server's settings show that it has accepted, so the clock may now run ahead of the network.
        client.read_u8().await.unwrap();
        tokio::time::pause();
        client.read_to_end(&mut Vec::new()).await.unwrap();
    }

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
