//! The form that narrows the log.

use chrono::{Days, TimeDelta};
use maud::{Markup, html};
use toolgate_proto::{ActionStatus, Named};

use super::{PATH, view::View};
use crate::console::{
    Person, Tone,
    admin::{
        controls::{options, workspace_field},
        names::Kind,
    },
    badge,
    time::End,
    words::status_words,
};

pub fn filters(person: &Person, view: &View) -> Markup {
    html! {
        details.card.search #actions open data-fold-on-a-phone {
            summary { "Filters" @if view.is_filtered() { " " (badge(Tone::Plain, "on")) } }
            (form(person, view))
        }
    }
}

fn form(person: &Person, view: &View) -> Markup {
    let zone = view.zone(person);
    let statuses = ActionStatus::ALL.iter().map(|status| (status.name(), status_words(*status).1));
    let statuses = [("", "Any")].into_iter().chain(statuses);
    let named = |label: &str, name: &str, value: &str, kind: Kind| {
        html! {
            label.field {
                (label) input name=(name) value=(value) list=(kind.list()) autocapitalize="none" autocomplete="off";
            }
        }
    };
    let time = |label: &str, name: &str, end| {
        let value = view.time(person, end).ok().flatten().map(|time| zone.field_value(time));
        html! { label.field.time { (label) input type="datetime-local" name=(name) value=[value]; } }
    };
    html! {
        form role="search" aria-label="Filters" action={ (PATH) "#actions" } {
            (workspace_field(person))
            input type="hidden" name="period" value=(view.period);
            div.fields {
                (named("User", "user", &view.user, Kind::User))
                (named("Tool", "tool", &view.tool, Kind::Tool))
                label.field {
                    "Target" input name="target" value=(view.target) placeholder="/path" autocapitalize="none";
                }
                (named("Approved by", "approver", &view.approver, Kind::User))
                label.field {
                    "Outcome" select name="status" { (options(statuses, &view.status)) }
                }
                @if !view.session.is_empty() { label.field { "Chat" input name="session" value=(view.session); } }
            }
            div.fields {
                (time("From", "since", End::Since))
                (time("To", "until", End::Until))
                label.field {
                    "Time zone" select name="zone" { @for name in zone.choices() { option { (name) } } }
                }
                label.check { input type="checkbox" name="changes" checked[!view.changes.is_empty()]; "Changes only" }
                div.row {
                    button.primary { "Filter" }
                    @if view.is_filtered() { a.button.quiet href=(view.unfiltered().link(person, PATH)) { "Clear" } }
                }
            }
            (shortcuts(person, view))
        }
    }
}

/// Each link names its zone, so that it means the same to whomever it is sent.
fn shortcuts(person: &Person, view: &View) -> Markup {
    let (zone, open) = (view.zone(person), String::new);
    let day = |back| (zone.now().date_naive() - Days::new(back)).to_string();
    let ranges = [
        ("Last hour", (zone.now() - TimeDelta::hours(1)).format("%Y-%m-%dT%H:%M:00%:z").to_string(), open()),
        ("Today", day(0), open()),
        ("Yesterday", day(1), day(1)),
        ("Last 7 days", day(6), open()),
    ];
    html! {
        nav.shortcuts aria-label="Time ranges" {
            @for (name, since, until) in ranges {
                @let is_chosen = view.since == since && view.until == until;
                @let range = (since, until, zone.name().into());
                @let link = view.changed(person, |it| (it.since, it.until, it.zone) = range);
                a href={ (link) "#actions" } aria-current=[is_chosen.then_some("true")] { (name) }
            }
        }
    }
}
