//! A port that is taken before start-up does any work, and that refuses connections until there is a server behind it.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use anyhow::{Result, anyhow, ensure};
use tokio::net::{TcpListener, TcpSocket};
use toolgate_rpc::{Tls, tls::CERT};

use crate::settings::{Settings, environment};

const BACKLOG: u32 = 1024;

pub struct Port {
    socket: TcpSocket,
    address: SocketAddr,
    /// The flag that sets this address, for error messages.
    flag: &'static str,
    pub tls: Option<Tls>,
}

pub const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

pub fn http_address(settings: &Settings) -> SocketAddr {
    settings.listen.unwrap_or(loopback(7400))
}

impl Port {
    pub fn http(settings: &Settings) -> Result<Self> {
        Self::reserve(http_address(settings), "--listen")
    }

    pub fn grpc(settings: &Settings) -> Result<Self> {
        let (address, tls) = (settings.grpc_listen, environment::tls()?);
        ensure!(
            tls.is_some() || settings.private_network || address.ip().to_canonical().is_loopback(),
            "gRPC on {address} would carry tokens off loopback in plain text; set {CERT}, or if a mesh or private \
             network covers it, pass --private-network or set TOOLGATE_PRIVATE_NETWORK=true"
        );
        Ok(Self { tls, ..Self::reserve(address, "--grpc-listen")? })
    }

    pub fn reserve(address: SocketAddr, flag: &'static str) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self { address: socket.local_addr()?, socket, flag, tls: None })
        };
        bind().map_err(|error| unusable(address, flag, &error))
    }

    pub fn url(&self) -> String {
        local_url(self.address, self.tls.is_some())
    }

    pub fn listen(self) -> Result<TcpListener> {
        self.socket.listen(BACKLOG).map_err(|error| unusable(self.address, self.flag, &error))
    }
}

/// Where this machine reaches what listens on `address`.
pub fn local_url(address: SocketAddr, has_tls: bool) -> String {
    let ip = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    format!("{}://{}", if has_tls { "https" } else { "http" }, SocketAddr::new(ip, address.port()))
}

fn unusable(address: SocketAddr, flag: &str, error: &io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use; stop what listens there, or choose another address with {flag}")
        }
        _ => anyhow!("cannot listen on {address} ({error}); choose another address with {flag}"),
    }
}
