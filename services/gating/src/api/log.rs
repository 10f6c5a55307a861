//! The log as the console reads it: for a signed-in administrator or auditor, and never beyond their own workspace.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use tokio::time::timeout;
use tonic::{Code, Response, Status, codegen::BoxStream};
use toolgate_domain::TokenKind;
use toolgate_limits::FairSemaphore;
use toolgate_policy::Tool;
use toolgate_proto::{self as pb, Audit};
use toolgate_rpc::credentials::ServiceToken;

use super::convert::status;
use crate::{
    callers::CallerContext,
    peers::{SERVICE_TIMEOUT, service_deadline, unavailable},
};

/// Exports that one replica passes on at a time, and that one person may have among them.
const DOWNLOADS: (usize, usize) = (4, 2);
const MOST_NAMES: usize = 500;

pub(crate) struct LogReader {
    audit: Audit,
    service: ServiceToken,
    downloads: FairSemaphore,
}

impl LogReader {
    pub(crate) fn new(audit: Audit, service: ServiceToken) -> Self {
        Self { audit, service, downloads: FairSemaphore::with_share(DOWNLOADS.0, DOWNLOADS.1) }
    }

    pub(super) async fn download(
        &self,
        person: &CallerContext,
        search: Option<pb::ListActionsRequest>,
    ) -> Result<BoxStream<pb::DownloadLogResponse>, Status> {
        let (workspace, search) = (readable_by(person)?, search.map(|it| own_search(person, it)).transpose()?);
        let busy = || Status::resource_exhausted("other exports are being downloaded; try again once they have ended");
        let turn = self.downloads.acquire(person.caller.holder(), service_deadline()).await.ok_or_else(busy)?;
        let texts = if search.is_some() {
            let request = self.service.request(pb::ExportActionsRequest { search });
            relay(self.audit.export_actions(request)).await?.map_ok(|part| part.text).boxed()
        } else {
            let request = self.service.request(pb::ExportLogRequest { workspace, ..Default::default() });
            relay(self.audit.export_log(request)).await?.map_ok(|part| part.text).boxed()
        };
        let parts = texts.map_ok(move |text| {
            let _held_until_the_end = &turn;
            pb::DownloadLogResponse { text }
        });
        Ok(Box::pin(parts))
    }

    pub(super) async fn list(
        &self,
        person: &CallerContext,
        request: pb::ListLogRequest,
    ) -> Result<pb::ListLogResponse, Status> {
        let request = self.service.request(own_search(person, request.search.unwrap_or_default())?);
        let pb::ListActionsResponse { actions, next_page_token, count } =
            relay(self.audit.list_actions(request)).await?;
        Ok(pb::ListLogResponse { titles: titles(person, &actions), actions, next_page_token, count })
    }

    pub(super) async fn history(
        &self,
        person: &CallerContext,
        id: String,
    ) -> Result<pb::GetLogHistoryResponse, Status> {
        let request = self.service.request(pb::GetActionHistoryRequest { workspace: readable_by(person)?, id });
        let events = relay(self.audit.get_action_history(request)).await?.events;
        Ok(pb::GetLogHistoryResponse { titles: titles(person, events.iter().flat_map(|it| &it.action)), events })
    }

    pub(super) async fn count(
        &self,
        person: &CallerContext,
        request: pb::CountLogRequest,
    ) -> Result<pb::CountLogResponse, Status> {
        let (workspace, pb::CountLogRequest { period, utc_offset_hours }) = (readable_by(person)?, request);
        let request = self.service.request(pb::CountCallsRequest { workspace, period, utc_offset_hours });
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

pub(super) fn find_tools(person: &CallerContext, search: &str) -> Result<pb::FindToolNamesResponse, Status> {
    readable_by(person)?;
    let (search, mut whole, mut partial) = (search.to_lowercase(), Vec::new(), Vec::new());
    for tool in person.catalog().definitions.tools.values() {
        let names = [tool.name.to_lowercase(), tool.heading().to_lowercase()];
        if names.contains(&search) {
            whole.push(tool);
        } else if partial.len() < MOST_NAMES && names.iter().any(|name| name.contains(&search)) {
            partial.push(tool);
        }
    }
    let named = |tool: &Tool| pb::ToolName { name: tool.name.clone(), title: tool.title.clone() };
    Ok(pb::FindToolNamesResponse {
        tools: whole.into_iter().chain(partial).take(MOST_NAMES).map(|it| named(it)).collect(),
    })
}

fn titles<'a>(person: &CallerContext, actions: impl IntoIterator<Item = &'a pb::Action>) -> HashMap<String, String> {
    let tools = actions.into_iter().filter_map(|action| person.catalog().tool(&action.tool));
    tools.map(|tool| (tool.name.clone(), tool.heading().into())).collect()
}

fn own_search(person: &CallerContext, search: pb::ListActionsRequest) -> Result<pb::ListActionsRequest, Status> {
    let workspace = readable_by(person)?;
    match search.workspace.is_empty() || search.workspace == workspace {
        true => Ok(pb::ListActionsRequest { workspace, ..search }),
        false => Err(Status::permission_denied("a session reads the log of its own workspace alone")),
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
