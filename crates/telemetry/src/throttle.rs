//! Keeps a warning that comes with every request, as when a store is down, from filling the process's log.

use std::{
    collections::HashMap,
    fmt::{self, Debug},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{Event, Level, Subscriber, callsite::Identifier, field::Field};
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

use crate::log_format::LogFormat;

const LINES_PER_PERIOD: u64 = 5;
const PERIOD: Duration = Duration::from_secs(60);
/// Once this many kinds are tracked, all new messages from one call site count as one kind.
const MAX_KINDS: usize = 1024;

/// A line's call site, and its message without its fields.
type Kind = (Identifier, String);

pub(crate) struct Throttled {
    format: LogFormat,
    periods: Mutex<HashMap<Kind, (Instant, u64)>>,
}

impl Throttled {
    pub(crate) fn new(format: LogFormat) -> Self {
        Self { format, periods: Mutex::default() }
    }

    /// Returns `None` to drop the line, and otherwise how many lines of its kind were dropped before it.
    fn admit(&self, mut kind: Kind) -> Option<u64> {
        let (mut periods, now) = (self.periods.lock(), Instant::now());
        if periods.len() >= MAX_KINDS && !periods.contains_key(&kind) {
            kind.1.clear();
        }
        let (began, count) = periods.entry(kind).or_insert((now, 0));
        let mut left_out = 0;
        if now >= *began + PERIOD {
            (left_out, *began, *count) = (count.saturating_sub(LINES_PER_PERIOD), now, 0);
        }
        *count += 1;
        (*count <= LINES_PER_PERIOD).then_some(left_out)
    }
}

impl<S, N> FormatEvent<S, N> for Throttled
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<'_, S, N>, writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        if !matches!(*event.metadata().level(), Level::WARN | Level::ERROR) {
            return self.format.write(context, writer, event, 0);
        }
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let Some(left_out) = self.admit((event.metadata().callsite(), message)) else { return Ok(()) };
        self.format.write(context, writer, event, left_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn repeat_a_warning(format: LogFormat) -> String {
        let log = tempfile::NamedTempFile::new().unwrap();
        let format = Throttled::new(format);
        let subscriber = tracing_subscriber::fmt().event_format(format).with_writer(log.reopen().unwrap()).finish();
        let _guard = crate::testing::subscribe_alone(subscriber);
        let warn = |service: &str, cause: u32| tracing::warn!(cause, "the {service} is down");
        (0..100).for_each(|cause| warn("log", cause));
        warn("registry", 0);
        tokio::time::advance(PERIOD).await;
        warn("log", 0);
        std::fs::read_to_string(log.path()).unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeated_warning_is_counted_and_hides_no_other() {
        let json = repeat_a_warning(LogFormat::Json).await;
        assert!(json.lines().count() == 7 && json.ends_with(",\"left_out\":95}\n"), "{json}");
        let log = repeat_a_warning(LogFormat::Text).await;
        let counts = ["the log is down", "the registry is down", "(95 earlier"].map(|text| log.matches(text).count());
        assert_eq!(counts, [6, 1, 1], "{log}");
    }
}
