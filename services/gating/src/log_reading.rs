//! The log as the console reads it: for a signed-in administrator, and never beyond their own workspace.

use tokio::time::timeout;
use tonic::{Code, Response, Status};
use toolgate_proto::{self as pb, Audit};
use toolgate_rpc::credentials::ServiceToken;

use crate::{call::PATIENCE, caller::Caller, refusal::unavailable};

pub(crate) struct LogReader {
    pub audit: Audit,
    pub service: ServiceToken,
}

impl LogReader {
    pub(crate) async fn list(
        &self,
        caller: &Caller,
        request: pb::ListLogRequest,
    ) -> Result<pb::ListLogResponse, Status> {
        let (workspace, search) = (readable_by(caller)?, request.search.unwrap_or_default());
        if !search.workspace.is_empty() && search.workspace != workspace {
            return Err(Status::permission_denied("a session reads the log of its own workspace alone"));
        }
        let request = self.service.request(pb::ListActionsRequest { workspace, ..search });
        let pb::ListActionsResponse { actions, next_page_token } = relay(self.audit.list_actions(request)).await?;
        Ok(pb::ListLogResponse { actions, next_page_token })
    }

    pub(crate) async fn history(&self, caller: &Caller, id: String) -> Result<pb::GetLogHistoryResponse, Status> {
        let request = self.service.request(pb::GetActionHistoryRequest { workspace: readable_by(caller)?, id });
        Ok(pb::GetLogHistoryResponse { events: relay(self.audit.get_action_history(request)).await?.events })
    }

    pub(crate) async fn count(&self, caller: &Caller, period: i32) -> Result<pb::CountLogResponse, Status> {
        let request = self.service.request(pb::CountCallsRequest { workspace: readable_by(caller)?, period });
        Ok(pb::CountLogResponse { steps: relay(self.audit.count_calls(request)).await?.steps })
    }
}

/// The workspace whose log the caller may read. A token that a program holds reads none.
fn readable_by(caller: &Caller) -> Result<String, Status> {
    match caller.admin && caller.kind == pb::TokenKind::Session {
        true => Ok(caller.workspace.clone()),
        false => Err(Status::permission_denied("only an administrator who is signed in to the console reads the log")),
    }
}

/// Passes on what audit says of the request. Any other failure, such as a wrong service token, is not the caller's.
async fn relay<T>(asking: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
    match timeout(PATIENCE, asking).await.map_err(|late| unavailable("audit log", late))? {
        Ok(answer) => Ok(answer.into_inner()),
        Err(status) if matches!(status.code(), Code::InvalidArgument | Code::NotFound) => Err(status),
        Err(status) => Err(unavailable("audit log", status.message()).into()),
    }
}
