//! A service in another process, behind the same trait as the service itself.

use std::{sync::Arc, time::Duration};

use tonic::{
    Request, Response, Status,
    body::Body,
    codegen::{StdError, http},
};
use tower::{Service, ServiceExt, util::BoxCloneSyncService};

use crate::batch::Batcher;

/// Implements every service's trait by calling over gRPC. It repeats nothing.
#[derive(Clone)]
pub struct Remote {
    channel: BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>,
    pub(crate) deadline: Duration,
    pub(crate) batcher: Arc<Batcher>,
    pub(crate) traceparent: fn() -> Option<Vec<u8>>,
}

impl Remote {
    /// `deadline` applies to each request that sets none of its own.
    pub fn new<C>(channel: C, deadline: Duration) -> Self
    where
        C: Service<http::Request<Body>, Response = http::Response<Body>> + Clone + Send + Sync + 'static,
        C::Error: Into<StdError>,
        C::Future: Send,
    {
        let channel = BoxCloneSyncService::new(channel.map_err(|error| Status::from_error(error.into())));
        Self { channel, deadline, batcher: Arc::default(), traceparent: || None }
    }

    /// `traceparent` gives the trace of the running task, which a request takes with it into a batch.
    pub fn traced_by(self, traceparent: fn() -> Option<Vec<u8>>) -> Self {
        Self { traceparent, ..self }
    }

    /// Whether a failed request was provably taken by no replica, so that nothing can have come of it.
    pub fn never_sent(status: &Status) -> bool {
        let first: &(dyn std::error::Error + 'static) = status;
        std::iter::successors(Some(first), |error| error.source()).any(|error| error.is::<tonic::ConnectError>())
    }

    fn prepare<T>(&self, mut request: Request<T>) -> Request<T> {
        if !request.metadata().contains_key("grpc-timeout") {
            request.set_timeout(self.deadline);
        }
        request
    }
}

fn boxed<T: Send + 'static>(response: Response<tonic::Streaming<T>>) -> Response<tonic::codegen::BoxStream<T>> {
    response.map(|stream| Box::pin(stream) as _)
}

include!(concat!(env!("OUT_DIR"), "/remote.rs"));
