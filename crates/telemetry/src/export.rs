//! Sends spans to an OTLP collector, in batches and off every request's path.

mod settings;
mod tls;
mod transport;

use anyhow::Result;
use opentelemetry::{
    Context,
    trace::{SpanBuilder, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracer, SdkTracerProvider, Span, SpanData, SpanExporter},
};

use self::{settings::Settings, transport::Transport};
use crate::{environment::setting, service::Service, trace::SERVICE_FIELD};

const INSTRUMENTATION_SCOPE: &str = "toolgate";

/// A provider for each service of the process, since `service.name` belongs to a provider. Dropping it sends the last
/// spans.
pub(crate) struct Export(Vec<(Service, SdkTracerProvider)>);

impl Export {
    /// Returns `None` if the environment asks for no export.
    pub(crate) fn start(process: &str) -> Result<Option<Self>> {
        let Some(settings) = Settings::read(setting)? else { return Ok(None) };
        let transport = Transport::new(settings)?;
        let providers = Service::in_process(process).into_iter().map(|service| {
            let name = setting("OTEL_SERVICE_NAME").unwrap_or_else(|| service.name().into());
            let provider = SdkTracerProvider::builder()
                .with_batch_exporter(LogFailures(transport.exporter()?))
                .with_resource(Resource::builder().with_service_name(name).build());
            Ok((service, provider.build()))
        });
        Ok(Some(Self(providers.collect::<Result<_>>()?)))
    }

    pub(crate) fn tracer(&self) -> ServiceTracer {
        let tracers = self.0.iter().map(|(service, provider)| (*service, provider.tracer(INSTRUMENTATION_SCOPE)));
        let without_exporter = SdkTracerProvider::builder().build().tracer(INSTRUMENTATION_SCOPE);
        ServiceTracer { tracers: tracers.collect(), fallback: without_exporter }
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // In parallel, so that a silent collector delays a shutdown only once.
        std::thread::scope(|threads| {
            for (_, provider) in &self.0 {
                threads.spawn(|| {
                    if let Err(error) = provider.shutdown() {
                        tracing::warn!(%error, "the last spans were not sent");
                    }
                });
            }
        });
    }
}

/// Starts each span with the tracer of its service, because a subscriber can have only one tracing-opentelemetry layer.
pub(crate) struct ServiceTracer {
    tracers: Vec<(Service, SdkTracer)>,
    /// Takes the spans of a service that the process does not host, and exports nothing.
    fallback: SdkTracer,
}

impl Tracer for ServiceTracer {
    type Span = Span;

    fn build_with_context(&self, mut builder: SpanBuilder, parent: &Context) -> Span {
        let attributes = builder.attributes.get_or_insert_default();
        let field = attributes.extract_if(.., |attribute| attribute.key.as_str() == SERVICE_FIELD).next();
        let found =
            field.and_then(|field| self.tracers.iter().find(|(service, _)| service.name() == field.value.as_str()));
        found.map_or(&self.fallback, |(_, tracer)| tracer).build_with_context(builder, parent)
    }
}

/// Logs a failed export, which the SDK would not report.
#[derive(Debug)]
struct LogFailures(opentelemetry_otlp::SpanExporter);

impl SpanExporter for LogFailures {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.export(batch).await.inspect_err(|error| {
            tracing::warn!(%error, "spans were dropped; check the collector and the OTEL_EXPORTER_OTLP_ variables");
        })
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
