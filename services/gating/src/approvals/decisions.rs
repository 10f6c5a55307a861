//! Tells the calls that wait for a decision when one has been made, on this replica or on another.

use std::time::Duration;

use tokio::{sync::broadcast, time::timeout};
use toolgate_ids::ActionId;
use toolgate_store::Redis;

/// A message is an action's id. It only says to look in the log, so it need not be sealed.
const CHANNEL: &str = "toolgate:held:v1:decided";
const PUBLISH_TIMEOUT: Duration = Duration::from_millis(500);
/// A waiting call that falls further behind looks in the log.
const BACKLOG: usize = 256;

pub(crate) struct Decisions {
    /// `None` says that any action may have been decided.
    heard: broadcast::Sender<Option<ActionId>>,
    redis: Option<Redis>,
}

pub(crate) struct Watch(ActionId, broadcast::Receiver<Option<ActionId>>);

impl Decisions {
    pub(super) fn new(redis: Option<Redis>) -> Self {
        Self { heard: broadcast::Sender::new(BACKLOG), redis }
    }

    /// Passes on what other replicas announce. With Redis it never returns.
    pub(crate) async fn listen(&self) {
        if let Some(redis) = &self.redis {
            redis.listen(CHANNEL, |id| _ = self.heard.send(id.and_then(|id| id.parse().ok()))).await;
        }
    }

    /// If this fails, a call that waits on another replica finds out at its next look in the log.
    pub(crate) async fn announce(&self, id: ActionId) {
        let _ = self.heard.send(Some(id));
        if let Some(redis) = &self.redis {
            let publish = redis::cmd("PUBLISH").arg(CHANNEL).arg(id.to_string()).clone();
            let _ = timeout(PUBLISH_TIMEOUT, redis.run::<redis::Value>(&publish)).await;
        }
    }

    pub(crate) fn watch(&self, id: ActionId) -> Watch {
        Watch(id, self.heard.subscribe())
    }
}

impl Watch {
    /// Returns once the action may have been decided.
    pub(crate) async fn changed(&mut self) {
        while matches!(self.1.recv().await, Ok(Some(other)) if other != self.0) {}
    }
}
