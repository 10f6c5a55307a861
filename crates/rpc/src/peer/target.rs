//! One of a peer's URLs: the addresses that its host has now, and a connection to each.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, select_ok},
};
use http::Uri;
use parking_lot::Mutex;
use tokio::{
    net::lookup_host,
    time::{Instant, timeout},
};

use super::link::Link;
use crate::Tls;

/// Bounds a DNS look-up, and separately the connection that follows it.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a look-up is reused. Without this, every call would query DNS while no replica answers.
const LOOKUP_TTL: Duration = Duration::from_millis(250);

/// An attempt to connect, shared by all who wait for it. Its error is a message for the operator.
type Attempt = Shared<BoxFuture<'static, Result<Arc<Link>, String>>>;

pub(super) struct Target {
    pub(super) origin: Uri,
    host: String,
    port: u16,
    tls: Option<Tls>,
    lookup: tokio::sync::Mutex<Option<(Instant, Vec<SocketAddr>)>>,
    attempts: Mutex<BTreeMap<SocketAddr, Attempt>>,
}

impl Target {
    pub(super) fn new(origin: Uri, port: u16, tls: Option<Tls>) -> Self {
        let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).into();
        Self { origin, host, port, tls, lookup: Default::default(), attempts: Mutex::default() }
    }

    pub(super) fn add_open_links(&self, links: &mut Vec<Arc<Link>>) {
        let attempts = self.attempts.lock();
        let made = attempts.values().filter_map(|attempt| attempt.peek()?.as_ref().ok());
        links.extend(made.filter(|link| link.is_open()).cloned());
    }

    /// Connects to new addresses and drops former ones, whose calls in flight still finish. Returns the first link.
    pub(super) async fn refresh(self: Arc<Self>) -> Result<Arc<Link>, String> {
        let addresses = self.addresses().await;
        if addresses.is_empty() {
            return Err("its host name has no address".into());
        }
        let is_alive =
            |attempt: &Attempt| attempt.peek().is_none_or(|end| end.as_ref().is_ok_and(|link| link.is_open()));
        let attempts: Vec<_> = {
            let mut attempts = self.attempts.lock();
            attempts.retain(|address, attempt| addresses.contains(address) && is_alive(attempt));
            addresses.iter().map(|&to| attempts.entry(to).or_insert_with(|| self.connect(to)).clone()).collect()
        };
        select_ok(attempts).await.map(|(link, _)| link)
    }

    /// While the name cannot be resolved, its last addresses stay in use.
    async fn addresses(&self) -> Vec<SocketAddr> {
        let mut lookup = self.lookup.lock().await;
        if lookup.as_ref().is_none_or(|(at, _)| at.elapsed() >= LOOKUP_TTL) {
            let addresses = match timeout(CONNECT_TIMEOUT, lookup_host((self.host.as_str(), self.port))).await {
                Ok(Ok(found)) => found.collect(),
                _ => lookup.take().map(|(_, last)| last).unwrap_or_default(),
            };
            *lookup = Some((Instant::now(), addresses));
        }
        lookup.as_ref().map(|(_, addresses)| addresses.clone()).unwrap_or_default()
    }

    fn connect(&self, address: SocketAddr) -> Attempt {
        let (origin, host, tls) = (self.origin.clone(), self.host.clone(), self.tls.clone());
        let attempt = async move {
            match timeout(CONNECT_TIMEOUT, Link::open(origin, &host, address, tls.as_ref())).await {
                Ok(opened) => opened.map(Arc::new).map_err(|error| error.to_string()),
                Err(_) => Err(format!("no answer in {} s", CONNECT_TIMEOUT.as_secs())),
            }
        };
        let attempt = attempt.boxed().shared();
        // Spawned, so that the attempt continues after its callers have found another replica.
        tokio::spawn(attempt.clone());
        attempt
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::{GrpcServer, Shutdown};

    #[tokio::test]
    async fn links_follow_a_names_addresses_and_a_silent_one_holds_up_no_other() {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listeners = [bind().await, bind().await, bind().await];
        let [first, second, silent] = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let [one, two, _silent] = listeners;
        for listener in [one, two] {
            tokio::spawn(GrpcServer::new(Shutdown::default()).serve(listener, None));
        }
        let target = Arc::new(Target::new(Uri::from_static("http://localhost"), 0, None));
        for (addresses, open) in [(vec![silent, first], 1), (vec![first, second], 2), (vec![second], 1)] {
            // A look-up that is still fresh stands in for DNS.
            *target.lookup.lock().await = Some((Instant::now() + Duration::from_hours(1), addresses.clone()));
            target.clone().refresh().await.unwrap();
            let attempts = target.attempts.lock().clone();
            assert!(attempts.len() == addresses.len() && addresses.iter().all(|to| attempts.contains_key(to)));
            for (address, attempt) in attempts {
                assert!(if address == silent { attempt.peek().is_none() } else { attempt.await.is_ok() });
            }
            let mut links = Vec::new();
            target.add_open_links(&mut links);
            assert_eq!(links.len(), open);
        }
    }
}
