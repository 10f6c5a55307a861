//! Rate limits on what strangers, members and apps may ask. When ratelimit cannot answer, they are refused.

use std::{
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use tokio::time::timeout;
use tonic::Status;
use toolgate_proto::{RETRY_AFTER_MS, Ratelimit, TakeRequest};
use toolgate_rpc::credentials::ServiceToken;

use crate::actor::Person;

const RATELIMIT_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Limit {
    /// What is counted, in the plural. It names the window, and reads after "too many".
    pub what: &'static str,
    pub count: u32,
    pub per: Duration,
}

pub(crate) struct Limits {
    ratelimit: Ratelimit,
    service: ServiceToken,
    /// The same on every replica. It keeps apart installations that share a Redis.
    installation: String,
}

impl Limits {
    pub(crate) fn new(ratelimit: Ratelimit, service: ServiceToken, installation: String) -> Self {
        Self { ratelimit, service, installation }
    }

    /// Counts one request from a client's address. All text that is not an IP address shares one window.
    pub(crate) async fn take_for_address(&self, limit: &Limit, address: &str) -> Result<(), Status> {
        let holder = address.parse().map_or_else(|_| "unknown".to_owned(), |address| network(address).to_string());
        self.take(limit, &holder).await
    }

    pub(crate) async fn take_for_person(&self, limit: &Limit, person: &Person) -> Result<(), Status> {
        self.take(limit, &format!("{}/{}", person.workspace, person.user)).await
    }

    pub(crate) async fn take(&self, Limit { what, count, per }: &Limit, holder: &str) -> Result<(), Status> {
        let key = format!("registry/{}/{what}/{holder}", self.installation);
        let request = TakeRequest { key, limit: *count, period_ms: per.as_secs() * 1000, ..Default::default() };
        let answer = timeout(RATELIMIT_TIMEOUT, self.ratelimit.take(self.service.request(request))).await;
        let answer = answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer"))).map_err(|error| {
            tracing::error!(%error, "ratelimit failed");
            Status::unavailable("toolgate's rate limiter cannot answer; try again in a moment")
        })?;
        let answer = answer.into_inner();
        if answer.admitted {
            return Ok(());
        }
        let seconds = answer.retry_after_ms.div_ceil(1000);
        let mut refusal = Status::resource_exhausted(format!("too many {what}; try again in {seconds} s"));
        refusal.metadata_mut().insert(RETRY_AFTER_MS, answer.retry_after_ms.into());
        Err(refusal)
    }
}

/// One IPv6 client usually holds a whole /64.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
