//! The secrets that the registry issues, and what stands between one that anybody presents and the database.

use std::time::Duration;

use tokio::time::Instant;
use tonic::Status;
use toolgate_ids::{random_secret, sha256};
use toolgate_limits::FairPermit;

use crate::{
    Records,
    failure::{Failure, Result},
};

/// Few enough that gating's look-ups never stand in a long queue for the database.
pub(crate) const LOOK_UPS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(3);

/// The only form in which a secret is stored.
pub(crate) fn digest(secret: &str) -> Vec<u8> {
    sha256(secret.as_bytes()).to_vec()
}

impl Records {
    pub(crate) fn new_secret(&self, prefix: &str) -> String {
        self.keyring.stamp(&random_secret(prefix))
    }

    /// Runs `look_up` in its turn, unless `secret` was never issued here, in which case there is nothing to find.
    pub(crate) async fn find_presented<T, E>(
        &self,
        secret: &str,
        look_up: impl Future<Output = Result<Option<T>, E>>,
    ) -> Result<Option<T>>
    where
        Failure: From<E>,
    {
        let Some(issued) = self.keyring.stamped_part(secret) else { return Ok(None) };
        let _turn = self.turn_of(issued).await?;
        Ok(look_up.await?)
    }

    async fn turn_of(&self, secret: &str) -> Result<FairPermit, Status> {
        let turn = self.presented.acquire(secret, Instant::now() + PATIENCE).await;
        turn.ok_or_else(|| Status::unavailable("the registry has too many credentials to check; try again shortly"))
    }
}
