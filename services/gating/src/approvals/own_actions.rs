//! Reads the actions of a person and their agents, and those that their groups were asked about. The status comes from
//! the log, and the rest from the store.

use std::time::UNIX_EPOCH;

use tokio::time::Instant;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_policy::{Caller, Catalog, Refusal, admit};

use super::{Approvals, card::Card};
use crate::{
    peers::SERVICE_TIMEOUT,
    records::{OwnSearch, Record},
    results::{Answer, present},
};

const WENT_BACK: &str = "toolgate's records were put back to a time when this call was waiting, so it may have run";
/// A page ends with the card that takes it past this size.
const PAGE_BYTES: usize = 1 << 20;

impl Approvals {
    /// One page, newest first, and the token of the next. Only a pending or a past one has its arguments.
    pub(crate) async fn list(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        search: OwnSearch,
        deadline: Instant,
    ) -> Result<(Vec<Card>, Option<ActionId>), Refusal> {
        let (status, is_past, mut cards, mut bytes) = (search.status, search.is_past, Vec::new(), 0);
        let is_asked = |group: &&String| catalog.definitions.approver_groups.contains(*group);
        let wants_others = is_past || (status == Some(ActionStatus::Pending) && search.session_id.is_empty());
        let groups = caller.groups.iter().filter(is_asked).filter(|_| wants_others).cloned().collect();
        let expired_before =
            (self.clock.now().checked_sub(catalog.definitions.limits.approval_ttl)).unwrap_or(UNIX_EPOCH);
        let (records, has_more) = self.recorder.list(caller, (groups, expired_before), search, deadline).await?;
        let (mut records, mut last) = (records.into_iter(), None);
        while let Some(record) = (bytes < PAGE_BYTES).then(|| records.next()).flatten() {
            let card = match record.status {
                ActionStatus::Pending => self.card(caller, catalog, &record, deadline).await?,
                _ if is_past && !record.was_parked() => card_from_log(caller, catalog, &record),
                _ if is_past => Card { ending: None, ..self.card(caller, catalog, &record, deadline).await? },
                _ => card_from_log(caller, catalog, &record).seen_by(caller, None),
            };
            (bytes, last) = (bytes + card.size(), Some(record.id));
            let is_wanted = match is_past {
                true => record.was_parked() && card.status != ActionStatus::Pending,
                false => status.is_none_or(|wanted| wanted == card.status) && (card.is_own || card.can_approve),
            };
            cards.extend(is_wanted.then_some(card));
        }
        Ok((cards, last.filter(|_| has_more || records.next().is_some())))
    }

    /// An action that was once parked, if it is the caller's to see. Any other looks like one that does not exist.
    pub(crate) async fn find(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        let events = self.recorder.history(&caller.workspace, id, deadline).await?;
        let is_open_to = |it: &Record| {
            caller.answers_for(&it.user) || it.asked_groups.iter().any(|group| caller.groups.contains(group))
        };
        match (events.first().map(|it| &it.record), events.last()) {
            (Some(first), Some(latest)) if first.status == ActionStatus::Pending && is_open_to(first) => {
                self.card(caller, catalog, &latest.record, deadline).await.map(Some)
            }
            // A log that has gone back may have lost all of a call that was sent, while the store has its ending.
            (None, _) => {
                let held = self.store.parked(&caller.workspace, id, deadline).await?;
                let held = held.filter(|held| is_open_to(&held.record) && held.card.ending.is_some());
                Ok(held.map(|held| held.card.seen_by(caller, None)))
            }
            _ => Ok(None),
        }
    }

    pub(crate) async fn card(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        record: &Record,
        deadline: Instant,
    ) -> Result<Card, Refusal> {
        let (mut card, quorum) = match self.store.parked(&record.workspace, record.id, deadline).await? {
            Some(held) => {
                let parked_by = held.record.provenance.token.map(|token| (token, held.fingerprint));
                (Card { parked_by, ..held.card }, Some(held.quorum))
            }
            None => {
                if record.status == ActionStatus::Pending {
                    self.expire_lost(record, deadline).await?;
                }
                (card_from_log(caller, catalog, record), None)
            }
        };
        // An ending is stored just before it is recorded, and counts only once the log has it.
        if card.status != record.status {
            card.ending = None;
        }
        card.update(record);
        // A card that the store has lost has no expiry, and has expired too.
        if card.status == ActionStatus::Pending && card.expires.is_none_or(|expires| expires <= self.clock.now()) {
            card.status = ActionStatus::Expired;
        }
        if card.status == ActionStatus::Unknown {
            let lost = || match record.was_approved() {
                true => Refusal::OutcomeUnknown("the call was approved and its answer was lost".into()),
                false => Refusal::OutcomeUnknown(WENT_BACK.into()),
            };
            card.ending.get_or_insert_with(|| present(Answer::Refusal(lost())));
        }
        Ok(card.seen_by(caller, quorum.as_ref()))
    }

    /// Expires a pending action that the store has lost. A very new one is left alone, as it may not be stored yet.
    async fn expire_lost(&self, record: &Record, deadline: Instant) -> Result<(), Refusal> {
        if record.time + SERVICE_TIMEOUT * 2 < self.clock.now()
            && let Some(first) = self.recorder.history(&record.workspace, record.id, deadline).await?.first()
        {
            self.recorder.end_hold(record.with_status(ActionStatus::Expired), first.stream, deadline).await?;
        }
        Ok(())
    }
}

/// It has the tool's title only if its card did, or the caller may call the tool now.
fn card_from_log(caller: &Caller, catalog: &Catalog, record: &Record) -> Card {
    let is_known = record.was_parked() || admit(catalog, caller, &record.tool).is_ok();
    Card::of(record, catalog.tool(&record.tool).filter(|_| is_known))
}
