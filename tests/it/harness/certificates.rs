//! A private CA and the certificates that it issues, made by the `openssl` command.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use tempfile::TempDir;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::Command;

pub struct Authority(Arc<TempDir>);

/// PEM files, valid for a server and for a client. They last as long as any clone.
#[derive(Clone)]
pub struct Certificate {
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Its own copy of the issuer's certificate.
    pub ca: PathBuf,
    _folder: Arc<TempDir>,
}

impl Authority {
    pub fn create() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("openssl.cnf"), "[req]\ndistinguished_name = name\n[name]\n").unwrap();
        let authority = Self(Arc::new(folder));
        authority.make("ca", "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign");
        authority
    }

    /// Issues a certificate for these host names and IP addresses.
    pub fn issue(&self, hosts: &[&str]) -> Certificate {
        let kind = |host: &str| if host.parse::<IpAddr>().is_ok() { "IP" } else { "DNS" };
        let names: Vec<_> = hosts.iter().map(|host| format!("{}:{host}", kind(host))).collect();
        let name = format!("{:x}", fastrand::u64(..));
        let uses = "-addext extendedKeyUsage=serverAuth,clientAuth";
        self.make(&name, &format!("-CA ca.crt -CAkey ca.key {uses} -addext subjectAltName={}", names.join(",")));
        let [cert, key, ca] = ["crt", "key", "ca"].map(|ending| self.0.path().join(&name).with_extension(ending));
        std::fs::copy(self.0.path().join("ca.crt"), &ca).unwrap();
        Certificate { cert, key, ca, _folder: self.0.clone() }
    }

    fn make(&self, name: &str, flags: &str) {
        let line = format!(
            "req -config openssl.cnf -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name}-{:x} -keyout {name}.key -out {name}.crt {flags}",
            fastrand::u32(..)
        );
        let made = std::process::Command::new("openssl").args(line.split(' ')).current_dir(self.0.path()).output();
        assert!(made.as_ref().is_ok_and(|made| made.status.success()), "openssl {line}: {made:?}");
    }
}

impl Certificate {
    /// The certificate, its key and the CA.
    pub fn files(&self) -> [&Path; 3] {
        [&self.cert, &self.key, &self.ca]
    }

    /// Terminates TLS in front of the app at `app_url`, and gives its own URL. ALPN has `protocols`, best first.
    pub async fn in_front_of(&self, app_url: &str, protocols: &[&str]) -> String {
        let chain = vec![CertificateDer::from_pem_file(&self.cert).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&self.key).unwrap();
        let config =
            ServerConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
        let mut config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().into()).collect();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let (listener, app) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), app_url.replace("http://", ""));
        let url = format!("https://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, app) = (acceptor.accept(stream), TcpStream::connect(app.clone()));
                tokio::spawn(async move { copy_bidirectional(&mut handshake.await?, &mut app.await?).await });
            }
        });
        url
    }
}

impl Command {
    pub fn with_tls(self, certificate: &Certificate) -> Self {
        let [cert, key, ca] = certificate.files();
        self.env("TOOLGATE_TLS_CERT", cert).env("TOOLGATE_TLS_KEY", key).env("TOOLGATE_TLS_CA", ca)
    }
}
