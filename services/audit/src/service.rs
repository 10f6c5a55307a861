//! The gRPC methods, and the life of the tasks behind them.

use std::{sync::Arc, time::Duration};

use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use tonic::{Request, Response, Status, codegen::BoxStream};
use toolgate_clock::SharedClock;
use toolgate_proof::SigningKey;
use toolgate_proto::{
    AppendRequest, AppendResponse, CheckLogRequest, CheckLogResponse, ClaimRequest, ClaimResponse, CountCallsRequest,
    CountCallsResponse, ExportActionsRequest, ExportActionsResponse, ExportLogRequest, ExportLogResponse,
    FindSentCallsRequest, FindSentCallsResponse, FollowEventsRequest, FollowEventsResponse, GetActionHistoryRequest,
    GetActionHistoryResponse, GetAuditKeyRequest, GetAuditKeyResponse, GetCheckpointsRequest, GetCheckpointsResponse,
    GetNotificationFailuresRequest, GetNotificationFailuresResponse, ListActionsRequest, ListActionsResponse,
    MatchCount, ResumeLogRequest, ResumeLogResponse, SetRetentionRequest, SetRetentionResponse,
    SettleNotificationRequest, SettleNotificationResponse, TakeNotificationsRequest, TakeNotificationsResponse,
    audit_service_server::AuditService,
};
use toolgate_rpc::{
    Lifecycle, Readiness,
    credentials::{OperatorToken, ServiceToken},
};
use toolgate_store::Location;

use crate::{
    counts::Span,
    entry::{Entry, action_key, check_workspace, invalid, named},
    export::{Export, unknown_action},
    follow::Followers,
    signer::CheckpointSigner,
    spreadsheet,
    store::{STORE_TIMEOUT, Store},
    upkeep::Upkeep,
    writer::Writer,
};

const UPKEEP_PAUSE: Duration = Duration::from_secs(3);
/// About how long an event is committed, but not yet under a checkpoint.
const SIGNING_PAUSE: Duration = Duration::from_secs(1);
/// A search by target first indexes what this leaves.
const INDEXING_PAUSE: Duration = Duration::from_secs(1);

/// How many events of a stream may wait to be counted or indexed. Whoever reads it adds or sifts those, so that a
/// thousand quiet streams do not each cost a commit a second.
const LAG: i64 = 255;

pub struct Config {
    pub location: Location,
    pub key: SigningKey,
    pub operator: OperatorToken,
    pub service: ServiceToken,
    pub clock: SharedClock,
    /// Ends the streams of followers and exports, which would hold up a stop.
    pub shutdown: CancellationToken,
}

pub struct Audit {
    operator: OperatorToken,
    service: ServiceToken,
    clock: SharedClock,
    store: Store,
    writer: Writer,
    upkeep: Upkeep,
    followers: Followers,
    shutdown: CancellationToken,
    tasks: TaskTracker,
    stop: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl Audit {
    /// Opens and migrates the store, and starts the writer and the upkeep.
    pub async fn start(
        Config { location, key, operator, service, clock, shutdown }: Config,
    ) -> anyhow::Result<Arc<Self>> {
        let store = Store::open(&location).await?;
        let signer = CheckpointSigner::start(store.clone(), key).await?;
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let (writer, commits) = Writer::new(store.clone(), clock.clone(), stop.clone());
        let upkeep = Upkeep { store: store.clone(), writer: writer.clone(), signer, clock: clock.clone() };
        let followers = Followers::new(store.clone(), shutdown.clone());
        tasks.spawn(commits);
        // Each job has its own task, so that a long trim delays no deadline.
        tasks.spawn(repeat(upkeep.clone(), UPKEEP_PAUSE, stop.clone(), |upkeep| async move { upkeep.sweep().await }));
        tasks.spawn(repeat(upkeep.clone(), UPKEEP_PAUSE, stop.clone(), |upkeep| async move { upkeep.trim().await }));
        tasks.spawn(repeat(
            upkeep.clone(),
            UPKEEP_PAUSE,
            stop.clone(),
            |upkeep| async move { upkeep.count(LAG).await },
        ));
        tasks.spawn(repeat(
            upkeep.clone(),
            INDEXING_PAUSE,
            stop.clone(),
            |upkeep| async move { upkeep.index(LAG).await },
        ));
        tasks.spawn(repeat(upkeep.clone(), SIGNING_PAUSE, stop.clone(), |upkeep| async move { upkeep.sign().await }));
        tasks.spawn(repeat(upkeep.clone(), UPKEEP_PAUSE, stop.clone(), |upkeep| async move { upkeep.measure().await }));
        tasks.spawn(repeat(upkeep.clone(), SIGNING_PAUSE, stop.clone(), |upkeep| async move {
            upkeep.signer.follow_recovery().await
        }));
        // If signing never succeeds, its age counts from here.
        crate::metrics::all_signed(clock.now_ms());
        tasks.close();
        let _stop_when_dropped = stop.clone().drop_guard();
        Ok(Arc::new(Self {
            operator,
            service,
            clock,
            store,
            writer,
            upkeep,
            followers,
            shutdown,
            tasks,
            stop,
            _stop_when_dropped,
        }))
    }

    /// Ends every open or held action whose deadline has come. It also runs by itself every few seconds.
    pub async fn sweep(&self) -> Result<(), Status> {
        self.upkeep.sweep().await
    }

    /// Adds the newest events to the counts of calls. It also runs by itself every few seconds.
    pub async fn count(&self) -> Result<(), Status> {
        self.upkeep.count(0).await
    }

    /// Puts every committed event under a checkpoint. It also runs by itself every second.
    pub async fn sign(&self) -> Result<(), Status> {
        self.upkeep.signer.sign_all().await
    }

    /// Counts, indexes and signs, then trims every stream to what it keeps. It also runs by itself every few seconds.
    pub async fn trim(&self) -> Result<(), Status> {
        self.count().await?;
        self.upkeep.index(0).await?;
        let signed = self.sign().await;
        self.upkeep.trim().await.and(signed)
    }

    fn export(&self) -> Export {
        Export::new(self.store.clone(), self.upkeep.signer.clone(), self.clock.clone())
    }

    fn admit_reader<T>(&self, request: Request<T>) -> Result<T, Status> {
        match self.service.is_on(&request) {
            true => Ok(request.into_inner()),
            false => self.operator.admit(request),
        }
    }
}

async fn repeat<Run>(upkeep: Upkeep, pause: Duration, stop: CancellationToken, job: fn(Upkeep) -> Run)
where
    Run: Future<Output = Result<(), Status>>,
{
    let forever = async {
        loop {
            tokio::time::sleep(pause).await;
            if let Err(status) = job(upkeep.clone()).await {
                tracing::warn!(cause = status.message(), "the audit log's upkeep failed, and will be tried again");
            }
        }
    };
    stop.run_until_cancelled(forever).await;
}

#[async_trait::async_trait]
impl AuditService for Audit {
    async fn append(&self, request: Request<AppendRequest>) -> Result<Response<AppendResponse>, Status> {
        let entry = Entry::from_request(self.service.admit(request)?, self.clock.now_ms())?;
        self.writer.submit(entry)?.await?;
        Ok(Response::new(AppendResponse {}))
    }

    async fn claim(&self, request: Request<ClaimRequest>) -> Result<Response<ClaimResponse>, Status> {
        let entry = Entry::from_claim(self.service.admit(request)?, self.clock.now_ms())?;
        Ok(Response::new(ClaimResponse { won: self.writer.submit(entry)?.await? }))
    }

    async fn take_notifications(
        &self,
        request: Request<TakeNotificationsRequest>,
    ) -> Result<Response<TakeNotificationsResponse>, Status> {
        let TakeNotificationsRequest { most, lease_ms } = self.service.admit(request)?;
        Ok(Response::new(self.store.take_notifications(most, lease_ms, self.clock.now_ms()).await?))
    }

    async fn settle_notification(
        &self,
        request: Request<SettleNotificationRequest>,
    ) -> Result<Response<SettleNotificationResponse>, Status> {
        self.store.settle_notification(self.service.admit(request)?, self.clock.now_ms()).await?;
        Ok(Response::new(SettleNotificationResponse {}))
    }

    async fn get_notification_failures(
        &self,
        request: Request<GetNotificationFailuresRequest>,
    ) -> Result<Response<GetNotificationFailuresResponse>, Status> {
        let GetNotificationFailuresRequest { workspace } = self.admit_reader(request)?;
        check_workspace(&workspace)?;
        Ok(Response::new(self.store.notification_failures(&workspace).await?))
    }

    async fn check_log(&self, request: Request<CheckLogRequest>) -> Result<Response<CheckLogResponse>, Status> {
        let recovery = self.store.check_recovery(self.service.admit(request)?.paused).await?;
        Ok(Response::new(CheckLogResponse { lost_events: recovery.has_lost_events }))
    }

    async fn resume_log(&self, request: Request<ResumeLogRequest>) -> Result<Response<ResumeLogResponse>, Status> {
        self.service.admit(request)?;
        self.store.resume(self.clock.now_ms()).await?;
        // So that no parked call is still shown as waiting once people are let in.
        self.upkeep.sweep().await?;
        Ok(Response::new(ResumeLogResponse {}))
    }

    async fn set_retention(
        &self,
        request: Request<SetRetentionRequest>,
    ) -> Result<Response<SetRetentionResponse>, Status> {
        let retention = self.service.admit(request)?;
        check_workspace(&retention.workspace)?;
        // A field that was left out reads as 0, and must not empty the log.
        if retention.keep == 0 {
            return Err(invalid("keep", "must be at least 1"));
        }
        self.store.set_retention(retention).await?;
        Ok(Response::new(SetRetentionResponse {}))
    }

    async fn list_actions(
        &self,
        request: Request<ListActionsRequest>,
    ) -> Result<Response<ListActionsResponse>, Status> {
        let request = self.admit_reader(request)?;
        let mut page = self.store.list(request.clone().try_into()?).await?;
        if request.count {
            page.count = Some(match request.page_token.is_empty() && page.next_page_token.is_empty() {
                true => MatchCount { actions: page.actions.len() as u64, more: false },
                false => {
                    let all_pages = ListActionsRequest { page_token: String::new(), ..request };
                    self.store.count_matches(all_pages.try_into()?).await?
                }
            });
        }
        Ok(Response::new(page))
    }

    async fn find_sent_calls(
        &self,
        request: Request<FindSentCallsRequest>,
    ) -> Result<Response<FindSentCallsResponse>, Status> {
        let actions = self.store.find_sent_calls(self.service.admit(request)?).await?;
        Ok(Response::new(FindSentCallsResponse { actions }))
    }

    async fn export_actions(
        &self,
        request: Request<ExportActionsRequest>,
    ) -> Result<Response<BoxStream<ExportActionsResponse>>, Status> {
        let search = self.admit_reader(request)?.search.unwrap_or_default();
        spreadsheet::export(self.store.clone(), search, self.shutdown.clone()).map(Response::new)
    }

    async fn get_action_history(
        &self,
        request: Request<GetActionHistoryRequest>,
    ) -> Result<Response<GetActionHistoryResponse>, Status> {
        let GetActionHistoryRequest { workspace, id } = self.admit_reader(request)?;
        let events = self.store.history(&workspace, action_key(&workspace, "id", &id)?).await?;
        if events.is_empty() {
            return Err(unknown_action(&workspace, &id));
        }
        Ok(Response::new(GetActionHistoryResponse { events }))
    }

    async fn follow_events(
        &self,
        request: Request<FollowEventsRequest>,
    ) -> Result<Response<BoxStream<FollowEventsResponse>>, Status> {
        Ok(Response::new(self.followers.follow(self.operator.admit(request)?).await?))
    }

    async fn get_audit_key(
        &self,
        request: Request<GetAuditKeyRequest>,
    ) -> Result<Response<GetAuditKeyResponse>, Status> {
        self.operator.admit(request)?;
        Ok(Response::new(GetAuditKeyResponse { key: self.upkeep.signer.key.public().to_string() }))
    }

    async fn get_checkpoints(
        &self,
        request: Request<GetCheckpointsRequest>,
    ) -> Result<Response<GetCheckpointsResponse>, Status> {
        let GetCheckpointsRequest { workspace } = self.operator.admit(request)?;
        check_workspace(&workspace)?;
        Ok(Response::new(GetCheckpointsResponse { notes: self.export().checkpoints(&workspace).await? }))
    }

    async fn export_log(
        &self,
        request: Request<ExportLogRequest>,
    ) -> Result<Response<BoxStream<ExportLogResponse>>, Status> {
        let request = self.admit_reader(request)?;
        check_workspace(&request.workspace)?;
        Ok(Response::new(self.export().stream(request, self.shutdown.clone())))
    }

    async fn count_calls(&self, request: Request<CountCallsRequest>) -> Result<Response<CountCallsResponse>, Status> {
        let CountCallsRequest { workspace, period, utc_offset_hours } = self.admit_reader(request)?;
        check_workspace(&workspace)?;
        let span = Span::new(named("period", period)?, self.clock.now_ms(), utc_offset_hours);
        Ok(Response::new(CountCallsResponse { steps: self.store.count_calls(&workspace, span).await? }))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Audit {
    async fn readiness(&self) -> Readiness {
        if self.stop.is_cancelled() {
            return Err("stopping".into());
        }
        self.store.check().await.map_err(|trouble| format!("the audit log's database {trouble}"))
    }

    async fn drain(&self) {
        self.stop.cancel();
        let finish = async {
            self.tasks.wait().await;
            self.store.close().await;
        };
        if tokio::time::timeout(2 * STORE_TIMEOUT, finish).await.is_err() {
            tracing::error!("the audit log's store is not answering; events still queued are not recorded");
        }
    }
}
