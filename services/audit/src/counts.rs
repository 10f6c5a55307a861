//! Calls counted by time and status. An append only writes one number, a [`Mark`], beside each event; the marks are
//! added up later, so a chart sums a few thousand rows at most however many calls it shows.

use std::collections::BTreeMap;

use toolgate_proto::{CountedStep, Period, StatusCount, Timestamp};

/// Each bucket length, and how long its buckets are kept, both in minutes. A period reads buckets of one length.
pub const GRAINS: [(i64, i64); 2] = [(FINE, 2 * HOUR), (HOUR, 31 * DAY)];
const FINE: i64 = 2;
const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

const STATUS_BITS: u32 = 4;
const CALL_BITS: u32 = 22;
/// In a statement on `events`, the status in a packed [`Mark`].
pub const STATUS_OF_MARK: &str = "((mark >> 26) & 15)";
const _: () = assert!(CALL_BITS + STATUS_BITS == 26);

pub fn minute_of(unix_ms: i64) -> i64 {
    unix_ms / 60_000
}

/// What one event does to the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// When its action began.
    pub minute: i64,
    pub status: i64,
    /// The status that loses a call, or 0.
    pub was: i64,
    pub calls: u32,
}

impl Mark {
    /// Packed into one column, which is cheaper to append than four and which SQL can group by.
    /// An id's minute takes 33 bits.
    pub fn pack(self) -> i64 {
        let calls = i64::from(self.calls.min((1 << CALL_BITS) - 1));
        (((self.minute << STATUS_BITS | self.status) << STATUS_BITS | self.was) << CALL_BITS) | calls
    }

    pub fn unpack(mut packed: i64) -> Self {
        let mut take = |bits: u32| {
            let field = packed & ((1 << bits) - 1);
            packed >>= bits;
            field
        };
        let (calls, was, status) = (take(CALL_BITS) as u32, take(STATUS_BITS), take(STATUS_BITS));
        Self { minute: packed, status, was, calls }
    }
}

/// Calls, by the first minute of a stretch of time and by status.
pub type Sums = BTreeMap<(i64, i64), i64>;

/// What marks, each with the number of events that bear it, add to sums of `length` minutes.
pub fn add_up(marks: &[(Mark, i64)], length: i64) -> Sums {
    let mut sums = Sums::new();
    for &(Mark { minute, status, was, calls }, events) in marks {
        let start = minute - minute % length;
        *sums.entry((start, status)).or_default() += i64::from(calls) * events;
        if was != 0 {
            *sums.entry((start, was)).or_default() -= events;
        }
    }
    sums.retain(|_, calls| *calls != 0);
    sums
}

/// A period, in minutes.
pub struct Span {
    pub start: i64,
    pub end: i64,
    pub grain: i64,
    pub step: i64,
}

impl Span {
    pub fn new(period: Period, now_ms: i64, utc_offset_hours: i32) -> Self {
        let (steps, step, grain) = match period {
            Period::Hour => (30, FINE, FINE),
            Period::Day | Period::Unspecified => (24, HOUR, HOUR),
            Period::Week => (28, 6 * HOUR, HOUR),
            Period::Month => (30, DAY, HOUR),
        };
        let (now, offset) = (minute_of(now_ms), i64::from(utc_offset_hours) * HOUR);
        let end = now - (now + offset).rem_euclid(step) + step;
        Self { start: end - steps * step, end, grain, step }
    }

    /// `sums` are a minute, a status and its calls. Those outside the span are left out.
    pub fn steps(&self, sums: impl Iterator<Item = (i64, i64, i64)>) -> Vec<CountedStep> {
        let mut totals = Sums::new();
        for (minute, status, calls) in sums {
            *totals.entry((minute - (minute - self.start).rem_euclid(self.step), status)).or_default() += calls;
        }
        let step_at = |start: i64| {
            let counted = totals.range((start, 0)..(start + 1, 0)).filter(|&(_, &calls)| calls > 0);
            let counts = counted
                .map(|(&(_, status), &calls)| StatusCount { status: status as i32, calls: calls.unsigned_abs() });
            CountedStep { start_time: Some(Timestamp { seconds: start * 60, nanos: 0 }), counts: counts.collect() }
        };
        (self.start..self.end).step_by(self.step as usize).map(step_at).collect()
    }
}

#[cfg(test)]
mod tests {
    use toolgate_proto::{ActionStatus, Named};

    use super::*;

    #[test]
    fn a_mark_holds_every_status_and_the_last_minute_of_an_id() {
        for &status in ActionStatus::ALL {
            let status = status as i64;
            let mark = Mark { minute: minute_of((1 << 48) - 1), status, was: status, calls: 4_000_000 };
            assert_eq!(Mark::unpack(mark.pack()), mark);
        }
    }
}
