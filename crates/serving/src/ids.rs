//! Ids and secrets, each with a prefix that says what it is.

use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::digest::{SHA256, digest};
use rand::distr::{Alphanumeric, SampleString};
use uuid::{Builder, Uuid};

use crate::clock::{unix_ms, whole_ms};

/// Starts every user's token, so that secret scanners can find one.
pub const USER_TOKEN_PREFIX: &str = "tg_";

/// `PREFIX_` and a UUID of version 7. Ids sort by `now`, to a quarter of a microsecond.
pub fn sortable_id(prefix: &str, now: SystemTime) -> String {
    let since = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    // RFC 9562, method 3: the twelve bits after the version hold the fraction of the millisecond.
    let fraction = u64::from(since.subsec_nanos() % 1_000_000) * 4096 / 1_000_000;
    let high = whole_ms(since) << 16 | 0x7000 | fraction;
    let low = rand::random::<u64>() >> 2 | 1 << 63;
    format!("{prefix}_{}", Uuid::from_u64_pair(high, low).simple())
}

pub fn action_id(now: SystemTime) -> String {
    sortable_id("act", now)
}

/// The action id that every replica derives from the same `time` and `seed`.
pub fn shared_action_id(time: SystemTime, seed: &str) -> String {
    let tail = sha256(seed.as_bytes()).first_chunk().copied().unwrap_or_default();
    let uuid = Builder::from_unix_timestamp_millis(unix_ms(time).unsigned_abs(), &tail).into_uuid();
    format!("act_{}", uuid.simple())
}

/// `prefix` and 43 letters and digits: 256 random bits.
pub fn random_secret(prefix: &str) -> String {
    format!("{prefix}{}", Alphanumeric.sample_string(&mut rand::rng(), 43))
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ids_are_version_7_and_sort_by_time_within_a_millisecond() {
        let start = SystemTime::now();
        let ids: Vec<_> = (0..3000).map(|step| action_id(start + Duration::from_micros(step))).collect();
        assert!(ids.is_sorted());
        assert_eq!(Uuid::parse_str(&ids[0]["act_".len()..]).unwrap().get_version_num(), 7);
    }

    #[test]
    fn a_shared_id_depends_on_its_time_and_seed_alone() {
        let time = SystemTime::now();
        assert_eq!(shared_action_id(time, "a"), shared_action_id(time, "a"));
        assert_ne!(shared_action_id(time, "a"), shared_action_id(time, "b"));
        assert_ne!(shared_action_id(time, "a"), shared_action_id(time + Duration::from_secs(1), "a"));
    }
}
