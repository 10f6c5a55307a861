//! The log as the console reads it: for a signed-in administrator or auditor, and never beyond their own workspace.

use futures::TryStreamExt;
use tokio::time::timeout;
use tonic::{Code, Response, Status, codegen::BoxStream};
use toolgate_domain::TokenKind;
use toolgate_limits::FairSemaphore;
use toolgate_proto::{self as pb, Audit};
use toolgate_rpc::credentials::ServiceToken;

use super::convert::status;
use crate::{
    callers::CallerContext,
    peers::{SERVICE_TIMEOUT, service_deadline, unavailable},
};

/// Exports that one replica passes on at a time, and that one person may have among them.
const DOWNLOADS: (usize, usize) = (4, 2);

pub(crate) struct LogReader {
    audit: Audit,
    service: ServiceToken,
    downloads: FairSemaphore,
}

impl LogReader {
    pub(crate) fn new(audit: Audit, service: ServiceToken) -> Self {
        Self { audit, service, downloads: FairSemaphore::with_share(DOWNLOADS.0, DOWNLOADS.1) }
    }

    pub(super) async fn download(&self, person: &CallerContext) -> Result<BoxStream<pb::DownloadLogResponse>, Status> {
        let request =
            self.service.request(pb::ExportLogRequest { workspace: readable_by(person)?, ..Default::default() });
        let busy = || Status::resource_exhausted("other exports are being downloaded; try again once they have ended");
        let turn = self.downloads.acquire(person.caller.holder(), service_deadline()).await.ok_or_else(busy)?;
        let parts = relay(self.audit.export_log(request)).await?.map_ok(move |part| {
            let _held_until_the_end = &turn;
            pb::DownloadLogResponse { text: part.text }
        });
        Ok(Box::pin(parts))
    }

    pub(super) async fn list(
        &self,
        person: &CallerContext,
        request: pb::ListLogRequest,
    ) -> Result<pb::ListLogResponse, Status> {
        let (workspace, search) = (readable_by(person)?, request.search.unwrap_or_default());
        if !search.workspace.is_empty() && search.workspace != workspace {
            return Err(Status::permission_denied("a session reads the log of its own workspace alone"));
        }
        let request = self.service.request(pb::ListActionsRequest { workspace, ..search });
        let pb::ListActionsResponse { actions, next_page_token } = relay(self.audit.list_actions(request)).await?;
        Ok(pb::ListLogResponse { actions, next_page_token })
    }

    pub(super) async fn history(
        &self,
        person: &CallerContext,
        id: String,
    ) -> Result<pb::GetLogHistoryResponse, Status> {
        let request = self.service.request(pb::GetActionHistoryRequest { workspace: readable_by(person)?, id });
        Ok(pb::GetLogHistoryResponse { events: relay(self.audit.get_action_history(request)).await?.events })
    }

    pub(super) async fn count(&self, person: &CallerContext, period: i32) -> Result<pb::CountLogResponse, Status> {
        let request = self.service.request(pb::CountCallsRequest { workspace: readable_by(person)?, period });
        Ok(pb::CountLogResponse { steps: relay(self.audit.count_calls(request)).await?.steps })
    }

    pub(super) async fn check_notifications(
        &self,
        person: &CallerContext,
    ) -> Result<pb::CheckNotificationsResponse, Status> {
        let request = self.service.request(pb::GetNotificationFailuresRequest { workspace: readable_by(person)? });
        Ok(pb::CheckNotificationsResponse {
            failures: Some(relay(self.audit.get_notification_failures(request)).await?),
        })
    }
}

/// The workspace whose log the person may read. Only a session can read it, never a token that a program holds.
fn readable_by(person: &CallerContext) -> Result<String, Status> {
    match (person.caller.role.admin || person.caller.role.auditor) && person.token.kind == TokenKind::Session {
        true => Ok(person.caller.workspace.clone()),
        false => Err(Status::permission_denied(
            "only an administrator or auditor who is signed in to the console reads the log",
        )),
    }
}

/// Passes on audit's errors about the request. Any other, such as a wrong service token, becomes `unavailable`.
async fn relay<T>(asking: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
    match timeout(SERVICE_TIMEOUT, asking).await.map_err(|late| status(unavailable("audit log", late)))? {
        Ok(answer) => Ok(answer.into_inner()),
        Err(error) if matches!(error.code(), Code::InvalidArgument | Code::NotFound | Code::Aborted) => Err(error),
        Err(error) => Err(status(unavailable("audit log", error.message()))),
    }
}
