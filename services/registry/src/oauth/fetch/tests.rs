//! The address rule as a pure function, and the fetcher against a loopback server of the test's own.

use futures::FutureExt;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::*;

#[test]
fn only_public_addresses_pass() {
    let internal = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255 192.168.1.1 \
        198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 \
        2001::1 2001:db8::1 2002:a00:1::1 fc00::1 fd00::1 fe80::1 fec0::1 ff02::1";
    let public = "1.2.3.4 100.63.0.1 100.128.0.1 172.15.0.1 172.32.0.1 223.1.1.1 2600::1 2001:200::1 64:ff9b::1.2.3.4";
    for (addresses, expected) in [(internal, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn a_loopback_server_is_never_connected_to() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    // The listener stands for the proxy too, which must not be asked for an internal name.
    for proxies in [Matcher::builder(), Matcher::builder().https(format!("http://{address}"))] {
        let (web, port) = (PublicWeb::new(proxies.build_lossy()), address.port());
        for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
            assert!(web.fetch(&format!("https://{host}:{port}/client.json").parse().unwrap()).await.is_err());
            assert!(listener.accept().now_or_never().is_none(), "{host}");
        }
    }
}

#[tokio::test]
async fn a_proxy_is_asked_for_a_tunnel_with_its_credentials() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxies = Matcher::builder().https(format!("http://me:word@{}", listener.local_addr().unwrap())).build_lossy();
    let url: Url = "https://client.test/client.json".parse().unwrap();
    let proxy = proxies.intercept(&url.as_str().parse().unwrap()).unwrap();
    let client = proxied_client(&proxy).unwrap().tls_certs_only([]).build().unwrap();
    let asked = async {
        let (mut stream, mut head) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
        while stream.read_line(&mut head).await.unwrap() > 2 {}
        head
    };
    let (head, _) = tokio::join!(asked, download(&client, &url));
    assert!(head.starts_with("CONNECT client.test:443 ") && head.contains("Basic bWU6d29yZA=="), "{head}");
}

/// Without the address rule and TLS, which would keep the test's server out of reach.
async fn download_of(head: &str, body: &str) -> Result<Document, String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/client.json", listener.local_addr().unwrap()).parse().unwrap();
    let answer = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
    tokio::spawn(async move {
        let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
        while !lines.next_line().await.unwrap().unwrap().is_empty() {}
        lines.get_mut().write_all(answer.as_bytes()).await
    });
    download(&bounded_client().tls_certs_only([]).build().unwrap(), &url).await
}

#[tokio::test]
async fn a_download_is_bounded_and_follows_no_redirect() {
    let document = download_of("200 OK\r\ncache-control: max-age=600", "{}").await.unwrap();
    assert_eq!((&*document.body, &*document.cache_control), (&b"{}"[..], "max-age=600"));
    let moved = download_of("302 Found\r\nlocation: /elsewhere", "").await;
    assert_eq!(moved.err().unwrap(), "its server answered 302 Found");
    let large = download_of("200 OK", &" ".repeat(MAX_METADATA_BYTES + 1)).await;
    assert_eq!(large.err().unwrap(), "it is larger than 16 KiB");
}
