//! Spreads calls over a service's replicas in turn. A call moves to another only if the first provably did not take it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, future::select_ok};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tonic::{ConnectError, Status, TimeoutExpired, body::Body};

use super::{
    link::{Failure, Link},
    target::Target,
};

/// How often new replicas are looked for, while there are calls.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const MAX_ATTEMPTS: usize = 16;

pub(super) struct Replicas {
    /// Never empty.
    pub(super) targets: Vec<Arc<Target>>,
    turn: AtomicUsize,
    refreshed: Mutex<Instant>,
}

impl Replicas {
    pub(super) fn new(targets: Vec<Arc<Target>>) -> Self {
        Self { targets, turn: AtomicUsize::new(0), refreshed: Mutex::new(Instant::now()) }
    }

    /// The request must hold one message, and a `grpc-timeout`, which bounds the wait for the response's headers.
    pub(super) async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (head, body) = request.into_parts();
        let deadline =
            Instant::now() + grpc_timeout(&head.headers).ok_or_else(|| Status::internal("no deadline is set"))?;
        let message = body.collect().await?.to_bytes();
        for _ in 0..MAX_ATTEMPTS {
            let links = timeout_at(deadline, self.links()).await.unwrap_or_else(|_| Err("no answer in time".into()));
            let links = links.map_err(never_sent)?;
            let Some(link) = links.get(self.turn.fetch_add(1, Relaxed) % links.len()) else { break };
            match timeout_at(deadline, link.send(head.clone(), message.clone())).await {
                Ok(Ok(response)) => return Ok(response.map(Body::new)),
                Ok(Err(Failure::NotTaken)) => {}
                Ok(Err(Failure::Lost(error))) => return Err(Status::from_error(Box::new(error))),
                Err(_) => return Err(Status::from_error(Box::new(TimeoutExpired(())))),
            }
        }
        Err(never_sent("no replica takes calls".into()))
    }

    /// Returns at least one link. It waits for a connection only if none is open, so a silent replica delays no call.
    pub(super) async fn links(&self) -> Result<Vec<Arc<Link>>, String> {
        let mut links = Vec::new();
        self.targets.iter().for_each(|target| target.add_open_links(&mut links));
        if links.is_empty() || self.is_refresh_due() {
            let tasks: Vec<_> = self.targets.iter().map(|target| tokio::spawn(target.clone().refresh())).collect();
            if links.is_empty() {
                let ends = tasks.into_iter().map(|task| task.map(|end| end.map_err(|error| error.to_string())?));
                links.push(select_ok(ends).await?.0);
            }
        }
        Ok(links)
    }

    fn is_refresh_due(&self) -> bool {
        let (mut refreshed, now) = (self.refreshed.lock(), Instant::now());
        let is_due = now >= *refreshed + REFRESH_INTERVAL;
        if is_due {
            *refreshed = now;
        }
        is_due
    }
}

/// Makes a status that `Remote::never_sent` recognises.
pub(super) fn never_sent(cause: String) -> Status {
    Status::from_error(Box::new(ConnectError(cause.into())))
}

fn grpc_timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}
