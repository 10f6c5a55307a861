//! Counts the bytes that requests in flight hold, in all and by holder. Nobody waits: past a limit they are refused.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;

use crate::share::may_take;

const TOTAL: usize = 192 << 20;
/// What each holder may have even when the total is spent, so that small requests always go on.
const FLOOR: usize = 256 << 10;

static OF_PROCESS: LazyLock<Budget> = LazyLock::new(Budget::default);

#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    total: usize,
    holders: HashMap<u64, usize>,
    names: RandomState,
}

/// Its bytes are released when it is dropped.
pub struct Charge {
    budget: Budget,
    name: u64,
    bytes: usize,
}

impl Budget {
    /// The one that all services of this process share, as they share its memory.
    pub fn of_process() -> Self {
        OF_PROCESS.clone()
    }

    /// Starts a charge of zero bytes.
    pub fn open(&self, holder: impl Hash) -> Charge {
        Charge { budget: self.clone(), name: self.0.lock().names.hash_one(holder), bytes: 0 }
    }

    pub fn take(&self, holder: impl Hash, bytes: usize) -> Option<Charge> {
        let mut charge = self.open(holder);
        charge.grow(bytes).then_some(charge)
    }
}

impl Charge {
    /// Adds `bytes` if they fit, and says whether they did.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let wanted = self.bytes.saturating_add(bytes);
        self.resize_if(wanted, |free, own| own.saturating_add(wanted) <= FLOOR || may_take(TOTAL, free, own, wanted))
    }

    /// Makes the charge `bytes`, which are already allocated, even past the limits.
    pub fn settle(&mut self, bytes: usize) {
        self.resize_if(bytes, |_, _| true);
    }

    /// `fits` is told what is free and what the holder has, both without this charge.
    fn resize_if(&mut self, bytes: usize, fits: impl FnOnce(usize, usize) -> bool) -> bool {
        let mut ledger = self.budget.0.lock();
        let (total, own) =
            (ledger.total - self.bytes, ledger.holders.get(&self.name).map_or(0, |own| own - self.bytes));
        let fits = fits(TOTAL.saturating_sub(total), own);
        if fits && bytes != self.bytes {
            match own + bytes {
                0 => ledger.holders.remove(&self.name),
                own => ledger.holders.insert(self.name, own),
            };
            (ledger.total, self.bytes) = (total + bytes, bytes);
        }
        fits
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.settle(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: usize = TOTAL / 16;

    #[test]
    fn greedy_holders_leave_room_for_a_newcomer_and_a_spent_total_leaves_everyone_the_floor() {
        let budget = Budget::default();
        let take_all = |holder| std::iter::from_fn(|| budget.take(holder, LARGE)).collect::<Vec<_>>();
        let mut charges: Vec<_> = (0..7).map(take_all).collect();
        assert_eq!(charges.iter().map(Vec::len).collect::<Vec<_>>(), [8, 4, 1, 1, 1, 1, 0]);
        assert!(budget.take(6, FLOOR + 1).is_none() && budget.take(6, usize::MAX).is_none());
        assert!(budget.take(6, FLOOR).is_some() && budget.take(0, 0).is_none());
        charges[2][0].settle(1);
        assert!(budget.take(6, LARGE - 1).is_some());
        drop(charges);
        let ledger = budget.0.lock();
        assert_eq!((ledger.total, ledger.holders.len()), (0, 0));
    }
}
