//! Limits what gRPC connections can tie up: their number, and the time that a new one may stay silent.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, Stream, TryStreamExt, future::BoxFuture};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    time::{Instant, Sleep, sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::{Connected, TcpIncoming};

use crate::{
    KEEP_ALIVE, Tls,
    connections::{Admission, Connections},
    tls::IoStream,
};

/// The length of an HTTP/2 client's preface. Until it arrives, hyper neither pings the connection nor closes it at
/// shutdown, so the preface needs a deadline of its own.
const PREFACE_BYTES: usize = 24;
/// How long the server waits for the client to close a connection, after closing its own side.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    stream: Box<dyn IoStream>,
    preface_left: usize,
    /// Completes at the preface's deadline, or at shutdown.
    preface_timeout: BoxFuture<'static, Option<()>>,
    linger: Option<Pin<Box<Sleep>>>,
    admission: Admission,
    evicted: BoxFuture<'static, ()>,
}

pub(crate) fn connections(
    listener: TcpListener,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> impl Stream<Item = io::Result<Connection>> {
    let connections = Connections::default();
    let accepted = TcpIncoming::from(listener).with_nodelay(Some(true)).and_then(move |stream| {
        let connections = connections.clone();
        async move { Ok((stream, connections.admit().await)) }
    });
    let opening = accepted.map_ok(move |(stream, admission)| open(stream, admission, tls.clone(), shutdown.clone()));
    // Handshakes run concurrently, so that a slow one delays no other. Their number is bounded by admission.
    opening.try_buffer_unordered(usize::MAX)
}

async fn open(
    stream: TcpStream,
    admission: Admission,
    tls: Option<Tls>,
    shutdown: CancellationToken,
) -> io::Result<Connection> {
    let (deadline, client) = (Instant::now() + KEEP_ALIVE, stream.peer_addr()?);
    let mut evicted = admission.evicted().cancelled_owned().fuse().boxed();
    let stream: Box<dyn IoStream> = match tls {
        Some(tls) => tokio::select! {
            () = &mut evicted => return Err(io::ErrorKind::ConnectionAborted.into()),
            accepted = timeout_at(deadline, tls.accept(stream)) => accepted?.inspect_err(|error| {
                if error.kind() == io::ErrorKind::InvalidData {
                    tracing::warn!(%client, %error, "a gRPC client failed the TLS handshake");
                }
            })?,
        },
        None => Box::new(stream),
    };
    let preface_timeout = shutdown.run_until_cancelled_owned(sleep_until(deadline)).boxed();
    Ok(Connection { stream, preface_left: PREFACE_BYTES, preface_timeout, linger: None, admission, evicted })
}

impl Connected for Connection {
    type ConnectInfo = Admission;

    fn connect_info(&self) -> Admission {
        self.admission.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(cx, buf);
        self.preface_left = self.preface_left.saturating_sub(buf.filled().len() - before);
        if read.is_pending() && self.evicted.poll_unpin(cx).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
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
