//! Gating's client of the rate limiter: step 1, and a tool's own limit.

use tokio::time::Instant;
use toolgate_ids::{ActionId, TokenId};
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
        self.take(format!("token:{token}"), None, limit, "this token", deadline).await
    }

    /// All attempts to release the same `held` action count as one, since at most one of them runs.
    pub(crate) async fn admit_tool(
        &self,
        caller: &Caller,
        tool: &Tool,
        held: Option<ActionId>,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let Some(limit) = tool.calls_per_minute else { return Ok(()) };
        let key = format!("tool:{}:{}:{}", caller.workspace, tool.name, caller.user);
        self.take(key, held, limit, &tool.name, deadline).await
    }

    async fn take(
        &self,
        key: String,
        held: Option<ActionId>,
        limit: u32,
        subject: &str,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let event_id = held.map(|id| id.to_string()).unwrap_or_default();
        let request = self.service.request(pb::TakeRequest { key, limit, period_ms: 60_000, event_id });
        match ask("rate limiter", deadline, self.ratelimit.take(request)).await?.into_inner() {
            pb::TakeResponse { admitted: true, .. } => Ok(()),
            pb::TakeResponse { retry_after_ms, .. } => {
                let limit = format!("the limit of {limit} calls a minute for {subject}");
                Err(Refusal::RateLimited { limit, retry_after_ms })
            }
        }
    }
}
