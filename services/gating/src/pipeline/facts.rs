//! Answers the questions of `decide` for a real call, from the app and the stores.

use std::time::{Duration, SystemTime};

use http::Uri;
use tokio::time::Instant;
use toolgate_ids::ActionId;
use toolgate_manifest::Arguments;
use toolgate_policy::{
    self as policy, Database, Facts, Lookup, Previewed, Refusal, Reply, Route, Tool, Upstream, Verdict,
};
use toolgate_sql_guard::Dialect;

use super::{
    Call,
    credential_check::{CredentialCheck, Reuse},
};
use crate::{
    approvals::{CallKey, PathKey, Repeat},
    callers::Stops,
    identity::Credential,
    peers::{SERVICE_TIMEOUT, unavailable},
    upstream::{
        http::{NoReply, Slot},
        mcp::Freshness,
        sql,
    },
};

/// The most time for a call's rules. With the longest time-out of an upstream, it fits the gateway's deadline.
const RULES_TIMEOUT: Duration = Duration::from_secs(30);

/// Work on more text than this takes turns, because parsed values take many times its size.
const SMALL_EVALUATION_BYTES: usize = 16 << 10;

struct CallFacts<'c, 'a> {
    call: &'c mut Call<'a>,
    /// One slot covers all reads before the call's own, because the rules' replies are kept until the last rule.
    slot: Option<Slot<'a>>,
    rules_time: Duration,
    /// Once obtained. A rule's read may renew it, and the call then has to use the new token too.
    credential: Option<Credential>,
    /// The preview that the call confirms.
    previewed: Option<(CallKey, ActionId)>,
}

impl<'a> Call<'a> {
    pub(super) async fn decide(&mut self, input: &policy::Call<'_>) -> Verdict<'a, Credential, Repeat> {
        let context = self.context;
        let mut facts =
            CallFacts { call: self, slot: None, rules_time: Duration::ZERO, credential: None, previewed: None };
        let mut verdict = policy::decide(&context.caller, context.catalog(), input, &mut facts).await.verdict;
        if let Verdict::Refuse(Refusal::BrokenCatalog(cause)) = &verdict {
            tracing::warn!(cause, "part of a stored manifest does not compile");
        }
        if let (Verdict::Refuse(Refusal::Changed(_)), Some((key, preview))) = (&verdict, facts.previewed.take()) {
            match Box::pin(facts.call.pipeline.approvals.drop_preview(&key, preview)).await {
                true => facts.call.record.preview = Some(preview),
                // Another confirmation has used the preview, and may be what changed the object.
                false => verdict = Verdict::Refuse(Refusal::NotPreviewed(facts.call.record.tool.clone())),
            }
        }
        // With the slot of its target's read, a release does not wait for another one.
        if let (Verdict::Run(_), Some(_), Some(slot)) = (&verdict, &facts.call.target_lock, facts.slot) {
            drop(slot.take_answer_room());
            facts.call.slot = Some(slot);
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

    /// The user's identity, checked with the app if that is due.
    async fn checked_credential(&mut self, upstream: &Upstream) -> Result<Credential, Refusal> {
        if let Some(credential) = &self.credential {
            return Ok(credential.clone());
        }
        let started = Instant::now();
        let credential = self.call.pipeline.identities.obtain(self.call.holder(), upstream).await;
        self.call.deadline += started.elapsed();
        let credential = credential?;
        if let Some(check) = CredentialCheck::new(self.call, upstream, &credential) {
            if check.is_due() {
                let slot = Box::pin(take_slot(&mut self.slot, self.call, upstream)).await?;
                let started = Instant::now();
                let admitted = Box::pin(check.admit(slot, Reuse::Recent)).await;
                self.call.deadline += started.elapsed();
                admitted?;
            }
            self.call.credential_check = Some(Box::new(check));
        }
        Ok(self.credential.insert(credential).clone())
    }

    async fn read_from_app(
        &mut self,
        lookup: Lookup,
        credential: Credential,
        started: Instant,
    ) -> Result<Reply, Refusal> {
        let timeout = lookup.upstream.settings.timeout.min(RULES_TIMEOUT);
        let app = self.call.context.upstreams().app(&lookup.upstream)?;
        let slot = take_slot(&mut self.slot, self.call, &lookup.upstream).await?;
        let Call { pipeline, context, record, deadline, .. } = &*self.call;
        Stops::new(&pipeline.directory, context, &record.tool, *deadline).check_if_due().await?;
        // One time-out covers all of a call's reads.
        let left = timeout.saturating_sub(self.rules_time + started.elapsed());
        let reply = app.look_up(lookup, &credential, slot, left).await.map_err(|cause| match cause {
            NoReply::Unauthorized(refusal) | NoReply::Stopped(refusal) => refusal,
            NoReply::TimedOut(_) => Refusal::RuleReadFailed(NoReply::TimedOut(timeout).to_string()),
            _ => Refusal::RuleReadFailed(cause.to_string()),
        })?;
        if let (true, Some(check)) = (reply.status.is_client_error(), &self.call.credential_check) {
            check.admit(slot, Reuse::SinceCallBegan).await?;
        }
        Ok(reply)
    }
}

async fn take_slot<'s, 'a>(
    held: &'s mut Option<Slot<'a>>,
    call: &Call<'a>,
    upstream: &Upstream,
) -> Result<&'s Slot<'a>, Refusal> {
    let context = call.context;
    Ok(match held {
        Some(slot) => slot,
        none => none.insert(context.upstreams().app(upstream)?.slot(&context.caller, call.deadline).await?),
    })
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

    fn note_target(&mut self, target: String) {
        self.call.record.target = target;
    }

    async fn lock_target(&mut self, lookup: &Lookup, query: &str) -> Result<(), Refusal> {
        // The call that has the lock may need this slot.
        self.slot = None;
        let (Call { pipeline, context, .. }, started) = (&*self.call, Instant::now());
        let object = PathKey::of_target(&context.caller.workspace, lookup.message.uri(), query, &pipeline.keyring);
        let timeout = lookup.upstream.settings.timeout;
        let ttl = timeout.min(RULES_TIMEOUT) + timeout + SERVICE_TIMEOUT * 2;
        self.call.target_lock = Some(Box::new(Box::pin(pipeline.approvals.lock_target(object, ttl)).await?));
        self.call.deadline += started.elapsed();
        Ok(())
    }

    async fn read(&mut self, lookup: Lookup) -> Result<Option<Reply>, Refusal> {
        let credential = self.checked_credential(&lookup.upstream).await?;
        let started = Instant::now();
        let reply = self.read_from_app(lookup, credential, started).await;
        self.add_rules_time(started);
        reply.map(Some)
    }

    fn sql_dialect(&self, database: &Database) -> Result<Option<Dialect>, Refusal> {
        sql::dialect(database).map(Some)
    }

    async fn credential(&mut self, upstream: &Upstream) -> Result<Credential, Refusal> {
        self.checked_credential(upstream).await
    }

    async fn check_pin(&mut self, route: &Route) -> Result<(), Refusal> {
        let (context, upstream) = (self.call.context, &*route.upstream);
        let (app, credential) = (context.upstreams().app(upstream)?, self.checked_credential(upstream).await?);
        let (server, tool) = app.server().zip(route.server_tool()).ok_or(Refusal::Unavailable("catalog"))?;
        // An approval is used up by one attempt, so it does not rely on a session that may have ended.
        let freshness =
            if self.call.record.approvers.is_empty() { Freshness::Recent } else { Freshness::Since(Instant::now()) };
        if let Some(known) = server.known(tool, (&context.caller, &credential), freshness) {
            return known;
        }
        let slot = Box::pin(take_slot(&mut self.slot, self.call, upstream)).await?;
        let started = Instant::now();
        let checked =
            Box::pin(server.check(tool, app.link(&credential, slot, upstream.settings.timeout), freshness)).await;
        self.call.deadline += started.elapsed();
        checked
    }

    fn is_exposed(&self) -> bool {
        self.call.is_exposed()
    }

    fn was_parked(&self, tool: &Tool) -> bool {
        let calls = self.call.context.parked_calls(self.now());
        !calls.is_empty() && calls.contains(&self.call.key(tool).short())
    }

    async fn has_lapsed(&mut self, tool: &Tool) -> Result<bool, Refusal> {
        let (store, key) = (&self.call.pipeline.approvals.store, self.call.key(tool));
        Ok(!Box::pin(store.is_watched(&key, self.call.deadline)).await?)
    }

    fn typed(&self) -> &[String] {
        self.call.options.chat.as_ref().map_or(&[], |chat| &chat.typed)
    }

    async fn known(&mut self, keys: Vec<String>) -> Result<Vec<String>, Refusal> {
        let Call { pipeline, context, deadline, .. } = &*self.call;
        pipeline.directory.known(context, keys, (pipeline.clock.now(), *deadline)).await
    }

    async fn preview(&mut self, tool: &Tool) -> Result<Option<Previewed>, Refusal> {
        let key = self.call.key(tool);
        let preview = Box::pin(self.call.pipeline.approvals.preview(&key, self.call.deadline)).await?;
        self.previewed = preview.as_ref().map(|preview| (key, preview.action));
        Ok(preview)
    }

    async fn parked(&mut self, tool: &Tool, object: Option<Uri>) -> Result<Option<Repeat>, Refusal> {
        let (Call { pipeline, context, deadline, .. }, key) = (&*self.call, self.call.key(tool));
        let object = object.map(|uri| PathKey::new(&context.caller, &uri, &pipeline.keyring));
        Box::pin(pipeline.approvals.repeat(&context.caller, context.catalog(), key, object.as_ref(), *deadline)).await
    }

    async fn compute<T: Send + 'static>(
        &mut self,
        worker: &'static str,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let started = Instant::now();
        let super::Pipeline { small_evaluations, large_evaluations, .. } = self.call.pipeline;
        let turns = if bytes > SMALL_EVALUATION_BYTES { large_evaluations } else { small_evaluations };
        let deadline = started + RULES_TIMEOUT.saturating_sub(self.rules_time);
        let turn = turns.acquire(self.call.context.caller.holder(), deadline).await.ok_or(Refusal::MemoryLimit)?;
        let working = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
        let done = working.await;
        self.add_rules_time(started);
        done.map_err(|fault| unavailable(worker, fault))
    }
}
