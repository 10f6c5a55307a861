//! Starts a run and streams it. The stream always ends with a final event, as a client takes silence for success.

use std::time::Duration;

use axum::{
    Extension,
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use futures::{Stream, StreamExt, stream};
use tonic::{Status, codegen::BoxStream};
use toolgate_proto::{RunFailed, RunResponse, run_response::Event as RunEvent};

use super::{
    error::ApiError,
    events::{Event, Translator},
    input::Input,
    person::Person,
    run_input::RunInput,
};

/// Well under the idle limits of common proxies.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const LOST: &str = "the connection to the assistant was lost; a call may have run, so look at the chat's actions first";

pub async fn start(person: Extension<Person>, Input(input): Input<RunInput>) -> Result<Response, ApiError> {
    let (ids, request) = input.into_request()?;
    let run = person.assistant.run(person.credential.request(request)).await;
    let mut run = run.map_err(|status| ApiError::unanswered(status, LOST))?.into_inner();
    let mut translator = Translator::new(ids);
    // The first event decides the HTTP status.
    let first = match next(&mut run).await.map_err(|_| ApiError::outcome_unknown(LOST))? {
        RunEvent::RateLimited(refusal) => {
            return Err(ApiError::rate_limited(refusal.message, Some(refusal.retry_after_ms)));
        }
        started => translator.translate(started),
    };
    let events = stream::iter(first).chain(rest(run, translator)).map(|event| sse::Event::default().json_data(event));
    // Without this header, nginx holds events back until its buffer is full.
    let unbuffered = [("x-accel-buffering", "no")];
    Ok((unbuffered, Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE))).into_response())
}

fn rest(run: BoxStream<RunResponse>, translator: Translator) -> impl Stream<Item = Event> {
    let batches = stream::unfold(Some((run, translator)), async |open| {
        let (mut run, mut translator) = open?;
        let events = translator.translate(next(&mut run).await.unwrap_or_else(broken));
        let open = (!events.iter().any(Event::is_final)).then_some((run, translator));
        Some((stream::iter(events), open))
    });
    batches.flatten()
}

/// Passes over the kinds of event that only a newer assistant knows.
async fn next(run: &mut BoxStream<RunResponse>) -> Result<RunEvent, Status> {
    while let Some(response) = run.next().await {
        if let Some(run_event) = response?.event {
            return Ok(run_event);
        }
    }
    Err(Status::unavailable("the run's stream ended early"))
}

fn broken(status: Status) -> RunEvent {
    tracing::warn!(%status, "the assistant's stream broke");
    RunEvent::Failed(RunFailed { code: "connection_lost".into(), message: LOST.into() })
}
