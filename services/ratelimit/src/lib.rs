//! Exact rolling windows, in memory for one process or in Redis for many.

mod in_memory;
mod in_redis;
mod windows;

use std::sync::Arc;

use redis::aio::ConnectionManager;
use tonic::{Request, Response, Status};
use toolgate_clock::SharedClock;
use toolgate_proto::{TakeRequest, TakeResponse, ratelimit_service_server::RatelimitService};
use toolgate_rpc::{Lifecycle, credentials::ServiceToken};

use crate::{
    in_memory::MemoryWindows,
    in_redis::RedisWindows,
    windows::{Event, Windows},
};

pub struct Ratelimit {
    service: ServiceToken,
    windows: Box<dyn Windows>,
}

impl Ratelimit {
    pub fn in_memory(service: ServiceToken, clock: SharedClock) -> Arc<Self> {
        Arc::new(Self { service, windows: Box::new(MemoryWindows::new(clock)) })
    }

    pub fn in_redis(service: ServiceToken, connection: ConnectionManager) -> Arc<Self> {
        Arc::new(Self { service, windows: Box::new(RedisWindows::new(connection)) })
    }
}

#[async_trait::async_trait]
impl RatelimitService for Ratelimit {
    async fn take(&self, request: Request<TakeRequest>) -> Result<Response<TakeResponse>, Status> {
        let event = Event::try_from(self.service.admit(request)?)?;
        let verdict = self.windows.take(&event).await.map_err(|error| {
            tracing::error!(%error, "a rate limit cannot be checked");
            Status::unavailable("the rate limiter's store cannot answer")
        })?;
        Ok(Response::new(verdict.into()))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Ratelimit {
    async fn is_ready(&self) -> bool {
        self.windows.answers().await
    }
}
