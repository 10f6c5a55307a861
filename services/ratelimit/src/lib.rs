//! Exact rolling windows, in memory for one process or in Redis for many.

mod in_memory;
mod in_redis;
mod windows;

use std::sync::Arc;

use tonic::{Request, Response, Status};
use toolgate_clock::SharedClock;
use toolgate_proto::{
    RaiseMarkRequest, RaiseMarkResponse, RefundRequest, RefundResponse, TakeRequest, TakeResponse,
    ratelimit_service_server::RatelimitService,
};
use toolgate_rpc::{Lifecycle, Readiness, credentials::ServiceToken};
use toolgate_store::Redis;

use crate::{
    in_memory::MemoryWindows,
    in_redis::RedisWindows,
    windows::{Event, StoreError, Windows, check_key},
};

pub struct Ratelimit {
    service: ServiceToken,
    windows: Box<dyn Windows>,
}

impl Ratelimit {
    pub fn in_memory(service: ServiceToken, clock: SharedClock) -> Arc<Self> {
        Arc::new(Self { service, windows: Box::new(MemoryWindows::new(clock)) })
    }

    pub fn in_redis(service: ServiceToken, redis: Redis) -> Arc<Self> {
        Arc::new(Self { service, windows: Box::new(RedisWindows::new(redis)) })
    }
}

#[async_trait::async_trait]
impl RatelimitService for Ratelimit {
    async fn take(&self, request: Request<TakeRequest>) -> Result<Response<TakeResponse>, Status> {
        let event = Event::try_from(self.service.admit(request)?)?;
        Ok(Response::new(event.answer(self.windows.take(&event).await.map_err(unavailable)?)))
    }

    async fn refund(&self, request: Request<RefundRequest>) -> Result<Response<RefundResponse>, Status> {
        let event = Event::try_from(self.service.admit(request)?.event.unwrap_or_default())?;
        self.windows.refund(&event).await.map_err(unavailable)?;
        Ok(Response::new(RefundResponse {}))
    }

    async fn raise_mark(&self, request: Request<RaiseMarkRequest>) -> Result<Response<RaiseMarkResponse>, Status> {
        let RaiseMarkRequest { key, value } = self.service.admit(request)?;
        check_key(&key)?;
        // Lua compares them as floats.
        if value >= 1 << 53 {
            return Err(Status::invalid_argument("value must be below 2^53"));
        }
        Ok(Response::new(RaiseMarkResponse { value: self.windows.raise_mark(&key, value).await.map_err(unavailable)? }))
    }
}

fn unavailable(error: StoreError) -> Status {
    tracing::error!(%error, "the rate limiter's store failed");
    Status::unavailable("the rate limiter's store cannot answer")
}

#[async_trait::async_trait]
impl Lifecycle for Ratelimit {
    async fn readiness(&self) -> Readiness {
        self.windows.readiness().await
    }
}
