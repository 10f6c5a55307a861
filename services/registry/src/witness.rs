//! The highest revision that the database is known to have had. It is kept in memory and by the rate limiter, so that
//! it outlasts a failover or a restore of the database.

use std::{
    sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};
use toolgate_proto::{RaiseMarkRequest, Ratelimit};
use toolgate_rpc::credentials::ServiceToken;

use crate::lease::LEASE;

/// Stops must work while the rate limiter is down, so it is not waited for long.
const TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub(crate) struct Witness {
    ratelimit: Ratelimit,
    service: ServiceToken,
    key: String,
    highest: AtomicI64,
    has_answered: AtomicBool,
    /// Until when the rate limiter need not be asked again. Locked while it is asked.
    fresh_until: Mutex<Instant>,
}

impl Witness {
    pub(crate) fn new(ratelimit: Ratelimit, service: ServiceToken, installation: &str) -> Self {
        let (key, (highest, has_answered)) = (format!("registry/{installation}/revision"), Default::default());
        Self { ratelimit, service, key, highest, has_answered, fresh_until: Mutex::new(Instant::now()) }
    }

    /// It covers every change that has returned on any replica, since a change waits out the lease. A revision that is
    /// read from the database after this call must be no lower.
    pub(crate) async fn highest(&self) -> i64 {
        let asked_at = Instant::now();
        let mut fresh_until = self.fresh_until.lock().await;
        if asked_at >= *fresh_until {
            let began = Instant::now();
            *fresh_until = match self.exchange().await {
                true => began + LEASE,
                false if self.has_answered() => Instant::now() + PAUSE_AFTER_FAILURE,
                false => Instant::now(),
            };
        }
        self.highest.load(SeqCst)
    }

    /// Until it has, this process cannot know whether it was started on a restored database.
    pub(crate) fn has_answered(&self) -> bool {
        self.has_answered.load(SeqCst)
    }

    pub(crate) fn note(&self, revision: i64) {
        self.highest.fetch_max(revision, SeqCst);
    }

    /// False if the rate limiter does not answer. It is then told at the next exchange.
    pub(crate) async fn publish(&self, revision: i64) -> bool {
        self.note(revision);
        self.exchange().await
    }

    async fn exchange(&self) -> bool {
        let mark = RaiseMarkRequest { key: self.key.clone(), value: self.highest.load(SeqCst).unsigned_abs() };
        let Ok(Ok(answer)) = timeout(TIMEOUT, self.ratelimit.raise_mark(self.service.request(mark))).await else {
            return false;
        };
        self.note(answer.get_ref().value.cast_signed());
        self.has_answered.store(true, SeqCst);
        true
    }
}
