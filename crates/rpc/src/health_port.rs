//! A plain-text port with `grpc.health.v1` alone, for probes that cannot do TLS. It is open for the process's whole life.

use std::sync::{Arc, OnceLock};

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, codegen::BoxStream, transport::Server};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse,
    health_server::{Health, HealthServer},
};

use crate::{
    HostedServices, KEEP_ALIVE,
    health::{LIVE, answer},
    incoming,
};

const MAX_MESSAGE_BYTES: usize = 1 << 10;

#[derive(Clone, Default)]
pub struct HealthPort(Arc<OnceLock<HostedServices>>);

impl HealthPort {
    /// The port reports the process as live at once, and as unready until `report_on` is called.
    pub fn open(listener: TcpListener) -> Self {
        let port = Self::default();
        let server = Server::builder()
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .add_service(HealthServer::new(port.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES));
        tokio::spawn(server.serve_with_incoming(incoming::connections(listener, None, CancellationToken::new())));
        port
    }

    pub fn report_on(&self, hosted: HostedServices) {
        self.0.get_or_init(|| hosted);
    }
}

#[async_trait::async_trait]
impl Health for HealthPort {
    type WatchStream = BoxStream<HealthCheckResponse>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match self.0.get() {
            Some(hosted) => hosted.check(request).await,
            None if request.get_ref().service == LIVE => Ok(answer(Ok(()))),
            None => Ok(answer(Err("starting".into()))),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        self.0.get().ok_or_else(|| Status::unavailable("this process is still starting"))?.watch(request).await
    }
}
