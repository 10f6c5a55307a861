//! Which of a card's new destinations a person is offered to remember. Gating checks the same when they choose to.

use toolgate_proto::{ActionStatus, NewDestination, OwnAction};

/// As `NewDestination` in `gating.proto` says.
const MAX_DESTINATION_BYTES: usize = 2048;

pub fn is_too_long(destination: &NewDestination) -> bool {
    destination.value.len() > MAX_DESTINATION_BYTES
}

/// How many destinations this person's approval could remember.
pub fn offered(action: &OwnAction) -> usize {
    let can_approve = action.status() == ActionStatus::Pending && action.can_approve && action.obstacle.is_none();
    let caution = action.caution.iter().filter(|_| can_approve && action.is_own);
    caution.flat_map(|caution| &caution.destinations).filter(|it| !is_too_long(it)).count()
}

#[cfg(test)]
mod tests {
    use toolgate_proto::{Caution, Refusal};

    use super::*;

    #[test]
    fn only_whole_values_on_an_own_card_that_can_be_approved_are_offered() {
        let destinations =
            [1, 2048, 2049].map(|bytes| NewDestination { value: "a".repeat(bytes), ..Default::default() });
        let own = OwnAction {
            status: ActionStatus::Pending.into(),
            is_own: true,
            can_approve: true,
            caution: Some(Caution { destinations: destinations.into(), ..Default::default() }),
            ..Default::default()
        };
        assert_eq!(offered(&own), 2);
        for action in [
            OwnAction { is_own: false, ..own.clone() },
            OwnAction { can_approve: false, ..own.clone() },
            OwnAction { obstacle: Some(Refusal::default()), ..own.clone() },
            OwnAction { status: ActionStatus::Approved.into(), ..own.clone() },
        ] {
            assert_eq!(offered(&action), 0);
        }
    }
}
