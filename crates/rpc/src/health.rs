//! `grpc.health.v1`, answered by asking the services themselves, so that it is never out of date.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, codegen::BoxStream};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server::Health,
};

use crate::Lifecycle;

/// The health check that covers a process and the services that it calls.
pub(crate) const WITH_PEERS: &str = "with-peers";
/// The health check that passes for as long as the process runs.
pub(crate) const LIVE: &str = "live";
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// The services of one process, each under its gRPC name.
#[derive(Clone)]
pub struct HostedServices {
    pub(crate) services: Vec<(&'static str, Arc<dyn Lifecycle>)>,
    /// The services in other processes that these call. Only `WITH_PEERS` checks them, so that one service's outage
    /// does not make its callers unready too.
    pub(crate) peers: Vec<Arc<dyn Lifecycle>>,
    /// Cancelled as soon as a stop is announced.
    pub(crate) shutdown: CancellationToken,
}

impl HostedServices {
    /// The empty name checks every service of this process.
    async fn status(&self, name: &str) -> ServingStatus {
        if name == LIVE {
            return ServingStatus::Serving;
        }
        let asked = self.services.iter().filter(|(own, _)| ["", WITH_PEERS, own].contains(&name));
        let peers = self.peers.iter().filter(|_| name == WITH_PEERS);
        let checks: Vec<_> = asked.map(|(_, service)| service).chain(peers).map(|service| service.is_ready()).collect();
        if checks.is_empty() && !name.is_empty() {
            return ServingStatus::ServiceUnknown;
        }
        match self.shutdown.run_until_cancelled(tokio::time::timeout(CHECK_TIMEOUT, join_all(checks))).await {
            Some(Ok(answers)) if !answers.contains(&false) => ServingStatus::Serving,
            _ => ServingStatus::NotServing,
        }
    }

    /// Waits for a status other than `last`. Returns `None` at shutdown, which an open watch would delay.
    async fn next_status(&self, name: &str, last: Option<ServingStatus>) -> Option<ServingStatus> {
        loop {
            let stopping = self.shutdown.is_cancelled();
            match self.status(name).await {
                status if Some(status) != last => return Some(status),
                _ if stopping => return None,
                _ => self.shutdown.run_until_cancelled(tokio::time::sleep(WATCH_INTERVAL)).await,
            };
        }
    }
}

#[async_trait::async_trait]
impl Lifecycle for HostedServices {
    async fn is_ready(&self) -> bool {
        self.status("").await == ServingStatus::Serving
    }

    async fn drain(&self) {
        for (_, service) in self.services.iter().rev() {
            service.drain().await;
        }
    }
}

#[async_trait::async_trait]
impl Health for HostedServices {
    type WatchStream = BoxStream<HealthCheckResponse>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(&request.get_ref().service).await {
            ServingStatus::ServiceUnknown => Err(Status::not_found("this process does not run that service")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let start = (self.clone(), request.into_inner().service, None);
        let changes = stream::unfold(start, |(hosted, name, last)| async move {
            let status = hosted.next_status(&name, last).await?;
            Some((Ok(HealthCheckResponse { status: status.into() }), (hosted, name, Some(status))))
        });
        Ok(Response::new(changes.boxed()))
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    /// A service whose readiness check hangs if `answer` is `None`.
    struct Fake {
        name: &'static str,
        answer: Option<bool>,
        drained: Arc<Mutex<Vec<&'static str>>>,
    }

    #[async_trait::async_trait]
    impl Lifecycle for Fake {
        async fn is_ready(&self) -> bool {
            match self.answer {
                Some(answer) => answer,
                None => std::future::pending().await,
            }
        }

        async fn drain(&self) {
            self.drained.lock().push(self.name);
        }
    }

    fn hosted(answers: &[(&'static str, Option<bool>)], drained: &Arc<Mutex<Vec<&'static str>>>) -> HostedServices {
        let fake = |&(name, answer)| (name, Arc::new(Fake { name, answer, drained: drained.clone() }) as _);
        HostedServices {
            services: answers.iter().map(fake).collect(),
            peers: Vec::new(),
            shutdown: CancellationToken::new(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_whole_is_ready_only_if_each_part_says_so_in_time() {
        use ServingStatus::{NotServing, ServiceUnknown, Serving};
        let hosted = hosted(&[("up", Some(true)), ("down", Some(false)), ("hung", None)], &Arc::default());
        let statuses = join_all(["up", "down", "hung", "", "other"].map(|name| hosted.status(name))).await;
        assert_eq!(statuses, [Serving, NotServing, NotServing, NotServing, ServiceUnknown]);
    }

    #[tokio::test(start_paused = true)]
    async fn shutdown_ends_a_watch_and_drains_callers_first() {
        let drained = Arc::default();
        let hosted = hosted(&[("audit", Some(true)), ("gating", Some(true))], &drained);
        let mut watch = hosted.watch(Request::new(HealthCheckRequest::default())).await.unwrap().into_inner();
        assert_eq!(watch.next().await.unwrap().unwrap().status(), ServingStatus::Serving);
        hosted.shutdown.cancel();
        assert_eq!(watch.next().await.unwrap().unwrap().status(), ServingStatus::NotServing);
        assert!(watch.next().await.is_none());
        hosted.drain().await;
        assert_eq!(*drained.lock(), ["gating", "audit"]);
    }
}
