//! The real audit service, behind a switch that fails one kind of write.

use parking_lot::Mutex;
use tonic::{Request, Response, Status};
use toolgate_proto::{self as pb, Audit, Transition, audit_service_server::AuditService};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The record or claim that comes before a request.
    BeforeSend,
    /// The record of an outcome.
    AfterSend,
}

pub struct FaultyAudit {
    pub real: Audit,
    pub fault: Mutex<Option<Fault>>,
}

type Answer<T> = Result<Response<T>, Status>;

impl FaultyAudit {
    fn check(&self, write: Fault) -> Result<(), Status> {
        if *self.fault.lock() == Some(write) { Err(Status::unavailable("injected")) } else { Ok(()) }
    }
}

#[tonic::async_trait]
impl AuditService for FaultyAudit {
    async fn append(&self, request: Request<pb::AppendRequest>) -> Answer<pb::AppendResponse> {
        let is_opening = request.get_ref().transition() == Transition::Open;
        if let Err(injected) = self.check(if is_opening { Fault::BeforeSend } else { Fault::AfterSend }) {
            // Gating retries an outcome until its deadline. This moves the clock past that, instead of waiting.
            if request.get_ref().transition() == Transition::Close {
                tokio::time::pause();
                tokio::time::advance(std::time::Duration::from_secs(4)).await;
                tokio::time::resume();
            }
            return Err(injected);
        }
        self.real.append(request).await
    }

    async fn claim(&self, request: Request<pb::ClaimRequest>) -> Answer<pb::ClaimResponse> {
        self.check(Fault::BeforeSend)?;
        self.real.claim(request).await
    }

    async fn list_actions(&self, request: Request<pb::ListActionsRequest>) -> Answer<pb::ListActionsResponse> {
        self.real.list_actions(request).await
    }

    async fn find_sent_calls(&self, request: Request<pb::FindSentCallsRequest>) -> Answer<pb::FindSentCallsResponse> {
        self.real.find_sent_calls(request).await
    }

    async fn get_action_history(
        &self,
        request: Request<pb::GetActionHistoryRequest>,
    ) -> Answer<pb::GetActionHistoryResponse> {
        self.real.get_action_history(request).await
    }
}
