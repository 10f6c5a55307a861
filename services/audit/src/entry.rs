//! An append that has been checked, so that nothing in it can fail the commit that it shares with others.

use prost::Message;
use serde_json::{Map, Value};
use tonic::Status;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_proto::{self as pb, Action, AppendRequest, ClaimRequest, Named, Stream, Transition};

use crate::{
    holds::Hold,
    keys::{ActionKey, FilterKeys, hold_group, status_number, stream_key},
};

/// Room for the largest request's arguments, where a manifest asks to have them recorded.
const MAX_ACTION_BYTES: usize = 8 << 20;
pub const MAX_PLAIN_READ_BYTES: usize = 1000;
const MAX_WORKSPACE_BYTES: usize = 255;
const MAX_HOLD_KEY_BYTES: usize = 64;
/// The start of the year 10000, which RFC 3339 cannot write.
const END_OF_TIME: i64 = 253_402_300_800;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Whole,
    WholeIfNew,
    /// The only event of a [plain read](is_plain_read), which nothing can follow.
    Read,
    Open {
        deadline_ms: i64,
    },
    Close,
    Tally,
    Hold(Hold),
    /// An approval of a pending action, which stays held.
    Amend,
    /// Audit's own ending of an overdue action. It is void if anything has followed event `after`.
    Lapse {
        after: i64,
    },
    /// Audit's own copy of a held action's latest event, so that trimming can pass the original.
    Carry,
}

#[derive(Debug)]
pub struct Entry {
    pub key: ActionKey,
    pub stream: Stream,
    pub stream_key: i64,
    pub step: Step,
    /// The held action that it must win to be appended.
    pub claims: Option<ActionKey>,
    /// The sequence that the held action's latest event must have.
    pub follows: Option<i64>,
    /// How many of its user's actions may be pending, with this one.
    pub most_pending: Option<i64>,
    pub status: ActionStatus,
    /// Every enum field of it holds a known value.
    pub action: Action,
    pub bytes: usize,
}

impl Entry {
    pub fn from_request(request: AppendRequest, now_ms: i64) -> Result<Self, Status> {
        let action = request.action.ok_or_else(|| invalid("action", "must be set"))?;
        let deadline_ms = now_ms.saturating_add_unsigned(request.deadline_ms);
        let step = match Transition::try_from(request.transition) {
            Ok(Transition::Whole) => Step::Whole,
            Ok(Transition::WholeIfNew) => Step::WholeIfNew,
            Ok(Transition::Open | Transition::Hold) if request.deadline_ms == 0 => {
                return Err(invalid("deadline_ms", "must be set"));
            }
            Ok(Transition::Open) => Step::Open { deadline_ms },
            Ok(Transition::Hold) => Step::Hold(Hold { deadline_ms, group: group_of(&action, &request.hold_key)? }),
            Ok(Transition::Close) => Step::Close,
            Ok(Transition::Amend) => Step::Amend,
            Ok(Transition::Tally) => Step::Tally,
            Ok(Transition::Unspecified) | Err(_) => return Err(invalid("transition", "must be a known one")),
        };
        let mut entry = Self::new(named("stream", request.stream)?, step, action)?;
        if is_plain_read(&entry) {
            entry.step = Step::Read;
        }
        let is_limited = request.most_pending > 0 && entry.status == ActionStatus::Pending;
        Ok(Self { most_pending: is_limited.then_some(request.most_pending.into()), ..entry })
    }

    pub fn from_claim(request: ClaimRequest, now_ms: i64) -> Result<Self, Status> {
        let next = Self::from_request(request.next.ok_or_else(|| invalid("next", "must be set"))?, now_ms)?;
        let held = action_key(&next.action.workspace, "held_id", &request.held_id)?;
        match (next.step, next.key == held) {
            (Step::Open { .. }, _) | (Step::Close | Step::Amend, true) => {
                Ok(Self { claims: Some(held), follows: request.latest_sequence.map(u64::cast_signed), ..next })
            }
            _ => Err(invalid("next", "must open an action, or close or amend the held one")),
        }
    }

    pub fn new(stream: Stream, step: Step, mut action: Action) -> Result<Self, Status> {
        let bytes = action.encoded_len();
        if bytes > MAX_ACTION_BYTES {
            return Err(invalid("action", &format!("must be at most {} MiB", MAX_ACTION_BYTES >> 20)));
        }
        let key = action_key(&action.workspace, "action.id", &action.id)?;
        let status = check_fields(&action, step)?;
        if !action.arguments_json.is_empty() {
            // Written anew, so that it takes one line however it was laid out.
            let arguments: Map<_, _> = serde_json::from_str(&action.arguments_json)
                .map_err(|_| invalid("action.arguments_json", "must be empty or a JSON object"))?;
            action.arguments_json = Value::Object(arguments).to_string();
        }
        Ok(Self {
            key,
            stream,
            stream_key: stream_key(&action.workspace, stream),
            step,
            claims: None,
            follows: None,
            most_pending: None,
            status,
            action,
            bytes,
        })
    }

    /// Whether its action is almost surely not in the log yet.
    pub fn is_usually_new(&self) -> bool {
        self.claims.is_none() && matches!(self.step, Step::Whole | Step::Read | Step::Open { .. })
    }

    /// Stands for its user's pending actions: the start of its workspace's keys, and their value in the users' index.
    pub fn pending_group(&self) -> (ActionKey, i64) {
        let filters = FilterKeys::new(&self.action.user, "", "", status_number(ActionStatus::Pending));
        (ActionKey::first_at(&self.action.workspace, 0), filters.by_user)
    }

    /// The action whose hold it may end.
    pub fn contests(&self) -> Option<ActionKey> {
        self.claims.or(matches!(self.step, Step::Lapse { .. }).then_some(self.key))
    }
}

/// Most of a log: a small read that succeeded, and that is found only by its time, user and tool.
fn is_plain_read(Entry { step, stream, status, bytes, action, .. }: &Entry) -> bool {
    (*step, *stream, *status, action.effect()) == (Step::Whole, Stream::Others, ActionStatus::AutoRun, pb::Effect::Read)
        && *bytes <= MAX_PLAIN_READ_BYTES
        && action.source() != pb::Source::Admin
        && action.session_id.is_empty()
        && action.target.is_empty()
        && action.all_approvers().is_empty()
        && action.asked_groups.is_empty()
}

fn group_of(action: &Action, hold_key: &str) -> Result<Option<i64>, Status> {
    match hold_key.len() {
        0 => Ok(None),
        // Only previews are grouped: a pending action would never end if its group's claim removed its hold.
        1..=MAX_HOLD_KEY_BYTES if pb::ActionStatus::decode(action.status) == Ok(ActionStatus::Previewed) => {
            Ok(Some(hold_group(&action.workspace, hold_key)))
        }
        _ => Err(invalid("hold_key", &format!("must be at most {MAX_HOLD_KEY_BYTES} bytes, and only on a preview"))),
    }
}

/// Returns the action's status.
fn check_fields(action: &Action, step: Step) -> Result<ActionStatus, Status> {
    if !action.time.is_some_and(|at| (0..END_OF_TIME).contains(&at.seconds) && (0..1_000_000_000).contains(&at.nanos)) {
        return Err(invalid("action.time", "must be between the years 1970 and 9999"));
    }
    pb::Source::decode(action.source).map_err(|_| unknown_value::<pb::Source>("action.source"))?;
    pb::Risk::decode_optional(action.risk).map_err(|_| unknown_value::<pb::Risk>("action.risk"))?;
    pb::Reason::decode_optional(action.reason).map_err(|_| unknown_value::<pb::Reason>("action.reason"))?;
    pb::Effect::decode_optional(action.effect).map_err(|_| unknown_value::<pb::Effect>("action.effect"))?;
    let status =
        pb::ActionStatus::decode(action.status).map_err(|_| unknown_value::<pb::ActionStatus>("action.status"))?;
    match (step, status) {
        (Step::Open { .. }, ActionStatus::Running) => Ok(status),
        (Step::Open { .. }, _) => Err(invalid("action.status", "must be running in an event that opens an action")),
        (Step::Hold(_) | Step::Carry, ActionStatus::Pending | ActionStatus::Previewed) => Ok(status),
        (Step::Amend, ActionStatus::Pending) => Ok(status),
        (Step::Amend, _) => Err(invalid("action.status", "must be pending in an amendment")),
        (Step::Hold(_), _) => Err(invalid("action.status", "must be pending or previewed in a hold")),
        (_, ActionStatus::Running | ActionStatus::Pending) => {
            Err(invalid("action.status", "must be final in an event that does not open an action"))
        }
        (Step::Tally, _) if action.count == 0 => Err(invalid("action.count", "must be at least 1 in a tally")),
        _ => Ok(status),
    }
}

pub fn check_workspace(name: &str) -> Result<(), Status> {
    match (1..=MAX_WORKSPACE_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        true => Ok(()),
        false => Err(invalid("workspace", &format!("must be a name of 1 to {MAX_WORKSPACE_BYTES} bytes on one line"))),
    }
}

pub fn action_key(workspace: &str, field: &str, id: &str) -> Result<ActionKey, Status> {
    check_workspace(workspace)?;
    let id = id.parse::<ActionId>().map_err(|why| invalid(field, &why.to_string()))?;
    Ok(ActionKey::new(workspace, id))
}

/// Reads an enum that has no twin in `toolgate-domain`. prost's getter would turn an unknown number into the default.
pub fn named<E: Named + Into<i32>>(field: &str, number: i32) -> Result<E, Status> {
    E::ALL.iter().copied().find(|&value| value.into() == number).ok_or_else(|| unknown_value::<E>(field))
}

pub fn unknown_value<E: Named>(field: &str) -> Status {
    let names: Vec<_> = E::ALL.iter().map(|value| value.name()).collect();
    invalid(field, &format!("must be one of: {}", names.join(", ")))
}

pub fn invalid(field: &str, rule: &str) -> Status {
    Status::invalid_argument(format!("{field} {rule}"))
}
