//! A person's parked calls: the list, and the page on which one is approved or skipped. Looking changes nothing.

use axum::{
    Form,
    extract::{Path, Query, State},
    response::Redirect,
};
use http::{StatusCode, Uri};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Code;
use toolgate_proto::{self as pb, ActionStatus, Decision, OwnAction, Source, own_action::Ending};

use super::{
    Access, Console, Error, HOME, Page, Person, Route, Tone, notice, pretty_json,
    text::is_unseen,
    visible,
    words::{relative, sentence, status},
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
            "High-risk calls that an AI has asked to make as you, or as an agent of yours. "
            "None of them runs until you approve it."
        }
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
                                @if !action.summary.is_empty() { div.clamped { (visible(&action.summary)) } }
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
                 was made, or the owner of the agent that made it, can see or approve it",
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

fn address(person: &Person, action: &OwnAction) -> String {
    person.link(&format!("{HOME}/{}", action.id))
}

fn client(action: &OwnAction) -> Markup {
    visible(match (action.source(), action.client.as_str()) {
        (Source::Assistant, _) => "The assistant",
        (_, "") => "An unnamed client",
        (_, name) => name,
    })
}

fn card(person: &Person, action: &OwnAction, late: bool) -> Markup {
    let is_pending = action.status() == ActionStatus::Pending;
    // The log outlives the arguments and the client's name.
    let is_kept = !action.arguments_json.is_empty();
    html! {
        article.card.narrow {
            div.spread { h1 { (visible(&action.title)) } (status(action.status())) }
            @if late && !is_pending { (notice(Tone::Warn, "This had already been decided, so your answer changed nothing.")) }
            (status_notice(action))
            @if let Some(run) = action.last_run && is_pending { (last_run_notice(run)) }
            div.preview {
                @if !action.summary.is_empty() { p { (visible(&action.summary)) } }
                @if !action.effects.is_empty() { ul { @for effect in &action.effects { li { (visible(effect)) } } } }
            }
            dl.facts {
                @if is_kept { dt { "Client" } dd { (client(action)) } }
                dt { "Tool" } dd { code { (visible(&action.tool)) } }
                dt { "Runs as" }
                dd {
                    (visible(&action.user))
                    @if action.user != person.caller.user { span.muted { ", your agent," } }
                    span.muted { " in " } (person.caller.workspace)
                }
                dt { "Asked" } dd { (relative(action.time)) }
                @if is_pending { dt { "Expires" } dd { (relative(action.expire_time)) } }
            }
            @if is_kept {
                h2 { "Exact arguments" }
                (pretty_json(&action.arguments_json))
                @if action.arguments_json.contains(is_unseen) {
                    p.hint { "Each dashed box stands for a character that is invisible or changes the direction of text." }
                }
            }
            @if let Some(Ending::Result(result)) = &action.ending && !result.text.is_empty() {
                h2 { "The app's answer" }
                @if result.is_json { (pretty_json(&result.text)) } @else { pre { (visible(&result.text)) } }
                @for note in &result.notes { p.hint { (visible(note)) } }
            }
            @if is_pending {
                form.actions method="post" action=(address(person, action)) {
                    input type="hidden" name="approval_token" value=(action.approval_token);
                    button.primary name="decision" value="approve" { "Approve" }
                    button name="decision" value="skip" { "Skip" }
                }
            }
        }
    }
}

fn last_run_notice(run: pb::LastRun) -> Markup {
    let (ran, outcome) = match run.status() {
        ActionStatus::Errored => ("was last tried", ", and failed"),
        ActionStatus::Running => ("last ran", ", and its outcome is not known"),
        ActionStatus::Unknown => ("may have run", ""),
        _ => ("last ran", ""),
    };
    notice(
        Tone::Warn,
        html! { "An equal call " (ran) " " (relative(run.time)) (outcome) ". Approving sends it again." },
    )
}

fn status_notice(action: &OwnAction) -> Markup {
    let (tone, words) = match action.status() {
        ActionStatus::Pending => {
            return html! { p.muted { "Nothing has run yet. If you approve, this call runs once, exactly as shown." } };
        }
        ActionStatus::Running => (Tone::Warn, "Approved. The app has not answered yet."),
        // A note may say that the app has only accepted the call, or done a part of it.
        ActionStatus::Approved => match &action.ending {
            Some(Ending::Result(result)) if result.notes.is_empty() => {
                (Tone::Good, "Approved and done. You can go back to your conversation.")
            }
            Some(_) => (Tone::Warn, "Approved and sent. Read the notes under the app's answer."),
            None => (Tone::Plain, "Approved and sent. The app's answer is no longer kept."),
        },
        ActionStatus::Skipped => (Tone::Plain, "Skipped. Nothing ran."),
        ActionStatus::Expired => (Tone::Plain, "Expired. Nothing ran; ask again if you still want it."),
        ActionStatus::Refused => (Tone::Bad, "Refused by toolgate. Nothing ran."),
        ActionStatus::Errored => (Tone::Bad, "Approved, but the call failed."),
        ActionStatus::Unknown => (Tone::Warn, "This call may have run, and its outcome is unknown."),
        // No parked call has these, unless gating is newer than this gateway.
        ActionStatus::Unspecified | ActionStatus::AutoRun | ActionStatus::Previewed | ActionStatus::Confirmed => {
            (Tone::Warn, "The console does not know this status. Check in the app before trying again.")
        }
    };
    notice(
        tone,
        html! { (words) @if let Some(Ending::Refusal(refusal)) = &action.ending { " " (sentence(&refusal.message)) } },
    )
}
