//! Mutual TLS between services: one certificate for both the server and the client role, and the CA of the peers.

use std::{fs::File, io, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow};
use rustls::{
    CertificateError, ClientConfig, ServerConfig, crypto::aws_lc_rs::default_provider, pki_types::ServerName,
    server::WebPkiClientVerifier, version::TLS13,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};
use toolgate_pem::{authorities, certificates, private_key};

use crate::Reloading;

pub const CERT: &str = "TOOLGATE_TLS_CERT";
pub const KEY: &str = "TOOLGATE_TLS_KEY";
pub const CA: &str = "TOOLGATE_TLS_CA";
pub const SERVER_NAME: &str = "TOOLGATE_TLS_SERVER_NAME";

/// A connection, with TLS or without.
pub(crate) trait IoStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> IoStream for T {}

#[derive(Clone)]
pub struct Tls {
    configs: Arc<Reloading<(TlsAcceptor, TlsConnector), 3>>,
    /// The name that every peer's certificate must have, instead of its URL's host.
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn load(cert: PathBuf, key: PathBuf, ca: PathBuf, server_name: Option<String>) -> Result<Self> {
        let server_name = server_name.map(ServerName::try_from).transpose();
        let server_name =
            server_name.map_err(|_| anyhow!("{SERVER_NAME} must be a host name, with no scheme or port"))?;
        // The path is not shown: by mistake it may be the key itself.
        File::open(&key)
            .with_context(|| format!("cannot read the file that {KEY} names (it takes a path, not the key)"))?;
        let configs = Reloading::new([(CERT, cert), (KEY, key), (CA, ca)], acceptor_and_connector);
        configs.get()?;
        Ok(Self { configs: Arc::new(configs), server_name })
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> io::Result<Box<dyn IoStream>> {
        let (acceptor, _) = self.configs.get().map_err(io::Error::other)?;
        Ok(Box::new(acceptor.accept(stream).await?))
    }

    pub(crate) async fn connect(&self, host: &str, stream: TcpStream) -> Result<Box<dyn IoStream>> {
        let name = self.server_name.clone().map_or_else(|| ServerName::try_from(host.to_owned()), Ok)?;
        let (_, connector) = self.configs.get()?;
        let connected = connector.connect(name, stream).await;
        Ok(Box::new(connected.map_err(|error| anyhow!("{error}; {}", remedy(&error)))?))
    }
}

/// What the operator can do about a handshake that failed on the client's side.
fn remedy(error: &io::Error) -> String {
    use CertificateError::*;
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(fault)) => match fault {
            NotValidForName | NotValidForNameContext { .. } => {
                format!("use a name from its certificate, in the URL or as {SERVER_NAME}")
            }
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                "renew its certificate, or correct this machine's clock".into()
            }
            InvalidPurpose | InvalidPurposeContext { .. } => {
                "issue its certificate for both serverAuth and clientAuth".into()
            }
            _ => format!("check that this {CA} covers its {CERT}"),
        },
        _ => "check that this is a gRPC port with TLS".into(),
    }
}

fn acceptor_and_connector([cert, key, ca]: [&str; 3]) -> Result<(TlsAcceptor, TlsConnector)> {
    let (chain, roots) = (certificates(CERT, cert)?, Arc::new(authorities(CA, ca)?));
    let key = private_key(KEY, key)?;
    let (provider, no_pair) = (Arc::new(default_provider()), || format!("{CERT} and {KEY} are not a usable pair"));

    let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
    let server = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    let server = server.with_client_cert_verifier(clients).with_single_cert(chain.clone(), key.clone_key());
    let mut server = server.with_context(no_pair)?;
    server.alpn_protocols = vec![b"h2".into()];
    // A resumed session would skip the check of a certificate that has expired since.
    server.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});

    let client = ClientConfig::builder_with_provider(provider).with_protocol_versions(&[&TLS13])?;
    let mut client = client.with_root_certificates(roots).with_client_auth_cert(chain, key).with_context(no_pair)?;
    client.alpn_protocols = vec![b"h2".into()];
    Ok((Arc::new(server).into(), Arc::new(client).into()))
}
