//! A span and a timing for every gRPC method, whether it is called over the network or in process.

use std::{sync::Arc, time::Instant};

use tonic::{Code, Status, metadata::AsciiMetadataValue};
use toolgate_proto::{Answering, Wrapped, Wrapper};

use super::{
    metrics::{Histogram, Labelled, Metrics, register, seconds_by},
    trace::{Service, Span, TRACERS},
};

static DURATIONS: Metrics<Labelled<Histogram, 2>> =
    Metrics::new(|| register("grpc_request_duration_seconds", "Time to answer a gRPC request", seconds_by()));

pub type Observed<S> = Wrapped<S, Service>;

impl Service {
    pub fn observe<S>(self, service: &Arc<S>) -> Arc<Observed<S>> {
        Arc::new(Wrapped { service: service.clone(), wrapper: self })
    }
}

impl Wrapper for Service {
    fn wrap<'a, T: 'a>(
        &self,
        method: &'static str,
        traceparent: Option<AsciiMetadataValue>,
        answering: Answering<'a, T>,
    ) -> Answering<'a, T> {
        if traceparent.is_none() && TRACERS.get().is_none() && DURATIONS.get().is_none() {
            return answering;
        }
        let span = Span::server(*self, method, traceparent.as_ref().and_then(|value| value.to_str().ok()));
        Box::pin(async move {
            let started = Instant::now();
            let answer = span.cover(answering).await;
            ended(&span, method, answer.as_ref().map_or_else(Status::code, |_| Code::Ok), started);
            answer
        })
    }
}

fn ended(span: &Span, method: &'static str, code: Code, started: Instant) {
    use Code::{DataLoss, DeadlineExceeded, Internal, Unavailable, Unimplemented, Unknown};
    let result = match code {
        Code::Ok => "ok",
        DataLoss | DeadlineExceeded | Internal | Unavailable | Unimplemented | Unknown => {
            span.fail();
            "failed"
        }
        _ => "refused",
    };
    span.note("rpc.grpc.status_code", || code as i64);
    if let Some(durations) = DURATIONS.get() {
        durations.get_or_create(&[("method", method), ("result", result)]).observe(started.elapsed().as_secs_f64());
    }
}
