//! What a process tells its operator: logs on standard error, and if they are asked for, spans and metrics.

mod environment;
mod export;
mod log_format;
pub mod metrics;
mod rpc;
mod service;
#[cfg(test)]
mod testing;
mod throttle;
pub mod trace;

use std::io;

use anyhow::Context;
use opentelemetry::trace::noop::NoopTracer;
use tokio_util::task::AbortOnDropHandle;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    Layer,
    filter::{FilterExt, Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

pub use self::rpc::Observed;
use self::{environment::setting, export::Export, log_format::LogFormat, throttle::Throttled};

/// The prefix of the log target of every crate in the project.
const OUR_TARGET: &str = "toolgate";

/// Sends the last spans when dropped, which must happen while the runtime still runs.
pub struct Telemetry {
    _spans: Option<Export>,
    _metrics: Option<AbortOnDropHandle<io::Result<()>>>,
}

impl Telemetry {
    /// `process` is a name such as `toolgate-gating` or `toolgate-all`. Call this before any service starts.
    pub fn start(process: &str) -> anyhow::Result<Self> {
        let format = LogFormat::from_environment()?;
        let filter = log_filter(&setting("TOOLGATE_LOG").unwrap_or_default())?;
        let logs = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_ansi(false)
            .log_internal_errors(false)
            .event_format(Throttled::new(format))
            .with_filter(filter.and(filter_fn(|metadata| metadata.is_event())));
        let export = Export::start(process)?;
        let spans = match &export {
            Some(export) => {
                trace::set_exporting();
                trace::layer(export.tracer()).boxed()
            }
            // This tracer records nothing, and gives each span its parent's ids, so a caller's trace passes through.
            None => trace::layer(NoopTracer::new()).boxed(),
        };
        tracing_subscriber::registry().with(logs).with(spans).try_init()?;
        Ok(Self { _spans: export, _metrics: metrics::serve()? })
    }

    /// Whether log lines are JSON, in which case all else on standard error must be JSON too.
    pub fn logs_json() -> bool {
        matches!(LogFormat::from_environment(), Ok(LogFormat::Json))
    }
}

/// A bare level applies to toolgate. Libraries log more only when named, as their debug lines may quote requests.
fn log_filter(setting: &str) -> anyhow::Result<Targets> {
    let (mut own, mut named) = (LevelFilter::INFO, Vec::new());
    // `Targets` can parse such a list, but takes any unknown word for a target, and an empty one for `error`.
    for part in setting.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let level = |word: &str| {
            word.parse().ok().filter(|_| !word.is_empty()).with_context(|| {
                format!(
                    "`{part}` in TOOLGATE_LOG names no level; use off, error, warn, info, debug or trace, alone or \
                     in a list such as `info,toolgate_gating=debug`"
                )
            })
        };
        match part.split_once('=') {
            Some((target, word)) => named.push((target.trim(), level(word.trim())?)),
            None => own = level(part)?,
        }
    }
    Ok(Targets::new().with_default(own.min(LevelFilter::WARN)).with_target(OUR_TARGET, own).with_targets(named))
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
            ("debug,", "toolgate_audit", Level::DEBUG, true),
            ("info, h2=debug", "h2", Level::DEBUG, true),
        ] {
            assert_eq!(log_filter(setting).unwrap().would_enable(target, &level), shown, "{setting} {target} {level}");
        }
    }

    #[test]
    fn a_word_that_is_no_level_is_refused() {
        for setting in ["verbose", "info,h2", "toolgate=loud", "toolgate="] {
            let error = log_filter(setting).unwrap_err().to_string();
            assert!(error.contains("TOOLGATE_LOG names no level") && error.contains("debug or trace"), "{error}");
        }
    }
}
