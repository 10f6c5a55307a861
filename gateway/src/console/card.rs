//! One parked call as a person sees it: what would run, and whose approval it takes.

use maud::{Markup, html};
use toolgate_ids::sha256;
use toolgate_proto::{self as pb, ActionStatus, Effect, OwnAction};

use super::{
    HOME, Person, Tone, badge,
    caution::{caution, remember_box},
    pretty_json,
    standing::{answer, asks_a_group, result, standing, status_badge},
    target::target,
    text::unseen,
    visible,
    words::{client, figure},
};

const MOST_REPEATED_BYTES: usize = 1000;

pub fn address(person: &Person, id: &str) -> String {
    person.link(&format!("{HOME}/{id}"))
}

/// Changes when a page that shows these actions is out of date, which is how the script finds that out.
pub fn digest<'a>(actions: impl IntoIterator<Item = &'a OwnAction>) -> String {
    let state = |it: &OwnAction| format!("{} {} {} {}", it.id, it.status, it.approvers.len(), it.obstacle.is_some());
    format!("{:.16}", hex::encode(sha256(String::from_iter(actions.into_iter().map(state)).as_bytes())))
}

/// What kind of change it is, where that calls for care.
pub fn effect(action: &OwnAction) -> Markup {
    match action.effect() {
        Effect::Delete => badge(Tone::Bad, "Deletes"),
        Effect::Publish => badge(Tone::Warn, "Publishes"),
        Effect::Bulk => badge(Tone::Warn, "Changes many"),
        Effect::Approve => badge(Tone::Warn, "Approves"),
        Effect::Read | Effect::Write | Effect::Unspecified => html! {},
    }
}

pub fn card(person: &Person, action: &OwnAction) -> Markup {
    let is_pending = action.status() == ActionStatus::Pending;
    let deletes = is_pending && action.effect() == Effect::Delete;
    html! {
        article.card.call.deletes[deletes] data-live=[is_pending.then(|| digest([action]))] {
            div.spread {
                h1 { (visible(&action.title)) }
                div.row {
                    @if is_pending { (effect(action)) }
                    (status_badge(action))
                }
            }
            (standing(person, action))
            @if is_pending { (caution(person, action)) }
            @if let Some(result) = result(action) { (answer(result)) }
            @if !is_pending { h2 { "What was asked" } }
            div.preview {
                @if !action.summary.is_empty() { p { (visible(&action.summary)) } }
                // They foretell what a call will do, and would be read as what it did.
                @if is_pending && !action.effects.is_empty() {
                    ul { @for effect in &action.effects { li { (visible(effect)) } } }
                }
            }
            @if let Some(shown) = &action.target { (target(shown)) }
            (facts(person, action))
            (exact_call(action))
            @if is_pending {
                form.actions.pinned method="post" action=(address(person, &action.id)) {
                    input type="hidden" name="approval_token" value=(action.approval_token);
                    (remember_box(action))
                    @if action.can_approve && action.obstacle.is_none() {
                        button.primary.danger[deletes] name="decision" value="approve" {
                            "Approve" @if deletes { " the delete" }
                        }
                    }
                    button name="decision" value="skip" { "Skip" }
                }
            }
        }
    }
}

fn facts(person: &Person, action: &OwnAction) -> Markup {
    let is_pending = action.status() == ActionStatus::Pending;
    html! {
        dl.facts {
            dt { "Runs as" }
            dd {
                (visible(&action.user))
                @if action.is_own && action.user != person.caller.user { span.muted { ", your agent," } }
                span.muted { " in " } (person.caller.workspace)
            }
            dt { "Asked" }
            dd {
                (person.zone.relative(action.time))
                span.muted { ", through " } (client(action.source(), &action.client))
            }
            @if is_pending { dt { "Expires" } dd { (person.zone.relative(action.expire_time)) } }
            (approvals(action))
            @if !action.files.is_empty() {
                dt { @if action.files.len() == 1 { "File" } @else { "Files" } }
                dd { @for it in &action.files { (file(it)) } }
            }
            dt { "Tool" }
            dd {
                code { (visible(&action.tool)) }
                @if !action.app.is_empty() { span.muted { " of " } (visible(&action.app)) }
                @if is_pending && !action.description.is_empty() { div.hint { (visible(&action.description)) } }
            }
        }
    }
}

fn file(pb::File { name, media_type, size, .. }: &pb::File) -> Markup {
    html! { div { (visible(name)) " " span.muted { (visible(media_type)) ", " (figure(*size)) " bytes" } } }
}

fn exact_call(action: &OwnAction) -> Markup {
    let has_diff = action.target.iter().flat_map(|it| &it.changes).any(|change| !change.diff.is_empty());
    html! {
        // The log outlives the arguments.
        @if !action.arguments_json.is_empty() {
            h2 { "Exact arguments" }
            (folded(has_diff, &action.arguments_json, pretty_json(&action.arguments_json)))
            @if unseen(&action.arguments_json).next().is_some() {
                p.hint { "Each dashed box stands for a character that is invisible or changes the direction of text." }
            }
        }
        @if let Some(request) = &action.request {
            h2 { "Request" }
            p.request { code { (visible(&request.method)) " " (visible(&request.url)) } }
            @if !request.body.is_empty() {
                (folded(true, &request.body, html! { p.request { code { (visible(&request.body)) } } }))
            }
        } @else if !action.path.is_empty() {
            h2 { "Request" }
            p.request { code { (visible(&action.path)) } }
        }
        @if !action.dry_run_json.is_empty() && action.status() == ActionStatus::Pending {
            h2 { "The app's dry run" }
            (pretty_json(&action.dry_run_json))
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
