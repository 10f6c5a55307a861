//! Opens toolgate's `tracing` spans, and sets up the tracing-opentelemetry layer that exports them.
//!
//! The layer sees only spans that are opened here, and no log event, so a span holds only the attributes that were set
//! on it by name. With no collector and no caller's trace, every span is `Span::none()`, which allocates nothing.
//!
//! Run work in a span with `tracing::Instrument`: `instrument`, or `in_current_span` for a task that is spawned.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering},
};

use http::{HeaderMap, HeaderValue, StatusCode};
use opentelemetry::{
    Context, TraceId, Value,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt, Tracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use toolgate_proto::TRACEPARENT;
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

pub use crate::service::Service;

/// The span field that names the span's service. It selects the tracer, and is not exported.
pub(crate) const SERVICE_FIELD: &str = "toolgate.service";
/// Version 00 has 55 characters; later versions may add to it.
const MAX_TRACEPARENT_BYTES: usize = 256;

static EXPORTING: AtomicBool = AtomicBool::new(false);

/// Lets this process begin traces of its own.
pub(crate) fn set_exporting() {
    EXPORTING.store(true, Ordering::Relaxed);
}

pub(crate) fn is_exporting() -> bool {
    EXPORTING.load(Ordering::Relaxed)
}

/// Its filter is independent of `TOOLGATE_LOG`. Even toolgate's other spans are left out, because an `#[instrument]`
/// would record its function's arguments.
pub(crate) fn layer<S, T>(tracer: T) -> impl Layer<S> + Send + Sync
where
    S: Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
    T: Tracer<Span: Send + Sync> + Send + Sync + 'static,
{
    let opened_here = filter_fn(|metadata| metadata.is_span() && metadata.target() == module_path!());
    tracing_opentelemetry::layer()
        .with_tracer(tracer)
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(opened_here.with_max_level_hint(Level::INFO))
}

/// Opens a span for a request that has arrived. Its parent is `traceparent` if that is valid, or else the current span.
pub fn server_span(service: Service, name: &'static str, traceparent: Option<&str>) -> Span {
    open(service, name, "server", traceparent.and_then(remote_parent))
}

/// Opens a child of the current span, for a request that leaves toolgate.
pub fn client_span(service: Service, name: &'static str) -> Span {
    open(service, name, "client", None)
}

/// The trace that the running task is part of. The layer makes an entered span the current OpenTelemetry context.
pub fn current_trace_id() -> Option<TraceId> {
    Some(Context::map_current(|context| context.span().span_context().trace_id())).filter(|id| *id != TraceId::INVALID)
}

fn open(service: Service, name: &'static str, kind: &'static str, remote_parent: Option<Context>) -> Span {
    let may_begin_trace = is_exporting() && service.begins_traces();
    if !may_begin_trace && remote_parent.is_none() && current_trace_id().is_none() {
        return Span::none();
    }
    let span = tracing::info_span!("request", otel.name = name, otel.kind = kind, { SERVICE_FIELD } = service.name());
    if let Some(parent) = remote_parent {
        // This fails only in a process that has not installed the layer, where there is no trace to join.
        span.set_parent(parent).ok();
    }
    span
}

/// `tracestate` is never read: it is the caller's free text, and would be exported with every span.
fn remote_parent(traceparent: &str) -> Option<Context> {
    if traceparent.len() > MAX_TRACEPARENT_BYTES {
        return None;
    }
    let headers = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    Some(TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)).filter(Context::has_active_span)
}

/// What toolgate records on a span. No value may be text that a caller chose.
pub trait SpanExt {
    /// `value` is called only if spans are exported.
    fn attribute<V: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> V);

    /// Marks the span as failed. `error_type` is a short code, never a message.
    fn fail(&self, error_type: &'static str);

    /// Records the status of an HTTP response. A 5xx status also marks the span as failed.
    fn http_status(&self, status: StatusCode);

    /// The header that makes this span the parent of a request.
    fn traceparent(&self) -> Option<String>;

    /// Makes this span the parent of an outgoing request, unless `headers` already has a `traceparent`.
    fn add_traceparent(&self, headers: &mut HeaderMap);
}

impl SpanExt for Span {
    fn attribute<V: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> V) {
        if is_exporting() && !self.is_disabled() {
            self.set_attribute(key, value());
        }
    }

    fn fail(&self, error_type: &'static str) {
        self.attribute("error.type", || error_type);
        self.set_status(Status::error(""));
    }

    fn http_status(&self, status: StatusCode) {
        self.attribute("http.response.status_code", || i64::from(status.as_u16()));
        if status.is_server_error() {
            self.attribute("error.type", || status.as_str().to_owned());
            self.set_status(Status::error(""));
        }
    }

    fn traceparent(&self) -> Option<String> {
        if self.is_disabled() {
            return None;
        }
        // The propagator also writes an empty `tracestate`, which is left behind here.
        let mut injected = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.context(), &mut injected);
        injected.remove(TRACEPARENT)
    }

    fn add_traceparent(&self, headers: &mut HeaderMap) {
        if let Some(Ok(value)) = self.traceparent().map(HeaderValue::try_from) {
            headers.entry(TRACEPARENT).or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use opentelemetry::trace::noop::NoopTracer;
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    const CALLER: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    #[test]
    fn with_no_collector_a_span_exists_only_to_carry_a_callers_trace() {
        let _guard = crate::testing::subscribe_alone(tracing_subscriber::registry().with(layer(NoopTracer::new())));
        let too_long = format!("01{}-{}", &CALLER[2..], "x".repeat(MAX_TRACEPARENT_BYTES));
        for traceparent in [None, Some("invalid"), Some(&*too_long)] {
            assert!(server_span(Service::Gateway, "mcp", traceparent).is_none(), "{traceparent:?}");
        }
        assert!(client_span(Service::Gating, "app").is_none());

        let _entered = server_span(Service::Gateway, "mcp", Some(CALLER)).entered();
        assert_eq!(current_trace_id().unwrap().to_string(), CALLER[3..35]);
        let mut headers = HeaderMap::new();
        client_span(Service::Gating, "app").add_traceparent(&mut headers);
        assert_eq!((headers.len(), headers[TRACEPARENT].to_str().unwrap()), (1, CALLER));
    }

    #[test]
    fn the_layer_takes_no_span_that_was_opened_elsewhere() {
        let _guard = crate::testing::subscribe_alone(tracing_subscriber::registry().with(layer(NoopTracer::new())));
        assert!(tracing::error_span!(target: "toolgate_gating", "call", argument = "planted").is_disabled());
        assert!(tracing::error_span!(target: "h2", "connection").is_disabled());
    }
}
