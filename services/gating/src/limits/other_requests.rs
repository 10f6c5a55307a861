//! Limits a token's requests other than calls, such as lists of tools. They are not recorded or sent to the rate
//! limiter, so each replica counts for itself.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_clock::whole_ms;
use toolgate_ids::TokenId;
use toolgate_policy::Refusal;

const MINUTE: Duration = Duration::from_secs(60);
const PER_CALL: u32 = 10;
const LEAST: u32 = 600;

/// When this minute ends, and each token's requests in it.
pub(crate) struct RequestLimiter(Mutex<(Instant, HashMap<TokenId, u32>)>);

impl RequestLimiter {
    pub(crate) fn new() -> Self {
        Self(Mutex::new((Instant::now(), HashMap::new())))
    }

    pub(crate) fn admit(&self, token: TokenId, calls_per_minute: u32) -> Result<(), Refusal> {
        let (limit, now) = (calls_per_minute.saturating_mul(PER_CALL).max(LEAST), Instant::now());
        let (ends, counts) = &mut *self.0.lock();
        if now >= *ends {
            (*ends, *counts) = (now + MINUTE, HashMap::new());
        }
        let count = counts.entry(token).or_default();
        if *count >= limit {
            let limit = format!("this token's limit of {limit} requests a minute other than calls");
            return Err(Refusal::RateLimited { limit, retry_after_ms: whole_ms(*ends - now).max(1) });
        }
        *count += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_minute_allows_ten_for_each_call_and_never_too_few_to_work() {
        let limiter = RequestLimiter::new();
        let [a, b] = [(); 2].map(|()| TokenId::new(std::time::SystemTime::now()));
        for (calls_per_minute, allowed) in [(120, 1200), (1, 600)] {
            assert_eq!((0..2000).filter(|_| limiter.admit(a, calls_per_minute).is_ok()).count(), allowed);
            limiter.admit(b, calls_per_minute).unwrap();
            tokio::time::advance(MINUTE).await;
        }
    }
}
