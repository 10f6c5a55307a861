//! What every back end offers. Times are in microseconds, so that rounding admits nothing early.

use tonic::Status;
use toolgate_proto::{TakeRequest, TakeResponse};

const MAX_KEY_BYTES: usize = 512;
const MAX_ID_BYTES: usize = 64;
const MAX_PERIOD_MS: u64 = 31 * 24 * 60 * 60 * 1000;

#[async_trait::async_trait]
pub(crate) trait Windows: Send + Sync {
    /// Atomic. An admitted event holds a slot for exactly one period; a refused one takes none.
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError>;

    async fn answers(&self) -> bool;
}

/// An event that asks for a slot in the window `key`.
pub(crate) struct Event {
    pub key: String,
    pub limit: u32,
    pub period_us: u64,
    /// Events that have the same id share one slot.
    pub id: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted,
    Refused { wait_us: u64 },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("the windows in memory are at their limit; set TOOLGATE_REDIS_URL to keep them in Redis")]
    Full,
    #[error("Redis: {0}")]
    Redis(#[from] redis::RedisError),
}

impl TryFrom<TakeRequest> for Event {
    type Error = Status;

    fn try_from(TakeRequest { key, limit, period_ms, event_id }: TakeRequest) -> Result<Self, Status> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(Status::invalid_argument(format!("key must be 1 to {MAX_KEY_BYTES} bytes")));
        }
        if limit == 0 {
            return Err(Status::invalid_argument("limit must be at least 1"));
        }
        if !(1..=MAX_PERIOD_MS).contains(&period_ms) {
            return Err(Status::invalid_argument("period_ms must be from 1 ms to 31 days"));
        }
        if event_id.len() > MAX_ID_BYTES {
            return Err(Status::invalid_argument(format!("event_id must be at most {MAX_ID_BYTES} bytes")));
        }
        Ok(Self { key, limit, period_us: period_ms * 1000, id: Some(event_id).filter(|id| !id.is_empty()) })
    }
}

impl From<Verdict> for TakeResponse {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Admitted => Self { admitted: true, retry_after_ms: 0 },
            Verdict::Refused { wait_us } => Self { admitted: false, retry_after_ms: wait_us.div_ceil(1000) },
        }
    }
}
