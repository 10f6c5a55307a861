//! Hears what is published on a channel, over a connection of its own that is made anew when it breaks or goes silent.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use redis::{RedisResult, Value};
use tokio::time::{sleep, timeout};

use super::{Redis, address::TIMEOUT, timed_out};

const PING_INTERVAL: Duration = Duration::from_secs(15);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

impl Redis {
    /// `hear` is given each message, and `None` whenever listening begins, since messages may have been missed before.
    pub async fn listen(&self, channel: &str, hear: impl Fn(Option<&str>)) -> Infallible {
        let mut attempt = 0_usize;
        loop {
            if let Err(error) = self.listen_once(channel, attempt, &hear).await {
                tracing::debug!(%error, "listening to Redis has ended, and will begin again");
            }
            attempt = attempt.wrapping_add(1);
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn listen_once(&self, channel: &str, attempt: usize, hear: &impl Fn(Option<&str>)) -> RedisResult<()> {
        let listener = timeout(TIMEOUT, self.0.topology.listener(attempt)).await.map_err(timed_out)??;
        let (mut commands, mut messages) = listener.split();
        timeout(TIMEOUT, commands.subscribe(channel)).await.map_err(timed_out)??;
        hear(None);
        loop {
            match timeout(PING_INTERVAL, messages.next()).await {
                Ok(Some(message)) => hear(Some(&message.get_payload::<String>().unwrap_or_default())),
                Ok(None) => return Ok(()),
                Err(_) => _ = timeout(TIMEOUT, commands.ping::<Value>()).await.map_err(timed_out)??,
            }
        }
    }
}
