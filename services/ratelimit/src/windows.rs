//! What every back end offers. Times are in microseconds, so that rounding admits nothing early.

use tonic::Status;
use toolgate_proto::{NamedWindow, TakeRequest, TakeResponse};
use toolgate_rpc::Readiness;

const MAX_KEY_BYTES: usize = 512;
const MAX_NAME_BYTES: usize = 128;
const MAX_MORE_WINDOWS: usize = 32;
const MAX_ID_BYTES: usize = 64;
const MAX_PERIOD_MS: u64 = 31 * 24 * 60 * 60 * 1000;

#[async_trait::async_trait]
pub(crate) trait Windows: Send + Sync {
    /// Atomic. An admitted event holds a slot for exactly one period; a refused one takes none.
    async fn take(&self, event: &Event) -> Result<Verdict, StoreError>;

    /// Does nothing for an event without an id.
    async fn refund(&self, event: &Event) -> Result<(), StoreError>;

    /// Gives the highest value that `key` has had.
    async fn raise_mark(&self, key: &str, value: u64) -> Result<u64, StoreError>;

    async fn readiness(&self) -> Readiness;
}

/// An event that asks for a slot in each of some windows under `key`.
pub(crate) struct Event {
    pub key: String,
    pub windows: Vec<Window>,
    /// Events that have the same id share one slot.
    pub id: Option<String>,
}

pub(crate) struct Window {
    /// Empty for the key's own.
    pub name: String,
    pub limit: u32,
    pub period_us: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted,
    /// `window` is the index of the one with the longest wait.
    Refused {
        wait_us: u64,
        window: usize,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("the windows in memory are at their limit; set TOOLGATE_REDIS_URL to keep them in Redis")]
    Full,
    #[error("Redis: {0}")]
    Redis(#[from] redis::RedisError),
}

pub(crate) fn check_key(key: &str) -> Result<(), Status> {
    let fits = (1..=MAX_KEY_BYTES).contains(&key.len());
    fits.then_some(()).ok_or_else(|| Status::invalid_argument(format!("key must be 1 to {MAX_KEY_BYTES} bytes")))
}

impl TryFrom<TakeRequest> for Event {
    type Error = Status;

    fn try_from(TakeRequest { key, limit, period_ms, event_id, more }: TakeRequest) -> Result<Self, Status> {
        check_key(&key)?;
        if event_id.len() > MAX_ID_BYTES {
            return Err(Status::invalid_argument(format!("event_id must be at most {MAX_ID_BYTES} bytes")));
        }
        let is_unnamed = |window: &NamedWindow| !(1..=MAX_NAME_BYTES).contains(&window.name.len());
        let is_repeated =
            |(index, window): (usize, &NamedWindow)| more.iter().take(index).any(|it| it.name == window.name);
        if more.len() > MAX_MORE_WINDOWS || more.iter().any(is_unnamed) || more.iter().enumerate().any(is_repeated) {
            return Err(Status::invalid_argument(format!(
                "more takes at most {MAX_MORE_WINDOWS} windows, each with a name of its own of 1 to {MAX_NAME_BYTES} bytes"
            )));
        }
        let own = (limit > 0 || more.is_empty()).then(|| NamedWindow { name: String::new(), limit, period_ms });
        let windows = own.into_iter().chain(more).map(Window::try_from).collect::<Result<_, _>>()?;
        Ok(Self { key, windows, id: Some(event_id).filter(|id| !id.is_empty()) })
    }
}

impl TryFrom<NamedWindow> for Window {
    type Error = Status;

    fn try_from(NamedWindow { name, limit, period_ms }: NamedWindow) -> Result<Self, Status> {
        if limit == 0 {
            return Err(Status::invalid_argument("limit must be at least 1"));
        }
        if !(1..=MAX_PERIOD_MS).contains(&period_ms) {
            return Err(Status::invalid_argument("period_ms must be from 1 ms to 31 days"));
        }
        Ok(Self { name, limit, period_us: period_ms * 1000 })
    }
}

impl Event {
    pub(crate) fn answer(&self, verdict: Verdict) -> TakeResponse {
        let Verdict::Refused { wait_us, window } = verdict else {
            return TakeResponse { admitted: true, ..Default::default() };
        };
        let window = self.windows.get(window).map(|window| window.name.clone()).unwrap_or_default();
        TakeResponse { admitted: false, retry_after_ms: wait_us.div_ceil(1000), window }
    }
}
