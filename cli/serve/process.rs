//! The life of a serving process: start, say where it is, serve, and stop in order.

use std::{pin::Pin, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use toolgate_serving::{GrpcServer, Lifecycle, Telemetry};

use super::port::Port;
use crate::{
    args::Settings,
    data_folder::{DataFolder, write_atomically},
};

/// How long open connections may hold up a stop. A call that was dispatched is waited for beyond this, by gating.
const GRACE: Duration = Duration::from_secs(20);

type Server = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// Servers whose ports are open. None answers until start-up is over, so nobody sees it half done.
pub struct Process {
    pub shutdown: CancellationToken,
    /// Held until the stores in it are closed.
    pub folder: Option<DataFolder>,
    servers: Vec<Server>,
    services: Option<Arc<dyn Lifecycle>>,
    http_url: Option<String>,
    grpc_url: Option<String>,
}

/// Runs `start`, then serves until a signal comes. A signal during start-up is a clean stop too.
pub async fn run(
    name: &str,
    settings: &Settings,
    start: impl AsyncFnOnce(CancellationToken) -> Result<Process>,
) -> Result<()> {
    let _telemetry = Telemetry::start(&format!("toolgate-{name}"))?;
    // Each stream takes two descriptors, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let shutdown = toolgate_serving::shutdown::on_signal().context("cannot listen for signals")?;
    let Some(started) = shutdown.run_until_cancelled(start(shutdown.clone())).await else { return Ok(()) };
    let process = started?;
    process.announce(name, settings)?;
    process.serve().await
}

impl Process {
    pub fn new(shutdown: CancellationToken) -> Self {
        Self { shutdown, folder: None, servers: Vec::new(), services: None, http_url: None, grpc_url: None }
    }

    pub fn serve_http(&mut self, url: String, server: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        self.http_url = Some(url);
        self.servers.push(Box::pin(async { server.await.context("the HTTP server failed") }));
    }

    pub fn serve_grpc(&mut self, port: Port, server: GrpcServer) -> Result<()> {
        self.grpc_url = Some(port.url());
        self.services = Some(server.lifecycle());
        let listener = port.listen()?;
        self.servers.push(Box::pin(async { server.serve(listener).await.context("the gRPC server failed") }));
        Ok(())
    }

    fn announce(&self, name: &str, settings: &Settings) -> Result<()> {
        if let Some(file) = &settings.address_file {
            write_atomically(file, &json!({ "http": self.http_url, "grpc": self.grpc_url }).to_string())?;
        }
        tracing::info!(http = self.http_url, grpc = self.grpc_url, "serving {name}");
        Ok(())
    }

    async fn serve(self) -> Result<()> {
        let mut servers: JoinSet<_> = self.servers.into_iter().collect();
        // A server that ends by itself takes the others with it.
        let first = self.shutdown.run_until_cancelled(servers.join_next()).await.flatten();
        self.shutdown.cancel();
        let mut ends = Vec::from_iter(first);
        let finish_requests = async {
            while let Some(end) = servers.join_next().await {
                ends.push(end);
            }
        };
        if tokio::time::timeout(GRACE, finish_requests).await.is_err() {
            tracing::warn!("some connections are still open after {} s", GRACE.as_secs());
        }
        if let Some(services) = &self.services {
            services.drain().await;
        }
        ends.into_iter().try_for_each(|end| end?)
    }
}
