//! A span and a timing for every gRPC method, whether it is called over the network or in process.

use std::{sync::Arc, time::Instant};

use tonic::{Code, Status, metadata::AsciiMetadataValue};
use toolgate_proto::{Answering, Wrapped, Wrapper};
use tracing::{Instrument, Span};

use crate::{
    metrics::{Histogram, Labelled, Metrics, register, seconds_by},
    service::Service,
    trace::{SpanExt, is_exporting, server_span},
};

/// Services ask each other these every second or two, which would bury the traces of calls.
const ROUTINE: [&str; 4] = [
    "toolgate.v1.AuditService/CheckLog",
    "toolgate.v1.GatingService/ListRemovals",
    "toolgate.v1.RegistryService/ListRemovedUsers",
    "toolgate.v1.RatelimitService/RaiseMark",
];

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
        if (traceparent.is_none() && !is_exporting() && DURATIONS.get().is_none()) || ROUTINE.contains(&method) {
            return answering;
        }
        let span = server_span(*self, method, traceparent.as_ref().and_then(|value| value.to_str().ok()));
        Box::pin(async move {
            let started = Instant::now();
            let answer = answering.instrument(span.clone()).await;
            record_end(&span, method, answer.as_ref().map_or_else(Status::code, |_| Code::Ok), started);
            answer
        })
    }
}

fn record_end(span: &Span, method: &'static str, code: Code, started: Instant) {
    let result = match server_error(code) {
        Some(error_type) => {
            span.fail(error_type);
            "failed"
        }
        None if code == Code::Ok => "ok",
        None => "refused",
    };
    span.attribute("rpc.grpc.status_code", || code as i64);
    if let Some(durations) = DURATIONS.get() {
        durations.get_or_create(&[("method", method), ("result", result)]).observe(started.elapsed().as_secs_f64());
    }
}

/// The standard name of `code`, if it reports a fault of the server and not of the request.
fn server_error(code: Code) -> Option<&'static str> {
    match code {
        Code::DataLoss => Some("DATA_LOSS"),
        Code::DeadlineExceeded => Some("DEADLINE_EXCEEDED"),
        Code::Internal => Some("INTERNAL"),
        Code::Unavailable => Some("UNAVAILABLE"),
        Code::Unimplemented => Some("UNIMPLEMENTED"),
        Code::Unknown => Some("UNKNOWN"),
        _ => None,
    }
}
