//! Logs to standard error, and spans to an OTLP collector if one is named. With none, spans are switched off.

use std::env;

use anyhow::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    Layer,
    filter::{FilterExt, Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use crate::throttle::Throttled;

/// As a prefix, it covers every crate of the project.
const OUR_TARGET: &str = "toolgate";

/// Sends the last spans when dropped, which must happen while the runtime still runs.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    pub fn start(service: &str) -> anyhow::Result<Self> {
        let filter = log_filter(&env::var("TOOLGATE_LOG").unwrap_or_default())?;
        let logs = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(false)
            .log_internal_errors(false)
            .map_event_format(Throttled::new)
            .with_filter(filter.and(filter_fn(|metadata| metadata.is_event())));
        let provider = is_set("OTEL_EXPORTER_OTLP_ENDPOINT").then(|| exporter(service)).transpose()?;
        let spans = provider.as_ref().map(|provider| {
            let ours = Targets::new().with_target(OUR_TARGET, LevelFilter::INFO);
            tracing_opentelemetry::layer().with_tracer(provider.tracer(OUR_TARGET)).with_filter(ours)
        });
        let layers: Vec<_> = [logs.boxed()].into_iter().chain(spans.map(Layer::boxed)).collect();
        tracing_subscriber::registry().with(layers).try_init()?;
        Ok(Self(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// A bare level is toolgate's own. Libraries say more only when named, as their debug lines may quote requests.
fn log_filter(setting: &str) -> anyhow::Result<Targets> {
    let asked: Targets = (if setting.is_empty() { "info" } else { setting })
        .parse()
        .context("TOOLGATE_LOG must be a level such as `debug`, or a list such as `info,toolgate_gating=debug`")?;
    let level = asked.default_level().unwrap_or(LevelFilter::INFO);
    Ok(Targets::new().with_default(level.min(LevelFilter::WARN)).with_target(OUR_TARGET, level).with_targets(asked))
}

fn exporter(service: &str) -> anyhow::Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build();
    let exporter = exporter.context("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://127.0.0.1:4317")?;
    let resource = match is_set("OTEL_SERVICE_NAME") {
        true => Resource::builder(),
        false => Resource::builder().with_service_name(service.to_owned()),
    };
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build())
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn libraries_stay_at_warn_unless_they_are_named() {
        for (setting, target, level, shown) in [
            ("", "toolgate_audit", Level::INFO, true),
            ("", "toolgate_audit", Level::DEBUG, false),
            ("trace", "toolgate_audit", Level::TRACE, true),
            ("trace", "h2", Level::INFO, false),
            ("trace", "h2", Level::WARN, true),
            ("h2=debug", "h2", Level::DEBUG, true),
            ("toolgate=debug", "toolgate_audit", Level::DEBUG, true),
            ("off", "h2", Level::ERROR, false),
        ] {
            assert_eq!(log_filter(setting).unwrap().would_enable(target, &level), shown, "{setting} {target} {level}");
        }
    }
}
