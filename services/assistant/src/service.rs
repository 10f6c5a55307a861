//! The gRPC face of the assistant.

use tokio::sync::oneshot;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Request, Response, Status, codegen::BoxStream};
use toolgate_proto::{self as pb, assistant_service_server::AssistantService};
use toolgate_telemetry::trace::InTrace;

use crate::{
    Assistant, limits,
    person::Person,
    request::{Asked, check_session_id},
    run,
};

impl Assistant {
    /// A burst waits its turn, so that it cannot swamp the registry that every other call needs too.
    async fn authenticate<T>(&self, request: &Request<T>) -> Result<Person, Status> {
        let turn = tokio::time::timeout(limits::WAIT_IN_LINE, self.authenticating.acquire()).await;
        let _turn = turn.map_err(|_| Status::unavailable("the assistant is busy; try again shortly"))?;
        Person::authenticate(&self.parts.gating, request).await
    }
}

#[tonic::async_trait]
impl AssistantService for Assistant {
    async fn run(&self, request: Request<pb::RunRequest>) -> Result<Response<BoxStream<pb::RunResponse>>, Status> {
        let person = self.authenticate(&request).await?;
        let asked = Asked::try_from(request.into_inner())?;
        let place = self.run_places.clone().try_acquire_owned().map_err(|_| {
            Status::unavailable(format!("the assistant is at its limit of {} runs; try again shortly", limits::RUNS))
        })?;
        let (parts, (opened, opening)) = (self.parts.clone(), oneshot::channel());
        // A task of its own, so that a client who hangs up cancels neither a call nor the saving of its result.
        let running = async move {
            run::serve(&parts, person, asked, opened).await;
            drop(place);
        };
        self.runs.spawn(running.with_current_context());
        let events = opening.await.map_err(|_| Status::internal("the run was interrupted"))??;
        let events = ReceiverStream::new(events).map(|event| Ok(pb::RunResponse { event: Some(*event) }));
        Ok(Response::new(Box::pin(events)))
    }

    async fn get_transcript(
        &self,
        request: Request<pb::GetTranscriptRequest>,
    ) -> Result<Response<pb::GetTranscriptResponse>, Status> {
        let person = self.authenticate(&request).await?;
        let session_id = &request.get_ref().session_id;
        check_session_id(session_id)?;
        Ok(Response::new(pb::GetTranscriptResponse { entries: self.parts.store.shown(person.chat(session_id)).await? }))
    }
}
