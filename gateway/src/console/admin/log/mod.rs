//! The audit log: a chart of the workspace's calls, its actions with filters, and its downloads.

mod action;
mod chart;
mod filters;
mod view;
mod wording;

use std::collections::HashMap;

use axum::{
    body::{Body, Bytes},
    extract::{Query, State},
    response::IntoResponse,
};
use futures::{StreamExt, TryStreamExt, stream};
use http::{StatusCode, header};
use maud::{Markup, html};
use tonic::{Code, Status};
use toolgate_proto::{self as pb, Action, Named, Period, Source};

use self::{
    chart::Chart,
    view::{Search, View},
    wording::MINT,
};
use super::names::Kind;
use crate::console::{
    Access, Auditor, Console, Error, Page, Person, Route, Tone, connections, empty,
    inbox::failed_notifications,
    notice,
    parts::newest_and_older,
    visible,
    words::{figure, sentence},
};

pub const PATH: &str = "/console/audit";
const EXPORT: &str = "/console/audit/export";
const CSV: &str = "/console/audit/csv";
const PAGE_SIZE: u32 = 50;
const PERIODS: [(Period, &str); 4] =
    [(Period::Hour, "1 hour"), (Period::Day, "24 hours"), (Period::Week, "7 days"), (Period::Month, "30 days")];
/// Without it, Excel does not read a file as UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::Auditor, list),
        Route::get(EXPORT, Access::Auditor, export),
        Route::get(CSV, Access::Auditor, csv),
        Route::get("/console/audit/{id}", Access::Auditor, action::show),
    ]
}

async fn list(
    State(console): State<Console>,
    Auditor(person): Auditor,
    Query(view): Query<View>,
) -> Result<(StatusCode, Page), Error> {
    let (chart, users, tools, failures, actions) = tokio::join!(
        chart(&console, &person, &view),
        Kind::User.suggestions(&console, &person),
        Kind::Tool.suggestions(&console, &person),
        failed_notifications(&console, &person),
        actions(&console, &person, &view),
    );
    // A filter that cannot be used is shown beside the others, where it can be mended.
    let (status, actions) = match actions {
        Err(it) if it.code() == Code::InvalidArgument => {
            (StatusCode::BAD_REQUEST, notice(Tone::Bad, sentence(it.message())))
        }
        actions => (StatusCode::OK, actions?),
    };
    let body = html! {
        div.spread data-in-own-zone[view.zone.is_empty()] {
            h1 { "Audit log" }
            a.button.small href=(person.link(EXPORT)) { "Export with proof" }
        }
        p.lead { "Every call, refusal and administrator's change in this workspace." }
        (failures)
        (chart?)
        h2.for-readers { "Actions" }
        (filters::filters(&person, &view))
        (users?) (tools?)
        (actions)
    };
    Ok((status, Page::new(&person, "Audit log", body)))
}

async fn chart(console: &Console, person: &Person, view: &View) -> Result<Markup, Status> {
    let (period, zone) = (view.period()?, view.zone(person));
    let request = pb::CountLogRequest { period: period.into(), utc_offset_hours: zone.hours_east() };
    let steps = console.gating.count_log(person.bearer.request(request)).await?.into_inner().steps;
    Ok(html! {
        section.card {
            div.spread {
                h2 { "All calls, by outcome" }
                nav.options aria-label="Period of the chart" {
                    @for (other, words) in PERIODS {
                        a href=(view.changed(person, |it| it.period = other.name().into()))
                            aria-current=[(other == period).then_some("true")] { (words) }
                    }
                }
            }
            (Chart { steps: &steps, period, person, view }.show())
        }
    })
}

async fn actions(console: &Console, person: &Person, view: &View) -> Result<Markup, Status> {
    let search = view.search(console, person).await?;
    let page_token = view.before.clone();
    let request = pb::ListActionsRequest { page_size: PAGE_SIZE, page_token, count: true, ..search.request.clone() };
    let listed = console.gating.list_log(person.bearer.request(pb::ListLogRequest { search: Some(request) })).await?;
    let pb::ListLogResponse { actions, next_page_token, count, titles } = listed.into_inner();
    let page = |before: &str| format!("{}#actions", view.changed(person, |it| it.before = before.into()));
    // A download is read in the zone of the page that offered it.
    let zone = view.zone(person).name();
    let download = View { zone: zone.into(), before: String::new(), ..view.clone() }.link(person, CSV);
    // The chat panel gets a token for every message, and a row for each would crowd out the calls.
    let is_routine = |it: &&Action| it.source() == Source::Admin && it.tool == MINT && search.request.tool != MINT;
    let (routine, shown): (Vec<_>, Vec<_>) = actions.iter().partition(is_routine);
    Ok(html! {
        @if actions.is_empty() {
            (nothing_found(person, view, &search))
        } @else {
            div.spread {
                p {
                    @if let Some(count) = count { strong { (how_many(count)) } } span.muted {
                        " Times are in " (zone) "."
                    }
                }
                a.button.small href=(download) { "Download as CSV" }
            }
            div.table { table.stacks.log {
                thead { tr { th { "What" } th { "Who" } th { "Outcome" } th.end { "When" } } }
                tbody { @for action in shown { (row(person, view, action, &titles)) } }
            } }
            @if !routine.is_empty() {
                p.hint {
                    "This page leaves out the tokens that were made for the assistant: " (routine.len()) ". "
                    a href={ (view.changed(person, |it| it.tool = MINT.into())) "#actions" } { "List those." }
                }
            }
        }
        (newest_and_older(
            (!view.before.is_empty()).then(|| page("")),
            (!next_page_token.is_empty()).then(|| page(&next_page_token)),
        ))
    })
}

fn how_many(pb::MatchCount { actions, more }: pb::MatchCount) -> String {
    format!(
        "{}{} action{}.",
        if more { "More than " } else { "" },
        figure(actions),
        if actions == 1 { "" } else { "s" }
    )
}

fn nothing_found(person: &Person, view: &View, search: &Search) -> Markup {
    if !view.is_filtered() {
        let connect =
            html! { a href=(person.link(connections::PATH)) { "Connect a client" } ", and its calls appear here." };
        return empty("Nothing has been recorded yet.", connect);
    }
    let next_steps = html! {
        (search.user.did_you_mean(|name| view.changed(person, |it| it.user = name.into())))
        (search.tool.did_you_mean(|name| view.changed(person, |it| it.tool = name.into())))
        (search.approver.did_you_mean(|name| view.changed(person, |it| it.approver = name.into())))
        @if !view.target.is_empty() { "Only changes have a target, and it is the path below the app's address. " }
        "Widen the search, or " a href=(view.unfiltered().link(person, PATH)) { "clear the filters" } "."
    };
    empty("No action matches.", next_steps)
}

fn row(person: &Person, view: &View, action: &Action, titles: &HashMap<String, String>) -> Markup {
    html! {
        tr {
            td {
                a.covers href=(view.link(person, &format!("{PATH}/{}", action.id))) { (wording::what(action, titles)) }
                div.hint.clamped { (wording::object(action)) }
            }
            td { (visible(&action.user)) " " div.hint.clamped { (wording::through(action)) } }
            td { (wording::outcome(action)) " " div.hint { (wording::explanation(action)) } }
            td.end { (view.zone(person).exact(action.time)) }
        }
    }
}

async fn export(State(console): State<Console>, Auditor(person): Auditor) -> Result<impl IntoResponse, Error> {
    download(&console, &person, None).await
}

async fn csv(
    State(console): State<Console>,
    Auditor(person): Auditor,
    Query(view): Query<View>,
) -> Result<impl IntoResponse, Error> {
    download(&console, &person, Some(view.search(&console, &person).await?.request)).await
}

/// A failure part-way breaks the connection, so that no browser keeps half a file as a whole one.
async fn download(
    console: &Console,
    person: &Person,
    search: Option<pb::ListActionsRequest>,
) -> Result<impl IntoResponse + use<>, Error> {
    let (media_type, extension, start) = match search {
        Some(_) => ("text/csv; charset=utf-8", "csv", BYTE_ORDER_MARK),
        None => ("application/jsonl", "jsonl", ""),
    };
    let parts = console.gating.download_log(person.bearer.request(pb::DownloadLogRequest { search })).await?;
    let parts = stream::iter([Ok(Bytes::from(start))]).chain(parts.into_inner().map_ok(|part| part.text.into()));
    let name = format!("attachment; filename=\"{}-audit.{extension}\"", person.caller.workspace);
    Ok(([(header::CONTENT_TYPE, media_type.into()), (header::CONTENT_DISPOSITION, name)], Body::from_stream(parts)))
}
