//! A simple model of the effect that each step should have.

use std::collections::{BTreeMap, BTreeSet};

pub const LIFETIME_MINUTES: u64 = 60;

/// Named for how it is confirmed over MCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Local,
    Route,
    Human,
    /// Two reviewers approve it.
    Reviewed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub token: usize,
    pub tool: Tool,
    pub page: u8,
}

#[derive(Clone, Debug)]
pub enum Step {
    Preview(Call),
    Confirm(Call),
    ParkInChat(Call),
    ParkOverMcp(Call),
    /// With the reviewer who does it, if the card is for reviewers.
    Approve(String, usize),
    Skip(String),
    Wait {
        minutes: u64,
        sweep: bool,
    },
    Revoke(usize),
    Switch(Tool, bool),
    Redefine(Tool),
    Edit {
        page: u8,
    },
    Membership {
        reviewer: usize,
        is_member: bool,
    },
    CopyStore,
    LoseStore,
    RestoreStore,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Ran,
    Previewed,
    Parked(String),
    /// An approval that is not the last one needed.
    Counted,
    Skipped,
    Nothing,
}

/// A call, and whether its tool had the second of its two definitions.
type Bound = (Call, bool);

/// An entry in the store of held actions. An entry alone never lets a call run: audit decides that.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Store {
    /// The round of each call's latest preview, and the version of the page that it showed.
    previews: BTreeMap<Bound, (usize, usize)>,
    cards: BTreeSet<String>,
    repeats: BTreeMap<Bound, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Card {
    call: Bound,
    version: usize,
    approvers: BTreeSet<usize>,
    deadline: u64,
    ended: bool,
    ran: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Model {
    minute: u64,
    revoked: BTreeSet<usize>,
    off: BTreeSet<Tool>,
    redefined: BTreeSet<Tool>,
    versions: BTreeMap<u8, usize>,
    former_reviewers: BTreeSet<usize>,
    /// The deadline of each live preview, by its call and round.
    previews: BTreeMap<(Bound, usize), u64>,
    cards: BTreeMap<String, Card>,
    store: Store,
    copy: Store,
}

#[derive(Clone, Copy)]
struct Round {
    number: usize,
    has_leaver: bool,
}

impl Model {
    /// Every state that some order of the steps leads to, if that order explains their effects.
    pub fn after_round(&self, number: usize, steps: &[(Step, Effect)]) -> BTreeSet<Self> {
        let has_leaver = steps.iter().any(|(step, _)| matches!(step, Step::Membership { is_member: false, .. }));
        self.after_any_order(Round { number, has_leaver }, steps)
    }

    fn after_any_order(&self, round: Round, steps: &[(Step, Effect)]) -> BTreeSet<Self> {
        if steps.is_empty() {
            return BTreeSet::from([self.clone()]);
        }
        let orders = (0..steps.len()).filter_map(|first| {
            let (mut model, mut rest) = (self.clone(), steps.to_vec());
            let (step, effect) = rest.remove(first);
            model.allows(round, &step, &effect).then(|| model.after_any_order(round, &rest))
        });
        orders.flatten().collect()
    }

    fn allows(&mut self, Round { number: round, has_leaver }: Round, step: &Step, effect: &Effect) -> bool {
        let expected = match *step {
            Step::Preview(call) | Step::Confirm(call) | Step::ParkInChat(call) | Step::ParkOverMcp(call)
                if !self.admits(call) =>
            {
                Effect::Nothing
            }
            Step::Preview(call) => {
                self.previews.insert((self.bind(call), round), self.minute + LIFETIME_MINUTES);
                self.store.previews.insert(self.bind(call), (round, self.version(call)));
                Effect::Previewed
            }
            Step::Confirm(call) => self.confirm(self.bind(call)),
            Step::ParkInChat(call) => return self.parks_anew(self.bind(call), effect),
            Step::ParkOverMcp(call) => return self.parks_or_reports(self.bind(call), effect),
            Step::Approve(ref id, reviewer) => match self.approve(id, reviewer) {
                // The last look before sending may find that an approver has just left. That ends the call.
                Effect::Ran
                    if has_leaver && self.cards[id].call.0.tool == Tool::Reviewed && *effect == Effect::Nothing =>
                {
                    self.cards.get_mut(id).unwrap().ran = false;
                    Effect::Nothing
                }
                expected => expected,
            },
            Step::Skip(ref id) if self.end(id) => Effect::Skipped,
            _ => {
                self.change(step);
                Effect::Nothing
            }
        };
        expected == *effect
    }

    fn change(&mut self, step: &Step) {
        match *step {
            Step::Wait { minutes, .. } => self.minute += minutes,
            Step::Revoke(token) => _ = self.revoked.insert(token),
            Step::Switch(tool, true) => _ = self.off.remove(&tool),
            Step::Switch(tool, false) => _ = self.off.insert(tool),
            Step::Redefine(tool) => self.redefined = &self.redefined ^ &BTreeSet::from([tool]),
            Step::Edit { page } => *self.versions.entry(page).or_default() += 1,
            Step::Membership { reviewer, is_member: true } => _ = self.former_reviewers.remove(&reviewer),
            Step::Membership { reviewer, is_member: false } => _ = self.former_reviewers.insert(reviewer),
            Step::CopyStore => self.copy = self.store.clone(),
            Step::LoseStore => (self.store, self.minute) = (Store::default(), self.minute + 1),
            Step::RestoreStore => (self.store, self.minute) = (self.copy.clone(), self.minute + 1),
            _ => {}
        }
        self.previews.retain(|_, deadline| self.minute < *deadline);
    }

    fn admits(&self, call: Call) -> bool {
        !self.revoked.contains(&call.token) && !self.off.contains(&call.tool)
    }

    fn bind(&self, call: Call) -> Bound {
        (call, self.redefined.contains(&call.tool))
    }

    fn version(&self, call: Call) -> usize {
        self.versions.get(&call.page).copied().unwrap_or_default()
    }

    fn confirm(&mut self, call: Bound) -> Effect {
        let holds = |&(round, shown): &_| self.previews.contains_key(&(call, round)) && shown == self.version(call.0);
        if !self.store.previews.get(&call).is_some_and(holds) {
            return Effect::Nothing;
        }
        self.previews.retain(|(previewed, _), _| *previewed != call);
        Effect::Ran
    }

    fn parks_anew(&mut self, call: Bound, effect: &Effect) -> bool {
        let Effect::Parked(id) = effect else { return false };
        let (version, deadline) = (self.version(call.0), self.minute + LIFETIME_MINUTES);
        let card = Card { call, version, approvers: BTreeSet::new(), deadline, ended: false, ran: false };
        self.store.cards.insert(id.clone());
        self.cards.insert(id.clone(), card).is_none()
    }

    fn parks_or_reports(&mut self, call: Bound, effect: &Effect) -> bool {
        let earlier = self.store.repeats.get(&call).map(|id| (id, &self.cards[id]));
        match (earlier, effect) {
            (Some((id, card)), _) if self.minute < card.deadline && !card.ended => {
                *effect == Effect::Parked(id.clone())
            }
            // A result is given once.
            (Some((_, card)), Effect::Nothing) if card.ran => self.store.repeats.remove(&call).is_some(),
            (Some((id, card)), _) if self.minute < card.deadline && card.ran && !self.may_be_outdated(id) => false,
            (_, Effect::Parked(id)) => {
                self.store.repeats.insert(call, id.clone());
                self.parks_anew(call, effect)
            }
            // The repeat only reports how the earlier call ended.
            _ => earlier.is_some() && *effect == Effect::Nothing,
        }
    }

    /// Whether another card's call has been sent to the same path.
    fn may_be_outdated(&self, id: &str) -> bool {
        let path = |card: &Card| (card.call.0.tool, card.call.0.page);
        self.cards.iter().any(|(other, card)| other != id && card.ran && path(card) == path(&self.cards[id]))
    }

    /// Ends a card, and says whether it could still be carried out.
    fn end(&mut self, id: &str) -> bool {
        let card = self.cards.get_mut(id).unwrap();
        !std::mem::replace(&mut card.ended, true) && self.minute < card.deadline && self.store.cards.contains(id)
    }

    fn approve(&mut self, id: &str, reviewer: usize) -> Effect {
        let Card { call: bound @ (call, _), version, .. } = self.cards[id];
        let is_reviewed = call.tool == Tool::Reviewed;
        if is_reviewed && self.former_reviewers.contains(&reviewer) {
            return Effect::Nothing;
        }
        if !(self.end(id) && self.admits(call) && self.bind(call) == bound && self.version(call) == version) {
            return Effect::Nothing;
        }
        let card = self.cards.get_mut(id).unwrap();
        let is_new = card.approvers.insert(reviewer);
        card.ran = !is_reviewed || card.approvers.difference(&self.former_reviewers).count() >= 2;
        card.ended = card.ran;
        match (card.ran, is_new) {
            (true, _) => Effect::Ran,
            (false, true) => Effect::Counted,
            (false, false) => Effect::Nothing,
        }
    }
}
