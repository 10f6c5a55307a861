//! What an entry adds to the model's side of a chat, in the form in which it is stored.

use serde::{Deserialize, Serialize};
use toolgate_models::Turn;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Told {
    /// Keeps earlier entries from the model, which leaves them as they are stored and as the person sees them.
    Withheld(Vec<Replacement>),
    #[serde(untagged)]
    Turn(Turn),
}

/// The words are stored, because a model's later reasoning is bound to them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Replacement {
    /// Counts the entries that have a [`Told`].
    pub position: usize,
    /// `None` leaves the entry out.
    pub turn: Option<Turn>,
}

impl Told {
    /// The conversation that the model is sent.
    pub(crate) fn turns(all: impl IntoIterator<Item = Self>) -> Vec<Turn> {
        Self::placed(all).into_iter().flatten().collect()
    }

    /// The same, with each turn at its position.
    pub(super) fn placed(all: impl IntoIterator<Item = Self>) -> Vec<Option<Turn>> {
        let mut turns = Vec::new();
        for told in all {
            match told {
                Self::Turn(turn) => turns.push(Some(turn)),
                Self::Withheld(replacements) => {
                    for Replacement { position, turn } in replacements {
                        if let Some(earlier @ Some(_)) = turns.get_mut(position) {
                            *earlier = turn;
                        }
                    }
                    turns.push(None);
                }
            }
        }
        turns
    }
}
