//! A service in another process, behind the same trait as the service itself.

use std::time::Duration;

use tonic::{Request, Response, Status, transport::Channel};

/// Implements every service's trait by calling over gRPC. It never retries.
#[derive(Clone, Debug)]
pub struct Remote {
    channel: Channel,
    deadline: Duration,
}

impl Remote {
    /// `deadline` applies to each request that sets none of its own.
    pub fn new(channel: Channel, deadline: Duration) -> Self {
        Self { channel, deadline }
    }

    /// Whether a failed request provably never left this process, so that nothing can have come of it.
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
