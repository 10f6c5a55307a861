//! Reaching a stack's services as an internal gRPC caller does.

use tonic::{Request, transport::Channel};
use toolgate_proto::{Bearer, Remote};

use super::{PATIENCE, Service, Stack};

impl Stack {
    pub async fn channel(&self, service: Service) -> Channel {
        Channel::from_shared(self.grpc_url(service)).unwrap().connect().await.unwrap()
    }

    /// Has the service's methods once its trait is in scope, such as `gating_service_server::GatingService`.
    pub async fn grpc(&self, service: Service) -> Remote {
        Remote::new(self.channel(service).await, PATIENCE)
    }
}

pub fn as_holder_of<T>(token: &str, message: T) -> Request<T> {
    Bearer::new(token).unwrap().request(message)
}
