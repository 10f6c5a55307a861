//! What a notification says. It is made from the log's event alone, so it can hold no argument and no approval token.

use std::time::SystemTime;

use humantime::format_rfc3339_millis;
use serde_json::json;
use toolgate_manifest::{Channel, Occasion};
use toolgate_policy::text::cut_short;
use toolgate_proto::{self as pb, ActionStatus, Named};

/// Slack takes 3,000 characters in a block, and an escape has up to five.
const MOST_SLACK_CHARACTERS: usize = 550;

pub(super) struct Message {
    pub sequence: u64,
    pub time: SystemTime,
    action: pb::Action,
    was_parked: bool,
    link: String,
    /// Set on a late notice of a call that no longer waits.
    pub is_outdated: bool,
}

impl Message {
    pub(super) fn new(event: pb::Event, was_parked: bool, public_url: &str) -> Self {
        let action = event.action.unwrap_or_default();
        let page = if was_parked || action.status() == ActionStatus::Pending { "approvals" } else { "audit" };
        let link =
            format!("{}/console/{page}/{}?workspace={}", public_url.trim_end_matches('/'), action.id, action.workspace);
        let time = event.time.and_then(|time| time.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
        Self { sequence: event.sequence, time, action, was_parked, link, is_outdated: false }
    }

    pub(super) fn workspace(&self) -> &str {
        &self.action.workspace
    }

    pub(super) fn action_id(&self) -> &str {
        &self.action.id
    }

    pub(super) fn is_of_waiting(&self) -> bool {
        self.action.status() == ActionStatus::Pending
    }

    /// The same in every attempt, so that a receiver can tell a repeat.
    pub(super) fn id(&self) -> String {
        format!("msg_{}_{}", self.action.id, self.sequence)
    }

    /// `None` if the channel does not want this one.
    pub(super) fn occasion_for(&self, channel: &Channel) -> Option<Occasion> {
        let occasions: &[_] = match self.action.status() {
            ActionStatus::Pending => &[Occasion::Pending],
            ActionStatus::Unknown if self.was_parked => &[Occasion::Unknown, Occasion::Decided],
            ActionStatus::Unknown => &[Occasion::Unknown],
            _ => &[Occasion::Decided],
        };
        occasions.iter().copied().find(|occasion| channel.on.contains(occasion))
    }

    pub(super) fn for_webhook(&self, occasion: Occasion) -> String {
        let pb::Action { id, workspace, tool, user, target, .. } = &self.action;
        let (status, target) = (self.action.status().name(), Some(target).filter(|target| !target.is_empty()));
        let data = json!({
            "id": id, "workspace": workspace, "status": status, "tool": tool, "user": user, "target": target,
            "link": self.link,
        });
        let (kind, time) = (format!("action.{}", occasion.name()), format_rfc3339_millis(self.time).to_string());
        json!({ "type": kind, "timestamp": time, "data": data }).to_string()
    }

    /// Names and paths stand in plain text, where Slack makes no mention, link or formatting of them.
    pub(super) fn for_slack(&self) -> String {
        let pb::Action { id, tool, user, target, .. } = &self.action;
        let (heading, label) = match self.action.status() {
            ActionStatus::Pending if self.is_outdated => ("Waited for approval, and no longer does", "Details"),
            ActionStatus::Pending => ("Waiting for approval", "Approve or skip"),
            ActionStatus::Approved => ("Approved and done", "Details"),
            ActionStatus::Skipped => ("Skipped", "Details"),
            ActionStatus::Expired => ("Not decided in time", "Details"),
            ActionStatus::Refused => ("Refused, and not sent", "Details"),
            ActionStatus::Unknown => ("Outcome unknown, so check in the app", "Details"),
            _ => ("Approved, and failed", "Details"),
        };
        let line = format!("{heading}: {tool} for {user}{}{target}", if target.is_empty() { "" } else { ", " });
        let (line, link) = (escape(&cut_short(&line, MOST_SLACK_CHARACTERS)), escape(&self.link));
        let blocks = json!([
            { "type": "section", "text": { "type": "plain_text", "text": line, "emoji": false } },
            { "type": "context", "elements": [{ "type": "mrkdwn", "text": format!("<{link}|{label}> · {id}") }] },
        ]);
        json!({ "text": format!("{line} {link}"), "mrkdwn": false, "unfurl_links": false, "blocks": blocks })
            .to_string()
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
