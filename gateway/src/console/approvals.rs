//! The page on which a person decides a parked call. Looking changes nothing.

use std::time::Duration;

use axum::{
    Form,
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use http::{StatusCode, Uri};
use maud::html;
use serde::Deserialize;
use tonic::Code;
use toolgate_proto::{self as pb, ActionStatus, Decision};

use super::{
    Access, Console, Error, HOME, Outcome, Page, Person, Route, Tone,
    card::{address, card},
    time::time_until,
};

const PATH: &str = "/console/approvals/{id}";
const RELOAD_PAUSE: Duration = Duration::from_secs(2);

pub fn routes() -> Vec<Route> {
    vec![Route::get(PATH, Access::SignedIn, show), Route::post(PATH, Access::SignedIn, decide)]
}

async fn show(State(console): State<Console>, person: Person, Path(id): Path<String>, uri: Uri) -> Result<Page, Error> {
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
    let changes_after = match action.status() {
        ActionStatus::Running => Some(RELOAD_PAUSE),
        ActionStatus::Pending => Some(time_until(action.expire_time).unwrap_or_default() + RELOAD_PAUSE),
        _ => None,
    };
    let body = html! { div.narrow { a.back href=(person.link(HOME)) { "Approvals" } (card(&person, &action)) } };
    Ok(Page::new(&person, &action.title, body).reloading_after(changes_after))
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
    #[serde(default)]
    remember: bool,
}

/// Leads back to the card, which says how the action stands, whether by this decision or an earlier one.
async fn decide(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    Form(DecisionForm { decision, approval_token, remember }): Form<DecisionForm>,
) -> Result<Response, Error> {
    let decision = match decision {
        Choice::Approve => Decision::Approve,
        Choice::Skip => Decision::Skip,
    };
    let (card, remember) = (address(&person, &id), remember && decision == Decision::Approve);
    let request =
        person.bearer.request(pb::DecideActionRequest { id, approval_token, decision: decision.into(), remember });
    let decided = match console.gating.decide_action(request).await {
        // Gating's own word for it, unlike a lost answer, says that nothing was sent.
        Err(status) if pb::is_own_unavailable(&status) && !pb::is_paused(&status) => {
            let words = "The app, or a part of toolgate, did not answer, so nothing was changed. Try again shortly.";
            return Ok(Outcome::new(card, Tone::Warn, words).into_response());
        }
        // The way on is to approve without remembering, so it is said on the card.
        Err(status) if remember && status.code() == Code::ResourceExhausted => {
            let words = format!("The call still waits: {}.", status.message());
            return Ok(Outcome::new(card, Tone::Warn, words).into_response());
        }
        decided => decided?.into_inner(),
    };
    let action = decided.action.unwrap_or_default();
    // A repeat cannot tell whether the approval that counted had the box ticked, so it says nothing of that.
    if remember && decided.carried_out && action.is_own && action.caution.is_some() {
        return Ok(Outcome::done(card, "Remembered. You can undo that under Destinations.").into_response());
    }
    // It may have been the first click of two that counted.
    let has_counted = match decision {
        Decision::Approve => action.approvers.contains(&person.caller.user) && action.status() != ActionStatus::Skipped,
        _ => action.skipped_by == person.caller.user,
    };
    let words = match action.status() {
        _ if has_counted => return Ok(Redirect::to(&card).into_response()),
        ActionStatus::Pending => "Your answer was not recorded. Try again.",
        ActionStatus::Expired => "This had expired, so your answer changed nothing.",
        _ => "This had already been decided, so your answer changed nothing.",
    };
    Ok(Outcome::new(card, Tone::Warn, words).into_response())
}
