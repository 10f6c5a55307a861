//! The list of parked calls that a person decides, and the page on which they decide one. Looking changes nothing.

use axum::{
    Form,
    extract::{Path, Query, State},
    response::Redirect,
};
use http::{StatusCode, Uri};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Code;
use toolgate_proto::{self as pb, ActionStatus, Decision};

use super::{
    Access, Console, Error, HOME, Page, Person, Route, Tone,
    card::{address, card, client},
    notice, visible,
    words::{figure, relative, sentence},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(HOME, Access::SignedIn, list),
        Route::get("/console/approvals/{id}", Access::SignedIn, show),
        Route::post("/console/approvals/{id}", Access::SignedIn, decide),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    /// Where a later page begins.
    before: String,
}

async fn list(State(console): State<Console>, person: Person, Query(listing): Query<Listing>) -> Result<Page, Error> {
    let request = pb::ListOwnActionsRequest {
        status: ActionStatus::Pending.into(),
        page_token: listing.before,
        ..Default::default()
    };
    let pb::ListOwnActionsResponse { actions, next_page_token } =
        console.gating.list_own_actions(person.bearer.request(request)).await?.into_inner();
    let body = html! {
        h1 { "Approvals" }
        p.lead {
            "Calls that an AI has asked to make as you or an agent of yours, and those that a group of yours is asked "
            "about. None of them runs until it is approved."
        }
        (failed_notifications(&console, &person).await)
        @if actions.is_empty() && next_page_token.is_empty() {
            p.empty { "Nothing is waiting for you." }
        } @else {
            div.table { table.stacks {
                thead { tr { th { "Call" } th { "Client" } th { "Asked" } th { "Expires" } } }
                tbody {
                    @for action in &actions {
                        tr {
                            td {
                                a href=(address(&person, action)) { (visible(&action.title)) }
                                @if let Some(target) = &action.target {
                                    div.clamped { strong { (visible(&target.name)) } }
                                }
                                @if !action.summary.is_empty() { div.clamped { (visible(&action.summary)) } }
                                @if !action.can_approve { div.hint { "Waiting for others" } }
                            }
                            td data-label="Client" {
                                (client(action))
                                @if action.user != person.caller.user { div.hint { "as " (visible(&action.user)) } }
                            }
                            td data-label="Asked" { (relative(action.time)) }
                            td data-label="Expires" { (relative(action.expire_time)) }
                        }
                    }
                }
            } }
        }
        @if !next_page_token.is_empty() {
            p { a.button href={ (person.link(HOME)) "&before=" (next_page_token) } { "Older calls" } }
        }
    };
    Ok(Page::new(&person, "Approvals", body))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    /// The person has just answered a call that was already decided.
    late: bool,
}

async fn show(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    Query(view): Query<View>,
    uri: Uri,
) -> Result<Page, Error> {
    let action = match console.gating.get_own_action(person.bearer.request(pb::GetOwnActionRequest { id })).await {
        Err(status) if status.code() == Code::NotFound => {
            let message = format!(
                "you are signed in as {}, and none of your calls is at this link. Only the person for whom a call \
                 was made, the owner of the agent that made it, or a member of a group that was asked, can see it",
                person.caller.user
            );
            return Err(Error::new(StatusCode::NOT_FOUND, message).offering_sign_out(&person, &uri.to_string()));
        }
        found => found?.into_inner().action.unwrap_or_default(),
    };
    let page = Page::new(&person, &action.title, card(&person, &action, view.late));
    Ok(page.reloading(action.status() == ActionStatus::Running))
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Choice {
    Approve,
    Skip,
}

#[derive(Deserialize)]
struct DecisionForm {
    decision: Choice,
    approval_token: String,
}

/// Leads back to the page, which says how the action ended, whether by this decision or an earlier one.
async fn decide(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    Form(DecisionForm { decision, approval_token }): Form<DecisionForm>,
) -> Result<Redirect, Error> {
    let decision = match decision {
        Choice::Approve => Decision::Approve,
        Choice::Skip => Decision::Skip,
    };
    let request = person.bearer.request(pb::DecideActionRequest { id, approval_token, decision: decision.into() });
    let decided = match console.gating.decide_action(request).await {
        // Show gating's own message, which says whether it was the app that did not answer.
        Err(status) if pb::is_own_unavailable(&status) => {
            return Err(Error::new(StatusCode::SERVICE_UNAVAILABLE, status.message()));
        }
        decided => decided?.into_inner(),
    };
    let action = decided.action.unwrap_or_default();
    let late = match action.status() {
        ActionStatus::Pending | ActionStatus::Expired => false,
        ActionStatus::Refused => decision == Decision::Skip,
        _ => !decided.carried_out,
    };
    Ok(Redirect::to(&format!("{}{}", address(&person, &action), if late { "&late=true" } else { "" })))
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
