//! One action of the log: all that is recorded of it, and its events.

use axum::extract::{Path, State};
use http::StatusCode;
use maud::{Markup, html};
use toolgate_proto::{self as pb, Action, Named};

use super::log::{PATH, status_and_reason, tool};
use crate::console::{
    Access, Auditor, Console, Error, Page, Person, Route, pretty_json, visible,
    words::{exact, figure},
};

pub fn routes() -> Vec<Route> {
    vec![Route::get("/console/audit/{id}", Access::Auditor, show)]
}

async fn show(State(console): State<Console>, Auditor(person): Auditor, Path(id): Path<String>) -> Result<Page, Error> {
    let request = person.bearer.request(pb::GetLogHistoryRequest { id });
    let events = console.gating.get_log_history(request).await?.into_inner().events;
    let history: Vec<_> = events.iter().filter_map(|event| Some((event, event.action.as_ref()?))).collect();
    let (_, latest) = history.last().ok_or_else(|| Error::new(StatusCode::NOT_FOUND, "the log has no such action"))?;
    let body = html! {
        p { a href=(person.link(PATH)) { "Audit log" } }
        div.spread { h1 { (tool(latest)) } span { (status_and_reason(latest)) } }
        section.card {
            (facts(&person, latest))
            @if !latest.arguments_json.is_empty() { h2 { "Recorded values" } (pretty_json(&latest.arguments_json)) }
        }
        h2 { "History" }
        div.table { table.stacks {
            thead { tr { th { "Time (UTC)" } th { "Status" } th { "Note" } th.end { "Position in the log" } } }
            tbody {
                @for (event, action) in &history {
                    tr {
                        td { (exact(event.time)) }
                        td { (status_and_reason(action)) }
                        td {
                            @if !action.all_approvers().is_empty() {
                                "Approved by " (visible(&action.approvers_in_words())) ". "
                            }
                            @if !action.skipped_by.is_empty() { "Skipped by " (visible(&action.skipped_by)) ". " }
                            (visible(&action.result_summary))
                        }
                        td.end.muted.nowrap { (event.stream().name()) ", event " (event.sequence) }
                    }
                }
            }
        } }
    };
    Ok(Page::new(&person, "An action", body))
}

fn facts(person: &Person, action: &Action) -> Markup {
    let unless_empty = |text: &str, markup| (!text.is_empty()).then_some(markup);
    let words = |text: &str| unless_empty(text, visible(text));
    let code = |text: &str| unless_empty(text, html! { code { (visible(text)) } });
    let linked = |text: &str, href: String| unless_empty(text, html! { a href=(href) { (visible(text)) } });
    let filter = |name, text: &str| linked(text, person.link_with(PATH, &[(name, text)]));
    let facts = [
        ("Began", Some(html! { (exact(action.time)) " UTC" })),
        ("User", filter("user", &action.user)),
        ("Client", words(&action.client)),
        ("Tool", filter("tool", &action.tool)),
        ("Target", linked(&action.target, person.link_with(PATH, &[("target", path_of(&action.target))]))),
        ("Effect", words(action.effect().name())),
        ("Source", words(action.source().name())),
        ("Tier", words(action.risk().name())),
        ("Chat", filter("session", &action.session_id)),
        ("Preview", linked(&action.preview_id, person.link(&format!("{PATH}/{}", action.preview_id)))),
        ("Asked of", words(&action.asked_groups.join(", "))),
        ("Approved by", words(&action.approvers_in_words())),
        ("Arguments", code(&action.argument_names.join(", "))),
        ("Result", words(&action.result_summary)),
        ("Records", action.record_count.and_then(|count| words(&figure(count)))),
        ("Took", (action.duration_ms > 0).then(|| html! { (figure(action.duration_ms)) " ms" })),
        ("Action", code(&action.id)),
        ("Token", code(&action.token_id)),
        ("Digest", code(&action.arguments_digest)),
        ("Trace", code(&action.trace_id)),
    ];
    html! { dl.facts { @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } } } }
}

fn path_of(target: &str) -> &str {
    target.split_once(' ').map_or(target, |(_, path)| path)
}
