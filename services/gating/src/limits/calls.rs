//! Gating's client of the rate limiter: step 1, and a tool's own limit.

use tokio::time::Instant;
use toolgate_ids::TokenId;
use toolgate_policy::{Caller, Refusal, Tool};
use toolgate_proto::{self as pb, Ratelimit};
use toolgate_rpc::credentials::ServiceToken;

use crate::peers::ask;

pub(crate) struct CallLimiter {
    pub ratelimit: Ratelimit,
    pub service: ServiceToken,
}

impl CallLimiter {
    pub(crate) async fn admit_token(&self, token: TokenId, limit: u32, deadline: Instant) -> Result<(), Refusal> {
        self.take(format!("token:{token}"), limit, "this token", deadline).await
    }

    pub(crate) async fn admit_tool(&self, caller: &Caller, tool: &Tool, deadline: Instant) -> Result<(), Refusal> {
        let Some(limit) = tool.calls_per_minute else { return Ok(()) };
        self.take(format!("tool:{}:{}:{}", caller.workspace, tool.name, caller.user), limit, &tool.name, deadline).await
    }

    async fn take(&self, key: String, limit: u32, subject: &str, deadline: Instant) -> Result<(), Refusal> {
        let request = self.service.request(pb::TakeRequest { key, limit, period_ms: 60_000 });
        match ask("rate limiter", deadline, self.ratelimit.take(request)).await?.into_inner() {
            pb::TakeResponse { admitted: true, .. } => Ok(()),
            pb::TakeResponse { retry_after_ms, .. } => {
                let limit = format!("the limit of {limit} calls a minute for {subject}");
                Err(Refusal::RateLimited { limit, retry_after_ms })
            }
        }
    }
}
