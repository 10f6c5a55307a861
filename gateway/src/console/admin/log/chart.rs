//! Calls by outcome as stacked bars in SVG, with the same figures as a table for those who cannot use the picture.
//! Each bar, and each row of the table, is a link to its stretch of the log.

use maud::{Markup, html};
use toolgate_proto::{ActionStatus, CountedStep, Period, Timestamp};

use super::view::View;
use crate::console::{Person, words::figure};

/// From the bottom of a bar up: each outcome's class in the stylesheet, and its name.
const OUTCOMES: [(&str, &str); 5] = [
    ("ran", "Ran"),
    ("waiting", "Previewed or waiting"),
    ("dropped", "Skipped or expired"),
    ("refused", "Refused"),
    ("failed", "Failed or unknown"),
];
/// Heights are in pixels. Widths are percentages, so that the bars stretch with the page and the text does not.
const TOP: f64 = 20.0;
const BASE: f64 = 84.0;
/// A rare failure stays visible beside thousands of successes.
const MIN_HEIGHT: f64 = 2.0;
const START: &str = "%-d %b %H:%M";

fn outcome(status: ActionStatus) -> &'static str {
    use ActionStatus::*;
    match status {
        AutoRun | Confirmed | Approved => "ran",
        Previewed | Pending | Running => "waiting",
        Skipped | Expired => "dropped",
        Refused => "refused",
        Errored | Unknown | Unspecified => "failed",
    }
}

fn calls<'a>(steps: impl IntoIterator<Item = &'a CountedStep>, class: &str) -> u64 {
    let counts = steps.into_iter().flat_map(|step| &step.counts);
    counts.filter(|count| outcome(count.status()) == class).map(|count| count.calls).sum()
}

fn total(step: &CountedStep) -> u64 {
    step.counts.iter().map(|count| count.calls).sum()
}

pub struct Chart<'a> {
    pub steps: &'a [CountedStep],
    pub period: Period,
    pub person: &'a Person,
    pub view: &'a View,
}

impl Chart<'_> {
    pub fn show(&self) -> Markup {
        let steps = self.steps;
        let (all, ceiling) = (steps.iter().map(total).sum(), ceiling(steps.iter().map(total).max().unwrap_or(0)));
        let (width, label_every) = (100.0 / steps.len() as f64, if self.period == Period::Week { 8 } else { 6 });
        let description = format!("Bar chart of calls by outcome, {} in all. A table follows.", figure(all));
        let tick = if matches!(self.period, Period::Week | Period::Month) { "%-d %b" } else { "%H:%M" };
        html! {
            ul.legend {
                @for (class, name) in OUTCOMES { li.(class) { (name) " " strong { (figure(calls(steps, class))) } } }
            }
            svg.chart role="group" width="100%" height=(BASE + 22.0) aria-label=(description) {
                @for (y, value) in [(TOP, ceiling), (f64::midpoint(TOP, BASE), ceiling / 2), (BASE, 0)] {
                    line x1="0" x2="100%" y1=(y) y2=(y) {}
                    @if value > 0 { text x="0" y=(y - 5.0) aria-hidden="true" { (figure(value)) } }
                }
                svg x="6%" width="94%" {
                    @for (index, step) in steps.iter().enumerate() {
                        @let left = index as f64 * width;
                        (bar(step, left, width, ceiling))
                        @if total(step) > 0 { (self.bar_link(step, left, width)) }
                        @if index % label_every == 0 {
                            @let middle = percent(left + width / 2.0);
                            text x=(middle) y=(BASE + 17.0) text-anchor="middle" aria-hidden="true" {
                                (self.start(step, tick))
                            }
                        }
                    }
                }
            }
            @if all > 0 { details { summary.hint { "Show as a table" } (self.table()) } }
        }
    }

    fn bar_link(&self, step: &CountedStep, left: f64, width: f64) -> Markup {
        let parts = OUTCOMES.into_iter().map(|(class, name)| (name, calls([step], class))).filter(|it| it.1 > 0);
        let parts: Vec<_> = parts.map(|(name, calls)| format!("{name}: {}", figure(calls))).collect();
        let words = format!("From {}. {}", self.start(step, START), parts.join(", "));
        html! {
            a href=(self.link(step)) aria-label=(words) {
                rect x=(percent(left)) width=(percent(width)) y="0" height=(BASE) rx="3" { title { (words) } }
            }
        }
    }

    fn table(&self) -> Markup {
        html! {
            div.table { table {
                thead { tr { th { "From" } @for (_, name) in OUTCOMES { th.end { (name) } } } }
                tbody {
                    @for step in self.steps.iter().rev().filter(|step| total(step) > 0) {
                        tr {
                            th.nowrap scope="row" { a href=(self.link(step)) { (self.start(step, START)) } }
                            @for (class, _) in OUTCOMES { td.end { (figure(calls([step], class))) } }
                        }
                    }
                }
            } }
        }
    }

    fn link(&self, step: &CountedStep) -> String {
        let seconds = |step: Option<&CountedStep>| step.and_then(|it| it.start_time).unwrap_or_default().seconds;
        let (start, length) = (seconds(Some(step)), seconds(self.steps.get(1)) - seconds(self.steps.first()));
        let [since, until] = [start, start + length].map(|seconds| Timestamp { seconds, nanos: 0 }.to_string());
        format!("{}#actions", self.view.changed(self.person, |it| (it.since, it.until) = (since, until)))
    }

    fn start(&self, step: &CountedStep, format: &str) -> String {
        self.view.zone(self.person).at(step.start_time.unwrap_or_default()).format(format).to_string()
    }
}

fn bar(step: &CountedStep, left: f64, width: f64, ceiling: u64) -> Markup {
    let parts = OUTCOMES.into_iter().map(|(class, _)| (class, calls([step], class)));
    let stacked = parts.filter(|&(_, calls)| calls > 0).scan(BASE, |top, (class, calls)| {
        let height = (calls as f64 / ceiling as f64 * (BASE - TOP)).max(MIN_HEIGHT);
        *top -= height;
        Some(html! {
            rect.(class) x=(percent(left + width * 0.12)) width=(percent(width * 0.76))
                y=(format!("{top:.1}")) height=(format!("{height:.1}")) {}
        })
    });
    html! { @for part in stacked { (part) } }
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

/// The least round number at or above `most` whose half is whole.
fn ceiling(most: u64) -> u64 {
    let unit = 10_u64.pow(most.max(1).ilog10());
    most.max(1).next_multiple_of(if most > 2 * unit || unit == 1 { unit.saturating_mul(2) } else { unit })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_holds_the_tallest_bar() {
        assert_eq!([0, 1, 3, 9, 10, 11, 21, 999, 34_483].map(ceiling), [2, 2, 4, 10, 10, 20, 40, 1000, 40_000]);
    }
}
