//! Spans and timings of HTTP requests. They name a group of routes, as a path or a query may hold a secret.

use std::time::Instant;

use axum::{
    Router,
    extract::Request,
    middleware::{Next, from_fn},
    response::Response,
};
use http::HeaderMap;
use toolgate_proto::TRACEPARENT;
use toolgate_telemetry::{
    metrics::{Histogram, Labelled, Metrics, register, seconds_by, status_class},
    trace::{Service, SpanExt, server_span},
};
use tracing::{Instrument, Span};

static DURATIONS: Metrics<Labelled<Histogram, 2>> =
    Metrics::new(|| register("http_request_duration_seconds", "Time until an HTTP answer begins", seconds_by()));

/// A `traceparent` from the request's body comes before the one in its headers.
pub fn span(group: &'static str, in_body: Option<&str>, headers: &HeaderMap) -> Span {
    server_span(Service::Gateway, group, in_body.or_else(|| headers.get(TRACEPARENT)?.to_str().ok()))
}

pub fn observed(group: &'static str, routes: Router) -> Router {
    let trace = move |request: Request, next: Next| async move {
        let span = span(group, None, request.headers());
        let response = next.run(request).instrument(span.clone()).await;
        span.http_status(response.status());
        response
    };
    timed(group, routes.route_layer(from_fn(trace)))
}

/// For routes that begin their own span.
pub fn timed(group: &'static str, routes: Router) -> Router {
    let Some(durations) = DURATIONS.get() else { return routes };
    routes.route_layer(from_fn(move |request: Request, next: Next| async move {
        let started = Instant::now();
        let response: Response = next.run(request).await;
        let labels = [("routes", group), ("status", status_class(response.status()))];
        durations.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        response
    }))
}
