//! An action of the log in people's words: who did what to which object, through which client, and who allowed it.

use std::collections::HashMap;

use maud::{Markup, html};
use serde_json::{Map, Value};
use toolgate_proto::{Action, ActionStatus, Effect, Reason, Source, failed_items};

use crate::console::{
    Tone, badge, visible,
    words::{arguments, client, figure, shortened, status},
};

pub const MINT: &str = "token.mint";
const OBJECT_CHARACTERS: usize = 200;

/// Each change to toolgate itself: its kind, its words, and the recorded values that name its object.
const ADMINISTRATIVE: &[(&str, &str, &[&str])] = &[
    ("app_key.create", "Made an app key", &["label"]),
    ("app_key.revoke", "Revoked an app key", &[]),
    ("audit.trim", "Trimmed the log", &[]),
    ("data.pause", "Paused toolgate", &[]),
    ("data.restore", "Restored a backup", &[]),
    ("data.resume", "Ended a pause", &[]),
    ("destination.forget", "Forgot a destination", &["user"]),
    ("destination.remember", "Remembered destinations", &["user"]),
    ("grant.create", "Connected a client", &["label", "scope"]),
    ("grant.scope", "Changed a client's scope", &["scope"]),
    ("group.add", "Added a group", &["group"]),
    ("group.members", "Changed a group's members", &["group"]),
    ("group.remove", "Removed a group", &["group"]),
    ("group.rename", "Renamed a group", &["group"]),
    ("manifest.apply", "Applied a manifest", &[]),
    ("master_key.rotate", "Changed the master key", &[]),
    ("read_only.off", "Left read-only mode", &[]),
    ("read_only.on", "Entered read-only mode", &[]),
    ("scim_key.create", "Made a SCIM key", &["label"]),
    ("scim_key.revoke", "Revoked a SCIM key", &[]),
    ("session.end", "Signed out", &[]),
    ("session.start", "Signed in", &[]),
    ("sign_in_link.create", "Made a sign-in link", &["user"]),
    ("token.create", "Made a token", &["user", "label"]),
    (MINT, "Made a token for the assistant", &["user"]),
    ("token.revoke", "Revoked a token", &["user"]),
    ("tool.disable", "Switched tools off", &["tools"]),
    ("tool.enable", "Switched tools on", &["tools"]),
    ("user.add", "Added a user", &["user"]),
    ("user.claims", "Took a user's groups from their sign-in", &["user"]),
    ("user.connect", "Connected an account", &["upstream"]),
    ("user.credential", "Stored a credential", &["user", "upstream"]),
    ("user.credential.remove", "Removed a credential", &["user", "upstream"]),
    ("user.disable", "Disabled a user", &["user"]),
    ("user.enable", "Enabled a user", &["user"]),
    ("user.external_id", "Changed a user's id at the provider", &["user"]),
    ("user.groups", "Set a user's groups", &["user", "groups"]),
    ("user.link", "Linked a user to the provider", &["user"]),
    ("user.owner", "Gave an agent another owner", &["user", "owner"]),
    ("user.remove", "Removed a user", &["user"]),
    ("user.rename", "Renamed a user", &["user"]),
    ("user.role", "Changed a user's role", &["user"]),
    ("user.unlink", "Unlinked a user from the provider", &["user"]),
    ("workspace.remove", "Removed the workspace", &[]),
];

/// The kind of change that has this name or these words, in any case of letters.
pub fn administrative_kind(typed: &str) -> Option<&'static str> {
    let is_typed = |text: &str| text.eq_ignore_ascii_case(typed);
    ADMINISTRATIVE.iter().find(|(kind, words, _)| is_typed(kind) || is_typed(words)).map(|(kind, ..)| *kind)
}

/// A caller can name any tool, so only the source says that an action was a change to toolgate.
fn administrative(action: &Action) -> Option<(&'static str, &'static [&'static str])> {
    let found = ADMINISTRATIVE.iter().find(|(kind, ..)| action.source() == Source::Admin && *kind == action.tool);
    found.map(|&(_, words, keys)| (words, keys))
}

pub fn through(action: &Action) -> Markup {
    html! { @if action.source() != Source::Admin { "through " (client(action.source(), &action.client)) } }
}

/// `titles` are by the tool's name. A caller can send an empty name, which would leave no link to follow.
pub fn what(action: &Action, titles: &HashMap<String, String>) -> Markup {
    match (administrative(action), titles.get(&action.tool)) {
        (Some((words, _)), _) => html! { (words) },
        (_, Some(title)) => visible(title),
        _ if action.tool.trim().is_empty() => html! { "(no name)" },
        _ => html! { code { (visible(&action.tool)) } },
    }
}

pub fn object(action: &Action) -> Markup {
    let Some((_, keys)) = administrative(action) else {
        let named = [action.target.clone(), arguments(&action.arguments_json)].into_iter().find(|it| !it.is_empty());
        return html! { @if let Some(text) = named { code { (shortened(&text, OBJECT_CHARACTERS)) } } };
    };
    let values: Map<_, _> = serde_json::from_str(&action.arguments_json).unwrap_or_default();
    let values = keys.iter().filter_map(|key| values.get(*key));
    let names = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let names: Vec<_> = names.filter_map(Value::as_str).filter(|name| !name.is_empty()).collect();
    shortened(&names.join(", "), OBJECT_CHARACTERS)
}

pub fn outcome(action: &Action) -> Markup {
    html! {
        @if action.source() == Source::Admin && action.status() == ActionStatus::AutoRun {
            (badge(Tone::Plain, "Done"))
        } @else if action.reason() == Reason::Unspecified && failed_items(&action.result_summary).is_some() {
            (badge(Tone::Warn, "Partly done"))
        } @else {
            (status(action.status()))
        }
        @if action.count > 1 { " " span.hint { (figure(action.count.into())) " times" } }
    }
}

/// Until a call that was parked for its caller's exposure has a result, its summary says that in place of one.
fn exposure(action: &Action) -> Option<&str> {
    Some(action.result_summary.as_str()).filter(|summary| summary.starts_with("parked after untrusted text"))
}

/// The summary of its result, if it has one.
pub fn result(action: &Action) -> &str {
    if exposure(action).is_some() { "" } else { &action.result_summary }
}

/// Why it ended as it did, and who allowed or stopped it.
pub fn explanation(action: &Action) -> Markup {
    let is_change = !matches!(action.effect(), Effect::Read | Effect::Unspecified);
    let decision = match action.status() {
        ActionStatus::Skipped if action.skipped_by.is_empty() => "withdrawn by the client".into(),
        ActionStatus::Skipped => format!("skipped by {}", action.skipped_by),
        ActionStatus::Pending if !action.asked_groups.is_empty() => {
            format!("asked of {}", action.asked_groups.join(", "))
        }
        ActionStatus::Confirmed => "the client confirmed its preview".into(),
        ActionStatus::AutoRun if is_change => "nobody had to approve".into(),
        _ => String::new(),
    };
    let approval = (!action.all_approvers().is_empty()).then(|| format!("approved by {}", action.approvers_in_words()));
    let parts = [
        exposure(action).unwrap_or_default().into(),
        failed_items(&action.result_summary).unwrap_or(reason(action.reason())).into(),
        approval.unwrap_or_default(),
        decision,
    ];
    visible(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; "))
}

fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Unspecified => "",
        Reason::UnknownTool => "no such tool within its scope",
        Reason::RateLimited => "too many calls",
        Reason::Edition => "not in this edition",
        Reason::ReadOnly => "read-only mode was on",
        Reason::Disabled => "the tool or the token was stopped",
        Reason::AdminOnly => "for administrators only",
        Reason::InvalidArguments => "the arguments did not fit",
        Reason::Rule => "a rule forbade it",
        Reason::NotPreviewed => "confirmed without a preview",
        Reason::NoIdentity => "no account at the app",
        Reason::UpstreamRefused => "the app refused",
        Reason::UpstreamFailed => "the app failed",
        Reason::OutcomeUnknown => "the answer was lost",
        Reason::ResultTooLarge => "the answer was too large",
        Reason::Unavailable => "a part of toolgate did not answer",
        Reason::Changed => "the object had changed",
    }
}
