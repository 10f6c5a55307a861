//! What spans and metrics say of calls, and of requests to an app. Neither holds text that a caller chose.

use http::StatusCode;
use tokio::time::Instant;
use toolgate_policy::{Caller, Tool};
use toolgate_proto::{self as pb, Named, Reason, call_tool_response::Outcome};
use toolgate_telemetry::{
    metrics::{Counter, Histogram, Labelled, Metrics, register, seconds_by, status_class},
    trace::{Service, SpanExt, client_span, current_trace_id},
};
use tracing::Span;

const OK: &str = "ok";
const PREVIEWED: &str = "previewed";
const PARKED: &str = "parked";

pub(crate) struct Measures {
    calls: Labelled<Counter, 1>,
    call_durations: Labelled<Histogram, 1>,
    app_durations: Labelled<Histogram, 1>,
    notifications: Labelled<Counter, 1>,
    pub dropped_outcomes: Counter,
}

pub(crate) static METRICS: Metrics<Measures> = Metrics::new(|| {
    let calls = register("calls", "Tool calls, by how they were answered", Labelled::<Counter, 1>::default());
    // Prometheus sees no increase in a series that begins at one.
    for outcome in Reason::ALL.iter().map(|reason| reason.name()).chain([OK, PREVIEWED, PARKED]) {
        drop(calls.get_or_create(&[("outcome", outcome)]));
    }
    let about = "Attempts to send a notification, by what came of them";
    let notifications = register("notifications", about, Labelled::<Counter, 1>::default());
    for outcome in ["sent", "failed", "dropped"] {
        drop(notifications.get_or_create(&[("outcome", outcome)]));
    }
    Measures {
        calls,
        notifications,
        dropped_outcomes: register("dropped_outcomes", "Outcomes that never reached the log", Counter::default()),
        call_durations: register("call_duration_seconds", "Time to answer a call, with the app's", seconds_by()),
        app_durations: register("app_request_duration_seconds", "Time that an app took to answer", seconds_by()),
    }
});

pub(crate) fn count_notification(outcome: &'static str) {
    METRICS.get().map(|metrics| metrics.notifications.get_or_create(&[("outcome", outcome)]).inc());
}

/// The id of the current trace, for the audit record. Empty if the call is not traced.
pub(crate) fn trace_id() -> String {
    current_trace_id().map(|id| id.to_string()).unwrap_or_default()
}

pub(crate) fn call_began(caller: &Caller, tool: Option<&Tool>) {
    let span = Span::current();
    span.attribute("toolgate.workspace", || caller.workspace.clone());
    // A name that is not in the catalog is the caller's own text, so it is not recorded.
    let tool_name = || tool.map_or("(unknown)", |tool| &tool.name).to_owned();
    span.attribute("toolgate.tool", tool_name);
    span.attribute("gen_ai.tool.name", tool_name);
    span.attribute("gen_ai.operation.name", || "execute_tool");
}

pub(crate) fn call_ended(answer: pb::CallToolResponse, started: Instant) -> pb::CallToolResponse {
    use Reason::{OutcomeUnknown, Unavailable, UpstreamFailed};
    let span = Span::current();
    let outcome = match &answer.outcome {
        Some(Outcome::Result(_)) => OK,
        Some(Outcome::Preview(_)) => PREVIEWED,
        Some(Outcome::Parked(_)) => PARKED,
        Some(Outcome::Refusal(refusal)) => {
            if matches!(refusal.reason(), OutcomeUnknown | Unavailable | UpstreamFailed) {
                span.fail(refusal.reason().name());
            }
            refusal.reason().name()
        }
        None => OutcomeUnknown.name(),
    };
    span.attribute("toolgate.outcome", || outcome);
    span.attribute("toolgate.action_id", || answer.action_id.clone());
    if let Some(metrics) = METRICS.get() {
        metrics.calls.get_or_create(&[("outcome", outcome)]).inc();
        metrics.call_durations.get_or_create(&[("outcome", outcome)]).observe(started.elapsed().as_secs_f64());
    }
    answer
}

/// One exchange with an app, which is measured when this is dropped.
pub(crate) struct AppRequest {
    span: Span,
    started: Instant,
    pub status: Option<StatusCode>,
}

impl AppRequest {
    /// Puts the trace on `request`, unless its template has that header.
    pub(crate) fn begin(request: &mut http::Request<String>) -> Self {
        let span = client_span(Service::Gating, "app");
        span.attribute("server.address", || request.uri().host().unwrap_or_default().to_owned());
        span.attribute("http.request.method", || request.method().to_string());
        span.add_traceparent(request.headers_mut());
        Self { span, started: Instant::now(), status: None }
    }
}

impl Drop for AppRequest {
    fn drop(&mut self) {
        match self.status {
            Some(status) => self.span.http_status(status),
            None => self.span.fail("no_response"),
        }
        if let Some(metrics) = METRICS.get() {
            let labels = [("status", self.status.map_or("none", status_class))];
            metrics.app_durations.get_or_create(&labels).observe(self.started.elapsed().as_secs_f64());
        }
    }
}
