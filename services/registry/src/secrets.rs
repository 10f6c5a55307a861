//! Issues secrets, and keeps unauthenticated callers who present one from flooding the database.

use std::time::Duration;

use tokio::time::Instant;
use tonic::Status;
use toolgate_ids::{random_secret, sha256};
use toolgate_limits::FairPermit;

use crate::{
    failure::{Failure, Result},
    state::State,
};

/// Few enough that gating's look-ups never wait in a long queue for the database.
pub(crate) const MAX_CONCURRENT_LOOK_UPS: usize = 4;
const PERMIT_TIMEOUT: Duration = Duration::from_secs(3);
/// Passed to the keyring's `digest` as the workspace. No real workspace's name has parentheses.
const DERIVED: &str = "(derived secret)";
/// As long as a random secret: 172 bits in hex.
const DERIVED_DIGITS: usize = 43;

/// The only form in which a secret is stored.
pub(crate) fn digest(secret: &str) -> Vec<u8> {
    sha256(secret.as_bytes()).to_vec()
}

impl State {
    pub(crate) fn new_secret(&self, prefix: &str) -> String {
        self.keyring.stamp(&random_secret(prefix))
    }

    /// A secret that only this installation can compute from `seed`. Each `prefix` gives an unrelated one.
    pub(crate) fn derive_secret(&self, prefix: &str, seed: &str) -> String {
        format!("{prefix}{:.DERIVED_DIGITS$}", self.keyring.digest(DERIVED, format!("{prefix}\0{seed}").as_bytes()))
    }

    /// A new secret, or the same one for a request that is repeated with its id.
    pub(crate) fn secret_for_request(&self, prefix: &str, request_id: &str, request: &str) -> String {
        match request_id {
            "" => self.new_secret(prefix),
            id => self.keyring.stamp(&self.derive_secret(prefix, &format!("request\0{request}\0{id}"))),
        }
    }

    /// Runs `look_up` under a permit, unless `secret` was never issued here, in which case there is nothing to find.
    pub(crate) async fn find_presented<T, E>(
        &self,
        secret: &str,
        look_up: impl Future<Output = Result<Option<T>, E>>,
    ) -> Result<Option<T>>
    where
        Failure: From<E>,
    {
        let Some(issued) = self.keyring.stamped_part(secret) else { return Ok(None) };
        let _permit = self.look_up_permit(issued).await?;
        self.require_serving().await?;
        Ok(look_up.await?)
    }

    async fn look_up_permit(&self, secret: &str) -> Result<FairPermit, Status> {
        let permit = self.secret_look_ups.acquire(secret, Instant::now() + PERMIT_TIMEOUT).await;
        permit.ok_or_else(|| Status::unavailable("the registry has too many credentials to check; try again shortly"))
    }
}
