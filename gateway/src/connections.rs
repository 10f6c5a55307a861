//! Accepts HTTP connections, bounds what each may hold on to, and ends them gracefully.

use std::{convert::Infallible, io, net::SocketAddr, pin::pin, time::Duration};

use axum::{
    Router,
    body::{Body, HttpBody},
    extract::ConnectInfo,
    response::Response,
    serve::Listener,
};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use toolgate_rpc::connections::{Admission, Connections};
use tower::ServiceExt;

use crate::timeouts::{CALL_TIMEOUT, CLIENT_TIMEOUT};

const MAX_HEAD_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);

/// Marks the answer to a request whose credential was accepted.
#[derive(Clone)]
struct Admitted;

/// For routes that succeed only with a credential.
pub async fn note_admission(mut response: Response) -> Response {
    if response.status().is_success() {
        response.extensions_mut().insert(Admitted);
    }
    response
}

/// Returns once `shutdown` is cancelled and the requests in flight are answered.
pub async fn serve(mut listener: TcpListener, routes: Router, shutdown: CancellationToken) {
    let (room, connections) = (Connections::default(), TaskTracker::new());
    let accepting = async {
        loop {
            // axum's `accept` waits out errors such as a full table of file descriptors.
            let (stream, peer) = Listener::accept(&mut listener).await;
            let admission = room.admit().await;
            let evicted = admission.evicted();
            let connection = serve_connection(stream, (peer, admission), routes.clone(), shutdown.child_token());
            connections.spawn(async move {
                if let Some(Err(error)) = evicted.run_until_cancelled(connection).await {
                    tracing::debug!(%error, "an HTTP connection ended early");
                }
            });
        }
    };
    shutdown.run_until_cancelled(accepting).await;
    drop(listener);
    connections.close();
    if timeout(CALL_TIMEOUT + CLIENT_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping while clients are still reading their answers");
    }
}

async fn serve_connection(
    mut stream: TcpStream,
    (peer, admission): (SocketAddr, Admission),
    routes: Router,
    shutdown: CancellationToken,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // Frees an answer that its client has stopped reading.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(CLIENT_TIMEOUT))?;
    {
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(CLIENT_TIMEOUT)
            .max_header_size(MAX_HEAD_BYTES)
            .serve_connection(
                TokioIo::new(&mut stream),
                service_fn(|request| answer(request, (peer, admission.clone()), routes.clone())),
            );
        let mut connection = pin!(connection);
        match shutdown.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended.map_err(io::Error::other)?,
            None => {
                connection.as_mut().graceful_shutdown();
                return connection.await.map_err(io::Error::other);
            }
        }
    }
    // Closing over unread bytes resets the connection, and a client that is still sending would miss its refusal.
    timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await??;
    Ok(())
}

async fn answer(
    request: http::Request<Incoming>,
    (peer, admission): (SocketAddr, Admission),
    routes: Router,
) -> Result<Response, Infallible> {
    let (mut head, body) = request.into_parts();
    head.extensions.insert(ConnectInfo(peer));
    let (working, body) = admission.begin(body);
    let response = routes.oneshot(http::Request::from_parts(head, body)).await?;
    if response.extensions().get::<Admitted>().is_some() {
        admission.mark_known();
    }
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    // A stream is still being answered for as long as its body lasts.
    Ok(response.map(|body| Body::new(body.map_frame(move |frame| (&working, frame).1))))
}
