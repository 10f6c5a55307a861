//! An app behind HTTPS with a private CA.

use std::sync::Arc;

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

use super::LOOPBACK;
use crate::harness::{App, Authority, Certificate, Fixture, Topology};

/// Terminates TLS in front of `app`, and gives its URL.
async fn behind_tls(app: &App, certificate: &Certificate) -> String {
    let chain = vec![CertificateDer::from_pem_file(&certificate.cert).unwrap()];
    let key = PrivateKeyDer::from_pem_file(&certificate.key).unwrap();
    let config =
        ServerConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
    let acceptor =
        TlsAcceptor::from(Arc::new(config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap()));
    let (listener, app) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), app.url.replace("http://", ""));
    let url = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (handshake, app) = (acceptor.accept(stream), TcpStream::connect(app.clone()));
            tokio::spawn(async move { copy_bidirectional(&mut handshake.await?, &mut app.await?).await });
        }
    });
    url
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn an_app_with_a_private_ca_is_reached_only_with_its_ca_file() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (own, foreign) = (Authority::create().issue(LOOPBACK), Authority::create().issue(LOOPBACK));
    let url = behind_tls(&fixture.app, &own).await;
    let trusting = |file: &std::path::Path| format!("    ca_file: {}", file.display());

    for (key, cause) in
        [(String::new(), "certificate"), (trusting(&own.key), "`ca_file`"), (trusting(&foreign.ca), "certificate")]
    {
        fixture.move_app(&url, &key).await;
        let answer = fixture.write().await.expect("upstream_failed");
        assert!(answer.text().contains(cause) && answer.text().contains("nothing was sent"), "{answer:?}");
    }
    assert!(fixture.app.requests().is_empty());

    std::fs::copy(&own.ca, &foreign.ca).unwrap();
    fixture.until_reads_work().await;
    fixture.write().await.expect("ok");

    let manifest = Fixture::manifest("acme", &fixture.app.url, &(trusting(&own.ca) + Fixture::PAGES));
    let in_plain_text = fixture.stack.file("plain.yaml", manifest);
    fixture.stack.command(&["check", &in_plain_text]).fails_with(&["ca_file", "https://"]).await;
}
