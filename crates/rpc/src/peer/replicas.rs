//! Spreads calls in turn over those of a service's replicas that are in the best condition. A call moves to another
//! only if the first provably did not take it.

use std::{
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{FutureExt, future::select_ok};
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{ConnectError, Status, TimeoutExpired, body::Body};

use super::{
    link::{Failure, Link},
    target::Target,
};
use crate::credentials::ServiceToken;

/// How often each replica is probed. New ones are looked for every other time.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const MAX_ATTEMPTS: usize = 16;

pub(super) struct Replicas {
    /// Never empty.
    pub(super) targets: Vec<Arc<Target>>,
    turn: AtomicUsize,
    /// Sent with health checks, so that a replica which would refuse it counts as unready.
    pub(super) token: Option<ServiceToken>,
    watching: Once,
}

impl Replicas {
    pub(super) fn new(targets: Vec<Arc<Target>>, token: Option<ServiceToken>) -> Arc<Self> {
        Arc::new(Self { targets, turn: AtomicUsize::new(0), token, watching: Once::new() })
    }

    /// The request must hold one message, and a `grpc-timeout`, which bounds the wait for the response's headers.
    pub(super) async fn call(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, Status> {
        let (head, body) = request.into_parts();
        let deadline =
            Instant::now() + grpc_timeout(&head.headers).ok_or_else(|| Status::internal("no deadline is set"))?;
        let message = body.collect().await?.to_bytes();
        for _ in 0..MAX_ATTEMPTS {
            let links = timeout_at(deadline, self.links()).await.unwrap_or_else(|_| Err("no answer in time".into()));
            let mut links = links.map_err(never_sent)?;
            keep_the_best(&mut links);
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
    pub(super) async fn links(self: &Arc<Self>) -> Result<Vec<Arc<Link>>, String> {
        self.watching.call_once(|| drop(tokio::spawn(watch(Arc::downgrade(self)))));
        let mut links = self.open_links();
        if links.is_empty() {
            let tasks = self.targets.iter().map(|target| tokio::spawn(target.clone().refresh()));
            let ends = tasks.map(|task| task.map(|end| end.map_err(|error| error.to_string())?));
            links.push(select_ok(ends).await?.0);
        }
        Ok(links)
    }

    fn open_links(&self) -> Vec<Arc<Link>> {
        let mut links = Vec::new();
        self.targets.iter().for_each(|target| target.add_open_links(&mut links));
        links
    }
}

/// Runs between calls too, so that the first after a quiet time goes to no replica that has gone or frozen.
async fn watch(replicas: Weak<Replicas>) {
    for looks_up in [true, false].into_iter().cycle() {
        let Some(replicas) = replicas.upgrade() else { return };
        for target in replicas.targets.iter().filter(|_| looks_up) {
            tokio::spawn(target.clone().refresh());
        }
        // With one replica there is no choice to make.
        let links = replicas.open_links();
        for link in links.iter().filter(|_| links.len() > 1) {
            tokio::spawn(link.clone().probe(replicas.token.clone()));
        }
        drop((replicas, links));
        sleep(PROBE_INTERVAL).await;
    }
}

/// An unready replica is still used if none is ready, since it may take a stop or a read.
fn keep_the_best(links: &mut Vec<Arc<Link>>) {
    if links.len() > 1 {
        let conditions: Vec<_> = links.iter().map(|link| link.condition()).collect();
        let (best, mut conditions) = (conditions.iter().min(), conditions.iter());
        links.retain(|_| conditions.next() == best);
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
