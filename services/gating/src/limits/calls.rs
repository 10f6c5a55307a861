//! Gating's client of the rate limiter: step 1, a tool's own limit, and each user's budgets.

use std::time::Duration;

use tokio::time::Instant;
use toolgate_clock::whole_ms;
use toolgate_ids::{ActionId, TokenId};
use toolgate_manifest::{Budget, Limits};
use toolgate_policy::{Caller, Refusal, Tool};
use toolgate_proto::{self as pb, Ratelimit};
use toolgate_rpc::credentials::ServiceToken;

use crate::peers::ask;

const MINUTE_MS: u64 = 60_000;
const REFUND_TIMEOUT: Duration = Duration::from_millis(500);
const DAY: Duration = Duration::from_hours(24);

pub(crate) struct CallLimiter {
    pub ratelimit: Ratelimit,
    pub service: ServiceToken,
}

/// What a call does to its user's budgets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spending {
    /// It is parked or a dry run. Either adds to the log's changes, but takes no effect yet.
    RecordOnly,
    Effect,
}

impl CallLimiter {
    pub(crate) async fn admit_token(&self, token: TokenId, limit: u32, deadline: Instant) -> Result<(), Refusal> {
        let take = pb::TakeRequest { key: format!("token:{token}"), limit, period_ms: MINUTE_MS, ..Default::default() };
        self.take(take, deadline, |_| format!("the limit of {limit} calls a minute for this token")).await
    }

    /// For trying a credential or connecting an account, so that neither can guess passwords or flood the log.
    pub(crate) async fn admit_connecting(&self, caller: &Caller, deadline: Instant) -> Result<(), Refusal> {
        let key = format!("connecting:{}:{}", caller.workspace, caller.user);
        let take = pb::TakeRequest { key, limit: 30, period_ms: 10 * MINUTE_MS, ..Default::default() };
        self.take(take, deadline, |_| "the limit of 30 attempts to connect in 10 minutes".into()).await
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
        let take = pb::TakeRequest { key, limit, period_ms: MINUTE_MS, event_id: event_id(held), more: Vec::new() };
        self.take(take, deadline, |_| format!("the limit of {limit} calls a minute for {}", tool.name)).await
    }

    /// Spends from all the budgets that cover `tool`, or from none. An action with an `id` counts once in each.
    pub(crate) async fn admit_user(
        &self,
        (caller, limits): (&Caller, &Limits),
        tool: &Tool,
        (spending, id): (Spending, Option<ActionId>),
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let budgets =
            || limits.budgets_for(tool.effect).filter(|_| spending == Spending::Effect && !tool.is_built_in());
        let limit = if tool.effect.changes_state() { limits.changes_per_day() } else { 0 };
        let more: Vec<_> = budgets().map(window).collect();
        if limit == 0 && more.is_empty() {
            return Ok(());
        }
        let take =
            pb::TakeRequest { key: user_key(caller), limit, period_ms: whole_ms(DAY), event_id: event_id(id), more };
        let describe = |name: &str| match budgets().find(|budget| window(budget).name == name) {
            Some(budget) => format!("this user's budget of {budget}"),
            None => format!("this user's budget of {limit} changes a day"),
        };
        self.take(take, deadline, describe).await
    }

    /// For a call that was not sent. The daily budget stays spent, since the call is in the log all the same.
    pub(crate) async fn refund(&self, (caller, limits): (&Caller, &Limits), tool: &Tool, id: ActionId) {
        let more: Vec<_> = limits.budgets_for(tool.effect).map(window).collect();
        if !more.is_empty() {
            let event = pb::TakeRequest { key: user_key(caller), event_id: id.to_string(), more, ..Default::default() };
            let refund = self.ratelimit.refund(self.service.request(pb::RefundRequest { event: Some(event) }));
            // If this fails, the budget is only stricter.
            let _ = ask("rate limiter", Instant::now() + REFUND_TIMEOUT, refund).await;
        }
    }

    /// `describe` puts the window of a name into words.
    async fn take(
        &self,
        take: pb::TakeRequest,
        deadline: Instant,
        describe: impl FnOnce(&str) -> String,
    ) -> Result<(), Refusal> {
        match ask("rate limiter", deadline, self.ratelimit.take(self.service.request(take))).await?.into_inner() {
            pb::TakeResponse { admitted: true, .. } => Ok(()),
            pb::TakeResponse { retry_after_ms, window, .. } => {
                Err(Refusal::RateLimited { limit: describe(&window), retry_after_ms })
            }
        }
    }
}

/// Its name leaves the count out, so that changing that forgets nothing that was spent.
fn window(Budget { effects, count, per }: &Budget) -> pb::NamedWindow {
    let (effects, period_ms) =
        (effects.iter().map(|effect| effect.name()).collect::<Vec<_>>().join("+"), whole_ms(*per));
    pb::NamedWindow { name: format!("{effects}/{period_ms}"), limit: *count, period_ms }
}

fn user_key(caller: &Caller) -> String {
    format!("user:{}:{}", caller.workspace, caller.user)
}

fn event_id(held: Option<ActionId>) -> String {
    held.map(|id| id.to_string()).unwrap_or_default()
}
