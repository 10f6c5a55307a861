//! Gating's client of the audit log. A write that returns `Ok` has made its event durable.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, sleep, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::{Code, Status};
use toolgate_clock::whole_ms;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_policy::{Caller, Refusal, Release, Terms};
use toolgate_proto::{self as pb, Audit, Named, Transition};
use toolgate_rpc::credentials::ServiceToken;

use super::record::{Event, Record, Stream};
use crate::{
    peers::{SERVICE_TIMEOUT, ask, service_deadline, unavailable},
    telemetry::METRICS,
};

const SERVICE: &str = "audit log";
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// How long, and how many, outcomes are retried while audit is down. Past either limit, the log will say `unknown`.
const LATE_FOR: Duration = Duration::from_secs(600);
const MOST_LATE: usize = 4096;
/// Of one user's parked calls.
const MOST_PENDING: u32 = 100;
const MOST_LISTED: u32 = 200;
const MOST_PAST: u32 = 50;

#[derive(Clone)]
pub(crate) struct Recorder {
    audit: Audit,
    service: ServiceToken,
    late_deliveries: Arc<Semaphore>,
    queued: Arc<Notify>,
    /// For each action that stands for rate-limit refusals, how many are not in the log yet.
    pub(super) uncounted: Arc<Mutex<HashMap<ActionId, u32>>>,
    pub(super) tasks: TaskTracker,
    stopping: CancellationToken,
}

/// Proof that the log holds what it must before a request is sent. Only [`Recorder::before_send`] makes one.
pub(crate) struct Recorded(());

/// Which of a caller's own actions are wanted.
pub(crate) struct OwnSearch {
    /// If it is not empty, only this chat's.
    pub session_id: String,
    pub status: Option<ActionStatus>,
    /// In place of the two above: whatever may have been parked.
    pub is_past: bool,
    /// Only those older than this one.
    pub before: Option<ActionId>,
}

pub(crate) enum NotRecorded {
    /// The held action was already claimed, or has expired.
    ClaimLost,
    Unavailable(Refusal),
}

impl Recorder {
    pub(crate) fn new(audit: Audit, service: ServiceToken, tasks: TaskTracker, stopping: CancellationToken) -> Self {
        let late_deliveries = Arc::new(Semaphore::new(MOST_LATE));
        Self { audit, service, late_deliveries, queued: Arc::default(), uncounted: Arc::default(), tasks, stopping }
    }

    /// Returns once this replica has recorded an event with which audit may have queued a notification.
    pub(crate) async fn notification_queued(&self) {
        self.queued.notified().await;
    }

    /// Records the call as `running`, and claims its held action in the same step if `terms` name one. So a crash may
    /// leave a record with no request, but never a change with no record.
    ///
    /// If no outcome follows within `send_timeout` and the time to record it, audit marks the action `unknown`.
    pub(crate) async fn before_send(
        &self,
        terms: &Terms<'_>,
        record: &mut Record,
        send_timeout: Duration,
        deadline: Instant,
    ) -> Result<Recorded, NotRecorded> {
        if !terms.is_recorded_first() {
            return Ok(Recorded(()));
        }
        let preview = if let Release::Confirmed(preview) = terms.release() { Some(preview) } else { record.preview };
        let running = Record { preview, ..record.with_status(ActionStatus::Running) };
        let deadline_ms = whole_ms(send_timeout + SERVICE_TIMEOUT * 2);
        let opening = pb::AppendRequest { deadline_ms, ..event(running, Stream::Changes, Transition::Open) };
        let is_ours = match terms.release() {
            Release::AtOnce | Release::DryRun => self.append(opening, deadline).await.map(|()| true),
            Release::Confirmed(held) | Release::Approved(held) => {
                self.claim(held, record.follows, opening, deadline).await
            }
        };
        match is_ours {
            Ok(true) => {
                record.preview = preview;
                Ok(Recorded(()))
            }
            Ok(false) => Err(NotRecorded::ClaimLost),
            Err(refusal) => {
                // The opening may still be committed, so the action is closed as refused. An approved action is left
                // to its deadline instead, because another replica may have claimed it and be running it.
                if !matches!(terms.release(), Release::Approved(_)) {
                    self.close_late(record.failed(&refusal, ""));
                }
                Err(NotRecorded::Unavailable(refusal))
            }
        }
    }

    /// Records the outcome of an action that `before_send` opened. If that fails, it goes on trying in the background.
    pub(crate) async fn close(&self, ended: Record) -> Result<(), Refusal> {
        let (closing, deadline) = (event(ended, Stream::Changes, Transition::Close), service_deadline());
        loop {
            let Err(refusal) = self.append(closing.clone(), deadline).await else { return Ok(()) };
            if Instant::now() + RETRY_PAUSE >= deadline {
                self.deliver_late(closing);
                return Err(refusal);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Like `close`, but only in the background.
    pub(crate) fn close_late(&self, ended: Record) {
        self.deliver_late(event(ended, Stream::Changes, Transition::Close));
    }

    /// Records a read or a refusal. Each has a single event, which is what `Transition::Whole` means.
    pub(crate) async fn record(&self, ended: Record, deadline: Instant) -> Result<(), Refusal> {
        self.append(event(ended, Stream::Others, Transition::Whole), deadline).await
    }

    /// Adds `record.count` to an action, which is created if it is new.
    pub(super) async fn add_count(&self, record: Record, deadline: Instant) -> Result<(), Refusal> {
        self.append(event(record, Stream::Others, Transition::Tally), deadline).await
    }

    /// Records an action that can be claimed within `lifetime`. One claim consumes all holds that share a `hold_key`.
    pub(crate) async fn hold(
        &self,
        held: Record,
        stream: Stream,
        lifetime: Duration,
        hold_key: String,
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let holding = event(held, stream, Transition::Hold);
        let holding =
            pb::AppendRequest { deadline_ms: whole_ms(lifetime), hold_key, most_pending: MOST_PENDING, ..holding };
        self.try_append(holding, deadline).await.map_err(|status| match status.code() {
            Code::ResourceExhausted => Refusal::TooManyParked(MOST_PENDING as usize),
            _ => unavailable(SERVICE, status.message()),
        })
    }

    /// Ends a held action without running it. False if something else has claimed it first.
    pub(crate) async fn end_hold(&self, ended: Record, stream: Stream, deadline: Instant) -> Result<bool, Refusal> {
        self.claim(ended.id, ended.follows, event(ended, stream, Transition::Close), deadline).await
    }

    /// Records an approval that leaves the action pending. False if something else has claimed it first.
    pub(crate) async fn amend(&self, pending: Record, stream: Stream, deadline: Instant) -> Result<bool, Refusal> {
        self.claim(pending.id, pending.follows, event(pending, stream, Transition::Amend), deadline).await
    }

    /// The newest actions that match, of the caller and their agents or asked of `groups`, and whether there are more.
    /// A call that was parked before `expired_before` is past.
    pub(crate) async fn list(
        &self,
        caller: &Caller,
        (groups, expired_before): (Vec<String>, SystemTime),
        OwnSearch { session_id, status, is_past, before }: OwnSearch,
        deadline: Instant,
    ) -> Result<(Vec<Record>, bool), Refusal> {
        let page_size = if is_past { MOST_PAST } else { MOST_LISTED };
        let search = |user: String, asked_group: String| pb::ListActionsRequest {
            page_size,
            workspace: caller.workspace.clone(),
            user,
            asked_group,
            session_id: session_id.clone(),
            status: status.map_or(0, pb::ActionStatus::encode),
            page_token: before.map(|id| id.to_string()).unwrap_or_default(),
            ..Default::default()
        };
        let (mut records, mut end) = (Vec::<Record>::new(), None);
        // An agent has no chats.
        let users = [&caller.user].into_iter().chain(caller.agents.iter().filter(|_| session_id.is_empty()));
        let mut searches: Vec<_> = users.map(|user| search(user.clone(), String::new())).collect();
        if is_past {
            searches = searches.into_iter().flat_map(|search| by_each_ending(search, expired_before)).collect();
        }
        searches.extend(groups.into_iter().map(|group| search(String::new(), group)));
        for search in searches {
            let (own, has_more) = self.newest(search, deadline).await?;
            end = end.max(own.last().filter(|_| has_more).map(|last| last.id));
            records.extend(own);
            records.sort_by_key(|record| std::cmp::Reverse(record.id));
            records.dedup_by_key(|record| record.id);
            // Past the end of one search's page, the others' actions would leave a gap.
            end = end.max(records.get(page_size as usize).and(records.get(page_size as usize - 1)).map(|last| last.id));
            records.retain(|record| Some(record.id) >= end);
        }
        Ok((records, end.is_some()))
    }

    /// The newest calls that equal that of `record`, and may have been sent.
    pub(crate) async fn sent_calls(&self, record: &Record, deadline: Instant) -> Result<Vec<Record>, Refusal> {
        let (workspace, user, tool) = (record.workspace.clone(), record.user.clone(), record.tool.clone());
        let call =
            pb::FindSentCallsRequest { workspace, user, tool, arguments_digest: record.arguments_digest.clone() };
        decode(
            ask(SERVICE, deadline, self.audit.find_sent_calls(self.service.request(call))).await?.into_inner().actions,
        )
    }

    /// An action's events, oldest first. Empty if there is no such action.
    pub(crate) async fn history(
        &self,
        workspace: &str,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Vec<Event>, Refusal> {
        let events = self.events(workspace, id, deadline).await?;
        let events: anyhow::Result<_> = events.into_iter().map(TryInto::try_into).collect();
        events.map_err(|cause| unavailable(SERVICE, cause))
    }

    /// When a change was sent, or from when it may have been, and whether it had been parked.
    pub(crate) async fn sending(
        &self,
        workspace: &str,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Option<(SystemTime, bool)>, Refusal> {
        let events = self.events(workspace, id, deadline).await?;
        let with = |status| events.iter().find(|event| event.action.as_ref().is_some_and(|it| it.status() == status));
        let parked = with(pb::ActionStatus::Pending);
        let sent = with(pb::ActionStatus::Running).or(with(pb::ActionStatus::Unknown).and(parked));
        Ok(sent.and_then(|event| Some((event.time?.try_into().ok()?, parked.is_some()))))
    }

    async fn newest(&self, search: pb::ListActionsRequest, deadline: Instant) -> Result<(Vec<Record>, bool), Refusal> {
        let page = ask(SERVICE, deadline, self.audit.list_actions(self.service.request(search))).await?.into_inner();
        Ok((decode(page.actions)?, !page.next_page_token.is_empty()))
    }

    async fn events(&self, workspace: &str, id: ActionId, deadline: Instant) -> Result<Vec<pb::Event>, Refusal> {
        let request = pb::GetActionHistoryRequest { workspace: workspace.into(), id: id.to_string() };
        let events = async {
            match self.audit.get_action_history(self.service.request(request)).await {
                Err(status) if status.code() == Code::NotFound => Ok(Vec::new()),
                answer => Ok(answer?.into_inner().events),
            }
        };
        ask(SERVICE, deadline, events).await
    }

    async fn claim(
        &self,
        held: ActionId,
        latest_sequence: Option<u64>,
        next: pb::AppendRequest,
        deadline: Instant,
    ) -> Result<bool, Refusal> {
        let may_notify = may_notify(&next);
        let request = pb::ClaimRequest { held_id: held.to_string(), next: Some(next), latest_sequence };
        let answer = ask(SERVICE, deadline, self.audit.claim(self.service.request(request))).await?;
        may_notify.then(|| self.queued.notify_one());
        Ok(answer.into_inner().won)
    }

    fn deliver_late(&self, event: pb::AppendRequest) {
        let Ok(permit) = self.late_deliveries.clone().try_acquire_owned() else {
            return drop_outcome(event, "too many outcomes wait for the audit log");
        };
        let (recorder, give_up) = (self.clone(), Instant::now() + LATE_FOR);
        self.tasks.spawn(async move {
            let _permit = permit;
            while let Err(status) = recorder.try_append(event.clone(), service_deadline()).await {
                let is_final = matches!(status.code(), Code::FailedPrecondition | Code::InvalidArgument);
                if is_final || Instant::now() > give_up || recorder.stopping.is_cancelled() {
                    return drop_outcome(event, status.message());
                }
                recorder.stopping.run_until_cancelled(sleep(RETRY_PAUSE * 5)).await;
            }
        });
    }

    async fn append(&self, event: pb::AppendRequest, deadline: Instant) -> Result<(), Refusal> {
        self.try_append(event, deadline).await.map_err(|status| unavailable(SERVICE, status.message()))
    }

    async fn try_append(&self, event: pb::AppendRequest, deadline: Instant) -> Result<(), Status> {
        let may_notify = may_notify(&event);
        let answer = timeout_at(deadline, self.audit.append(self.service.request(event))).await;
        may_notify.then(|| self.queued.notify_one());
        answer.map_err(|late| Status::deadline_exceeded(late.to_string()))?.map(drop)
    }
}

fn decode(actions: Vec<pb::Action>) -> Result<Vec<Record>, Refusal> {
    let records: anyhow::Result<_> = actions.into_iter().map(TryInto::try_into).collect();
    records.map_err(|cause| unavailable(SERVICE, cause))
}

/// The process's own log then has the only note of how the action ended.
fn drop_outcome(event: pb::AppendRequest, cause: &str) {
    let action = event.action.unwrap_or_default();
    let (status, action) = (action.status().name(), action.id);
    tracing::error!(action, status, cause, "gave up recording an outcome; the log will say `unknown`");
    METRICS.get().map(|metrics| metrics.dropped_outcomes.inc());
}

fn may_notify(event: &pb::AppendRequest) -> bool {
    use pb::ActionStatus::{AutoRun, Confirmed, Previewed, Running};
    event
        .action
        .as_ref()
        .is_some_and(|it| it.notifies && !matches!(it.status(), Running | AutoRun | Confirmed | Previewed))
}

fn event(mut record: Record, stream: Stream, transition: Transition) -> pb::AppendRequest {
    record.notifies &= stream == Stream::Changes;
    pb::AppendRequest {
        action: Some(record.into()),
        stream: stream.encode(),
        transition: transition.into(),
        ..Default::default()
    }
}

/// A search for each way in which a parked call ends. Asking for changes leaves out the refusals made at once. Audit
/// takes a few seconds to record an expiry, and until then has the call as pending.
fn by_each_ending(search: pb::ListActionsRequest, expired_before: SystemTime) -> [pb::ListActionsRequest; 5] {
    use pb::ActionStatus::{Approved, Expired, Pending, Refused, Skipped};
    [Pending, Approved, Skipped, Expired, Refused].map(|status| pb::ListActionsRequest {
        status: status.into(),
        changes: status == Refused,
        until: (status == Pending).then(|| expired_before.into()),
        ..search.clone()
    })
}
