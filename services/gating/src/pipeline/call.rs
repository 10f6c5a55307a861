//! A client's call, from its rate limit to its response. Whatever comes of it is on record before the client hears.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use toolgate_domain::Surface;
use toolgate_ids::ActionId;
use toolgate_limits::{parsed_size, parsed_size_limit};
use toolgate_manifest::Arguments;
use toolgate_policy::{self as policy, Refusal, Verdict};

use super::{
    Call, CallOptions, Completion, Failure, Pipeline, Response,
    execute::{Sequel, execute},
    follow::LONGEST_WAIT,
};
use crate::{
    callers::CallerContext,
    peers::{ask, service_deadline},
    records::{Provenance, Record},
};

/// The least time allowed for recording a refusal. With `SERVICE_TIMEOUT`, it keeps `unavailable` within five seconds.
const REFUSAL_TIMEOUT: Duration = Duration::from_millis(500);
/// How often a call that waits for its user to connect an account looks for that.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// About how much memory a call holds besides its arguments.
const CALL_BYTES: usize = 32 << 10;

/// A refusal, with the id under which the log has it.
pub(super) type Refused = (Option<ActionId>, Refusal);

impl Pipeline {
    /// If the call lacks an identity and the client will wait, it is made anew once the person has connected.
    pub(crate) async fn call(
        &self,
        context: &CallerContext,
        input: &policy::Call<'_>,
        options: &CallOptions,
        provenance: Provenance,
        deadline: Instant,
    ) -> Response {
        let again = (!options.decision_wait.is_zero()).then(|| Box::new(provenance.clone()));
        let response = self.call_once(context, input, options, provenance, deadline).await;
        if let (Some(provenance), Err(error)) = (again, &response.content)
            && error.awaits_connection()
            && let Some(connected) = Box::pin(self.await_new_credential(context, options.decision_wait)).await
        {
            return Box::pin(self.call_once(&connected, input, options, *provenance, service_deadline())).await;
        }
        response
    }

    async fn await_new_credential(&self, context: &CallerContext, wait: Duration) -> Option<Arc<CallerContext>> {
        let started = Instant::now();
        while started.elapsed() < wait.min(LONGEST_WAIT) {
            self.shutdown.run_until_cancelled(sleep(POLL_INTERVAL)).await?;
            let now = ask("registry", service_deadline(), self.directory.look_up_again(context)).await.ok()??;
            if now.credentials.iter().any(|credential| !context.credentials.contains(credential)) {
                return Some(now);
            }
        }
        None
    }

    async fn call_once(
        &self,
        context: &CallerContext,
        input: &policy::Call<'_>,
        options: &CallOptions,
        provenance: Provenance,
        deadline: Instant,
    ) -> Response {
        let mut call = Call::begin(self, context, input, options, provenance, deadline);
        let mut attempt = call.attempt(input).await;
        // In the assistant an unknown name parks like a real one, so that the model cannot probe for tools.
        if matches!(attempt, Err(Failure::Refused(Refusal::UnknownTool(_))))
            && context.caller.surface == Surface::Assistant
        {
            attempt = match Arguments::parse(input.arguments_json()) {
                Ok(arguments) => Box::pin(call.park_unknown(&arguments)).await,
                Err(cause) => Err(Refusal::invalid(cause).into()),
            };
        }
        if let Ok(Completion::Parked(card) | Completion::RanEarlier(card, _)) = &mut attempt {
            Box::pin(self.expose_to_card(context, options, card)).await;
        }
        let response = match attempt {
            Ok(completion) => Response { answer_room: call.answer_room.take(), ..call.respond(completion) },
            Err(failure) => {
                let (action_id, refusal) = call.record_failure(failure).await;
                Response::new(action_id, call.refusal(refusal), None)
            }
        };
        Response { untrusted_tool: options.untrusted_tool.get().cloned(), ..response }
    }
}

impl<'a> Call<'a> {
    pub(super) fn begin(
        pipeline: &'a Pipeline,
        context: &'a CallerContext,
        input: &policy::Call<'a>,
        options: &'a CallOptions,
        provenance: Provenance,
        deadline: Instant,
    ) -> Self {
        let record = Record::begin(&context.caller, context.catalog(), input.name(), provenance, pipeline.clock.now());
        Self::new(pipeline, context, options, (input.arguments_json(), input.wrapper()), record, deadline)
    }

    /// Step 1, the decision, and what its verdict asks for.
    pub(super) async fn attempt(&mut self, input: &policy::Call<'_>) -> Result<Completion<'a>, Failure> {
        let (Pipeline { limiter, .. }, CallerContext { token, .. }) = (self.pipeline, self.context);
        let calls_per_minute = self.context.catalog().definitions.limits.calls_per_minute;
        limiter.admit_token(token.id, calls_per_minute, self.deadline).await?;
        self.take_memory()?;

        // The rarer branches are boxed, so that they do not enlarge the state of every call.
        match self.decide(input).await {
            Verdict::Run(permit) => execute(self, permit, Sequel::None).await,
            Verdict::Preview(held) => Box::pin(self.preview(held)).await,
            Verdict::Ask(held) => Box::pin(self.park(held)).await,
            Verdict::Repeat(parked) => Ok(Box::pin(self.follow(parked)).await),
            Verdict::Refuse(refusal) => Err(refusal.into()),
            // Only an approval is told to wait.
            Verdict::Wait => Err(Failure::ClaimLost),
        }
    }

    /// Counts the arguments as they came, parsed, and in the request. Those that are too much to parse never are.
    pub(super) fn take_memory(&mut self) -> Result<(), Refusal> {
        let (length, parsed) = (self.arguments_json.len(), parsed_size(self.arguments_json.as_bytes()));
        let bytes = length + if parsed <= parsed_size_limit(length) { parsed + length } else { 0 };
        let charge = self.pipeline.memory.take(self.context.caller.holder(), CALL_BYTES + bytes);
        self.memory = Some(charge.ok_or(Refusal::MemoryLimit)?);
        Ok(())
    }

    /// Records a failure that is not on record yet. If the log does not answer, the refusal is `unavailable` instead.
    pub(super) async fn record_failure(&self, failure: Failure) -> Refused {
        let refusal = match failure {
            Failure::Refused(refusal) => refusal,
            Failure::ClaimLost => Refusal::NotPreviewed(self.record.tool.clone()),
            Failure::Recorded(id, refusal) => return (Some(id), refusal),
            Failure::Unrecorded(refusal) => return (None, refusal),
        };
        let (recorder, refused) = (&self.pipeline.recorder, self.record.failed(&refusal, refusal.summary()));
        let deadline = self.deadline.max(Instant::now() + REFUSAL_TIMEOUT);
        let recorded = match refusal {
            Refusal::RateLimited { .. } => recorder.count_rate_limited(refused, self.context.token.id, deadline).await,
            _ => recorder.record(refused, deadline).await.map(|()| self.record.id),
        };
        match recorded {
            Ok(id) => (Some(id), refusal),
            Err(unavailable) => (None, unavailable),
        }
    }
}
