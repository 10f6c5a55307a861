//! Calls by outcome as stacked bars in SVG, with the same figures as a table for those who cannot use the picture.

use maud::{Markup, html};
use toolgate_proto::{ActionStatus, CountedStep, Period};

use crate::console::words::{day_and_time, figure};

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

pub fn chart(steps: &[CountedStep], period: Period) -> Markup {
    let (all, ceiling) = (steps.iter().map(total).sum(), ceiling(steps.iter().map(total).max().unwrap_or(0)));
    let (width, label_every) = (100.0 / steps.len() as f64, if period == Period::Week { 8 } else { 6 });
    html! {
        ul.legend {
            @for (class, name) in OUTCOMES { li.(class) { (name) " " strong { (figure(calls(steps, class))) } } }
        }
        svg.chart role="img" width="100%" height=(BASE + 22.0)
            aria-label={ "Bar chart of calls by outcome, " (figure(all)) " in all. The table after it has the figures." } {
            @for (y, value) in [(TOP, ceiling), (f64::midpoint(TOP, BASE), ceiling / 2), (BASE, 0)] {
                line x1="0" x2="100%" y1=(y) y2=(y) {}
                @if value > 0 { text x="0" y=(y - 5.0) { (figure(value)) } }
            }
            svg x="9%" width="91%" {
                @for (index, step) in steps.iter().enumerate() {
                    @let left = index as f64 * width;
                    (bar(step, left, width, ceiling))
                    @if index % label_every == 0 {
                        text x=(percent(left + width / 2.0)) y=(BASE + 17.0) text-anchor="middle" { (tick(step, period)) }
                    }
                }
            }
        }
        details {
            summary.hint { "Show as a table" }
            div.table { table {
                thead { tr { th { "From (UTC)" } @for (_, name) in OUTCOMES { th.end { (name) } } } }
                tbody {
                    @for step in steps.iter().rev().filter(|step| total(step) > 0) {
                        tr {
                            th.nowrap scope="row" { (start(step)) }
                            @for (class, _) in OUTCOMES { td.end { (figure(calls([step], class))) } }
                        }
                    }
                }
            } }
        }
    }
}

fn bar(step: &CountedStep, left: f64, width: f64, ceiling: u64) -> Markup {
    let parts = OUTCOMES.into_iter().map(|(class, name)| (class, name, calls([step], class)));
    let stacked = parts.filter(|&(.., calls)| calls > 0).scan(BASE, |top, (class, name, calls)| {
        let height = (calls as f64 / ceiling as f64 * (BASE - TOP)).max(MIN_HEIGHT);
        *top -= height;
        Some(html! {
            rect.(class) x=(percent(left + width * 0.12)) width=(percent(width * 0.76))
                y=(format!("{top:.1}")) height=(format!("{height:.1}")) {
                title { (name) ": " (figure(calls)) ", from " (start(step)) " UTC" }
            }
        })
    });
    html! { @for part in stacked { (part) } }
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

fn start(step: &CountedStep) -> String {
    let (day, time) = day_and_time(step.start_time);
    format!("{day} {}", time.strip_suffix(":00").unwrap_or(&time))
}

fn tick(step: &CountedStep, period: Period) -> String {
    let part = if matches!(period, Period::Week | Period::Month) { 5..10 } else { 11..16 };
    start(step).get(part).unwrap_or_default().into()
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
