//! Accepts HTTP connections, bounds what each may hold on to, and ends them gracefully.

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Extension, Router, extract::ConnectInfo, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Layer;

use crate::timeouts::{CALL_TIMEOUT, CLIENT_TIMEOUT};

/// Further clients wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);

/// Returns once `shutdown` is cancelled and the requests in flight are answered.
pub async fn serve(mut listener: TcpListener, routes: Router, shutdown: CancellationToken) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let connections = TaskTracker::new();
    let accepting = async {
        while let Ok(permit) = permits.clone().acquire_owned().await {
            // axum's `accept` waits out errors such as a full table of file descriptors.
            let (stream, peer) = Listener::accept(&mut listener).await;
            let connection = serve_connection(stream, peer, routes.clone(), shutdown.child_token());
            connections.spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(%error, "an HTTP connection ended early");
                }
                drop(permit);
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
    peer: SocketAddr,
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
                TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(routes)),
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
