//! Times as a person reads and types them, in their own time zone or one that they choose.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use http::HeaderMap;
use maud::{Markup, html};
use toolgate_proto::Timestamp;

use crate::credentials::Cookie;

/// The script sets it to the browser's zone.
const ZONE_COOKIE: &str = "toolgate_zone";
/// As `datetime-local` fields have it.
const FIELD: &str = "%Y-%m-%dT%H:%M";
const AREAS: [&str; 9] =
    ["Africa/", "America/", "Antarctica/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/"];

#[derive(Clone, Copy, PartialEq)]
pub struct Zone(Tz);

/// Which end of a range a time is. It decides a time that a zone has twice, and a day with no time.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Since,
    Until,
}

impl Zone {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok().map(Self)
    }

    pub fn of_browser(headers: &HeaderMap) -> Self {
        Cookie::set_by_script(ZONE_COOKIE).read(headers).and_then(Self::named).unwrap_or(Self(Tz::UTC))
    }

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// This one, UTC, and the zones that are named after a place.
    pub fn choices(self) -> impl Iterator<Item = &'static str> {
        let places = TZ_VARIANTS.iter().map(|zone| zone.name());
        let places = places.filter(|name| AREAS.iter().any(|area| name.starts_with(area)));
        [self.name()].into_iter().chain(["UTC"].into_iter().chain(places).filter(move |name| *name != self.name()))
    }

    pub fn at(self, time: Timestamp) -> DateTime<Tz> {
        DateTime::from_timestamp(time.seconds, 0).unwrap_or_default().with_timezone(&self.0)
    }

    pub fn now(self) -> DateTime<Tz> {
        self.at(SystemTime::now().into())
    }

    /// To the nearest hour.
    pub fn hours_east(self) -> i32 {
        (self.now().offset().fix().local_minus_utc() + 1800).div_euclid(3600)
    }

    /// Reads a day, a day with a time, or an RFC 3339 time with its own offset. A range includes its last day.
    pub fn parse(self, text: &str, end: End) -> Option<Timestamp> {
        let stamp = |seconds| Timestamp { seconds, nanos: 0 };
        if let Ok(time) = DateTime::parse_from_rfc3339(text) {
            return Some(stamp(time.timestamp()));
        }
        let local = NaiveDateTime::parse_from_str(text, FIELD).ok().or_else(|| text.parse().ok()).or_else(|| {
            let day: NaiveDate = text.parse().ok()?;
            Some(if end == End::Until { day.succ_opt()? } else { day }.and_time(NaiveTime::MIN))
        })?;
        // A time that the clocks skipped stands for the moment at which they changed, which is at most a day on.
        (0..=24 * 60).find_map(|minutes| {
            let times = self.0.from_local_datetime(&local.checked_add_signed(TimeDelta::minutes(minutes))?);
            let time = if end == End::Since { times.earliest() } else { times.latest() };
            Some(stamp(time?.timestamp()))
        })
    }

    pub fn field_value(self, time: Timestamp) -> String {
        self.at(time).format(FIELD).to_string()
    }

    pub fn exact(self, time: Option<Timestamp>) -> Markup {
        let (stamp, local) = (time.unwrap_or_default(), self.at(time.unwrap_or_default()));
        html! { time datetime=(stamp) { span.muted { (local.format("%-d %b %Y")) } " " (local.format("%H:%M:%S")) } }
    }

    /// "in 5 minutes" or "2 days ago", with the exact time as its tooltip.
    pub fn relative(self, time: Option<Timestamp>) -> Markup {
        let Some((stamp, Ok(time))) = time.map(|stamp| (Timestamp { nanos: 0, ..stamp }, stamp.try_into())) else {
            return html! { span.muted { "never" } };
        };
        let exact = self.at(stamp).format("%-d %b %Y %H:%M:%S %Z");
        html! { time datetime=(stamp) title=(exact) { (distance(time, SystemTime::now())) } }
    }
}

/// How long it is until `time`, or `None` once it has passed.
pub fn time_until(time: Option<Timestamp>) -> Option<Duration> {
    SystemTime::try_from(time?).ok()?.duration_since(SystemTime::now()).ok()
}

fn distance(time: SystemTime, now: SystemTime) -> String {
    let seconds = time.duration_since(now).unwrap_or_else(|past| past.duration()).as_secs();
    let (count, unit) = match seconds {
        ..60 if time <= now => return "just now".into(),
        ..60 => (seconds, "second"),
        60..7_200 => (seconds / 60, "minute"),
        // The added minute keeps a new card of 12 hours from saying 11.
        7_200..172_800 => ((seconds + 60) / 3_600, "hour"),
        172_800.. => ((seconds + 60) / 86_400, "day"),
    };
    let span = format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    if time > now { format!("in {span}") } else { format!("{span} ago") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_is_rounded_down() {
        let now = SystemTime::UNIX_EPOCH;
        for (seconds, words) in
            [(1, "in 1 second"), (119, "in 1 minute"), (3_599, "in 59 minutes"), (9_000, "in 2 hours")]
        {
            assert_eq!(distance(now + Duration::from_secs(seconds), now), words);
        }
        assert_eq!(distance(now, now + Duration::from_secs(3 * 86_400)), "3 days ago");
    }

    #[test]
    fn a_typed_time_is_read_in_its_zone_also_when_the_clocks_change() {
        let berlin = Zone::named("Europe/Berlin").unwrap();
        for (text, since, until) in [
            ("2026-01-10T14:00", "2026-01-10T13:00:00Z", "2026-01-10T13:00:00Z"),
            ("2026-07-10T14:00:30", "2026-07-10T12:00:30Z", "2026-07-10T12:00:30Z"),
            ("2026-07-10T14:00:00Z", "2026-07-10T14:00:00Z", "2026-07-10T14:00:00Z"),
            ("2026-03-29", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            ("2026-03-29T02:30", "2026-03-29T01:00:00Z", "2026-03-29T01:00:00Z"),
            ("2026-10-25T02:30", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"),
        ] {
            let read = [End::Since, End::Until].map(|end| berlin.parse(text, end).unwrap().to_string());
            assert_eq!(read, [since, until], "{text}");
        }
        assert!(["May", "2026-02-30", "2026-01-10T25:00"].iter().all(|text| berlin.parse(text, End::Since).is_none()));
    }

    #[test]
    fn a_range_that_is_shown_in_its_fields_and_sent_again_holds_the_same_minute() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..5000 {
            let zone = Zone(*random.choice(&TZ_VARIANTS).unwrap());
            let time = Timestamp { seconds: random.i64(26_000_000..32_000_000) * 60, nanos: 0 };
            let [since, until] = [End::Since, End::Until].map(|end| zone.parse(&zone.field_value(time), end).unwrap());
            assert!([since, until].contains(&time) && since.seconds <= until.seconds, "{time} in {}", zone.name());
        }
    }
}
