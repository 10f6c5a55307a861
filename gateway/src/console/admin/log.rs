//! The audit log: a chart of the workspace's calls, and its actions, newest first, with filters; and its export.

use axum::{
    body::Body,
    extract::{Query, State},
    response::IntoResponse,
};
use futures::TryStreamExt;
use http::{StatusCode, header};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, Action, ActionStatus, Named, Period};

use super::{
    chart::chart,
    controls::{newest_and_older, options, workspace_field},
};
use crate::console::{
    Access, Auditor, Console, Error, Page, Person, Route,
    approvals::failed_notifications,
    visible,
    words::{exact, figure, status},
};

pub const PATH: &str = "/console/audit";
const EXPORT: &str = "/console/audit/export";
const PAGE_SIZE: u32 = 50;
const PERIODS: [(Period, &str); 4] =
    [(Period::Hour, "1 hour"), (Period::Day, "24 hours"), (Period::Week, "7 days"), (Period::Month, "30 days")];

pub fn routes() -> Vec<Route> {
    vec![Route::get(PATH, Access::Auditor, list), Route::get(EXPORT, Access::Auditor, export)]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    user: String,
    tool: String,
    status: String,
    session: String,
    target: String,
    approver: String,
    /// Days in UTC. Both are included.
    since: String,
    until: String,
    /// The period of the chart.
    period: String,
    /// The last action of the page before.
    before: String,
}

impl View {
    fn filters(&self) -> [(&str, &str); 8] {
        let Self { user, tool, status, session, target, approver, since, until, .. } = self;
        [
            ("user", user),
            ("tool", tool),
            ("status", status),
            ("session", session),
            ("target", target),
            ("approver", approver),
            ("since", since),
            ("until", until),
        ]
    }

    fn link(&self, person: &Person, period: &str, before: &str) -> String {
        person.link_with(PATH, &[&self.filters()[..], &[("period", period), ("before", before)]].concat())
    }

    fn is_filtered(&self) -> bool {
        self.filters().iter().any(|(_, value)| !value.is_empty())
    }

    fn search(&self) -> Result<pb::ListActionsRequest, Error> {
        let time = |name: &str, day: &str, time: &str| {
            let parsed = (!day.is_empty()).then(|| format!("{day}T{time}Z").parse()).transpose();
            parsed
                .map_err(|_| Error::new(StatusCode::BAD_REQUEST, format!("`{name}` must be a day, such as 2030-01-31")))
        };
        Ok(pb::ListActionsRequest {
            user: self.user.trim().into(),
            tool: self.tool.trim().into(),
            status: chosen("status", &self.status, ActionStatus::Unspecified)?.into(),
            session_id: self.session.clone(),
            target: self.target.trim().into(),
            approved_by: self.approver.trim().into(),
            since: time("since", &self.since, "00:00:00")?,
            until: time("until", &self.until, "23:59:59.999999")?,
            page_size: PAGE_SIZE,
            page_token: self.before.clone(),
            ..Default::default()
        })
    }
}

fn chosen<E: Named>(field: &str, name: &str, usual: E) -> Result<E, Error> {
    E::from_name(name).or(name.is_empty().then_some(usual)).ok_or_else(|| {
        let names: Vec<_> = E::ALL.iter().map(|value| value.name()).collect();
        Error::new(StatusCode::BAD_REQUEST, format!("the {field} must be one of: {}", names.join(", ")))
    })
}

async fn list(
    State(console): State<Console>,
    Auditor(person): Auditor,
    Query(view): Query<View>,
) -> Result<Page, Error> {
    let period = chosen("period", &view.period, Period::Day)?;
    let (listed, counted) = tokio::try_join!(
        console.gating.list_log(person.bearer.request(pb::ListLogRequest { search: Some(view.search()?) })),
        console
            .gating
            .count_log(person.bearer.request(pb::CountLogRequest { period: period.into(), utc_offset_hours: 0 })),
    )?;
    let pb::ListLogResponse { actions, next_page_token, .. } = listed.into_inner();
    let page = |before| format!("{}#actions", view.link(&person, &view.period, before));
    let body = html! {
        div.spread { h1 { "Audit log" } a.button href=(person.link(EXPORT)) download { "Export" } }
        p.lead { "Every call, refusal and administrator's change in this workspace. Times are in UTC." }
        (failed_notifications(&console, &person).await)
        section.card {
            div.spread {
                h2 { "All calls, by outcome" }
                nav.periods aria-label="Period of the chart" {
                    @for (other, words) in PERIODS {
                        a href=(view.link(&person, other.name(), &view.before))
                            aria-current=[(other == period).then_some("true")] { (words) }
                    }
                }
            }
            (chart(&counted.get_ref().steps, period))
        }
        h2.for-readers { "Actions" }
        (filters(&person, &view))
        @if actions.is_empty() {
            p.empty { "No action matches." }
        } @else {
            div.table { table.stacks.log {
                thead { tr {
                    th { "Time" } th { "Tool" } th { "Status" } th { "User" } th { "Source" } th.end { "Took" }
                } }
                tbody { @for action in &actions { (row(&person, action)) } }
            } }
        }
        (newest_and_older(
            (!view.before.is_empty()).then(|| page("")),
            (!next_page_token.is_empty()).then(|| page(&next_page_token)),
        ))
    };
    Ok(Page::new(&person, "Audit log", body))
}

/// A failure part-way breaks the connection, so that no browser keeps half an export as a whole one.
async fn export(State(console): State<Console>, Auditor(person): Auditor) -> Result<impl IntoResponse, Error> {
    let parts =
        console.gating.download_log(person.bearer.request(pb::DownloadLogRequest::default())).await?.into_inner();
    let headers = [
        (header::CONTENT_TYPE, "application/jsonl".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}-audit.jsonl\"", person.caller.workspace)),
    ];
    Ok((headers, Body::from_stream(parts.map_ok(|part| part.text))))
}

fn filters(person: &Person, view: &View) -> Markup {
    let statuses =
        [("", "Any")].into_iter().chain(ActionStatus::ALL.iter().map(|status| (status.name(), status.name())));
    html! {
        form.fields.filters #actions role="search" action={ (PATH) "#actions" } {
            (workspace_field(person))
            input type="hidden" name="period" value=(view.period);
            label.field { "User" input name="user" value=(view.user) autocapitalize="none"; }
            label.field { "Tool" input name="tool" value=(view.tool) autocapitalize="none"; }
            label.field { "Status" select name="status" { (options(statuses, &view.status)) } }
            label.field { "Target" input name="target" value=(view.target) placeholder="/path" autocapitalize="none"; }
            label.field { "Approved by" input name="approver" value=(view.approver) autocapitalize="none"; }
            label.field { "Since" input type="date" name="since" value=(view.since); }
            label.field { "Until" input type="date" name="until" value=(view.until); }
            @if !view.session.is_empty() { label.field { "Chat" input name="session" value=(view.session); } }
            button { "Filter" }
            @if view.is_filtered() { a.button.quiet href=(person.link_with(PATH, &[("period", &view.period)])) { "Clear" } }
        }
    }
}

fn row(person: &Person, action: &Action) -> Markup {
    html! {
        tr {
            td { (exact(action.time)) }
            td {
                a.mono href=(person.link(&format!("{PATH}/{}", action.id))) { (tool(action)) }
                @if !action.target.is_empty() { div.hint.clamped { (visible(&action.target)) } }
            }
            td {
                (status_and_reason(action))
                @if !action.all_approvers().is_empty() {
                    div.hint { "approved by " (visible(&action.approvers_in_words())) }
                }
            }
            td { (visible(&action.user)) }
            td.muted.source { (action.source().name()) @if !action.client.is_empty() { " · " (visible(&action.client)) } }
            td.end.muted.nowrap { @if action.duration_ms > 0 { (figure(action.duration_ms)) " ms" } }
        }
    }
}

/// The tool's name, or a stand-in: a caller can send an empty name, which would leave no link to follow.
pub fn tool(action: &Action) -> Markup {
    visible(if action.tool.trim().is_empty() { "(no name)" } else { &action.tool })
}

pub fn status_and_reason(action: &Action) -> Markup {
    html! {
        (status(action.status())) " "
        span.hint { (action.reason().name()) @if action.count > 1 { " × " (figure(action.count.into())) } }
    }
}
