//! The one rule by which anything scarce is shared.

/// Whether a holder who has `own` of `total` may take `wanted` more, while `free` is left.
///
/// Nobody gets more than is left for the others, and the last quarter goes only to those who hold nothing.
pub(crate) fn may_take(total: usize, free: usize, own: usize, wanted: usize) -> bool {
    free.checked_sub(wanted).is_some_and(|left| own == 0 || (own <= left && left >= total / 4))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_many_greedy_holders_to_use_everything() {
        let mut free = 128;
        let mut take_all = || {
            let own = (0..).find(|&own| !may_take(128, free - own, own, 1)).unwrap();
            free -= own;
            Some(own).filter(|&own| own > 0)
        };
        let shares: Vec<_> = std::iter::from_fn(&mut take_all).collect();
        assert_eq!((&shares[..3], shares.len()), (&[64, 32, 1][..], 34));
    }
}
