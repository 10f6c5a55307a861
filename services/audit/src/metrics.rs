//! What an operator watches of the log: its commits, its queue, its signing and the calls that wait for a person.

use std::time::Duration;

use toolgate_proto::{ActionStatus, Named};
use toolgate_telemetry::metrics::{Counter, Gauge, Histogram, Labelled, Metrics, register, seconds};

use crate::batch::NewEvent;

pub struct Measures {
    commit_durations: Histogram,
    failed_commits: Counter,
    events: Labelled<Counter, 1>,
    queued: Gauge,
    signed_at: Gauge,
    pub open_approvals: Gauge,
    pub set_aside: Counter,
}

pub static METRICS: Metrics<Measures> = Metrics::new(|| {
    let events = register("audit_events", "Events committed, by status", Labelled::<Counter, 1>::default());
    // Prometheus sees no increase in a series that begins at one.
    for status in ActionStatus::ALL {
        drop(events.get_or_create(&[("status", status.name())]));
    }
    let gauge = |name, help| register(name, help, Gauge::default());
    Measures {
        events,
        commit_durations: register("audit_commit_duration_seconds", "Time to commit a group of events", seconds()),
        failed_commits: register("audit_failed_commits", "Groups of events that were not stored", Counter::default()),
        set_aside: register("audit_set_aside", "Open actions whose record cannot be read", Counter::default()),
        queued: gauge("audit_queued_events", "Events that wait for their commit"),
        signed_at: gauge("audit_signed_timestamp_seconds", "When checkpoints last covered every committed event"),
        open_approvals: gauge("open_approvals", "Parked calls that wait for a person, in the whole installation"),
    }
});

pub fn commit_ended(took: Duration, failed: bool) {
    if let Some(metrics) = METRICS.get() {
        metrics.commit_durations.observe(took.as_secs_f64());
        metrics.failed_commits.inc_by(failed.into());
    }
}

pub fn committed(events: &[NewEvent<'_>]) {
    if let Some(metrics) = METRICS.get() {
        for event in events {
            metrics.events.get_or_create(&[("status", event.action.status().name())]).inc();
        }
    }
}

pub fn all_signed(now_ms: i64) {
    if let Some(metrics) = METRICS.get() {
        metrics.signed_at.set(now_ms / 1000);
    }
}

/// Counts one event as queued, until it is dropped.
pub struct Queued(&'static Gauge);

impl Queued {
    pub fn count() -> Option<Self> {
        let queued = &METRICS.get()?.queued;
        queued.inc();
        Some(Self(queued))
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        self.0.dec();
    }
}
