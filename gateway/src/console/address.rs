//! Where a request comes from, for the limits on routes that take no credential.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use http::{HeaderMap, request::Parts};
use tonic::Status;

use super::{Console, Error};

/// The peer's IP address or, behind trusted proxies, that of the peer of the outermost one.
pub struct ClientAddress(pub String);

impl FromRequestParts<Console> for ClientAddress {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Error> {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        let ConnectInfo(peer) = peer.ok_or_else(|| Status::internal("the connection has no peer"))?;
        let client = forwarded(&parts.headers, console.trusted_proxies).unwrap_or(peer.ip());
        Ok(Self(client.to_canonical().to_string()))
    }
}

/// Counted from the right, as the left of `X-Forwarded-For` is the client's own word.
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
