//! `grpc.health.v1`, answered by asking the services themselves.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, future::join_all, stream};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, codegen::BoxStream, metadata::MetadataValue};
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus, health_server::Health,
};

use toolgate_proto::bearer_token;

use crate::{Lifecycle, Readiness, checked::Checked, credentials::ServiceToken};

/// The health check that covers a process and the services that it calls.
pub(crate) const WITH_PEERS: &str = "with-peers";
/// The health check that passes for as long as the process runs.
pub(crate) const LIVE: &str = "live";
/// The metadata key under which a check that fails says why.
pub(crate) const CAUSE: &str = "toolgate-cause";
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// The services of one process, each under its gRPC name.
#[derive(Clone)]
pub struct HostedServices {
    pub(crate) services: Vec<(&'static str, Arc<Checked>)>,
    /// What calls need besides. Only `WITH_PEERS` checks them, so that one service's outage does not make its callers
    /// unready too.
    pub(crate) dependencies: Vec<Arc<Checked>>,
    pub(crate) token: Option<ServiceToken>,
    /// Cancelled as soon as a stop is announced.
    pub(crate) shutdown: CancellationToken,
}

impl HostedServices {
    /// The empty name checks every service of this process. `None` if there is no check of this name.
    async fn named(&self, name: &str) -> Option<Readiness> {
        if name == LIVE {
            return Some(Ok(()));
        }
        let asked = self.services.iter().filter(|(own, _)| ["", WITH_PEERS, own].contains(&name));
        let dependencies = self.dependencies.iter().filter(|_| name == WITH_PEERS);
        let checks: Vec<_> = asked.map(|(_, service)| service).chain(dependencies).collect();
        if checks.is_empty() && !name.is_empty() {
            return None;
        }
        let checking = async { join_all(checks.iter().map(|service| service.readiness())).await };
        let Some(answers) = self.shutdown.run_until_cancelled(checking).await else {
            return Some(Err("stopping".into()));
        };
        let mut causes: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
        // A service has a check for each of its gRPC services.
        causes.dedup();
        Some(if causes.is_empty() { Ok(()) } else { Err(causes.join("; ")) })
    }

    async fn status(&self, name: &str) -> ServingStatus {
        match self.named(name).await {
            Some(Ok(())) => ServingStatus::Serving,
            Some(Err(_)) => ServingStatus::NotServing,
            None => ServingStatus::ServiceUnknown,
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
    async fn readiness(&self) -> Readiness {
        self.named(WITH_PEERS).await.unwrap_or(Ok(()))
    }

    async fn drain(&self) {
        for (_, checked) in self.services.iter().rev() {
            checked.service.drain().await;
        }
    }
}

#[async_trait::async_trait]
impl Health for HostedServices {
    type WatchStream = BoxStream<HealthCheckResponse>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        let readiness = match &self.token {
            Some(token) if bearer_token(&request).is_some() && !token.is_on(&request) => {
                Some(Err("two services do not have the same TOOLGATE_SERVICE_TOKEN".into()))
            }
            _ => self.named(&request.get_ref().service).await,
        };
        readiness.map(answer).ok_or_else(|| Status::not_found("this process does not run that service"))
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

pub(crate) fn answer(readiness: Readiness) -> Response<HealthCheckResponse> {
    let status = if readiness.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
    let mut response = Response::new(HealthCheckResponse { status: status.into() });
    if let Some(cause) = readiness.err().and_then(|cause| MetadataValue::try_from(cause).ok()) {
        response.metadata_mut().insert(CAUSE, cause);
    }
    response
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
        async fn readiness(&self) -> Readiness {
            match self.answer {
                Some(answer) => answer.then_some(()).ok_or(format!("{} is full", self.name)),
                None => std::future::pending().await,
            }
        }

        async fn drain(&self) {
            self.drained.lock().push(self.name);
        }
    }

    fn hosted(answers: &[(&'static str, Option<bool>)], drained: &Arc<Mutex<Vec<&'static str>>>) -> HostedServices {
        let fake = |&(name, answer)| (name, Checked::new(Arc::new(Fake { name, answer, drained: drained.clone() })));
        HostedServices {
            services: answers.iter().map(fake).collect(),
            dependencies: Vec::new(),
            token: None,
            shutdown: CancellationToken::new(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_whole_is_ready_only_if_each_part_says_so_in_time() {
        use ServingStatus::{NotServing, ServiceUnknown, Serving};
        let hosted = hosted(&[("up", Some(true)), ("down", Some(false)), ("hung", None)], &Arc::default());
        let statuses = join_all(["up", "down", "hung", "", "other"].map(|name| hosted.status(name))).await;
        assert_eq!(statuses, [Serving, NotServing, NotServing, NotServing, ServiceUnknown]);
        assert_eq!(hosted.readiness().await.unwrap_err(), "down is full; a store does not answer");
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
