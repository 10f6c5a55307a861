//! Windows in this process's memory. When it is full it fails, since forgetting an event would admit too many.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::UNIX_EPOCH,
};

use parking_lot::Mutex;
use toolgate_clock::SharedClock;

use crate::windows::{Event, StoreError, Verdict, Windows};

const MAX_WINDOWS: usize = 250_000;
const MAX_EVENTS: usize = 10_000_000;
/// Idle windows dropped per call: more than the one that a call can add, and few enough to keep every call fast.
const DROPS_PER_CALL: usize = 16;

pub(crate) struct MemoryWindows {
    clock: SharedClock,
    table: Mutex<Table>,
}

impl MemoryWindows {
    pub(crate) fn new(clock: SharedClock) -> Self {
        Self { clock, table: Mutex::default() }
    }
}

#[async_trait::async_trait]
impl Windows for MemoryWindows {
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError> {
        let mut table = self.table.lock();
        let now = self.clock.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        table.take(event, u64::try_from(now.as_micros()).unwrap_or_default())
    }

    async fn answers(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Table {
    windows: HashMap<Arc<str>, Window>,
    by_idle_time: BTreeSet<(u64, Arc<str>)>,
    events: usize,
}

#[derive(Default)]
struct Window {
    /// When each event was admitted, oldest first.
    times: VecDeque<u64>,
    /// The time and id of those that have an id, in the same order.
    ids: VecDeque<(u64, String)>,
    idle_at: u64,
}

impl Table {
    fn take(&mut self, event: &Event, now: u64) -> Result<Verdict, StoreError> {
        self.drop_idle(now);
        let (key, mut window) =
            self.remove(&event.key).unwrap_or_else(|| (event.key.as_str().into(), Window::default()));
        window.forget_expired(event, now);
        let verdict = match window.wait(event, now) {
            _ if event.id.as_ref().is_some_and(|id| window.ids.iter().any(|(_, known)| known == id)) => {
                Ok(Verdict::Admitted)
            }
            Some(wait_us) => Ok(Verdict::Refused { wait_us }),
            None if self.windows.len() >= MAX_WINDOWS || self.events + window.times.len() >= MAX_EVENTS => {
                Err(StoreError::Full)
            }
            None => {
                // The times stay in order even if the clock is set back.
                let time = window.times.back().map_or(now, |&newest| now.max(newest));
                window.times.push_back(time);
                window.ids.extend(event.id.clone().map(|id| (time, id)));
                Ok(Verdict::Admitted)
            }
        };
        if let Some(newest) = window.times.back() {
            window.idle_at = newest + event.period_us;
            self.events += window.times.len();
            self.by_idle_time.insert((window.idle_at, key.clone()));
            self.windows.insert(key, window);
        }
        verdict
    }

    fn drop_idle(&mut self, now: u64) {
        for _ in 0..DROPS_PER_CALL {
            let Some((_, key)) = self.by_idle_time.first().filter(|(idle_at, _)| *idle_at <= now).cloned() else {
                return;
            };
            self.remove(&key);
        }
    }

    fn remove(&mut self, key: &str) -> Option<(Arc<str>, Window)> {
        let (key, window) = self.windows.remove_entry(key)?;
        self.by_idle_time.remove(&(window.idle_at, key.clone()));
        self.events -= window.times.len();
        Some((key, window))
    }
}

impl Window {
    fn forget_expired(&mut self, event: &Event, now: u64) {
        let expired = self.times.partition_point(|time| time + event.period_us <= now);
        self.times.drain(..expired);
        self.ids.drain(..self.ids.partition_point(|(time, _)| time + event.period_us <= now));
        if self.times.len() < self.times.capacity() / 4 {
            self.times.shrink_to(self.times.len() * 2);
        }
    }

    /// How long until there is room, if there is none. Under a lowered limit, more than the oldest event must leave.
    fn wait(&self, event: &Event, now: u64) -> Option<u64> {
        let last_to_leave = self.times.get(self.times.len().checked_sub(event.limit as usize)?)?;
        Some(last_to_leave + event.period_us - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(key: impl ToString, limit: u32) -> Event {
        Event { key: key.to_string(), limit, period_us: 1000, id: None }
    }

    #[test]
    fn idle_windows_and_expired_events_give_their_memory_back() {
        let mut table = Table::default();
        for key in 0..1000 {
            table.take(&event(key, 1), 0).unwrap();
            table.take(&event("busy", u32::MAX), 0).unwrap();
        }
        for now in (500..100_000).step_by(500) {
            table.take(&event("busy", u32::MAX), now).unwrap();
        }
        assert_eq!((table.windows.len(), table.by_idle_time.len(), table.events), (1, 1, 2));
        assert!(table.windows["busy"].times.capacity() < 16);
    }

    #[test]
    fn a_full_table_fails_and_forgets_nothing() {
        let mut table = Table { events: MAX_EVENTS - 1, ..Table::default() };
        assert_eq!(table.take(&event("first", 1), 0).unwrap(), Verdict::Admitted);
        assert!(matches!(table.take(&event("second", 1), 1), Err(StoreError::Full)));
        assert_eq!(table.take(&event("first", 1), 1).unwrap(), Verdict::Refused { wait_us: 999 });
        assert_eq!(table.take(&event("second", 1), 1000).unwrap(), Verdict::Admitted);
    }

    #[test]
    fn setting_the_clock_back_admits_no_extra_event() {
        let mut table = Table::default();
        for now in [5000, 100] {
            assert_eq!(table.take(&event("key", 2), now).unwrap(), Verdict::Admitted);
        }
        assert_eq!(table.take(&event("key", 2), 2000).unwrap(), Verdict::Refused { wait_us: 4000 });
    }
}
