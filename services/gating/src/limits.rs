//! Step 1, and a tool's own limit.

use tokio::time::Instant;
use toolgate_proto::{self as pb, Ratelimit};
use toolgate_rpc::credentials::ServiceToken;

use crate::{
    caller::Caller,
    directory::Standing,
    refusal::{Refusal, ask},
    tool::Tool,
};

pub(crate) struct Limiter {
    pub ratelimit: Ratelimit,
    pub service: ServiceToken,
}

impl Limiter {
    pub(crate) async fn admit_token(&self, standing: &Standing, by: Instant) -> Result<(), Refusal> {
        let key = format!("token:{}", standing.caller.token_id);
        self.take(key, standing.catalog.definitions.limits.calls_per_minute, "this token", by).await
    }

    pub(crate) async fn admit_tool(&self, caller: &Caller, tool: &Tool, by: Instant) -> Result<(), Refusal> {
        let Some(limit) = tool.calls_per_minute else { return Ok(()) };
        self.take(format!("tool:{}:{}:{}", caller.workspace, tool.name, caller.user), limit, &tool.name, by).await
    }

    async fn take(&self, key: String, limit: u32, subject: &str, by: Instant) -> Result<(), Refusal> {
        let request = self.service.request(pb::TakeRequest { key, limit, period_ms: 60_000 });
        match ask("rate limiter", by, self.ratelimit.take(request)).await?.into_inner() {
            pb::TakeResponse { admitted: true, .. } => Ok(()),
            pb::TakeResponse { retry_after_ms, .. } => {
                let limit = format!("the limit of {limit} calls a minute for {subject}");
                Err(Refusal::RateLimited { limit, retry_after_ms })
            }
        }
    }
}
