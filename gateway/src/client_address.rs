//! Where a request comes from, for the limits on routes that take no credential.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, FromRef, FromRequestParts, rejection::ExtensionRejection};
use http::{HeaderMap, request::Parts};

/// How many proxies in front of the gateway add to `X-Forwarded-For`.
#[derive(Clone, Copy)]
pub struct TrustedProxies(pub usize);

/// The peer's IP address or, behind trusted proxies, that of the peer of the outermost one.
pub struct ClientAddress(pub String);

impl<S: Send + Sync> FromRequestParts<S> for ClientAddress
where
    TrustedProxies: FromRef<S>,
{
    type Rejection = ExtensionRejection;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ExtensionRejection> {
        let ConnectInfo(peer) = ConnectInfo::<SocketAddr>::from_request_parts(parts, state).await?;
        let TrustedProxies(proxies) = TrustedProxies::from_ref(state);
        let client = forwarded(&parts.headers, proxies).unwrap_or(peer.ip());
        Ok(Self(client.to_canonical().to_string()))
    }
}

/// Counts hops from the right, because the client can write anything on the left of `X-Forwarded-For`.
fn forwarded(headers: &HeaderMap, proxies: usize) -> Option<IpAddr> {
    let hops = headers.get_all("x-forwarded-for").iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    let hop = str::from_utf8(hops.rev().nth(proxies.checked_sub(1)?)?).ok()?.trim();
    hop.parse().or_else(|_| hop.parse().map(|with_port: SocketAddr| with_port.ip())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_trusted_proxies_are_believed() {
        let mut headers = HeaderMap::new();
        headers.append("x-forwarded-for", "unknown, 192.0.2.2:4000".parse().unwrap());
        headers.append("x-forwarded-for", "2001:db8::1".parse().unwrap());
        let found = [0, 1, 2, 3, 4].map(|proxies| forwarded(&headers, proxies));
        assert_eq!(found, [None, "2001:db8::1".parse().ok(), "192.0.2.2".parse().ok(), None, None]);
    }
}
