//! Reads the actions of a person and their agents. The status comes from the log, and the rest from the store.

use tokio::time::Instant;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_policy::{Admitted, Caller, Catalog, Refusal, admit};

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
    /// One page, newest first, and the token of the next. Only a pending one has its arguments.
    pub(crate) async fn list(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        search: OwnSearch,
        deadline: Instant,
    ) -> Result<(Vec<Card>, Option<ActionId>), Refusal> {
        let (status, mut cards, mut bytes) = (search.status, Vec::new(), 0);
        let (records, has_more) = self.recorder.list(caller, search, deadline).await?;
        let (mut records, mut last) = (records.into_iter(), None);
        while let Some(record) = (bytes < PAGE_BYTES).then(|| records.next()).flatten() {
            let card = match record.status {
                ActionStatus::Pending => self.card(caller, catalog, &record, deadline).await?,
                _ => card_from_log(caller, catalog, &record),
            };
            (bytes, last) = (bytes + card.size(), Some(record.id));
            cards.extend(status.is_none_or(|wanted| wanted == card.status).then_some(card));
        }
        Ok((cards, last.filter(|_| has_more || records.next().is_some())))
    }

    /// An action that this caller's user, or their agent, once parked. Any other looks like one that does not exist.
    pub(crate) async fn find(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        id: ActionId,
        deadline: Instant,
    ) -> Result<Option<Card>, Refusal> {
        let events = self.recorder.history(&caller.workspace, id, deadline).await?;
        match (events.first(), events.last()) {
            (Some((_, first)), Some((_, latest)))
                if first.status == ActionStatus::Pending && caller.answers_for(&first.user) =>
            {
                self.card(caller, catalog, latest, deadline).await.map(Some)
            }
            // A log that has gone back may have lost all of a call that was sent, while the store has its ending.
            (None, _) => {
                let held = self.store.parked(&caller.workspace, id, deadline).await?;
                let held = held.filter(|held| caller.answers_for(&held.record.user) && held.card.ending.is_some());
                Ok(held.map(|held| Card { approval_token: String::new(), ..held.card }))
            }
            _ => Ok(None),
        }
    }

    async fn card(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        record: &Record,
        deadline: Instant,
    ) -> Result<Card, Refusal> {
        let mut card = match self.store.parked(&record.workspace, record.id, deadline).await? {
            Some(held) => held.card,
            None => {
                if record.status == ActionStatus::Pending {
                    self.expire_lost(record, deadline).await?;
                }
                card_from_log(caller, catalog, record)
            }
        };
        // An ending is stored just before it is recorded, and counts only once the log has it.
        if card.status != record.status {
            card.ending = None;
        }
        (card.status, card.reason) = (record.status, record.reason);
        // A card that the store has lost has no expiry, and has expired too.
        if card.status == ActionStatus::Pending && card.expires.is_none_or(|expires| expires <= self.clock.now()) {
            card.status = ActionStatus::Expired;
        }
        if card.status != ActionStatus::Pending {
            card.approval_token.clear();
        }
        if card.status == ActionStatus::Unknown {
            let lost = || match record.was_released() {
                true => Refusal::OutcomeUnknown("the call was approved and its answer was lost".into()),
                false => Refusal::OutcomeUnknown(WENT_BACK.into()),
            };
            card.ending.get_or_insert_with(|| present(Answer::Refusal(lost())));
        }
        Ok(card)
    }

    /// Expires a pending action that the store has lost. A very new one is left alone, as it may not be stored yet.
    async fn expire_lost(&self, record: &Record, deadline: Instant) -> Result<(), Refusal> {
        if record.time + SERVICE_TIMEOUT * 2 < self.clock.now()
            && let Some((stream, _)) = self.recorder.history(&record.workspace, record.id, deadline).await?.first()
        {
            self.recorder.end_hold(record.with_status(ActionStatus::Expired), *stream, deadline).await?;
        }
        Ok(())
    }
}

/// It has the tool's title only if the caller may call the tool now.
fn card_from_log(caller: &Caller, catalog: &Catalog, record: &Record) -> Card {
    Card::of(record, admit(catalog, caller, &record.tool).ok().map(Admitted::get))
}
