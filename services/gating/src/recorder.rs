//! Writes to the audit log. A method that returns `Ok` has made its event durable.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use toolgate_proto::{self as pb, Audit, Stream, Transition};
use toolgate_serving::{clock::whole_ms, credentials::ServiceToken};

use crate::refusal::{Refusal, unavailable};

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
        let opening = event(action, Stream::Changes, Transition::Open);
        self.append(pb::AppendRequest { deadline_ms: whole_ms(lasts), ..opening }, by).await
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
            while recorder.try_append(event.clone(), Instant::now() + ATTEMPT).await.is_err() {
                if Instant::now() > give_up || recorder.stopping.is_cancelled() {
                    let action = event.action.map(|action| action.id);
                    return tracing::error!(action, "gave up recording an outcome; the log will say `unknown`");
                }
                recorder.stopping.run_until_cancelled(sleep(RETRY_PAUSE * 5)).await;
            }
        });
    }

    async fn append(&self, event: pb::AppendRequest, by: Instant) -> Result<(), Refusal> {
        self.try_append(event, by).await.map_err(|cause| unavailable(SERVICE, cause))
    }

    async fn try_append(&self, event: pb::AppendRequest, by: Instant) -> Result<(), String> {
        let answer = timeout_at(by, self.audit.append(self.service.request(event))).await;
        answer.map_err(|late| late.to_string())?.map(drop).map_err(|status| status.message().into())
    }
}

fn event(action: pb::Action, stream: Stream, transition: Transition) -> pb::AppendRequest {
    pb::AppendRequest { action: Some(action), stream: stream.into(), transition: transition.into(), deadline_ms: 0 }
}
