//! Counts a person's messages against their limit.

use tonic::Status;
use toolgate_clock::whole_ms;
use toolgate_proto::{self as pb, Ratelimit};
use toolgate_rpc::credentials::ServiceToken;

use super::timeout::with_timeout;
use crate::person::Person;

pub(crate) struct MessageLimiter {
    ratelimit: Ratelimit,
    token: ServiceToken,
}

pub(crate) struct RateLimited {
    pub message: String,
    pub retry_after_ms: u64,
}

impl MessageLimiter {
    pub(crate) fn new(ratelimit: Ratelimit, token: ServiceToken) -> Self {
        Self { ratelimit, token }
    }

    /// Counts one message, or gives the refusal if the limit is used up.
    pub(crate) async fn take(&self, person: &Person) -> Result<Option<RateLimited>, Status> {
        let (limit, period) = (person.settings.message_limit, person.settings.message_period);
        let key = format!("messages:{}:{}", person.workspace, person.user);
        let taking = self.ratelimit.take(self.token.request(pb::TakeRequest {
            key,
            limit,
            period_ms: whole_ms(period),
            ..Default::default()
        }));
        // Ratelimit checks the service's token, so its refusal must not be passed on as one of the person's.
        let taking = async { taking.await.map_err(|status| Status::unavailable(status.message())) };
        let pb::TakeResponse { admitted, retry_after_ms, .. } = with_timeout("rate limiter", taking).await?;
        let (period, seconds) = (humantime::format_duration(period), retry_after_ms.div_ceil(1000));
        Ok((!admitted).then(|| RateLimited {
            message: format!("the limit of {limit} messages in {period} is used up; try again in {seconds} s"),
            retry_after_ms,
        }))
    }
}
