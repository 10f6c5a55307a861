//! The way back to the person, and the three things that cut a run short: they leave, time is up, or we stop.

use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;
use toolgate_proto::run_response::Event;

use super::Events;
use crate::{failure::Failure, limits::WAIT_FOR_CLIENT};

const QUEUED_EVENTS: usize = 32;

pub(super) struct Client {
    /// Given up once the client stops reading, so that it never gets a stream with a gap.
    events: Option<mpsc::Sender<Box<Event>>>,
    deadline: Instant,
    stopping: CancellationToken,
}

impl Client {
    pub(super) fn new(deadline: Instant, stopping: CancellationToken) -> (Self, Events) {
        let (sender, receiver) = mpsc::channel(QUEUED_EVENTS);
        (Self { events: Some(sender), deadline, stopping }, receiver)
    }

    pub(super) async fn send(&mut self, event: Event) {
        if let Some(events) = &self.events
            && events.send_timeout(Box::new(event), WAIT_FOR_CLIENT).await.is_err()
        {
            self.events = None;
        }
    }

    /// Drops `work` if the run is cut short, so it must be nothing that changes state.
    pub(super) async fn while_wanted<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let events = self.events.as_ref().ok_or(Failure::HungUp)?;
        tokio::select! {
            biased;
            () = events.closed() => Err(Failure::HungUp),
            () = self.stopping.cancelled() => Err(Failure::Stopping),
            () = tokio::time::sleep_until(self.deadline) => Err(Failure::TimeLimit),
            done = work => Ok(done),
        }
    }

    pub(super) async fn still_wanted(&self) -> Result<(), Failure> {
        self.while_wanted(async {}).await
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
        assert!(client.still_wanted().await.is_ok());
        assert!(matches!(client.while_wanted(pending::<()>()).await, Err(Failure::TimeLimit)));
        for _ in 0..=QUEUED_EVENTS {
            client.send(Event::Started(Default::default())).await;
        }
        assert!(matches!(client.still_wanted().await, Err(Failure::HungUp)));
    }
}
