//! The gRPC methods. Each authenticates its caller, turns the request into domain values, calls the logic, and builds
//! the response.

mod auth;
mod oauth;
mod registry;
mod requests;
mod responses;
mod scim;
mod sign_in;

use tokio::time::timeout;
use tonic::{Response, Status};
use tracing::Instrument;

use crate::{
    db::TRANSACTION_TIMEOUT,
    failure::{Failure, Result},
    service::Registry,
};

type Answer<T> = Result<Response<T>, Status>;

impl Registry {
    /// Runs a change in a task of its own, so that a caller who hangs up does not cancel a stop.
    async fn run_change<T: Send + 'static>(
        &self,
        change: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T, Status> {
        let late = |_| Status::unavailable("the registry's database did not answer in time; try the change again");
        let task = self
            .tasks
            .spawn(async move { Ok(timeout(TRANSACTION_TIMEOUT, change).await.map_err(late)??) }.in_current_span());
        task.await.map_err(Failure::from)?
    }

    /// Like [`Self::run_change`]. If `is_stop`, calls stop even when the database cannot take the change.
    async fn run_switch<T: Send + 'static>(
        &self,
        is_stop: bool,
        change: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T, Status> {
        let state = self.state.clone();
        self.run_change(async move { if is_stop { state.stop(change).await } else { change.await } }).await
    }
}
