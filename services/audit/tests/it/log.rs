//! An audit service on a manual clock, with short ways to call it.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tonic::{Code, Status};
use toolgate_audit::{Audit, Config};
use toolgate_clock::{Clock, ManualClock};
use toolgate_ids::ActionId;
use toolgate_proof::{SigningKey, TRIM_USER};
use toolgate_proto::{audit_service_server::AuditService, *};
use toolgate_rpc::credentials::{OperatorToken, ServiceToken};
use toolgate_store::Location;

pub const WORKSPACE: &str = "acme";
pub const DEADLINE: Duration = Duration::from_secs(60);

pub struct Log {
    pub audit: Arc<Audit>,
    pub clock: Arc<ManualClock>,
    pub operator: OperatorToken,
    pub service: ServiceToken,
}

impl Log {
    pub async fn start(location: &Location) -> Self {
        Self::start_on(location, ManualClock::at_noon()).await
    }

    /// A second replica, or the same one after a restart.
    pub async fn start_on(location: &Location, clock: Arc<ManualClock>) -> Self {
        let operator = OperatorToken::new(&"o".repeat(32)).unwrap();
        let service = ServiceToken::new(&"s".repeat(32)).unwrap();
        let config = Config {
            location: location.clone(),
            key: key(),
            operator: operator.clone(),
            service: service.clone(),
            clock: clock.clone(),
            shutdown: Default::default(),
        };
        Self { audit: Audit::start(config).await.unwrap(), clock, operator, service }
    }

    /// A new action, one millisecond after the last.
    pub fn action(&self, status: ActionStatus) -> Action {
        self.clock.advance(Duration::from_millis(1));
        Action {
            id: ActionId::new(self.clock.now()).to_string(),
            time: Some(self.clock.now().into()),
            source: Source::Mcp.into(),
            workspace: WORKSPACE.into(),
            user: "editor".into(),
            tool: "get_page".into(),
            status: status.into(),
            ..Action::default()
        }
    }

    pub fn reads(&self, count: usize) -> Vec<AppendRequest> {
        (0..count)
            .map(|_| read(&Action { effect: Effect::Read.into(), ..self.action(ActionStatus::AutoRun) }))
            .collect()
    }

    pub async fn append(&self, event: AppendRequest) -> Result<(), Code> {
        self.audit.append(self.service.request(event)).await.map(drop).map_err(|status| status.code())
    }

    pub async fn claim(&self, held: &Action, next: AppendRequest) -> Result<bool, Code> {
        self.send_claim(ClaimRequest { held_id: held.id.clone(), next: Some(next), latest_sequence: None }).await
    }

    pub async fn send_claim(&self, claim: ClaimRequest) -> Result<bool, Code> {
        let answer = self.audit.claim(self.service.request(claim)).await;
        answer.map(|answer| answer.into_inner().won).map_err(|status| status.code())
    }

    /// Queues them all, in order, before the writer can run: up to 256 share a commit.
    pub async fn together(&self, events: impl IntoIterator<Item = AppendRequest>) -> Vec<Result<(), Code>> {
        tokio::task::unconstrained(join_all(events.into_iter().map(|event| self.append(event)))).await
    }

    pub async fn append_all(&self, events: impl IntoIterator<Item = AppendRequest>) {
        self.together(events).await.into_iter().for_each(Result::unwrap);
    }

    /// Age protects nothing.
    pub async fn keep(&self, keep: u64, revision: u64) -> Result<(), Code> {
        self.keep_for(keep, Some(0), revision).await
    }

    pub async fn keep_for(&self, keep: u64, keep_for_ms: Option<u64>, revision: u64) -> Result<(), Code> {
        let request = SetRetentionRequest { workspace: WORKSPACE.into(), keep, revision, keep_for_ms };
        let request = self.service.request(request);
        self.audit.set_retention(request).await.map(drop).map_err(|status| status.code())
    }

    pub async fn page(&self, request: ListActionsRequest) -> Result<ListActionsResponse, Status> {
        Ok(self.audit.list_actions(self.operator.request(request)).await?.into_inner())
    }

    /// Every page. Records of trimming are left out unless they are asked for.
    pub async fn list(&self, mut request: ListActionsRequest) -> Vec<Action> {
        let mut actions = Vec::new();
        loop {
            let page = self.page(request.clone()).await.unwrap();
            actions.extend(
                page.actions.into_iter().filter(|action| action.user != TRIM_USER || request.user == TRIM_USER),
            );
            if page.next_page_token.is_empty() {
                return actions;
            }
            request.page_token = page.next_page_token;
        }
    }

    pub async fn all(&self) -> Vec<Action> {
        self.list(everything()).await
    }

    pub async fn history(&self, action: &Action) -> Result<Vec<Event>, Code> {
        let request = GetActionHistoryRequest { workspace: action.workspace.clone(), id: action.id.clone() };
        let answer = self.audit.get_action_history(self.operator.request(request)).await;
        answer.map(|answer| answer.into_inner().events).map_err(|status| status.code())
    }

    pub async fn statuses(&self, action: &Action) -> Vec<ActionStatus> {
        self.history(action).await.unwrap().into_iter().map(|event| event.action.unwrap().status()).collect()
    }
}

pub fn key() -> SigningKey {
    SigningKey::derive(&"k".repeat(32)).unwrap()
}

pub fn everything() -> ListActionsRequest {
    ListActionsRequest { workspace: WORKSPACE.into(), ..ListActionsRequest::default() }
}

pub fn event(action: &Action, stream: Stream, transition: Transition) -> AppendRequest {
    let deadline_ms = DEADLINE.as_millis().try_into().unwrap();
    let (action, hold_key) = (Some(action.clone()), String::new());
    AppendRequest {
        action,
        stream: stream.into(),
        transition: transition.into(),
        deadline_ms,
        hold_key,
        most_pending: 0,
    }
}

pub fn hold(action: &Action, stream: Stream, hold_key: &str) -> AppendRequest {
    AppendRequest { hold_key: hold_key.into(), ..event(action, stream, Transition::Hold) }
}

pub fn read(action: &Action) -> AppendRequest {
    event(action, Stream::Others, Transition::Whole)
}

pub fn open(action: &Action) -> AppendRequest {
    event(&Action { status: ActionStatus::Running.into(), ..action.clone() }, Stream::Changes, Transition::Open)
}

pub fn close(action: &Action) -> AppendRequest {
    event(action, Stream::Changes, Transition::Close)
}
