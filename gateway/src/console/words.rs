//! Times, numbers, statuses and services' messages, as a person reads them.

use std::time::SystemTime;

use maud::{Markup, html};
use toolgate_proto::{ActionStatus, Named, Timestamp};

use super::{Tone, badge, visible};

/// A service's message, which has no capital and no full stop, and puts code between backticks.
pub fn sentence(message: &str) -> Markup {
    let (mut rest, mut pieces) = (message.trim_end_matches('.'), Vec::new());
    while let Some((words, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        pieces.push(html! { @if !words.is_empty() { (visible(words)) } code { (visible(code)) } });
        rest = after;
    }
    html! { span.sentence { @for piece in pieces { (piece) } (visible(rest)) "." } }
}

/// "in 5 minutes" or "2 days ago", with the exact time as its tooltip. A page cannot know its reader's time zone.
pub fn relative(time: Option<Timestamp>) -> Markup {
    let Some((stamp, Ok(time))) = time.map(|stamp| (Timestamp { nanos: 0, ..stamp }, stamp.try_into())) else {
        return html! { span.muted { "never" } };
    };
    html! { time datetime=(stamp) title=(stamp) { (distance(time, SystemTime::now())) } }
}

fn distance(time: SystemTime, now: SystemTime) -> String {
    let seconds = time.duration_since(now).unwrap_or_else(|past| past.duration()).as_secs();
    let (count, unit) = match seconds {
        ..60 if time <= now => return "just now".into(),
        ..60 => (seconds, "second"),
        60..7_200 => (seconds / 60, "minute"),
        7_200..172_800 => (seconds / 3_600, "hour"),
        172_800.. => (seconds / 86_400, "day"),
    };
    let span = format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    if time > now { format!("in {span}") } else { format!("{span} ago") }
}

/// The day as `2030-01-31` and the time of day as `23:59:59`, in UTC.
pub fn day_and_time(time: Option<Timestamp>) -> (String, String) {
    let text = Timestamp { nanos: 0, ..time.unwrap_or_default() }.to_string();
    let (day, time) = text.trim_end_matches('Z').split_once('T').unwrap_or_default();
    (day.into(), time.into())
}

pub fn exact(time: Option<Timestamp>) -> Markup {
    let (day, time_of_day) = day_and_time(time);
    html! { time datetime=(time.unwrap_or_default()) { span.muted { (day) } " " (time_of_day) } }
}

/// With a comma between thousands.
pub fn figure(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", figure(number / 1000), number % 1000),
    }
}

pub fn status(status: ActionStatus) -> Markup {
    use ActionStatus::*;
    let tone = match status {
        AutoRun | Confirmed | Approved => Tone::Good,
        Pending | Running | Unknown => Tone::Warn,
        Refused | Errored => Tone::Bad,
        Previewed | Skipped | Expired | Unspecified => Tone::Plain,
    };
    badge(tone, status.name())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn paired_backticks_become_code() {
        let shown = sentence("run `a <b>` or ` c").into_string().replace("<bdi>", "").replace("</bdi>", "");
        assert_eq!(shown, r#"<span class="sentence">run <code>a &lt;b&gt;</code> or ` c.</span>"#);
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 1_002_030].map(figure), ["0", "999", "1,000", "1,002,030"]);
    }

    #[test]
    fn the_time_left_is_never_overstated() {
        let now = SystemTime::UNIX_EPOCH;
        for (seconds, words) in
            [(1, "in 1 second"), (119, "in 1 minute"), (3_599, "in 59 minutes"), (9_000, "in 2 hours")]
        {
            assert_eq!(distance(now + Duration::from_secs(seconds), now), words);
        }
        assert_eq!(distance(now, now + Duration::from_secs(3 * 86_400)), "3 days ago");
    }
}
