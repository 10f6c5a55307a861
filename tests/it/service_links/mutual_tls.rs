//! Who gets through mutual TLS, and certificates that change under a running server.

use std::{fs, sync::Arc};

use tempfile::TempDir;
use tokio::{io::AsyncReadExt, net::TcpStream};
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, crypto::aws_lc_rs::default_provider},
};

use super::LOOPBACK;
use crate::harness::{Authority, Certificate, Command, Port, Process, eventually, toolgate};

const OPERATOR_TOKEN: &str = "an-operator-token-of-32-characters";

struct Server {
    process: Process,
    data: TempDir,
}

impl Server {
    async fn start(certificate: &Certificate, adjust: impl FnOnce(Command) -> Command) -> Self {
        let data = tempfile::tempdir().unwrap();
        let command = toolgate(&["serve", "all"]).on_free_ports().with_tls(certificate);
        let command = command.env("TOOLGATE_DATA", data.path()).env("TOOLGATE_OPERATOR_TOKEN", OPERATOR_TOKEN);
        Self { process: Process::start("serve all", adjust(command)).await, data }
    }

    fn operator(&self) -> Command {
        let command = toolgate(&["workspace", "list"]).env("TOOLGATE_OPERATOR_TOKEN", OPERATOR_TOKEN);
        command.env("TOOLGATE_REGISTRY_URL", self.process.url("grpc"))
    }
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn only_a_client_with_a_certificate_of_the_same_ca_gets_through() {
    let (ours, health) = (Authority::create(), Port::reserve());
    let (own, client, foreign) = (ours.issue(LOOPBACK), ours.issue(&["operator"]), Authority::create().issue(LOOPBACK));
    let everywhere = ["--grpc-listen", "0.0.0.0:0", "--health-listen", &health.address.to_string()];
    let server = Server::start(&own, |command| command.args(&everywhere)).await;
    let url = server.process.url("grpc");
    server.operator().with_tls(&client).ok().await;
    let local = server.operator().without_env("TOOLGATE_REGISTRY_URL").env("TOOLGATE_DATA", server.data.path());
    local.with_tls(&client).ok().await;
    toolgate(&["health", "--grpc", &url]).with_tls(&client).ok().await;

    let stranger = server.operator().with_tls(&foreign);
    stranger.clone().fails_with(&["nothing was sent", "invalid peer certificate", "this TOOLGATE_TLS_CA"]).await;
    stranger.env("TOOLGATE_TLS_CA", &own.ca).fails_with(&["nothing was sent", "TOOLGATE_TLS_CA"]).await;
    let in_plain_text = server.operator().env("TOOLGATE_REGISTRY_URL", url.replace("https", "http"));
    in_plain_text.fails_with(&["nothing was sent"]).await;

    let roots = toolgate_pem::authorities("ca", &fs::read_to_string(&own.ca).unwrap()).unwrap();
    let config =
        ClientConfig::builder_with_provider(Arc::new(default_provider())).with_safe_default_protocol_versions();
    let anonymous = TlsConnector::from(Arc::new(config.unwrap().with_root_certificates(roots).with_no_client_auth()));
    let stream = TcpStream::connect(url.trim_start_matches("https://")).await.unwrap();
    let mut stream = anonymous.connect("127.0.0.1".try_into().unwrap(), stream).await.unwrap();
    assert!(stream.read_u8().await.unwrap_err().to_string().contains("CertificateRequired"));

    // The health port needs no certificate, and offers nothing else.
    toolgate(&["health", "--grpc", &health.address.to_string()]).ok().await;
    server.operator().env("TOOLGATE_REGISTRY_URL", health.url()).fails_with(&["does not offer this"]).await;
    let encrypted =
        server.operator().with_tls(&client).env("TOOLGATE_REGISTRY_URL", health.url().replace("http", "https"));
    encrypted.fails_with(&["nothing was sent", "a gRPC port with TLS"]).await;
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn a_server_must_have_the_name_that_is_asked_for() {
    let certificate = Authority::create().issue(&["toolgate.internal"]);
    let server = Server::start(&certificate, |command| command).await;
    let operator = server.operator().with_tls(&certificate);
    operator.clone().fails_with(&["nothing was sent", "not valid for name", "TOOLGATE_TLS_SERVER_NAME"]).await;
    operator.env("TOOLGATE_TLS_SERVER_NAME", "toolgate.internal").ok().await;
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn a_rotation_needs_no_restart_and_half_of_one_changes_nothing() {
    let (old, new) = (Authority::create(), Authority::create());
    let (mounted, old_client, next) = (old.issue(LOOPBACK), old.issue(LOOPBACK), new.issue(LOOPBACK));
    let server = Server::start(&mounted, |command| command).await;

    fs::copy(&next.cert, &mounted.cert).unwrap();
    eventually("the server has seen the half pair", async || {
        server.operator().with_tls(&old_client).ok().await;
        server.process.log().contains("the old ones stay").then_some(())
    })
    .await;

    fs::copy(&next.key, &mounted.key).unwrap();
    fs::copy(&next.ca, &mounted.ca).unwrap();
    let gets_through = async || (server.operator().with_tls(&next).run().await.code == 0).then_some(());
    eventually("the new certificates are in use", gets_through).await;
    let former = server.operator().with_tls(&old_client).env("TOOLGATE_TLS_CA", &next.ca);
    former.fails_with(&["nothing was sent"]).await;
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn files_that_do_not_fit_stop_start_up_with_their_setting() {
    let authority = Authority::create();
    let (own, other) = (authority.issue(LOOPBACK), authority.issue(LOOPBACK));
    let serve = toolgate(&["serve", "all"]).on_free_ports().with_tls(&own);
    for (variable, file, words) in [
        ("TOOLGATE_TLS_KEY", &other.key, "pair"),
        ("TOOLGATE_TLS_KEY", &own.cert, "private key"),
        ("TOOLGATE_TLS_CERT", &own.key, "certificates"),
        ("TOOLGATE_TLS_CA", &own.ca.with_extension("absent"), "cannot read"),
    ] {
        serve.clone().env(variable, file).fails_with(&[variable, words]).await;
    }
    let key = fs::read_to_string(&own.key).unwrap();
    let pasted = serve.env("TOOLGATE_TLS_KEY", &key).fails_with(&["TOOLGATE_TLS_KEY"]).await;
    assert!(key.lines().all(|line| !pasted.stderr.contains(line)) && pasted.stderr.contains("path"), "{pasted:?}");
    let gateway = toolgate(&["serve", "gateway"]).on_free_ports().with_tls(&own);
    let nobody = Port::reserve();
    let gateway = gateway.env("TOOLGATE_GATING_URL", nobody.url()).env("TOOLGATE_REGISTRY_URL", nobody.url());
    gateway.fails_with(&["TOOLGATE_GATING_URL", "https://"]).await;
}
