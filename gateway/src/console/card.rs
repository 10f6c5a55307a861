//! One parked call as a person sees it: what would run, whose approval it takes, and how it ended.

use maud::{Markup, html};
use toolgate_proto::{self as pb, ActionStatus, OwnAction, Source, own_action::Ending};

use super::{
    HOME, Person, Tone, notice, pretty_json,
    target::target,
    text::is_unseen,
    visible,
    words::{figure, relative, sentence, status},
};

const MOST_REPEATED_BYTES: usize = 1000;

pub fn address(person: &Person, action: &OwnAction) -> String {
    person.link(&format!("{HOME}/{}", action.id))
}

pub fn client(action: &OwnAction) -> Markup {
    visible(match (action.source(), action.client.as_str()) {
        (Source::Assistant, _) => "The assistant",
        (_, "") => "An unnamed client",
        (_, name) => name,
    })
}

pub fn card(person: &Person, action: &OwnAction, late: bool) -> Markup {
    let is_pending = action.status() == ActionStatus::Pending;
    // The log outlives the arguments and the client's name.
    let is_kept = !action.arguments_json.is_empty();
    let has_diff = action.target.iter().flat_map(|it| &it.changes).any(|change| !change.diff.is_empty());
    html! {
        article.card.narrow {
            div.spread { h1 { (visible(&action.title)) } (status(action.status())) }
            @if late && !is_pending {
                (notice(Tone::Warn, "This had already been decided, so your answer changed nothing."))
            }
            (status_notice(action))
            @if let Some(run) = action.last_run && is_pending { (last_run_notice(run)) }
            div.preview {
                @if !action.summary.is_empty() { p { (visible(&action.summary)) } }
                @if !action.effects.is_empty() { ul { @for effect in &action.effects { li { (visible(effect)) } } } }
            }
            @if let Some(shown) = &action.target { (target(shown)) }
            dl.facts {
                @if is_kept { dt { "Client" } dd { (client(action)) } }
                dt { "Tool" }
                dd {
                    code { (visible(&action.tool)) }
                    @if !action.description.is_empty() { div.hint { (visible(&action.description)) } }
                }
                @if !action.app.is_empty() { dt { "App" } dd { (visible(&action.app)) } }
                dt { "Runs as" }
                dd {
                    (visible(&action.user))
                    @if action.is_own && action.user != person.caller.user { span.muted { ", your agent," } }
                    span.muted { " in " } (person.caller.workspace)
                }
                (approvals(action))
                dt { "Asked" } dd { (relative(action.time)) }
                @if is_pending { dt { "Expires" } dd { (relative(action.expire_time)) } }
            }
            @if is_kept {
                h2 { "Exact arguments" }
                (folded(has_diff, &action.arguments_json, pretty_json(&action.arguments_json)))
                @if action.arguments_json.contains(is_unseen) {
                    p.hint {
                        "Each dashed box stands for a character that is invisible or changes the direction of text."
                    }
                }
            }
            @if let Some(request) = &action.request {
                h2 { "Request" }
                p.request { code { (request.method) " " (visible(&request.url)) } }
                @if !request.body.is_empty() {
                    (folded(true, &request.body, html! { p.request { code { (visible(&request.body)) } } }))
                }
            }
            @if !action.dry_run_json.is_empty() { h2 { "The app's dry run" } (pretty_json(&action.dry_run_json)) }
            @if let Some(Ending::Result(result)) = &action.ending && !result.text.is_empty() {
                h2 { "The app's answer" }
                @if result.is_json { (pretty_json(&result.text)) } @else { pre { (visible(&result.text)) } }
                @for note in &result.notes { p.hint { (visible(note)) } }
            }
            @if is_pending {
                form.actions method="post" action=(address(person, action)) {
                    input type="hidden" name="approval_token" value=(action.approval_token);
                    @if action.can_approve { button.primary name="decision" value="approve" { "Approve" } }
                    button name="decision" value="skip" { "Skip" }
                }
            }
        }
    }
}

/// Long text that the card has already shown in another form would push the buttons out of reach.
fn folded(is_repeated: bool, text: &str, shown: Markup) -> Markup {
    match is_repeated && text.len() > MOST_REPEATED_BYTES {
        true => html! { details { summary { "Show all " (figure(text.len() as u64)) " bytes" } (shown) } },
        false => shown,
    }
}

fn asks_a_group(action: &OwnAction) -> bool {
    action.questions.iter().any(|question| !question.group.is_empty())
}

/// Rows of facts. A call that only its requester decides, for no stated reason, has none.
fn approvals(action: &OwnAction) -> Markup {
    html! {
        @if asks_a_group(action) || action.questions.iter().any(|question| !question.because.is_empty()) {
            dt { "Needs" }
            dd {
                @for question in &action.questions {
                    div { (visible(&whom(question))) " " span.muted { (visible(&question.because)) } }
                }
            }
        }
        @if !action.approvers.is_empty() { dt { "Approved by" } dd { (visible(&action.approvers_in_words())) } }
        @if !action.skipped_by.is_empty() { dt { "Skipped by" } dd { (visible(&action.skipped_by)) } }
    }
}

fn whom(pb::Question { group, count, .. }: &pb::Question) -> String {
    match (group.as_str(), count) {
        ("", _) => "The requester's approval.".into(),
        (_, 1) => format!("The approval of a member of {group}."),
        _ => format!("The approval of {count} members of {group}."),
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
            let condition = match (action.can_approve, asks_a_group(action)) {
                (true, false) => "If you approve",
                (true, true) => "Once it has every approval that it needs",
                (false, _) => "It waits for the approval of others, and you can still skip it. Once it has that",
            };
            return html! { p.muted { "Nothing has run yet. " (condition) ", this call runs once, exactly as shown." } };
        }
        ActionStatus::Running => (Tone::Warn, "Approved. The app has not answered yet."),
        // A note may say that the app has only accepted the call, or done a part of it.
        ActionStatus::Approved => match &action.ending {
            Some(Ending::Result(result)) if result.notes.is_empty() => {
                (Tone::Good, "Approved and done. You can go back to your conversation.")
            }
            Some(_) => (Tone::Warn, "Approved and sent. Read the notes under the app's answer."),
            None if !action.is_own => (Tone::Good, "Approved and sent. The app's answer goes to the requester."),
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
