//! Reaches hosts other than apps: token endpoints, and the receivers of notifications.

use std::{error::Error, net::IpAddr, time::Duration};

use reqwest::{ClientBuilder, redirect::Policy};

/// Whether the host is this machine. A proxy's loopback is not ours, so it is never reached through one.
pub(crate) fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// For a client that sends each request once, and only where it is told to.
pub(crate) fn client_builder(is_loopback: bool, timeout: Duration) -> ClientBuilder {
    let builder = reqwest::Client::builder().redirect(Policy::none()).retry(reqwest::retry::never());
    let builder = builder.user_agent("toolgate").timeout(timeout);
    if is_loopback { builder.no_proxy() } else { builder }
}

/// It completes a sentence about the host, and does not hold the URL.
pub(crate) fn why_unanswered(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return "has not answered in time".into();
    }
    let causes = std::iter::successors(error.source(), |&error| error.source());
    format!("could not be reached ({})", causes.last().map(ToString::to_string).unwrap_or_default())
}
