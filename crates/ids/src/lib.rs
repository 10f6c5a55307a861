//! Ids and secrets, each with a prefix that says what it is.

use aws_lc_rs::digest::{SHA256, digest};
use rand::distr::{Alphanumeric, SampleString};

mod typed;

pub use typed::*;

/// Starts every user's token, so that secret scanners can find one.
pub const USER_TOKEN_PREFIX: &str = "tg_";

/// `prefix` and 43 letters and digits: 256 random bits.
pub fn random_secret(prefix: &str) -> String {
    format!("{prefix}{}", Alphanumeric.sample_string(&mut rand::rng(), 43))
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest(&SHA256, bytes).as_ref().first_chunk().copied().unwrap_or_default()
}
