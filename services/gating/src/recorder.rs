//! Gating's link to the audit log. A write that returns `Ok` has made its event durable.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::{Code, Status};
use toolgate_clock::whole_ms;
use toolgate_proto::{self as pb, Audit, Stream, Transition};
use toolgate_rpc::credentials::ServiceToken;

use crate::refusal::{Refusal, ask, unavailable};

const SERVICE: &str = "audit log";
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const ATTEMPT: Duration = Duration::from_secs(4);
/// How long, and how many, outcomes are kept for an audit service that is away. Past either, audit says `unknown`.
const LATE_FOR: Duration = Duration::from_secs(600);
const MOST_LATE: usize = 4096;

#[derive(Clone)]
pub(crate) struct Recorder {
    audit: Audit,
    service: ServiceToken,
    late_places: Arc<Semaphore>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Recorder {
    pub(crate) fn new(audit: Audit, service: ServiceToken, tasks: TaskTracker, stopping: CancellationToken) -> Self {
        Self { audit, service, late_places: Arc::new(Semaphore::new(MOST_LATE)), tasks, stopping }
    }

    /// Records an action that changed nothing: a read, or a refusal.
    pub(crate) async fn other(&self, action: pb::Action, by: Instant) -> Result<(), Refusal> {
        self.append(event(action, Stream::Others, Transition::Whole), by).await
    }

    pub(crate) async fn tally(&self, action: pb::Action, by: Instant) -> Result<(), Refusal> {
        self.append(event(action, Stream::Others, Transition::Tally), by).await
    }

    /// Records a change that is about to be sent. If no outcome follows within `lasts`, audit derives `unknown`.
    pub(crate) async fn open(&self, action: pb::Action, lasts: Duration, by: Instant) -> Result<(), Refusal> {
        self.append(opening(action, lasts), by).await
    }

    /// Records an action that waits, for `lasts`, until it is claimed.
    pub(crate) async fn hold(
        &self,
        action: pb::Action,
        stream: Stream,
        lasts: Duration,
        hold_key: String,
        by: Instant,
    ) -> Result<(), Refusal> {
        let holding = event(action, stream, Transition::Hold);
        self.append(pb::AppendRequest { deadline_ms: whole_ms(lasts), hold_key, ..holding }, by).await
    }

    /// Consumes a held action, and records `running` in the same step. Only the caller who gets `true` may dispatch.
    pub(crate) async fn claim_to_run(
        &self,
        held_id: &str,
        running: pb::Action,
        lasts: Duration,
        by: Instant,
    ) -> Result<bool, Refusal> {
        self.claim(held_id.into(), opening(running, lasts), by).await
    }

    /// Ends a held action without running it, unless something else has claimed it first.
    pub(crate) async fn claim_to_end(&self, ended: pb::Action, stream: Stream, by: Instant) -> Result<bool, Refusal> {
        self.claim(ended.id.clone(), event(ended, stream, Transition::Close), by).await
    }

    async fn claim(&self, held_id: String, next: pb::AppendRequest, by: Instant) -> Result<bool, Refusal> {
        let request = self.service.request(pb::ClaimRequest { held_id, next: Some(next) });
        Ok(ask(SERVICE, by, self.audit.claim(request)).await?.into_inner().won)
    }

    pub(crate) async fn list(&self, search: pb::ListActionsRequest, by: Instant) -> Result<Vec<pb::Action>, Refusal> {
        Ok(ask(SERVICE, by, self.audit.list_actions(self.service.request(search))).await?.into_inner().actions)
    }

    /// Empty if there is no such action.
    pub(crate) async fn history(&self, workspace: &str, id: &str, by: Instant) -> Result<Vec<pb::Event>, Refusal> {
        let request = self.service.request(pb::GetActionHistoryRequest { workspace: workspace.into(), id: id.into() });
        let events = async {
            match self.audit.get_action_history(request).await {
                Err(status) if matches!(status.code(), Code::NotFound | Code::InvalidArgument) => Ok(Vec::new()),
                answer => Ok(answer?.into_inner().events),
            }
        };
        ask(SERVICE, by, events).await
    }

    /// Records a change's outcome. If that is not done `by` then, it goes on trying after it has returned.
    pub(crate) async fn close(&self, action: pb::Action, by: Instant) -> Result<(), Refusal> {
        let closing = event(action, Stream::Changes, Transition::Close);
        loop {
            let Err(refusal) = self.append(closing.clone(), by).await else { return Ok(()) };
            if Instant::now() + RETRY_PAUSE >= by {
                self.deliver_late(closing);
                return Err(refusal);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Ends a change that was never sent because its opening, which may yet be committed, was not acknowledged.
    pub(crate) fn close_late(&self, action: pb::Action) {
        self.deliver_late(event(action, Stream::Changes, Transition::Close));
    }

    fn deliver_late(&self, event: pb::AppendRequest) {
        let Ok(place) = self.late_places.clone().try_acquire_owned() else { return };
        let (recorder, give_up) = (self.clone(), Instant::now() + LATE_FOR);
        self.tasks.spawn(async move {
            let _place = place;
            while let Err(status) = recorder.try_append(event.clone(), Instant::now() + ATTEMPT).await {
                let is_final = matches!(status.code(), Code::FailedPrecondition | Code::InvalidArgument);
                if is_final || Instant::now() > give_up || recorder.stopping.is_cancelled() {
                    let action = event.action.map(|action| action.id);
                    return tracing::error!(action, "gave up recording an outcome; the log will say `unknown`");
                }
                recorder.stopping.run_until_cancelled(sleep(RETRY_PAUSE * 5)).await;
            }
        });
    }

    async fn append(&self, event: pb::AppendRequest, by: Instant) -> Result<(), Refusal> {
        self.try_append(event, by).await.map_err(|status| unavailable(SERVICE, status.message()))
    }

    async fn try_append(&self, event: pb::AppendRequest, by: Instant) -> Result<(), Status> {
        let answer = timeout_at(by, self.audit.append(self.service.request(event))).await;
        answer.map_err(|late| Status::deadline_exceeded(late.to_string()))?.map(drop)
    }
}

fn event(action: pb::Action, stream: Stream, transition: Transition) -> pb::AppendRequest {
    pb::AppendRequest {
        action: Some(action),
        stream: stream.into(),
        transition: transition.into(),
        ..Default::default()
    }
}

fn opening(action: pb::Action, lasts: Duration) -> pb::AppendRequest {
    pb::AppendRequest { deadline_ms: whole_ms(lasts), ..event(action, Stream::Changes, Transition::Open) }
}
