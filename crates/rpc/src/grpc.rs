//! The gRPC server of one process: its services, with health and reflection beside them.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{body::Body, server::NamedService, service::RoutesBuilder, transport::Server};
use tonic_health::pb::health_server::HealthServer;
use toolgate_proto::{
    batch::{Batches, MAX_BATCH_BYTES, Method},
    batch_service_server::BatchServiceServer,
};
use tower::layer::layer_fn;

use crate::{
    HostedServices, KEEP_ALIVE, Lifecycle, Shutdown, Tls, checked::Checked, credentials::ServiceToken, incoming,
    requests::Bounded,
};

/// The limit for each connection. It is high because a gateway sends all of its clients' requests over one connection.
const MAX_STREAMS: u32 = 16_384;
/// A certificate is checked only when a connection opens, so this bounds how long a withdrawn certificate stays usable.
const TLS_CONNECTION_AGE: Duration = Duration::from_mins(10);

pub struct GrpcServer {
    routes: RoutesBuilder,
    batches: Batches,
    hosted: HostedServices,
    shutdown: CancellationToken,
}

impl GrpcServer {
    pub fn new(Shutdown { announced, due }: Shutdown) -> Self {
        let hosted =
            HostedServices { services: Vec::new(), dependencies: Vec::new(), token: None, shutdown: announced };
        Self { routes: RoutesBuilder::default(), batches: Batches::default(), hosted, shutdown: due }
    }

    /// Add a service after those that it calls: they are drained in the opposite order.
    pub fn add<S>(&mut self, service: S, lifecycle: Arc<dyn Lifecycle>)
    where
        S: tower::Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send,
    {
        self.routes.add_service(service);
        let same = self.hosted.services.iter().find(|(_, checked)| Arc::ptr_eq(&checked.service, &lifecycle));
        let checked = same.map_or_else(|| Checked::new(lifecycle.clone()), |(_, checked)| checked.clone());
        self.hosted.services.push((S::NAME, checked));
    }

    /// Also runs these methods, of a service that has been added, when they come in a batch.
    pub fn add_batched(&mut self, methods: Vec<Method>) {
        self.batches.add(methods);
    }

    /// Adds to the health check `with-peers` something else that calls need, such as a service in another process.
    pub fn depends_on(&mut self, dependency: Arc<dyn Lifecycle>) {
        self.hosted.dependencies.push(Checked::new(dependency));
    }

    /// Fails a health check that carries another token, so that a caller learns of it before its calls are refused.
    pub fn expect_token(&mut self, token: ServiceToken) {
        self.hosted.token = Some(token);
    }

    /// Cancelled when the server stops accepting. A service ends its streams then, or they would delay the shutdown.
    pub fn shutdown(&self) -> CancellationToken {
        self.shutdown.clone()
    }

    /// The services added so far, to be checked and drained together.
    pub fn hosted(&self) -> HostedServices {
        self.hosted.clone()
    }

    /// Serves until shutdown, then finishes the requests in flight.
    pub async fn serve(self, listener: TcpListener, tls: Option<Tls>) -> anyhow::Result<()> {
        let reflection = || {
            let names =
                self.hosted.services.iter().map(|(name, _)| *name).chain([HealthServer::<HostedServices>::NAME]);
            names
                .fold(tonic_reflection::server::Builder::configure(), |builder, name| builder.with_service_name(name))
                .register_encoded_file_descriptor_set(toolgate_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = (self.routes.routes())
            .add_service(BatchServiceServer::new(self.batches).max_decoding_message_size(MAX_BATCH_BYTES))
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(HealthServer::new(self.hosted.clone()));
        let server =
            if tls.is_some() { Server::builder().max_connection_age(TLS_CONNECTION_AGE) } else { Server::builder() };
        let incoming = incoming::connections(listener, tls, self.shutdown.clone());
        server
            .http2_keepalive_interval(Some(KEEP_ALIVE))
            .http2_keepalive_timeout(Some(KEEP_ALIVE))
            .max_concurrent_streams(MAX_STREAMS)
            .layer(layer_fn(Bounded))
            .add_routes(routes)
            .serve_with_incoming_shutdown(incoming, self.shutdown.cancelled())
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{ErrorKind, Read};

    use tokio::{
        io::AsyncReadExt,
        net::TcpStream,
        time::{Instant, sleep_until, timeout},
    };

    use super::*;

    #[tokio::test]
    async fn a_connection_that_says_nothing_is_closed() {
        const MARGIN: Duration = Duration::from_millis(10);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let earliest_deadline = Instant::now() + KEEP_ALIVE;
        tokio::spawn(GrpcServer::new(Shutdown::default()).serve(listener, None));
        // The server's settings show that it has accepted the connection, and so has set the deadline.
        timeout(KEEP_ALIVE, client.read_u8()).await.unwrap().unwrap();
        tokio::time::pause();
        let latest_deadline = Instant::now() + KEEP_ALIVE;
        // A read from this socket never yields to the runtime, so neither the server nor the clock moves during it.
        let mut client = client.into_std().unwrap();

        sleep_until(earliest_deadline - MARGIN).await;
        let read = client.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert_eq!(read, Err(ErrorKind::WouldBlock), "the connection was closed before its deadline");

        sleep_until(latest_deadline + MARGIN).await;
        client.set_nonblocking(false).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
        let read = client.read_to_end(&mut Vec::new());
        assert!(read.is_ok(), "the connection is still open after its deadline: {read:?}");
    }
}
