//! Apps behind the proxies that the environment names. `app.invalid` has no address, so only a proxy can reach it.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::harness::{App, Authority, Fixture, Reply, Stack, Topology, toolgate};

const PASSWORD: &str = "open%40sesame";
/// `gate:open@sesame`
const LOGIN: &str = "Z2F0ZTpvcGVuQHNlc2FtZQ==";

async fn behind(variable: &str, proxy_url: &str) -> Fixture {
    let url = proxy_url.replace("://", &format!("://gate:{PASSWORD}@"));
    let stack = Stack::start_with(Topology::Embedded, |_, command| command.env(variable, &url)).await;
    Fixture::on(stack, Fixture::PAGES).await
}

#[track_caller]
fn assert_has_no_login(text: &str) {
    assert!(!text.contains("sesame") && !text.contains(LOGIN), "{text}");
}

/// A proxy whose every tunnel leads to `target`, whatever it is asked for.
#[derive(Default)]
struct Tunnels {
    target: Mutex<String>,
    /// What it says in place of opening a tunnel. It then waits for the client to hang up.
    refusal: Mutex<Option<&'static str>>,
    asked: Mutex<Vec<String>>,
}

impl Tunnels {
    /// Gives its address too.
    async fn start() -> (Arc<Self>, String) {
        let (proxy, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (address, serving) = (listener.local_addr().unwrap().to_string(), proxy.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().converse(BufReader::new(stream)));
            }
        });
        (proxy, address)
    }

    async fn converse(self: Arc<Self>, mut client: BufReader<TcpStream>) -> std::io::Result<()> {
        let mut head = Vec::new();
        let opened: &[u8] = if client.fill_buf().await?.starts_with(&[5]) {
            // SOCKS 5: the greeting, the login and the address each come in one write.
            for answer in [[5, 2].as_slice(), &[1, 0], &[]] {
                client.read_buf(&mut head).await?;
                head.reserve(256);
                client.write_all(answer).await?;
            }
            &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]
        } else {
            while !head.ends_with(b"\r\n\r\n") && client.read_until(b'\n', &mut head).await? > 0 {}
            b"HTTP/1.1 200 OK\r\n\r\n"
        };
        self.asked.lock().unwrap().push(String::from_utf8_lossy(&head).into());
        let (refusal, target) = (*self.refusal.lock().unwrap(), self.target.lock().unwrap().clone());
        client.write_all(refusal.map_or(opened, str::as_bytes)).await?;
        match refusal {
            Some(_) => client.read_to_end(&mut head).await.map(drop),
            None => copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await.map(drop),
        }
    }
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn an_https_app_is_reached_through_a_tunnel_and_a_failure_to_open_one_sends_nothing() {
    let (proxy, address) = Tunnels::start().await;
    let fixture = behind("HTTPS_PROXY", &format!("http://{address}")).await;
    let certificate = Authority::create().issue(&["app.invalid"]);
    let front = certificate.in_front_of(&fixture.app.url, &["http/1.1"]).await;
    *proxy.target.lock().unwrap() = front.replace("https://", "");
    fixture
        .move_app("https://app.invalid", &format!("    timeout: 3s\n    ca_file: {}", certificate.ca.display()))
        .await;

    for (refusal, cause) in [
        ("HTTP/1.1 407 Who\r\n\r\n", "proxy authorization required"),
        ("HTTP/1.1 502 Down\r\n\r\n", "through its proxy"),
        ("", "connecting timed out"),
    ] {
        *proxy.refusal.lock().unwrap() = Some(refusal);
        let answer = fixture.write().await.expect("upstream_failed");
        assert!(answer.text().contains(cause) && answer.text().contains("nothing was sent"), "{answer:?}");
        assert_has_no_login(&answer.body);
    }
    *proxy.refusal.lock().unwrap() = None;
    fixture.write().await.expect("ok");
    assert_eq!(fixture.app.last().header("proxy-authorization"), None);
    let asked = proxy.asked.lock().unwrap().pop().unwrap();
    assert!(asked.starts_with("CONNECT app.invalid:443 ") && asked.contains(LOGIN), "{asked}");

    fixture.app.on("/pages", Reply::Reset);
    fixture.write().await.expect("outcome_unknown");
    assert_eq!(fixture.app.requests().len(), 2);
    assert_has_no_login(&format!("{}{:?}", fixture.stack.logs(), fixture.stack.audit("").await));
}

#[tokio::test]
async fn a_plain_app_is_reached_by_forwarding_unless_it_is_on_loopback() {
    let proxy = App::start().await;
    let fixture = behind("http_proxy", &proxy.url).await;
    fixture.write().await.expect("ok");
    assert_eq!((proxy.requests().len(), fixture.app.last().header("proxy-authorization")), (0, None));

    fixture.move_app("http://app.invalid", "").await;
    fixture.write().await.expect("ok");
    assert_eq!(proxy.last().target, "http://app.invalid/pages");
    assert_eq!(proxy.last().header("proxy-authorization").unwrap(), format!("Basic {LOGIN}"));
    for (reply, outcome, words) in [
        (Reply::new(407, &[], ""), "upstream_failed", "nothing was sent"),
        (Reply::json(502, json!({ "sent": LOGIN })), "outcome_unknown", "502"),
        (Reply::Reset, "outcome_unknown", "may have been made"),
    ] {
        proxy.on("http://app.invalid/pages", reply);
        let answer = fixture.write().await.expect(outcome);
        assert!(answer.text().contains(words), "{answer:?}");
        assert_has_no_login(&answer.body);
    }
    assert_eq!(proxy.requests().len(), 4);
}

#[tokio::test]
async fn all_proxy_may_name_a_socks_proxy() {
    let (proxy, address) = Tunnels::start().await;
    let fixture = behind("ALL_PROXY", &format!("socks5h://{address}")).await;
    *proxy.target.lock().unwrap() = fixture.app.url.replace("http://", "");
    fixture.move_app("http://app.invalid", "").await;
    fixture.write().await.expect("ok");
    let asked = proxy.asked.lock().unwrap().pop().unwrap();
    assert!(asked.contains("open@sesame") && asked.contains("app.invalid"), "{asked:?}");
    assert_eq!(fixture.app.last().target, "/pages");
}

#[tokio::test]
async fn a_proxy_url_that_cannot_be_read_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let serve = toolgate(&["serve", "all"]).on_free_ports().env("TOOLGATE_DATA", folder.path().join("data"));
    let failed = serve.env("HTTPS_PROXY", "ftp://gate:sesame@127.0.0.1:1").fails_with(&["HTTPS_PROXY"]).await;
    assert_has_no_login(&failed.stderr);
}
