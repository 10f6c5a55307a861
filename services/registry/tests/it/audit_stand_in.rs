//! An audit service that keeps what it is sent, and can be made to fail or to hang.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};
use tonic::{Request, Response, Status};
use toolgate_proto::{
    Action, AppendRequest, AppendResponse, SetRetentionRequest, SetRetentionResponse, Stream, Transition,
    audit_service_server::AuditService,
};

use crate::fixture::service;

#[derive(Clone, Copy, Default)]
pub enum Health {
    #[default]
    Up,
    Down,
    Hung,
}

#[derive(Default)]
pub struct State {
    pub health: Health,
    pub actions: Vec<Action>,
    pub retentions: Vec<SetRetentionRequest>,
}

#[derive(Default)]
pub struct AuditStandIn(pub watch::Sender<State>);

impl AuditStandIn {
    pub fn set(&self, health: Health) {
        self.0.send_modify(|state| state.health = health);
    }

    pub fn actions(&self, kind: &str) -> Vec<Action> {
        self.0.borrow().actions.iter().filter(|action| action.tool == kind).cloned().collect()
    }

    pub async fn wait_for_actions(&self, count: usize) -> Vec<Action> {
        let mut watcher = self.0.subscribe();
        let arrived = watcher.wait_for(|state| state.actions.len() == count);
        timeout(Duration::from_secs(60), arrived).await.unwrap().unwrap().actions.clone()
    }

    async fn take<T: Default>(&self, keep: impl FnOnce(&mut State)) -> Result<Response<T>, Status> {
        let health = self.0.borrow().health;
        match health {
            Health::Up => self.0.send_modify(keep),
            Health::Down => return Err(Status::unavailable("down")),
            Health::Hung => std::future::pending().await,
        }
        Ok(Response::new(T::default()))
    }
}

#[async_trait::async_trait]
impl AuditService for AuditStandIn {
    async fn append(&self, request: Request<AppendRequest>) -> Result<Response<AppendResponse>, Status> {
        let request = service().admit(request)?;
        let (stream, transition, action) = (request.stream(), request.transition(), request.action.unwrap());
        let is_routine = ["session.start", "session.end", "token.mint"].contains(&action.tool.as_str());
        let expected = if is_routine { Stream::Others } else { Stream::Changes };
        assert_eq!((stream, transition), (expected, Transition::WholeIfNew));
        self.take(|state| {
            if state.actions.iter().all(|known| known.id != action.id) {
                state.actions.push(action);
            }
        })
        .await
    }

    async fn set_retention(
        &self,
        request: Request<SetRetentionRequest>,
    ) -> Result<Response<SetRetentionResponse>, Status> {
        let request = service().admit(request)?;
        self.take(|state| state.retentions.push(request)).await
    }
}
