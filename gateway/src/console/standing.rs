//! How a parked call stands, in a sentence or two, and what the app answered.

use maud::{Markup, html};
use toolgate_proto::{self as pb, ActionStatus, ItemOutcome, OwnAction, Reason, own_action::Ending};

use super::{
    Person, Tone,
    admin::tools,
    badge, credentials, notice, pretty_json, visible,
    words::{sentence, status},
};

pub fn asks_a_group(action: &OwnAction) -> bool {
    action.questions.iter().any(|question| !question.group.is_empty())
}

pub fn result(action: &OwnAction) -> Option<&pb::ToolResult> {
    if let Some(Ending::Result(result)) = &action.ending { Some(result) } else { None }
}

pub fn status_badge(action: &OwnAction) -> Markup {
    match action.status() {
        ActionStatus::Approved if !action.failed_items.is_empty() => badge(Tone::Warn, "Partly done"),
        other => status(other),
    }
}

pub fn standing(person: &Person, action: &OwnAction) -> Markup {
    let (tone, words) = match action.status() {
        ActionStatus::Pending => return pending(person, action),
        ActionStatus::Running => (Tone::Warn, "Approved. The app has not answered yet."),
        // A note may say that the app has only accepted the call, or done a part of it.
        ActionStatus::Approved => match result(action) {
            _ if !action.failed_items.is_empty() => {
                return notice(Tone::Warn, format!("Approved, and only partly done: {}.", action.failed_items));
            }
            Some(result) if result.notes.is_empty() => {
                (Tone::Good, "Approved and done. You can go back to your conversation.")
            }
            Some(_) => (Tone::Warn, "Approved and sent. Read the notes on the app's answer."),
            None if !action.is_own => (Tone::Good, "Approved and sent. The app's answer goes to the requester."),
            None => (Tone::Plain, "Approved and sent. The app's answer is no longer kept."),
        },
        ActionStatus::Skipped => (Tone::Plain, "Skipped. Nothing ran, and nothing was changed."),
        ActionStatus::Expired => (Tone::Plain, "Expired. Nothing ran; ask again if you still want it."),
        ActionStatus::Refused => (Tone::Bad, "Refused by toolgate. Nothing ran."),
        ActionStatus::Errored => (Tone::Bad, "Approved, but the call failed."),
        ActionStatus::Unknown => (Tone::Warn, "This call may have run, and its outcome is unknown."),
        // No parked call has these, unless gating is newer than this gateway.
        ActionStatus::Unspecified | ActionStatus::AutoRun | ActionStatus::Previewed | ActionStatus::Confirmed => {
            (Tone::Warn, "The console does not know this status. Check in the app before trying again.")
        }
    };
    notice(tone, html! { (words) @if let Some(Ending::Refusal(it)) = &action.ending { (cause(person, action, it)) } })
}

fn pending(person: &Person, action: &OwnAction) -> Markup {
    let condition = match (action.can_approve, asks_a_group(action)) {
        (true, false) => "If you approve",
        (true, true) => "Once it has every approval that it needs",
        (false, _) => "It waits for the approval of others, and you can still skip it. Once it has that",
    };
    html! {
        @if let Some(obstacle) = &action.obstacle {
            (notice(Tone::Warn, html! { strong { "This call cannot run now." } (cause(person, action, obstacle)) }))
        } @else {
            p.muted { "Nothing has run yet. " (condition) ", this call runs once, exactly as shown." }
        }
        @if !action.dry_run_failures.is_empty() { (notice(Tone::Warn, sentence(&action.dry_run_failures))) }
        @if let Some(run) = action.last_run { (last_run(person, run)) }
    }
}

/// Gating ends a message with the address of the page that mends it, which becomes a link for whoever can use it.
fn cause(person: &Person, action: &OwnAction, refusal: &pb::Refusal) -> Markup {
    let is_stop = matches!(refusal.reason(), Reason::Disabled | Reason::ReadOnly);
    let stop = refusal.message.split_once("; ").filter(|(_, next_step)| is_stop && next_step.contains(tools::PATH));
    let lacks_account = !refusal.connect_url.is_empty() || refusal.message.contains(credentials::PATH);
    // These messages are written for a model, and quote statuses and system errors.
    let in_short = match refusal.reason() {
        Reason::UpstreamRefused | Reason::NoIdentity if lacks_account => {
            Some("The credential for the app is missing, or was refused.")
        }
        Reason::UpstreamRefused => Some("The app refused it."),
        Reason::UpstreamFailed => Some("The app reported a failure, or could not be reached."),
        Reason::OutcomeUnknown => Some("Check in the app before you ask for it again."),
        _ => None,
    };
    html! {
        " "
        @match in_short {
            Some(words) => (words),
            None => (sentence(stop.map_or(&refusal.message, |(fact, _)| fact))),
        }
        " "
        @if stop.is_some() && person.caller.admin {
            a href=(person.link(tools::PATH)) { "Change that under Tools." }
        } @else if stop.is_some() {
            "An administrator can change that."
        } @else if lacks_account && action.user == person.caller.user {
            a href=(person.link(credentials::PATH)) { "Renew yours under Credentials." }
        }
        @if in_short.is_some() { details { summary { "Details" } (sentence(&refusal.message)) } }
    }
}

fn last_run(person: &Person, run: pb::LastRun) -> Markup {
    let (ran, outcome) = match run.status() {
        ActionStatus::Errored => ("was last tried", ", and failed"),
        ActionStatus::Running => ("last ran", ", and its outcome is not known"),
        ActionStatus::Unknown => ("may have run", ""),
        _ => ("last ran", ""),
    };
    let time = person.zone.relative(run.time);
    notice(Tone::Warn, html! { "An equal call " (ran) " " (time) (outcome) ". Approving sends it again." })
}

pub fn answer(result: &pb::ToolResult) -> Markup {
    let text = html! { @if result.is_json { (pretty_json(&result.text)) } @else { pre { (visible(&result.text)) } } };
    html! {
        @if !result.items.is_empty() { ul.items { @for it in &result.items { li { (item(it)) } } } }
        @if !result.text.is_empty() || !result.notes.is_empty() {
            details open[result.items.is_empty() && !result.notes.is_empty()] {
                summary { "The app's answer" }
                @if !result.text.is_empty() { (text) }
                @for note in &result.notes { p.hint { (visible(note)) } }
            }
        }
    }
}

fn item(ItemOutcome { name, failed, message }: &ItemOutcome) -> Markup {
    html! {
        @if *failed { (badge(Tone::Bad, "Failed")) } @else { (badge(Tone::Good, "Done")) }
        span { (visible(name)) @if !message.is_empty() { " " span.muted { (visible(message)) } } }
    }
}
