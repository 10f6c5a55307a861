//! Answers the questions of `decide` for a real call, from the app and the stores.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;
use toolgate_ids::ActionId;
use toolgate_manifest::Arguments;
use toolgate_policy::{self as policy, Database, Facts, Lookup, Refusal, Reply, Tool, Upstream, Verdict};
use toolgate_sql_guard::Dialect;

use super::{Call, hold::Repeat};
use crate::{
    identity::Credential,
    peers::unavailable,
    upstream::{
        http::{NoReply, Slot},
        sql,
    },
};

/// The most time for a call's rules. With the longest time-out of an upstream, it fits the gateway's deadline.
const RULES_TIMEOUT: Duration = Duration::from_secs(30);

struct CallFacts<'c, 'a> {
    call: &'c mut Call<'a>,
    /// One slot covers all of the rules' reads, because their replies are kept until the last rule.
    rules_slot: Option<Slot<'a>>,
    rules_time: Duration,
}

impl<'a> Call<'a> {
    pub(super) async fn decide(&mut self, input: &policy::Call<'_>) -> Verdict<'a, Credential, Repeat> {
        let context = self.context;
        let mut facts = CallFacts { call: self, rules_slot: None, rules_time: Duration::ZERO };
        let verdict = policy::decide(&context.caller, context.catalog(), input, &mut facts).await.verdict;
        if let Verdict::Refuse(Refusal::BrokenCatalog(cause)) = &verdict {
            tracing::warn!(cause, "part of a stored manifest does not compile");
        }
        verdict
    }
}

impl CallFacts<'_, '_> {
    /// The call's deadline is for toolgate's own services, so it moves by the time that rules take.
    fn add_rules_time(&mut self, started: Instant) {
        let taken = started.elapsed();
        self.rules_time += taken;
        self.call.deadline += taken;
    }

    async fn read_from_app(&mut self, lookup: Lookup, started: Instant) -> Result<Reply, Refusal> {
        let (context, timeout) = (self.call.context, lookup.upstream.settings.timeout.min(RULES_TIMEOUT));
        let (app, credential) = (context.upstreams().app(&lookup.upstream)?, self.credential(&lookup.upstream).await?);
        let slot = match &mut self.rules_slot {
            Some(slot) => slot,
            none => none.insert(app.slot(&context.caller, self.call.deadline).await?),
        };
        // One time-out covers all of a call's reads.
        let left = timeout.saturating_sub(self.rules_time + started.elapsed());
        app.look_up(lookup, credential, slot, left).await.map_err(|cause| {
            let cause = if let NoReply::TimedOut(_) = cause { NoReply::TimedOut(timeout) } else { cause };
            Refusal::RuleReadFailed(cause.to_string())
        })
    }
}

impl Facts for CallFacts<'_, '_> {
    type Credential = Credential;
    type Parked = Repeat;

    fn now(&self) -> SystemTime {
        self.call.pipeline.clock.now()
    }

    fn note_arguments(&mut self, arguments: &Arguments) {
        self.call.record.note_arguments(self.call.context.catalog(), arguments, &self.call.pipeline.keyring);
    }

    async fn read(&mut self, lookup: Lookup) -> Result<Option<Reply>, Refusal> {
        let started = Instant::now();
        let reply = self.read_from_app(lookup, started).await;
        self.add_rules_time(started);
        reply.map(Some)
    }

    fn sql_dialect(&self, database: &Database) -> Result<Option<Dialect>, Refusal> {
        sql::dialect(database).map(Some)
    }

    async fn credential(&mut self, upstream: &Upstream) -> Result<Credential, Refusal> {
        let Call { pipeline, context, .. } = *self.call;
        pipeline.identities.obtain(&context.caller, &context.credentials, upstream).await
    }

    async fn preview(&mut self, tool: &Tool) -> Result<Option<ActionId>, Refusal> {
        Box::pin(self.call.pipeline.approvals.preview(&self.call.key(tool), self.call.deadline)).await
    }

    async fn parked(&mut self, tool: &Tool) -> Result<Option<Repeat>, Refusal> {
        let (Call { pipeline, context, deadline, .. }, key) = (&*self.call, self.call.key(tool));
        let card =
            Box::pin(pipeline.approvals.find_by_key(&context.caller, context.catalog(), &key, *deadline)).await?;
        Ok(card.map(|card| Repeat { key, card: Box::new(card) }))
    }

    async fn compute<T: Send + 'static>(
        &mut self,
        worker: &'static str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let started = Instant::now();
        let done = tokio::task::spawn_blocking(work).await;
        self.add_rules_time(started);
        done.map_err(|fault| unavailable(worker, fault))
    }
}
