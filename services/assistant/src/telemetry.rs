//! The span of a request to the model, with OpenTelemetry's `gen_ai.*` attributes. It holds no prompt and no reply.

use toolgate_models::{Api, Endpoint, Usage};
use toolgate_telemetry::trace::{Service, SpanExt, client_span};
use tracing::Span;

use crate::failure::Failure;

/// The span ends when this is dropped.
pub(crate) struct ModelSpan(Span);

impl ModelSpan {
    pub(crate) fn open(endpoint: &Endpoint) -> Self {
        let span = client_span(Service::Assistant, "model");
        span.attribute("gen_ai.operation.name", || "chat");
        span.attribute("gen_ai.provider.name", || match endpoint.api {
            Api::Anthropic => "anthropic",
            Api::OpenaiResponses | Api::OpenaiChat => "openai",
        });
        span.attribute("gen_ai.request.model", || endpoint.name.clone());
        span.attribute("server.address", || endpoint.url.host_str().unwrap_or_default().to_owned());
        Self(span)
    }

    pub(crate) fn fail(&self, failure: &Failure) {
        self.0.fail(match failure {
            Failure::Model(error) => error.code(),
            _ => "_OTHER",
        });
    }

    pub(crate) fn finish(self, usage: Usage) {
        // A total of zero means that the provider reported no usage.
        if usage.total() > 0 {
            let count = |tokens| i64::try_from(tokens).unwrap_or(i64::MAX);
            self.0.attribute("gen_ai.usage.input_tokens", || count(usage.input_tokens));
            self.0.attribute("gen_ai.usage.output_tokens", || count(usage.output_tokens));
        }
    }
}
