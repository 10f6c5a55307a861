//! One action of the log: all that is recorded of it, and its events.

use axum::extract::{Path, Query, State};
use http::StatusCode;
use maud::{Markup, html};
use toolgate_proto::{self as pb, Action, Named};

use super::{
    PATH,
    view::{View, path_of},
    wording,
};
use crate::console::{Auditor, Console, Error, Page, Person, pretty_json, visible, words::figure};

/// The address keeps the view of the list, for the way back.
pub async fn show(
    State(console): State<Console>,
    Auditor(person): Auditor,
    Path(id): Path<String>,
    Query(view): Query<View>,
) -> Result<Page, Error> {
    let request = person.bearer.request(pb::GetLogHistoryRequest { id });
    let pb::GetLogHistoryResponse { events, titles } = console.gating.get_log_history(request).await?.into_inner();
    let history: Vec<_> = events.iter().filter_map(|event| Some((event, event.action.as_ref()?))).collect();
    let (_, latest) = history.last().ok_or_else(|| Error::new(StatusCode::NOT_FOUND, "the log has no such action"))?;
    let zone = view.zone(&person);
    let body = html! {
        a.back href={ (view.link(&person, PATH)) "#actions" } data-in-own-zone[view.zone.is_empty()] { "Audit log" }
        div.spread { h1 { (wording::what(latest, &titles)) } span { (wording::outcome(latest)) } }
        p.lead { span.sentence { (wording::explanation(latest)) } }
        section.card {
            (facts(&person, &view, latest))
            @if !latest.arguments_json.is_empty() { h2 { "Recorded values" } (pretty_json(&latest.arguments_json)) }
        }
        h2 { "History" }
        div.table { table.stacks {
            thead { tr { th { "When" } th { "Outcome" } th { "Note" } th.end { "Position in the log" } } }
            tbody {
                @for (event, action) in &history {
                    tr {
                        td { (zone.exact(event.time)) }
                        td { (wording::outcome(action)) }
                        td {
                            span.sentence { (wording::explanation(action)) } span.muted {
                                (visible(wording::result(action)))
                            }
                        }
                        td.end.muted.nowrap { (event.stream().name()) ", event " (event.sequence) }
                    }
                }
            }
        } }
    };
    Ok(Page::new(&person, "An action", body))
}

fn facts(person: &Person, view: &View, action: &Action) -> Markup {
    let unless_empty = |text: &str, markup| (!text.is_empty()).then_some(markup);
    let words = |text: &str| unless_empty(text, visible(text));
    let code = |text: &str| unless_empty(text, html! { code { (visible(text)) } });
    let linked = |text: &str, href: String| unless_empty(text, html! { a href=(href) { (visible(text)) } });
    let search = |name, value: &str| person.link_with(PATH, &[(name, value), ("zone", &view.zone)]);
    let (filter, zone) = (|name, text: &str| linked(text, search(name, text)), view.zone(person));
    let facts = [
        ("Began", Some(html! { (zone.exact(action.time)) " " span.muted { (zone.name()) } })),
        ("User", filter("user", &action.user)),
        ("Client", words(&action.client)),
        ("Tool", filter("tool", &action.tool)),
        ("Target", linked(&action.target, search("target", &path_of(&action.target)))),
        ("Effect", words(action.effect().name())),
        ("Source", words(action.source().name())),
        ("Risk", words(action.risk().name())),
        ("Chat", filter("session", &action.session_id)),
        ("Preview", linked(&action.preview_id, view.link(person, &format!("{PATH}/{}", action.preview_id)))),
        ("Asked of", words(&action.asked_groups.join(", "))),
        ("Approved by", words(&action.approvers_in_words())),
        ("Arguments", code(&action.argument_names.join(", "))),
        ("Result", words(wording::result(action))),
        ("Records", action.record_count.and_then(|count| words(&figure(count)))),
        ("Took", (action.duration_ms > 0).then(|| html! { (figure(action.duration_ms)) " ms" })),
        ("Status", code([action.status().name(), action.reason().name()].join(" ").trim_end())),
        ("Action", code(&action.id)),
        ("Token", code(&action.token_id)),
        ("Digest", code(&action.arguments_digest)),
        ("Trace", code(&action.trace_id)),
    ];
    html! { dl.facts { @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } } } }
}
