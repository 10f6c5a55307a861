//! One service's readiness, found out by a write, and therefore only twice a second however often it is asked for.

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::{Lifecycle, Readiness};

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const REUSED_FOR: Duration = Duration::from_millis(500);

type Check = Shared<BoxFuture<'static, Readiness>>;

pub(crate) struct Checked {
    pub service: Arc<dyn Lifecycle>,
    last: Mutex<Option<(Instant, Check)>>,
}

impl Checked {
    pub fn new(service: Arc<dyn Lifecycle>) -> Arc<Self> {
        Arc::new(Self { service, last: Mutex::default() })
    }

    pub fn readiness(&self) -> Check {
        let mut last = self.last.lock();
        let before = match &*last {
            Some((began, check)) if began.elapsed() < REUSED_FOR || check.peek().is_none() => return check.clone(),
            Some((_, check)) => check.peek().cloned(),
            None => None,
        };
        let check = check(self.service.clone(), before.unwrap_or(Ok(()))).boxed().shared();
        // Spawned, so that it ends even if everyone who asked has given up.
        tokio::spawn(check.clone());
        last.insert((Instant::now(), check)).1.clone()
    }
}

async fn check(service: Arc<dyn Lifecycle>, before: Readiness) -> Readiness {
    let now = timeout(CHECK_TIMEOUT, service.readiness()).await.unwrap_or(Err("a store does not answer".into()));
    match &now {
        _ if now == before => {}
        Ok(()) => tracing::info!("ready again"),
        Err(cause) => tracing::warn!(cause, "not ready"),
    }
    now
}
