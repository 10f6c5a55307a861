//! What the log says of a call: argument names and a keyed digest, and values only where the manifest asks.

use std::time::SystemTime;

use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_clock::whole_ms;
use toolgate_domain::{ActionStatus, Effect, Reason, Risk, Source};
use toolgate_ids::{ActionId, TokenId};
use toolgate_keys::Keyring;
use toolgate_manifest::{ArgumentDetail, Arguments, Described};
use toolgate_policy::{Caller, Catalog, Refusal, Tool, text::short_name};

use crate::results::Outcome;

const MOST_NAMES: usize = 64;
const MOST_VALUE_BYTES: usize = 64 << 10;

/// The log's two streams are trimmed separately, so that a flood of reads pushes no change out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Changes,
    Others,
}

/// Where an action came from. It labels the record and decides nothing.
#[derive(Clone)]
pub(crate) struct Provenance {
    pub source: Source,
    /// `None` for an administrator's change.
    pub token: Option<TokenId>,
    /// The token's label.
    pub client: String,
    pub session_id: String,
    pub trace_id: String,
}

/// An action in one status. The message `Action` in `audit.proto` describes the fields.
#[derive(Clone)]
pub(crate) struct Record {
    pub id: ActionId,
    pub time: SystemTime,
    pub workspace: String,
    pub user: String,
    pub provenance: Provenance,
    pub tool: String,
    pub status: ActionStatus,
    pub reason: Option<Reason>,
    pub arguments_digest: String,
    pub target: String,
    pub approvers: Vec<String>,
    pub lapsed_approvers: Vec<String>,
    pub asked_groups: Vec<String>,
    pub skipped_by: String,
    pub preview: Option<ActionId>,
    pub(super) risk: Option<Risk>,
    pub effect: Option<Effect>,
    pub(super) notifies: bool,
    pub(super) argument_names: Vec<String>,
    pub(super) arguments_json: String,
    pub(super) approved_by: String,
    pub(super) result_summary: String,
    pub(super) record_count: Option<u64>,
    pub(super) duration_ms: u64,
    pub(super) count: u32,
    /// What the duration counts from. It is not stored.
    pub(super) started: Instant,
    /// The sequence of the event that a claim with this record must come right after. It is not stored.
    pub(super) follows: Option<u64>,
}

/// An action as it stood after one thing happened to it.
pub(crate) struct Event {
    pub stream: Stream,
    pub sequence: u64,
    pub time: SystemTime,
    pub record: Record,
}

impl Record {
    pub(crate) fn begin(
        caller: &Caller,
        catalog: &Catalog,
        tool: &str,
        provenance: Provenance,
        now: SystemTime,
    ) -> Self {
        let effect = catalog.tool(tool).map(|tool| tool.effect);
        Self {
            id: ActionId::new(now),
            time: now,
            workspace: caller.workspace.clone(),
            user: caller.user.clone(),
            provenance,
            tool: short_name(tool),
            status: ActionStatus::Running,
            reason: None,
            arguments_digest: String::new(),
            target: String::new(),
            approvers: Vec::new(),
            lapsed_approvers: Vec::new(),
            asked_groups: Vec::new(),
            skipped_by: String::new(),
            risk: effect.map(Effect::risk),
            effect,
            notifies: !catalog.definitions.notify.is_empty(),
            argument_names: Vec::new(),
            arguments_json: String::new(),
            approved_by: String::new(),
            preview: None,
            result_summary: String::new(),
            record_count: None,
            duration_ms: 0,
            count: 0,
            started: Instant::now(),
            follows: None,
        }
    }

    /// A parked action as it stands after `latest`, to claim it with.
    pub(crate) fn following(&self, latest: &Event, catalog: &Catalog) -> Self {
        let Self { approvers, lapsed_approvers, .. } = latest.record.clone();
        let notifies = !catalog.definitions.notify.is_empty();
        Self { approvers, lapsed_approvers, notifies, follows: Some(latest.sequence), ..self.clone() }
    }

    /// False if they are among the approvers already.
    pub(crate) fn add_approver(&mut self, name: &String) -> bool {
        let is_new = !self.approvers.contains(name);
        self.approvers.extend(is_new.then(|| name.clone()));
        is_new
    }

    pub(crate) fn skipped_by(self, name: &str) -> Self {
        Self { status: ActionStatus::Skipped, skipped_by: name.into(), ..self }
    }

    /// A parked action that is about to run. Its duration counts from now, not from when it was parked.
    pub(crate) fn approved_by(&self, approver: &str) -> Self {
        Self { approved_by: approver.into(), started: Instant::now(), ..self.clone() }
    }

    pub(crate) fn note_arguments(&mut self, catalog: &Catalog, arguments: &Arguments, keyring: &Keyring) {
        self.argument_names = arguments.names().take(MOST_NAMES).map(short_name).collect();
        self.arguments_digest = keyring.digest(&self.workspace, arguments.canonical().as_bytes());
        self.arguments_json = recorded_values(arguments, catalog.tool(&self.tool), catalog.definitions.argument_detail);
    }

    /// Says in the log that the call parks because its caller has read untrusted text, from these tools.
    pub(crate) fn note_exposure<'a>(&mut self, tools: impl Iterator<Item = &'a String>) {
        let tools: Vec<_> = tools.map(|tool| short_name(tool)).collect();
        let from = if tools.is_empty() { "" } else { " from " };
        self.result_summary = format!("parked after untrusted text{from}{}", tools.join(", "));
    }

    /// Whether it was sent to the app to take effect, and not as a dry run.
    pub(crate) fn was_released(&self) -> bool {
        use ActionStatus::*;
        match self.status {
            AutoRun | Confirmed | Approved => true,
            Running | Errored | Unknown => self.preview.is_some() || self.was_approved(),
            Previewed | Pending | Skipped | Expired | Refused => false,
        }
    }

    pub(crate) fn failed_items(&self) -> String {
        toolgate_proto::failed_items(&self.result_summary).unwrap_or_default().into()
    }

    pub(crate) fn was_parked(&self) -> bool {
        let is_unsent = matches!(self.status, ActionStatus::Pending | ActionStatus::Skipped | ActionStatus::Expired);
        is_unsent || self.was_approved() || !self.approvers.is_empty()
    }

    pub(crate) fn was_approved(&self) -> bool {
        !self.approved_by.is_empty()
    }

    pub(crate) fn with_status(&self, status: ActionStatus) -> Self {
        Self { status, ..self.clone() }
    }

    /// `success` is the status if nothing went wrong.
    pub(crate) fn ended(&self, outcome: &Outcome, success: ActionStatus) -> Self {
        let record_count = outcome.answer.as_ref().ok().and_then(|output| output.record_count);
        let ended = match &outcome.failure {
            Some(failure) => self.failed(failure, &outcome.summary),
            None => self.finished(success, None, &outcome.summary),
        };
        Self { record_count, ..ended }
    }

    pub(crate) fn failed(&self, refusal: &Refusal, summary: &str) -> Self {
        self.finished(refusal.status(), Some(refusal.reason()), summary)
    }

    fn finished(&self, status: ActionStatus, reason: Option<Reason>, summary: &str) -> Self {
        let duration_ms = whole_ms(self.started.elapsed());
        Self { status, reason, result_summary: summary.into(), duration_ms, ..self.clone() }
    }
}

fn recorded_values(arguments: &Arguments, tool: Option<&Tool>, detail: ArgumentDetail) -> String {
    let listed = |name: &str| tool.is_some_and(|tool| tool.audit_values.iter().any(|listed| listed == name));
    let asked_for = arguments.names().filter(|name| detail == ArgumentDetail::Full || listed(name));
    let asked_for: Vec<_> = asked_for.take(MOST_NAMES).collect();
    let described = if asked_for.is_empty() { None } else { Described::of(arguments, None) };
    let arguments = described.as_ref().map_or(arguments.as_value(), |described| &described.value);
    let mut room = MOST_VALUE_BYTES;
    let mut values = Map::new();
    for (name, value) in asked_for.into_iter().filter_map(|name| Some((name, arguments.get(name)?))) {
        let size = value.to_string().len();
        let left = room.checked_sub(size);
        room = left.unwrap_or(room);
        values.insert(short_name(name), if left.is_some() { value.clone() } else { json!({ "omittedBytes": size }) });
    }
    if values.is_empty() { String::new() } else { Value::Object(values).to_string() }
}
