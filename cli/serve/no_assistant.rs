//! The assistant client of a gateway without TOOLGATE_ASSISTANT_URL. It refuses every request, and MCP still works.

use tonic::{Request, Response, Status, codegen::BoxStream};
use toolgate_proto::{self as pb, assistant_service_server::AssistantService};

use crate::settings::environment::ASSISTANT_URL;

pub struct NoAssistant;

#[tonic::async_trait]
impl AssistantService for NoAssistant {
    async fn run(&self, _: Request<pb::RunRequest>) -> Result<Response<BoxStream<pb::RunResponse>>, Status> {
        Err(absent())
    }

    async fn get_transcript(
        &self,
        _: Request<pb::GetTranscriptRequest>,
    ) -> Result<Response<pb::GetTranscriptResponse>, Status> {
        Err(absent())
    }

    async fn stop_run(&self, _: Request<pb::StopRunRequest>) -> Result<Response<pb::StopRunResponse>, Status> {
        Err(absent())
    }

    async fn list_sessions(
        &self,
        _: Request<pb::ListSessionsRequest>,
    ) -> Result<Response<pb::ListSessionsResponse>, Status> {
        Err(absent())
    }

    async fn delete_session(
        &self,
        _: Request<pb::DeleteSessionRequest>,
    ) -> Result<Response<pb::DeleteSessionResponse>, Status> {
        Err(absent())
    }

    async fn get_assistant_status(
        &self,
        _: Request<pb::GetAssistantStatusRequest>,
    ) -> Result<Response<pb::GetAssistantStatusResponse>, Status> {
        Err(absent())
    }
}

fn absent() -> Status {
    Status::unavailable(format!(
        "there is no assistant; run `toolgate serve assistant` and give the gateway {ASSISTANT_URL}"
    ))
}
