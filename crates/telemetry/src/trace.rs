//! Spans, and the trace that the running task is part of.
//!
//! A span holds only what is noted on it by name: no message, log line or error text is copied in. With no collector
//! none is made, and a caller's trace is still passed on.

use std::sync::OnceLock;

pub use opentelemetry::context::FutureExt as InTrace;
use opentelemetry::{
    Context, KeyValue, TraceId, Value,
    propagation::{Extractor, TextMapPropagator},
    trace::{SpanBuilder, SpanKind, Status, TraceContextExt},
};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracer};
use toolgate_proto::TRACEPARENT;

/// Version 00 has 55 characters; later ones may add to it.
const MAX_TRACEPARENT_BYTES: usize = 256;

/// One for each service in this process, if there is a collector.
pub(super) static TRACERS: OnceLock<Vec<(Service, SdkTracer)>> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Gateway,
    Assistant,
    Gating,
    Registry,
    Ratelimit,
    Audit,
}

impl Service {
    pub(super) const ALL: [Self; 6] =
        [Self::Gateway, Self::Assistant, Self::Gating, Self::Registry, Self::Ratelimit, Self::Audit];

    pub(super) fn name(self) -> String {
        format!("toolgate-{self:?}").to_lowercase()
    }

    /// The others only join one, or each background chore would be a trace.
    fn begins_traces(self) -> bool {
        matches!(self, Self::Gateway | Self::Assistant | Self::Gating)
    }
}

/// It ends when it and every task that it covers are dropped.
pub struct Span(Context);

impl Span {
    /// For a request that has arrived. Its parent is `traceparent` if that is valid, and otherwise the current span.
    pub fn server(service: Service, name: &'static str, traceparent: Option<&str>) -> Self {
        let parent = match traceparent.filter(|text| text.len() <= MAX_TRACEPARENT_BYTES) {
            Some(text) => TraceContextPropagator::new().extract(&OnlyTraceparent(text)),
            None => Context::current(),
        };
        Self::begin(service, name, SpanKind::Server, parent)
    }

    /// For a request that leaves toolgate.
    pub fn client(service: Service, name: &'static str) -> Self {
        Self::begin(service, name, SpanKind::Client, Context::current())
    }

    pub fn current() -> Self {
        Self(Context::current())
    }

    fn begin(service: Service, name: &'static str, kind: SpanKind, parent: Context) -> Self {
        let tracer = TRACERS.get().and_then(|tracers| tracers.iter().find(|(known, _)| *known == service));
        match tracer.filter(|_| service.begins_traces() || parent.has_active_span()) {
            Some((_, tracer)) => {
                Self(parent.with_span(SpanBuilder::from_name(name).with_kind(kind).start_with_context(tracer, &parent)))
            }
            None => Self(parent),
        }
    }

    /// Makes this the current span while `work` runs.
    pub fn cover<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone())
    }

    /// The value is worked out only if the span is exported. It must never be text that a caller chose.
    pub fn note<V: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> V) {
        if self.0.span().is_recording() {
            self.0.span().set_attribute(KeyValue::new(key, value()));
        }
    }

    pub fn note_http_status(&self, status: http::StatusCode) {
        self.note("http.response.status_code", || i64::from(status.as_u16()));
        if status.is_server_error() {
            self.fail();
        }
    }

    pub fn fail(&self) {
        self.0.span().set_status(Status::error(""));
    }

    pub fn trace_id(&self) -> Option<TraceId> {
        Some(self.0.span().span_context().trace_id()).filter(|id| *id != TraceId::INVALID)
    }

    pub fn traceparent(&self) -> Option<String> {
        toolgate_proto::traceparent(&self.0)
    }
}

/// Leaves out `tracestate`, which is a caller's free text and would be exported with every span.
struct OnlyTraceparent<'a>(&'a str);

impl Extractor for OnlyTraceparent<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        (key == TRACEPARENT).then_some(self.0)
    }

    fn keys(&self) -> Vec<&str> {
        vec![TRACEPARENT]
    }
}
