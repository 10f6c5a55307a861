//! The assistant's gRPC methods.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Request, Response, Status, codegen::BoxStream};
use toolgate_proto::{self as pb, assistant_service_server::AssistantService};
use toolgate_rpc::UntilRead;
use tracing::Instrument;

use crate::{
    Assistant, deletion, limits,
    person::Person,
    request::{RunInput, check_session_id},
    run,
    store::{Position, Unfinished},
};

impl Assistant {
    /// Queues a burst of requests, so that it cannot swamp the registry, which every other call needs too.
    async fn authenticate<T>(&self, request: &Request<T>) -> Result<Person, Status> {
        let permit = tokio::time::timeout(limits::QUEUE_TIMEOUT, self.authenticating.acquire()).await;
        let _permit = permit.map_err(|_| Status::unavailable("the assistant is busy; try again shortly"))?;
        let person = self.context.gate.authenticate(request).await?;
        self.context.require_key().await.map(|()| person)
    }
}

#[tonic::async_trait]
impl AssistantService for Assistant {
    async fn run(&self, request: Request<pb::RunRequest>) -> Result<Response<BoxStream<pb::RunResponse>>, Status> {
        let person = self.authenticate(&request).await?;
        let input = RunInput::try_from(request.into_inner())?;
        let slot = self.run_slots.clone().try_acquire_owned().map_err(|_| {
            Status::unavailable(format!("the assistant is at its limit of {} runs; try again shortly", limits::RUNS))
        })?;
        let (context, (opened, opening)) = (self.context.clone(), oneshot::channel());
        // A task of its own, so that a client who hangs up cancels neither a call nor the saving of its result.
        let running = async move {
            run::serve(&context, person, input, opened).await;
            drop(slot);
        };
        self.runs.spawn(running.in_current_span());
        let events = opening.await.map_err(|_| Status::internal("the run was interrupted"))??;
        let events = ReceiverStream::new(events).map(|event| Ok((*event).into()));
        Ok(Response::new(Box::pin(events)))
    }

    async fn get_transcript(
        &self,
        request: Request<pb::GetTranscriptRequest>,
    ) -> Result<Response<pb::GetTranscriptResponse>, Status> {
        let person = self.authenticate(&request).await?;
        let session_id = &request.get_ref().session_id;
        check_session_id(session_id)?;
        let (transcript, memory) = self.context.store.shown(person.chat(session_id)).await?;
        let mut response = Response::new(transcript);
        response.extensions_mut().insert(UntilRead(Arc::new(memory)));
        Ok(response)
    }

    async fn stop_run(&self, request: Request<pb::StopRunRequest>) -> Result<Response<pb::StopRunResponse>, Status> {
        let person = self.authenticate(&request).await?;
        let session_id = &request.get_ref().session_id;
        check_session_id(session_id)?;
        let was_running = self.context.store.request_stop(person.chat(session_id)).await?;
        Ok(Response::new(pb::StopRunResponse { was_running }))
    }

    async fn list_sessions(
        &self,
        request: Request<pb::ListSessionsRequest>,
    ) -> Result<Response<pb::ListSessionsResponse>, Status> {
        let person = self.authenticate(&request).await?;
        let after = match request.get_ref().page_token.as_str() {
            "" => Position::START,
            token => token.parse().map_err(|()| Status::invalid_argument("the page token is not from this list"))?,
        };
        Ok(Response::new(self.context.store.list(&person.workspace, &person.user, after).await?))
    }

    async fn delete_session(
        &self,
        request: Request<pb::DeleteSessionRequest>,
    ) -> Result<Response<pb::DeleteSessionResponse>, Status> {
        let person = self.authenticate(&request).await?;
        let session_id = &request.get_ref().session_id;
        check_session_id(session_id)?;
        let skipped = deletion::delete(&self.context, &person, session_id).await?;
        Ok(Response::new(pb::DeleteSessionResponse { skipped }))
    }

    async fn get_assistant_status(
        &self,
        request: Request<pb::GetAssistantStatusRequest>,
    ) -> Result<Response<pb::GetAssistantStatusResponse>, Status> {
        let Person { workspace, user, settings, .. } = self.authenticate(&request).await?;
        let problem = settings.model.endpoint().err().map(|failure| Unfinished::from(&failure).into());
        Ok(Response::new(pb::GetAssistantStatusResponse { workspace, user, problem }))
    }
}
