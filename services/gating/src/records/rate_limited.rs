//! A token's rate-limit refusals within one second share one action, so that a flood costs the log two events.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use toolgate_clock::{from_unix_ms, unix_ms};
use toolgate_ids::{ActionId, TokenId};
use toolgate_policy::Refusal;

use super::{record::Record, recorder::Recorder};
use crate::peers::service_deadline;

impl Recorder {
    /// Records a second's first refusal now, and the count of the others when it is over. Returns the shared id.
    pub(crate) async fn count_rate_limited(
        &self,
        refused: Record,
        token: TokenId,
        deadline: Instant,
    ) -> Result<ActionId, Refusal> {
        let now_ms = unix_ms(refused.time);
        let second = from_unix_ms(now_ms - now_ms % 1000);
        let id = ActionId::shared(second, token);
        let is_first = *self.uncounted.lock().entry(id).and_modify(|count| *count += 1).or_insert(0) == 0;
        if is_first {
            let shared = Record { id, time: second, count: 1, ..refused };
            self.flush_after(Duration::from_millis((1000 - now_ms % 1000).unsigned_abs()), shared.clone());
            self.add_count(shared, deadline).await?;
        }
        Ok(id)
    }

    fn flush_after(&self, wait: Duration, shared: Record) {
        let recorder = self.clone();
        self.tasks.spawn(async move {
            sleep(wait).await;
            let count = recorder.uncounted.lock().remove(&shared.id).unwrap_or(0);
            if count > 0 {
                // A failure is logged and not retried, because a count that did arrive would be added twice.
                let _ = recorder.add_count(Record { count, ..shared }, service_deadline()).await;
            }
        });
    }
}
