//! Windows in this process's memory. When it is full it fails, since forgetting an event would admit too many.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
    time::UNIX_EPOCH,
};

use parking_lot::Mutex;
use toolgate_clock::SharedClock;
use toolgate_rpc::Readiness;

use crate::windows::{Event, StoreError, Verdict, Window, Windows};

const MAX_WINDOWS: usize = 250_000;
const MAX_EVENTS: usize = 10_000_000;
/// Idle windows dropped per call: more than the one that a call can add, and few enough to keep every call fast.
const DROPS_PER_CALL: usize = 16;

pub(crate) struct MemoryWindows {
    clock: SharedClock,
    table: Mutex<Table>,
    marks: Mutex<HashMap<String, u64>>,
}

impl MemoryWindows {
    pub(crate) fn new(clock: SharedClock) -> Self {
        Self { clock, table: Mutex::default(), marks: Mutex::default() }
    }
}

#[async_trait::async_trait]
impl Windows for MemoryWindows {
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError> {
        let mut table = self.table.lock();
        let now = self.clock.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        table.take(event, u64::try_from(now.as_micros()).unwrap_or_default())
    }

    async fn refund(&self, event: &Event) -> Result<(), StoreError> {
        let mut table = self.table.lock();
        for window in &event.windows {
            let slots = table.windows.get_mut([&*event.key, &window.name].join("\0").as_str());
            let freed = slots.zip(event.id.as_deref()).and_then(|(slots, id)| slots.remove(id));
            table.events -= usize::from(freed.is_some());
        }
        Ok(())
    }

    async fn raise_mark(&self, key: &str, value: u64) -> Result<u64, StoreError> {
        let mut marks = self.marks.lock();
        if marks.len() >= MAX_WINDOWS && !marks.contains_key(key) {
            return Err(StoreError::Full);
        }
        Ok(*marks.entry(key.into()).and_modify(|mark| *mark = value.max(*mark)).or_insert(value))
    }

    async fn readiness(&self) -> Readiness {
        Ok(())
    }
}

#[derive(Default)]
struct Table {
    windows: HashMap<Arc<str>, Slots>,
    by_idle_time: BTreeSet<(u64, Arc<str>)>,
    events: usize,
}

/// The events in one window.
#[derive(Default)]
struct Slots {
    /// When each was admitted, oldest first.
    times: VecDeque<u64>,
    /// The time and id of those that have an id, in the same order.
    ids: VecDeque<(u64, Arc<str>)>,
    known_ids: HashSet<Arc<str>>,
    idle_at: u64,
}

impl Table {
    fn take(&mut self, event: &Event, now: u64) -> Result<Verdict, StoreError> {
        self.drop_idle(now);
        let mut taken: Vec<_> = event.windows.iter().map(|window| self.take_out(&event.key, window, now)).collect();
        let is_new = |slots: &Slots| event.id.as_ref().is_none_or(|id| !slots.known_ids.contains(id.as_str()));
        let waits = taken.iter().zip(&event.windows).enumerate().filter(|(_, ((_, slots), _))| is_new(slots));
        let longest = waits.filter_map(|(index, ((_, slots), window))| Some((slots.wait(window, now)?, index))).max();
        let events = self.events + taken.iter().map(|(_, slots)| slots.times.len()).sum::<usize>();
        let verdict = match longest {
            Some((wait_us, window)) => Ok(Verdict::Refused { wait_us, window }),
            None if self.windows.len() >= MAX_WINDOWS || events >= MAX_EVENTS => Err(StoreError::Full),
            None => {
                taken.iter_mut().filter(|(_, slots)| is_new(slots)).for_each(|(_, slots)| slots.add(event, now));
                Ok(Verdict::Admitted)
            }
        };
        for ((key, mut slots), window) in taken.into_iter().zip(&event.windows) {
            if let Some(newest) = slots.times.back() {
                slots.idle_at = newest + window.period_us;
                self.events += slots.times.len();
                self.by_idle_time.insert((slots.idle_at, key.clone()));
                self.windows.insert(key, slots);
            }
        }
        verdict
    }

    /// Removes a window from the table, and brings it up to date.
    fn take_out(&mut self, key: &str, window: &Window, now: u64) -> (Arc<str>, Slots) {
        let key = [key, &window.name].join("\0");
        let (key, mut slots) = self.remove(&key).unwrap_or_else(|| (key.into(), Slots::default()));
        slots.update(window, now);
        (key, slots)
    }

    fn drop_idle(&mut self, now: u64) {
        for _ in 0..DROPS_PER_CALL {
            let Some((_, key)) = self.by_idle_time.first().filter(|(idle_at, _)| *idle_at <= now).cloned() else {
                return;
            };
            self.remove(&key);
        }
    }

    fn remove(&mut self, key: &str) -> Option<(Arc<str>, Slots)> {
        let (key, slots) = self.windows.remove_entry(key)?;
        self.by_idle_time.remove(&(slots.idle_at, key.clone()));
        self.events -= slots.times.len();
        Some((key, slots))
    }
}

impl Slots {
    /// Forgets the expired events. Those that a fast clock has dated in the future count from now.
    fn update(&mut self, window: &Window, now: u64) {
        let times = self.times.iter_mut().rev().take_while(|time| **time > now);
        let of_ids = self.ids.iter_mut().rev().map(|(time, _)| time).take_while(|time| **time > now);
        times.chain(of_ids).for_each(|time| *time = now);
        self.times.drain(..self.times.partition_point(|time| time + window.period_us <= now));
        for (_, id) in self.ids.drain(..self.ids.partition_point(|(time, _)| time + window.period_us <= now)) {
            self.known_ids.remove(&id);
        }
        if self.times.len() < self.times.capacity() / 4 {
            self.times.shrink_to(self.times.len() * 2);
        }
    }

    fn add(&mut self, event: &Event, now: u64) {
        self.times.push_back(now);
        if let Some(id) = event.id.as_deref().map(Arc::<str>::from) {
            self.known_ids.insert(id.clone());
            self.ids.push_back((now, id));
        }
    }

    fn remove(&mut self, id: &str) -> Option<u64> {
        self.known_ids.take(id)?;
        let (time, _) = self.ids.remove(self.ids.iter().rposition(|(_, known)| **known == *id)?)?;
        self.times.remove(self.times.iter().rposition(|known| *known == time)?)
    }

    /// How long until there is room, if there is none. Under a lowered limit, more than the oldest event must leave.
    fn wait(&self, window: &Window, now: u64) -> Option<u64> {
        let last_to_leave = self.times.get(self.times.len().checked_sub(window.limit as usize)?)?;
        Some(last_to_leave + window.period_us - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(key: impl ToString, limit: u32) -> Event {
        Event { key: key.to_string(), windows: vec![Window { name: String::new(), limit, period_us: 1000 }], id: None }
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
        assert!(table.windows["busy\0"].times.capacity() < 16);
    }

    #[test]
    fn a_full_table_fails_and_forgets_nothing() {
        let mut table = Table { events: MAX_EVENTS - 1, ..Table::default() };
        assert_eq!(table.take(&event("first", 1), 0).unwrap(), Verdict::Admitted);
        assert!(matches!(table.take(&event("second", 1), 1), Err(StoreError::Full)));
        assert_eq!(table.take(&event("first", 1), 1).unwrap(), Verdict::Refused { wait_us: 999, window: 0 });
        assert_eq!(table.take(&event("second", 1), 1000).unwrap(), Verdict::Admitted);
    }

    #[test]
    fn setting_the_clock_back_admits_no_extra_event_and_costs_one_period_at_most() {
        let mut table = Table::default();
        for now in [50_000, 100] {
            assert_eq!(table.take(&event("key", 2), now).unwrap(), Verdict::Admitted);
        }
        assert_eq!(table.take(&event("key", 2), 600).unwrap(), Verdict::Refused { wait_us: 500, window: 0 });
        assert_eq!(table.take(&event("key", 2), 1100).unwrap(), Verdict::Admitted);
    }
}
