//! Windows in Redis, shared by every replica: one atomic script, on Redis's clock.

use redis::{RedisResult, Script, aio::ConnectionManager};

use crate::windows::{Event, StoreError, Verdict, Windows};

/// With the format's version, so a window of another format is never read or overwritten.
const KEY_PREFIX: &str = "toolgate:window:v1:";
const ID_PREFIX: &str = "toolgate:event:v1:";

pub(crate) struct RedisWindows {
    connection: ConnectionManager,
    script: Script,
}

impl RedisWindows {
    pub(crate) fn new(connection: ConnectionManager) -> Self {
        Self { connection, script: Script::new(include_str!("take.lua")) }
    }

    /// The library loads the script whenever Redis does not know it.
    async fn run_script(&self, event: &Event) -> RedisResult<u64> {
        let window = format!("{KEY_PREFIX}{}", event.key);
        let mut call = self.script.key(&window);
        if let Some(id) = &event.id {
            // The braces give it the window's own hash slot.
            call.key(format!("{ID_PREFIX}{{{window}}}:{id}"));
        }
        call.arg(event.limit).arg(event.period_us).invoke_async(&mut self.connection.clone()).await
    }
}

#[async_trait::async_trait]
impl Windows for RedisWindows {
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError> {
        let wait_us = match self.run_script(event).await {
            // A connection is only found dead by using it, so the first call after a restart would fail for nothing.
            // At worst the second try counts one event twice, which never admits too many.
            Err(error) if error.is_io_error() && !error.is_timeout() => self.run_script(event).await?,
            answer => answer?,
        };
        Ok(if wait_us == 0 { Verdict::Admitted } else { Verdict::Refused { wait_us } })
    }

    async fn answers(&self) -> bool {
        redis::cmd("PING").exec_async(&mut self.connection.clone()).await.is_ok()
    }
}
