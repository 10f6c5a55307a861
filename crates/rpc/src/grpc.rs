//! The gRPC server of one process: its services, with health and reflection beside them.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{body::Body, server::NamedService, service::RoutesBuilder, transport::Server};
use tonic_health::pb::health_server::HealthServer;
use toolgate_limits::Budget;
use tower::util::MapRequestLayer;

use crate::{Hosted, KEEP_ALIVE, Lifecycle, Shutdown, Tls, incoming};

/// On one connection. A gateway sends all of its clients' requests over one.
const MAX_STREAMS: u32 = 16_384;
/// A certificate is checked only when a connection opens, so this bounds how long one that was withdrawn still serves.
const TLS_CONNECTION_AGE: Duration = Duration::from_mins(10);

pub struct GrpcServer {
    routes: RoutesBuilder,
    hosted: Hosted,
    shutdown: CancellationToken,
}

impl GrpcServer {
    pub fn new(Shutdown { announced, due }: Shutdown) -> Self {
        let hosted = Hosted { services: Vec::new(), peers: Vec::new(), shutdown: announced };
        Self { routes: RoutesBuilder::default(), hosted, shutdown: due }
    }

    /// Add a service after those that it calls: they are drained in the opposite order.
    pub fn add<S>(&mut self, service: S, lifecycle: Arc<dyn Lifecycle>)
    where
        S: tower::Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        self.routes.add_service(service);
        self.hosted.services.push((S::NAME, lifecycle));
    }

    /// A service in another process, which counts for the health check `with-peers`.
    pub fn depends_on(&mut self, peer: Arc<dyn Lifecycle>) {
        self.hosted.peers.push(peer);
    }

    /// For a service whose streams would otherwise hold up a stop.
    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    /// The services added so far, as one.
    pub fn hosted(&self) -> Hosted {
        self.hosted.clone()
    }

    /// Serves until shutdown, then finishes the requests in hand.
    pub async fn serve(self, listener: TcpListener, tls: Option<Tls>) -> anyhow::Result<()> {
        let reflection = || {
            let names = self.hosted.services.iter().map(|(name, _)| *name).chain([HealthServer::<Hosted>::NAME]);
            names
                .fold(tonic_reflection::server::Builder::configure(), |builder, name| builder.with_service_name(name))
                .register_encoded_file_descriptor_set(toolgate_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = (self.routes.routes())
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(HealthServer::new(self.hosted.clone()));
        let server =
            if tls.is_some() { Server::builder().max_connection_age(TLS_CONNECTION_AGE) } else { Server::builder() };
        let (incoming, budget) = (incoming::connections(listener, tls, self.shutdown.clone()), Budget::default());
        server
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE))
            .max_concurrent_streams(MAX_STREAMS)
            .layer(MapRequestLayer::new(move |request| incoming::bound_message(request, &budget)))
            .add_routes(routes)
            .serve_with_incoming_shutdown(incoming, self.shutdown.cancelled())
            .await?;
        Ok(())
    }
}
