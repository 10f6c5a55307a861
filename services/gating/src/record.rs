//! What the log says of a call: argument names and a keyed digest, and values only where the manifest asks.

use std::time::SystemTime;

use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_clock::whole_ms;
use toolgate_ids::ActionId;
use toolgate_keys::Keyring;
use toolgate_manifest::{ArgumentDetail, Arguments};
use toolgate_proto::{self as pb, ActionStatus};

use crate::{caller::wire, directory::Standing, outcome::Outcome, text::short_name, tool::Tool};

const MOST_NAMES: usize = 64;
const MOST_VALUE_BYTES: usize = 64 << 10;

/// Where a call came from. It labels the record and decides nothing.
#[derive(Clone)]
pub(crate) struct Provenance {
    pub source: pb::Source,
    pub trace_id: String,
    pub session_id: String,
    pub view_url: String,
    pub public_url: String,
    /// How long the repeat of a parked call waits for its person.
    pub decision_wait: std::time::Duration,
    pub cut_long_answer: bool,
}

pub(crate) struct Record {
    pub action: pb::Action,
    started: Instant,
}

impl Record {
    pub(crate) fn begin(standing: &Standing, tool_name: &str, from: &Provenance, now: SystemTime) -> Self {
        let caller = &standing.caller;
        let tool = standing.catalog.definitions.tools.get(tool_name);
        let action = pb::Action {
            id: ActionId::new(now).to_string(),
            time: Some(now.into()),
            source: from.source.into(),
            workspace: caller.workspace.clone(),
            user: caller.user.clone(),
            token_id: caller.token_id.clone(),
            client: caller.token_label.clone(),
            tool: short_name(tool_name),
            risk: tool.map_or(0, |tool| wire::<pb::Risk>(tool.effect.risk().name())),
            trace_id: from.trace_id.clone(),
            session_id: from.session_id.clone(),
            ..Default::default()
        };
        Self { action, started: Instant::now() }
    }

    /// Takes up a parked action. Its duration counts from now, not from when it began to wait.
    pub(crate) fn resume(action: pb::Action) -> Self {
        Self { action, started: Instant::now() }
    }

    pub(crate) fn note_arguments(&mut self, standing: &Standing, arguments: &Arguments, keyring: &Keyring) {
        let definitions = &standing.catalog.definitions;
        let tool = definitions.tools.get(&self.action.tool).map(AsRef::as_ref);
        self.action.argument_names = arguments.names().take(MOST_NAMES).map(short_name).collect();
        self.action.arguments_digest = keyring.digest(&self.action.workspace, arguments.canonical().as_bytes());
        self.action.arguments_json = recorded_values(arguments, tool, definitions.argument_detail);
    }

    pub(crate) fn with_status(&self, status: ActionStatus) -> pb::Action {
        pb::Action { status: status.into(), ..self.action.clone() }
    }

    /// `success` is the status if nothing went wrong.
    pub(crate) fn ended(&self, outcome: &Outcome, success: ActionStatus) -> pb::Action {
        let (status, reason) = match &outcome.failure {
            Some(failure) => (failure.status(), failure.reason()),
            None => (success, pb::Reason::Unspecified),
        };
        pb::Action {
            status: status.into(),
            reason: reason.into(),
            result_summary: outcome.summary.clone(),
            record_count: outcome.answer.as_ref().ok().and_then(|output| output.record_count),
            duration_ms: whole_ms(self.started.elapsed()),
            ..self.action.clone()
        }
    }
}

fn recorded_values(arguments: &Arguments, tool: Option<&Tool>, detail: ArgumentDetail) -> String {
    let listed = |name: &str| tool.is_some_and(|tool| tool.audit_values.iter().any(|listed| listed == name));
    let asked_for = arguments.names().filter(|name| detail == ArgumentDetail::Full || listed(name));
    let mut room = MOST_VALUE_BYTES;
    let mut values = Map::new();
    for (name, value) in asked_for.filter_map(|name| Some((name, arguments.get(name)?))).take(MOST_NAMES) {
        let size = value.to_string().len();
        let left = room.checked_sub(size);
        room = left.unwrap_or(room);
        values.insert(short_name(name), if left.is_some() { value.clone() } else { json!({ "omittedBytes": size }) });
    }
    if values.is_empty() { String::new() } else { Value::Object(values).to_string() }
}
