//! How actions and their events are printed.

use anyhow::Result;
use serde_json::{Map, Value, json};
use toolgate_audit::action_json;
use toolgate_proto::{Action, Event, Named, Source};

use crate::{
    output::{self, Row, time_cell, time_json},
    settings::Settings,
};

const DETAIL_CHARACTERS: usize = 100;

/// Prints an action's latest state, and then its history.
pub fn show(events: &[Event], settings: &Settings) -> Result<()> {
    let latest = events.last().and_then(|event| event.action.as_ref()).map(action_json);
    if let Some(Value::Object(fields)) = latest.filter(|_| !settings.json) {
        let rows = fields.into_iter().map(|(name, value)| match value {
            Value::String(text) => vec![name, text],
            Value::Null => vec![name, String::new()],
            other => vec![name, other.to_string()],
        });
        output::table(&["FIELD", "VALUE"], rows)?;
        output::raw("")?;
    }
    output::list(settings, events)
}

/// A call's target and who decided it, or what an administrator's change was about. `audit show` has it in full.
fn details(action: &Action) -> String {
    if action.source() != Source::Admin {
        let people = [("approved by", action.approvers_in_words()), ("skipped by", action.skipped_by.clone())];
        let people =
            people.into_iter().filter(|(_, names)| !names.is_empty()).map(|(did, names)| format!("{did} {names}"));
        let parts = [action.target.clone()].into_iter().filter(|target| !target.is_empty()).chain(people);
        return parts.collect::<Vec<_>>().join("; ");
    }
    let fields: Map<_, _> = serde_json::from_str(&action.arguments_json).unwrap_or_default();
    let pairs = fields.iter().filter(|(_, value)| **value != "").map(|(name, value)| match value {
        Value::String(text) if !text.contains(' ') => format!("{name}={text}"),
        other => format!("{name}={other}"),
    });
    let whole = pairs.collect::<Vec<_>>().join(" ");
    let start: String = whole.chars().take(DETAIL_CHARACTERS).collect();
    if start == whole { whole } else { start + "…" }
}

impl Row for Action {
    const HEADINGS: &[&str] = &["TIME", "USER", "TOOL", "STATUS", "REASON", "SOURCE", "ID", "DETAILS"];

    fn cells(&self) -> Vec<String> {
        let reason = match self.count {
            0 | 1 => self.reason().name().to_owned(),
            count => format!("{} ({count} times)", self.reason().name()),
        };
        let (status, source) = (self.status().name(), self.source().name());
        [&*time_cell(self.time), &self.user, &self.tool, status, &reason, source, &self.id, &details(self)]
            .map(String::from)
            .into()
    }

    fn json(&self) -> Value {
        action_json(self)
    }
}

impl Row for Event {
    const HEADINGS: &[&str] = &["TIME", "STREAM", "SEQUENCE", "STATUS"];

    fn cells(&self) -> Vec<String> {
        let status = self.action.as_ref().map_or("", |action| action.status().name());
        vec![time_cell(self.time), self.stream().name().into(), self.sequence.to_string(), status.into()]
    }

    fn json(&self) -> Value {
        json!({
            "time": time_json(self.time),
            "stream": self.stream().name(),
            "sequence": self.sequence,
            "action": self.action.as_ref().map(action_json),
        })
    }
}
