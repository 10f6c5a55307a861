//! An app behind HTTPS with a private CA.

use super::LOOPBACK;
use crate::harness::{Authority, Fixture, Topology};

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn an_app_with_a_private_ca_is_reached_only_with_its_ca_file() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (own, foreign) = (Authority::create().issue(LOOPBACK), Authority::create().issue(LOOPBACK));
    let url = own.in_front_of(&fixture.app.url, &[]).await;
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
