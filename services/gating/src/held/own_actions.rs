//! A person's own actions: the status from the log, the card from the store.

use std::time::SystemTime;

use tokio::time::Instant;
use tonic::Status;
use toolgate_proto::{self as pb, ActionStatus, Timestamp, own_action::Ending};

use super::{ParkedCall, parked_key};
use crate::{Parts, call::PATIENCE, directory::Standing, policy, refusal::Refusal, text::cut_short};

const MOST_LISTED: u32 = 200;

pub(crate) async fn list(
    gate: &Parts,
    person: &Standing,
    request: pb::ListOwnActionsRequest,
) -> Result<Vec<pb::OwnAction>, Status> {
    let wanted = ActionStatus::try_from(request.status).map_err(|_| Status::invalid_argument("unknown status"))?;
    let by = Instant::now() + PATIENCE;
    let mut cards = Vec::new();
    for action in gate.recorder.list(search(person, cut_short(&request.session_id, 128), request.status), by).await? {
        let card = match action.status() {
            ActionStatus::Pending => card_of(gate, person, &action, by).await?,
            _ => titled(person, &action),
        };
        cards.extend((wanted == ActionStatus::Unspecified || wanted == card.status()).then_some(card));
    }
    Ok(cards)
}

pub(super) fn search(person: &Standing, session_id: String, status: i32) -> pb::ListActionsRequest {
    let (workspace, user) = (person.caller.workspace.clone(), person.caller.user.clone());
    pb::ListActionsRequest { workspace, user, session_id, status, page_size: MOST_LISTED, ..Default::default() }
}

/// Someone else's action looks like one that does not exist.
pub(crate) async fn require(gate: &Parts, person: &Standing, id: &str) -> Result<pb::OwnAction, Status> {
    let card = find(gate, person, id, Instant::now() + PATIENCE).await?;
    card.ok_or_else(|| Status::not_found("you have no parked action with this id"))
}

/// An action of this person's that was once parked.
pub(super) async fn find(
    gate: &Parts,
    person: &Standing,
    id: &str,
    by: Instant,
) -> Result<Option<pb::OwnAction>, Refusal> {
    let events = gate.recorder.history(&person.caller.workspace, id, by).await?;
    let actions: Vec<_> = events.into_iter().filter_map(|event| event.action).collect();
    match (actions.first(), actions.last()) {
        (Some(first), Some(latest)) if first.status() == ActionStatus::Pending && first.user == person.caller.user => {
            card_of(gate, person, latest, by).await.map(Some)
        }
        _ => Ok(None),
    }
}

async fn card_of(gate: &Parts, person: &Standing, action: &pb::Action, by: Instant) -> Result<pb::OwnAction, Refusal> {
    let stored: Option<ParkedCall> = gate.held.get(&parked_key(&action.workspace, &action.id), by).await?;
    let Some(ParkedCall { mut card, .. }) = stored else {
        let mut card = titled(person, action);
        if action.status() == ActionStatus::Pending {
            expire_lost(gate, action, by).await?;
            card.set_status(ActionStatus::Expired);
        }
        return Ok(with_lost_answer(card));
    };
    // An ending is stored just before it is recorded, and counts only once it is.
    if card.status != action.status {
        card.ending = None;
    }
    (card.status, card.reason) = (action.status, action.reason);
    if card.status() == ActionStatus::Pending && time_of(card.expire_time) <= gate.clock.now() {
        card.set_status(ActionStatus::Expired);
    }
    if card.status() != ActionStatus::Pending {
        card.approval_token.clear();
    }
    Ok(with_lost_answer(card))
}

/// Tells the log of a pending action that the store has lost. A very young one may only be on its way there.
async fn expire_lost(gate: &Parts, action: &pb::Action, by: Instant) -> Result<(), Refusal> {
    if time_of(action.time) + PATIENCE * 2 < gate.clock.now()
        && let Some(event) = gate.recorder.history(&action.workspace, &action.id, by).await?.first()
    {
        let expired = pb::Action { status: ActionStatus::Expired.into(), ..action.clone() };
        gate.recorder.claim_to_end(expired, event.stream(), by).await?;
    }
    Ok(())
}

fn with_lost_answer(mut card: pb::OwnAction) -> pb::OwnAction {
    if card.status() == ActionStatus::Unknown {
        let lost = || Refusal::OutcomeUnknown("the call was approved and its answer was lost".into());
        card.ending.get_or_insert_with(|| Ending::Refusal(lost().into()));
    }
    card
}

fn titled(person: &Standing, action: &pb::Action) -> pb::OwnAction {
    let tool = policy::admit(&person.catalog, &person.caller, &action.tool);
    pb::OwnAction { title: tool.as_ref().map_or(action.tool.as_str(), |tool| tool.heading()).into(), ..bare(action) }
}

/// As much of a card as the log holds.
pub(super) fn bare(action: &pb::Action) -> pb::OwnAction {
    let pb::Action { id, time, source, session_id, tool, status, reason, .. } = action.clone();
    pb::OwnAction { id, time, source, session_id, tool, status, reason, ..Default::default() }
}

pub(super) fn time_of(stamp: Option<Timestamp>) -> SystemTime {
    stamp.and_then(|stamp| stamp.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH)
}
