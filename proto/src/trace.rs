//! The W3C `traceparent` by which a trace passes from one process to the next.

use opentelemetry::{Context, trace::TraceContextExt};
use tonic::Request;

pub const TRACEPARENT: &str = "traceparent";

/// The value that makes the span of `context` a parent, if it has one.
pub fn traceparent(context: &Context) -> Option<String> {
    let span = context.span();
    let ids = Some(span.span_context()).filter(|ids| ids.is_valid())?;
    Some(format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags()))
}

/// Makes the request part of the current trace, if there is one.
pub(crate) fn pass_on<T>(request: &mut Request<T>) {
    if let Some(Ok(value)) = Context::map_current(traceparent).map(TryInto::try_into) {
        request.metadata_mut().insert(TRACEPARENT, value);
    }
}
