//! The life of a serving process: start, say where it is, serve, and stop in order.

use std::{pin::Pin, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tokio::task::JoinSet;
use toolgate_rpc::{GrpcServer, HealthPort, HostedServices, Lifecycle, Shutdown};
use toolgate_telemetry::Telemetry;

use super::port::Port;
use crate::{data_folder::DataFolder, files::write_atomically, settings::Settings};

/// How long open connections may hold up a stop. A call that was dispatched is waited for beyond this, by gating.
const GRACE: Duration = Duration::from_secs(20);
/// How long to wait, after the services have drained, for the last answers to be sent.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

type Server = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// Servers whose ports are open. None answers until start-up is over, so nobody sees it half done.
pub struct Process {
    pub shutdown: Shutdown,
    pub grace: Duration,
    /// The data folder, whose lock is held until its stores are closed.
    pub folder: Option<DataFolder>,
    servers: Vec<Server>,
    running: JoinSet<Result<()>>,
    services: HostedServices,
    http_url: Option<String>,
    grpc_url: Option<String>,
}

/// Runs `start`, then serves until a signal comes. A signal during start-up is a clean stop too.
pub async fn run(name: &str, settings: &Settings, start: impl AsyncFnOnce(Shutdown) -> Result<Process>) -> Result<()> {
    let _telemetry = Telemetry::start(&format!("toolgate-{name}"))?;
    // Each stream takes two descriptors, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let shutdown = toolgate_rpc::shutdown::on_signal(settings.drain_delay).context("cannot listen for signals")?;
    let health = settings.health_listen.map(|address| Port::reserve(address, "--health-listen")?.listen());
    let health = health.transpose()?.map(HealthPort::open);
    let Some(started) = shutdown.announced.run_until_cancelled(start(shutdown.clone())).await else { return Ok(()) };
    let process = started?;
    if let Some(health) = health {
        health.report_on(process.services.clone());
    }
    process.announce(name, settings)?;
    process.serve().await
}

impl Process {
    pub fn new(shutdown: Shutdown) -> Self {
        let services = GrpcServer::new(shutdown.clone()).hosted();
        let (servers, running) = (Vec::new(), JoinSet::new());
        Self { shutdown, grace: GRACE, folder: None, servers, running, services, http_url: None, grpc_url: None }
    }

    pub fn serve_http(&mut self, url: String, server: impl Future<Output = std::io::Result<()>> + Send + 'static) {
        self.http_url = Some(url);
        self.servers.push(Box::pin(async { server.await.context("the HTTP server failed") }));
    }

    pub fn serve_grpc(&mut self, port: Port, server: GrpcServer) -> Result<()> {
        self.grpc_url = Some(port.url());
        self.services = server.hosted();
        let (tls, listener) = (port.tls.clone(), port.listen()?);
        self.servers.push(Box::pin(async { server.serve(listener, tls).await.context("the gRPC server failed") }));
        Ok(())
    }

    /// Lets the servers answer, for a start-up whose last step is a request to them.
    pub fn begin_serving(&mut self) {
        self.running.extend(self.servers.drain(..));
    }

    fn announce(&self, name: &str, settings: &Settings) -> Result<()> {
        if let Some(file) = &settings.address_file {
            write_atomically(file, &json!({ "http": self.http_url, "grpc": self.grpc_url }).to_string())?;
        }
        tracing::info!(http = self.http_url, grpc = self.grpc_url, "serving {name}");
        Ok(())
    }

    async fn serve(mut self) -> Result<()> {
        self.begin_serving();
        let mut servers = self.running;
        // A server that ends by itself takes the others with it.
        let first = self.shutdown.due.run_until_cancelled(servers.join_next()).await.flatten();
        self.shutdown.due.cancel();
        let mut ends = Vec::from_iter(first);
        let mut finish_requests = async || {
            while let Some(end) = servers.join_next().await {
                ends.push(end);
            }
        };
        if tokio::time::timeout(self.grace, finish_requests()).await.is_err() {
            tracing::warn!("some connections are still open after {} s", self.grace.as_secs());
        }
        self.services.drain().await;
        let _ = tokio::time::timeout(FINAL_FLUSH_TIMEOUT, finish_requests()).await;
        ends.into_iter().try_for_each(|end| end?)
    }
}
