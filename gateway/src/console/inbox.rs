//! The parked calls that concern a person: those that wait for them, their own that wait for others, and past ones.

use axum::extract::{Query, State};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, ActionStatus, OwnAction};

use super::{
    Access, Console, Error, HOME, Page, Person, Route, Tone, badge,
    card::{address, digest, effect},
    caution::caution_badge,
    connections, empty, notice,
    parts::newest_and_older,
    standing::status_badge,
    visible,
    words::{arguments, client, figure, sentence, shortened},
};

const ROW_CHARACTERS: usize = 160;

pub fn routes() -> Vec<Route> {
    vec![Route::get(HOME, Access::SignedIn, list)]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    past: bool,
    /// Where a later page begins.
    before: String,
}

async fn list(State(console): State<Console>, person: Person, Query(view): Query<View>) -> Result<Page, Error> {
    let status = if view.past { ActionStatus::Unspecified } else { ActionStatus::Pending };
    let (past, page_token) = (view.past, view.before.clone());
    let request = pb::ListOwnActionsRequest { status: status.into(), past, page_token, ..Default::default() };
    let (listed, failures) = tokio::join!(
        console.gating.list_own_actions(person.bearer.request(request)),
        failed_notifications(&console, &person)
    );
    let pb::ListOwnActionsResponse { actions, next_page_token } = listed?.into_inner();
    let at =
        |past: bool, before| person.link_with(HOME, &[("past", if past { "true" } else { "" }), ("before", before)]);
    let title = match actions.iter().filter(|action| action.can_approve).count() {
        0 => "Approvals".into(),
        count => format!("({count}) Approvals"),
    };
    let body = html! {
        h1 { "Approvals" }
        p.lead data-live=(digest(&actions)) {
            "When an AI asks to do something that needs a person, it waits here. Nothing runs until it is approved."
        }
        (failures)
        nav.tabs aria-label="Approvals" {
            @for (is_past, name) in [(false, "Waiting"), (true, "Past")] {
                a href=(at(is_past, "")) aria-current=[(is_past == past).then_some("true")] { (name) }
            }
        }
        @match (past, actions.is_empty() && next_page_token.is_empty()) {
            (true, true) => (empty("Nothing has been decided yet.", "Calls come here once they have ended.")),
            (false, true) => (empty("Nothing is waiting for you.", html! {
                a href=(person.link(connections::PATH)) { "Connect a client" }
                " and ask it for something that is hard to undo, such as a delete."
            })),
            (true, false) => (rows(&person, &actions)),
            (false, false) => (waiting(&person, actions)),
        }
        (newest_and_older(
            (!view.before.is_empty()).then(|| at(past, "")),
            (!next_page_token.is_empty()).then(|| at(past, &next_page_token)),
        ))
    };
    Ok(Page::new(&person, &title, body))
}

fn waiting(person: &Person, actions: Vec<OwnAction>) -> Markup {
    let (for_me, for_others): (Vec<_>, _) = actions.into_iter().partition(|action| action.can_approve);
    html! {
        @for (heading, actions) in [("Waiting for you", for_me), ("Waiting for others", for_others)] {
            @if !actions.is_empty() {
                h2 { (heading) " " span.muted { (actions.len()) } }
                (rows(person, &actions))
            }
        }
    }
}

fn rows(person: &Person, actions: &[OwnAction]) -> Markup {
    html! { ul.inbox { @for action in actions { li { (row(person, action)) } } } }
}

fn row(person: &Person, action: &OwnAction) -> Markup {
    let is_pending = action.status() == ActionStatus::Pending;
    let name = action.target.as_ref().map(|target| &target.name);
    // Two calls on one object differ only in their arguments, and the log outlasts those.
    let detail = [arguments(&action.arguments_json), action.path.clone()].into_iter().find(|text| !text.is_empty());
    html! {
        a href=(address(person, &action.id)) {
            div {
                div.title {
                    strong { (visible(&action.title)) }
                    @if let Some(name) = name { span { (shortened(name, ROW_CHARACTERS)) } }
                    @if is_pending { (effect(action)) (caution_badge(action)) }
                }
                @if name.is_none() && !action.summary.is_empty() {
                    div { (shortened(&action.summary, ROW_CHARACTERS)) }
                }
                @if let Some(detail) = detail { div.hint.clamped { (shortened(&detail, ROW_CHARACTERS)) } }
                div.hint.clamped {
                    @if action.user == person.caller.user { "You" } @else { (visible(&action.user)) }
                    ", through " (client(action.source(), &action.client)) ", " (person.zone.relative(action.time))
                }
            }
            div.standing {
                @if !is_pending { (status_badge(action)) }
                @if action.obstacle.is_some() { (badge(Tone::Warn, "Cannot run now")) }
                @if is_pending { span.hint { "Expires " (person.zone.relative(action.expire_time)) } }
                @if is_pending && !action.can_approve { span.hint { "Needs " (visible(&groups(action))) } }
                @if !action.approvers.is_empty() {
                    span.hint { "Approved by " (visible(&action.approvers_in_words())) }
                }
                @if !action.skipped_by.is_empty() { span.hint { "Skipped by " (visible(&action.skipped_by)) } }
            }
        }
    }
}

fn groups(action: &OwnAction) -> String {
    let names = action.questions.iter().map(|it| if it.group.is_empty() { "the requester" } else { &it.group });
    Vec::from_iter(names).join(" and ")
}

/// A line for whoever reads the log, if notifications fail. After an error the page is served without it.
pub async fn failed_notifications(console: &Console, person: &Person) -> Markup {
    let request = person.bearer.request(pb::CheckNotificationsRequest {});
    let checked = if person.reads_log() { console.gating.check_notifications(request).await.ok() } else { None };
    let pb::GetNotificationFailuresResponse { count, cause } =
        checked.and_then(|answer| answer.into_inner().failures).unwrap_or_default();
    let words = html! {
        strong {
            (figure(count)) @if count == 1 { " notification has" } @else { " notifications have" }
            " not been delivered."
        }
        " " (sentence(&cause))
    };
    html! { @if count > 0 { (notice(Tone::Warn, words)) } }
}
