//! Turns SIGTERM and Ctrl-C into an orderly stop.

use std::{io, time::Duration};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The two stages of a shutdown. Between them the process still serves, while its callers move to other replicas.
#[derive(Clone)]
pub struct Shutdown {
    /// Health checks fail from here on.
    pub announced: CancellationToken,
    /// Nothing is accepted from here on. It implies `announced`.
    pub due: CancellationToken,
}

impl Default for Shutdown {
    fn default() -> Self {
        let due = CancellationToken::new();
        Self { announced: due.child_token(), due }
    }
}

/// The first signal announces a stop, which is due after `delay`. A second ends the process at once, with status 1.
pub fn on_signal(delay: Duration) -> io::Result<Shutdown> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = Shutdown::default();
    let Shutdown { announced, due } = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!(?delay, "stopping once the requests in flight are finished");
        if delay.is_zero() {
            due.cancel();
        }
        announced.cancel();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            due.cancel();
        });
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::warn!("stopping at once; a call in flight may be recorded as unknown");
        std::process::exit(1);
    });
    Ok(shutdown)
}
