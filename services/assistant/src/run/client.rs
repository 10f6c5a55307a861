//! The stream to the client, and what cancels a run: the person stops it or leaves, time is up, or the process
//! stops.

use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;

use crate::{event::Event, failure::Failure, limits::CLIENT_TIMEOUT};

const QUEUED_EVENTS: usize = 32;

/// Boxed, because a channel makes room for many events at once.
pub(crate) type Events = mpsc::Receiver<Box<Event>>;

pub(super) struct Client {
    /// Dropped once the client stops reading, so that it never gets a stream with a gap.
    events: Option<mpsc::Sender<Box<Event>>>,
    deadline: Instant,
    stopping: CancellationToken,
    /// Cancelled when the person asks the run to stop.
    pub stopped: CancellationToken,
    /// Whether the run goes on after the client has hung up.
    pub may_leave: bool,
}

impl Client {
    pub(super) fn new(deadline: Instant, stopping: CancellationToken) -> (Self, Events) {
        let (sender, receiver) = mpsc::channel(QUEUED_EVENTS);
        (
            Self { events: Some(sender), deadline, stopping, stopped: CancellationToken::new(), may_leave: false },
            receiver,
        )
    }

    pub(super) async fn send(&mut self, event: Event) {
        if let Some(events) = &self.events
            && events.send_timeout(Box::new(event), CLIENT_TIMEOUT).await.is_err()
        {
            self.events = None;
        }
    }

    /// Drops `work` if the run is cancelled, so `work` must not change state.
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let hung_up = async {
            if let Some(events) = &self.events {
                events.closed().await;
            }
        };
        tokio::select! {
            biased;
            () = self.stopped.cancelled() => Err(Failure::Stopped),
            () = hung_up, if !self.may_leave => Err(Failure::HungUp),
            () = self.stopping.cancelled() => Err(Failure::Stopping),
            () = tokio::time::sleep_until(self.deadline) => Err(Failure::TimeLimit),
            done = work => Ok(done),
        }
    }

    pub(super) async fn check_cancelled(&self) -> Result<(), Failure> {
        self.unless_cancelled(async {}).await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;
    use crate::limits::RUN_TIME;

    #[tokio::test(start_paused = true)]
    async fn a_run_ends_at_its_deadline_or_when_its_client_stops_reading() {
        let (mut client, _events) = Client::new(Instant::now() + RUN_TIME, CancellationToken::new());
        assert!(client.check_cancelled().await.is_ok());
        assert!(matches!(client.unless_cancelled(pending::<()>()).await, Err(Failure::TimeLimit)));
        for _ in 0..=QUEUED_EVENTS {
            client.send(Event::Started).await;
        }
        assert!(matches!(client.check_cancelled().await, Err(Failure::HungUp)));
        client.may_leave = true;
        assert!(matches!(client.unless_cancelled(pending::<()>()).await, Err(Failure::TimeLimit)));
    }
}
