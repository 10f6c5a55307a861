//! Sends spans to an OTLP collector, in batches and off every request's path.

use anyhow::{Context, Result, ensure};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};

use super::{
    OUR_TARGET, setting,
    trace::{Service, TRACERS},
};

const BAD_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT must be a plain-text URL such as http://127.0.0.1:4317";

/// Sends the last spans when dropped.
pub(super) struct Export(Vec<SdkTracerProvider>);

impl Export {
    /// A process that is not named after one service hosts them all.
    pub(super) fn start(process: &str) -> Result<Option<Self>> {
        let Some(endpoint) = setting("OTEL_EXPORTER_OTLP_ENDPOINT") else { return Ok(None) };
        ensure!(endpoint.starts_with("http://"), BAD_ENDPOINT);
        let only = Service::ALL.into_iter().find(|service| service.name() == process);
        let services = only.map_or_else(|| Service::ALL.into(), |service| vec![service]);
        let providers = services.iter().copied().map(provider).collect::<Result<Vec<_>>>()?;
        let tracers = providers.iter().map(|provider| provider.tracer(OUR_TARGET));
        TRACERS.get_or_init(|| services.into_iter().zip(tracers).collect());
        Ok(Some(Self(providers)))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        // Side by side, so that a silent collector holds up a stop only once.
        std::thread::scope(|threads| {
            for provider in &self.0 {
                threads.spawn(|| {
                    if let Err(error) = provider.shutdown() {
                        tracing::warn!(%error, "the last spans were not sent");
                    }
                });
            }
        });
    }
}

/// `service.name` belongs to a provider, so each service has its own.
fn provider(service: Service) -> Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build().context(BAD_ENDPOINT)?;
    let resource = Resource::builder().with_service_name(setting("OTEL_SERVICE_NAME").unwrap_or(service.name()));
    Ok(SdkTracerProvider::builder().with_batch_exporter(Reporting(exporter)).with_resource(resource.build()).build())
}

/// Logs the failures that the SDK would keep to itself.
#[derive(Debug)]
struct Reporting(opentelemetry_otlp::SpanExporter);

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.0.export(batch).await;
        sent.inspect_err(|error| tracing::warn!(%error, "spans were dropped; check OTEL_EXPORTER_OTLP_ENDPOINT"))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
