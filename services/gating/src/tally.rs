//! A token's rate-limit refusals within one second share one action, so that a flood costs the log two events.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;
use toolgate_clock::{from_unix_ms, unix_ms};
use toolgate_ids::ActionId;
use toolgate_proto as pb;

use crate::{recorder::Recorder, refusal::Refusal};

const FLUSH_PATIENCE: Duration = Duration::from_secs(4);

pub(crate) struct Tallies {
    recorder: Recorder,
    tasks: TaskTracker,
    /// By action id: the refusals after the first, which are recorded when their second is over.
    unrecorded: Arc<Mutex<HashMap<String, u32>>>,
}

impl Tallies {
    pub(crate) fn new(recorder: Recorder, tasks: TaskTracker) -> Self {
        Self { recorder, tasks, unrecorded: Arc::default() }
    }

    /// Gives the id of the shared action.
    pub(crate) async fn count(&self, refused: pb::Action, by: Instant) -> Result<String, Refusal> {
        let now_ms = refused.time.and_then(|time| time.try_into().ok()).map_or(0, unix_ms);
        let second = from_unix_ms(now_ms - now_ms % 1000);
        let id = ActionId::shared(second, refused.token_id.parse().map_err(Refusal::invalid)?).to_string();
        let is_first = *self.unrecorded.lock().entry(id.clone()).and_modify(|count| *count += 1).or_insert(0) == 0;
        if is_first {
            let action = pb::Action { id: id.clone(), time: Some(second.into()), count: 1, ..refused };
            self.flush_after(Duration::from_millis((1000 - now_ms % 1000).unsigned_abs()), action.clone());
            self.recorder.tally(action, by).await?;
        }
        Ok(id)
    }

    fn flush_after(&self, wait: Duration, action: pb::Action) {
        let (recorder, unrecorded) = (self.recorder.clone(), self.unrecorded.clone());
        self.tasks.spawn(async move {
            sleep(wait).await;
            let count = unrecorded.lock().remove(&action.id).unwrap_or(0);
            if count > 0 {
                // Not repeated on failure, which the recorder logs: a tally that did arrive would count twice.
                let _ = recorder.tally(pb::Action { count, ..action }, Instant::now() + FLUSH_PATIENCE).await;
            }
        });
    }
}
