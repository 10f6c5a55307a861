//! Counts the bytes that requests in flight hold, in all and by holder. Nobody waits: past a limit they are refused.

use std::{
    collections::HashMap,
    hash::{BuildHasher, Hash, RandomState},
    sync::Arc,
};

use parking_lot::Mutex;

const TOTAL: usize = 320 << 20;
/// The most that one holder may have. The largest gRPC message fits in it.
const SHARE: usize = TOTAL / 4;
/// What each holder may have even when the total is spent, so that a few cannot shut out the rest.
const FLOOR: usize = 256 << 10;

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
    /// Adds `bytes` if they fit, and says whether they did. With 0, says whether the holder is within its limits.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.add_if(bytes, |own, total| own <= FLOOR || (own <= SHARE && total <= TOTAL))
    }

    /// Adds bytes that are already allocated, even past the limits.
    pub fn overdraw(&mut self, bytes: usize) {
        self.add_if(bytes, |_, _| true);
    }

    fn add_if(&mut self, bytes: usize, fits: impl FnOnce(usize, usize) -> bool) -> bool {
        let mut ledger = self.budget.0.lock();
        let own = ledger.holders.get(&self.name).map_or(bytes, |own| own.saturating_add(bytes));
        let fits = fits(own, ledger.total.saturating_add(bytes));
        if fits && bytes > 0 {
            ledger.holders.insert(self.name, own);
            ledger.total += bytes;
            self.bytes += bytes;
        }
        fits
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut ledger = self.budget.0.lock();
        ledger.total -= self.bytes;
        if let Some(own) = ledger.holders.remove(&self.name).filter(|own| *own > self.bytes) {
            ledger.holders.insert(self.name, own - self.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_gets_its_share_and_a_spent_total_leaves_everyone_the_floor() {
        let budget = Budget::default();
        let mut first = budget.take(0, SHARE).unwrap();
        assert!(budget.take(0, 1).is_none() && budget.take(1, usize::MAX).is_none());
        let others: Vec<_> = (1..4).map(|holder| budget.take(holder, SHARE).unwrap()).collect();
        assert!(budget.take(4, FLOOR + 1).is_none() && budget.take(4, FLOOR).is_some());
        drop(others);
        first.overdraw(1);
        assert!(budget.take(0, 0).is_none() && budget.take(4, SHARE).is_some());
        drop(first);
        let ledger = budget.0.lock();
        assert_eq!((ledger.total, ledger.holders.len()), (0, 0));
    }
}
