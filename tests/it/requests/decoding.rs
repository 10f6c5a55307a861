//! Answers that are compressed, in another charset, damaged or mislabelled.

use serde_json::json;

use crate::harness::{Fixture, Reply, Topology, on_every_topology};

on_every_topology!(
    encodings_and_charsets_are_decoded,
    the_size_limit_holds_after_decoding,
    damage_is_noted_and_a_cut_is_an_error,
    an_error_gives_the_apps_message_however_it_is_labelled,
    a_rules_read_is_decoded_too,
);

const JSON: (&str, &str) = ("content-type", "application/json");

async fn encodings_and_charsets_are_decoded(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let encoded = |name, bytes: &[u8]| Reply::of_bytes(200, &[JSON, ("content-encoding", name)], bytes);
    let labelled = |media_type, bytes: &[u8]| Reply::of_bytes(200, &[("content-type", media_type)], bytes);
    // Each of the three holds the text in one block that is stored as it is.
    let deflate = b"\x78\x01\x01\x06\x00\xf9\xff[\"\xc3\xa9\"]\x08\x7a\x02\x69";
    let (brotli, zstd) = (b"\x8b\x02\x80[\"\xc3\xa9\"]\x03", b"\x28\xb5\x2f\xfd\x20\x06\x31\x00\x00[\"\xc3\xa9\"]");
    for reply in [
        Reply::gzip(200, &[JSON], r#"["é"]"#),
        encoded("deflate", deflate),
        encoded("br", brotli),
        encoded("zstd", zstd),
        encoded("identity", r#"["é"]"#.as_bytes()),
        labelled("application/json; charset=ISO-8859-1", b"[\"\xe9\"]"),
        labelled("text/plain;charset=\"windows-1252\"", b"[\"\xe9\"]"),
        labelled("application/json", b"\xff\xfe[\0\"\0\xe9\0\"\0]\0"),
    ] {
        fixture.app.on("/pages/1", reply);
        let answer = fixture.read().await.expect("ok");
        assert_eq!((answer.text(), answer.notes()), (r#"["é"]"#, ""));
    }
    for reply in [encoded("gzip", b"[1]"), encoded("compress", b"[1]")] {
        fixture.app.on("/pages/1", reply);
        assert!(
            fixture.read().await.expect("upstream_failed").text().contains("damaged, or compressed in another way")
        );
    }
}

async fn the_size_limit_holds_after_decoding(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    for (bytes, outcome) in [(8 << 20, "ok"), ((8 << 20) + 1, "result_too_large")] {
        fixture.app.on("/pages/1", Reply::gzip(200, &[], &"x".repeat(bytes)));
        fixture.read().await.expect(outcome);
    }
}

async fn damage_is_noted_and_a_cut_is_an_error(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    for body in [&b"[\"a\xff\"]"[..], br#"["a\ud83d"]"#] {
        fixture.app.on("/pages/1", Reply::of_bytes(200, &[JSON], body));
        let answer = fixture.read().await;
        assert!(answer.notes().contains("not the text that they claim to be"), "{}", answer.body);
        assert_eq!(answer.value(), json!(["a\u{fffd}"]));
    }
    let cut_short = Reply::CloseAfter("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n[{\"id\":1},{\"i");
    fixture.app.on("/pages/1", cut_short);
    assert!(fixture.read().await.expect("upstream_failed").text().contains("cut off"));
}

async fn an_error_gives_the_apps_message_however_it_is_labelled(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    for (media_type, body) in [
        ("application/xml", "<?xml version='1.0'?><Error><Message>No such section</Message></Error>"),
        ("text/html", r#"{"message":"No such section"}"#),
    ] {
        fixture.app.on("/pages", Reply::gzip(400, &[("content-type", media_type)], body));
        assert!(fixture.write().await.expect("upstream_refused").text().contains("No such section"));
    }
}

async fn a_rules_read_is_decoded_too(topology: Topology) {
    let tools = "
tools:
  edit:
    description: A.
    effect: write
    require: [{ get: /page, that: \"response.state == 'prêt'\", else: It is not ready. }]
    request: { method: POST, path: /edit }";
    let Fixture { app, mcp, .. } = &Fixture::start(topology, tools).await;
    let latin = [("content-type", "application/json; charset=ISO-8859-1")];
    for (reply, outcome) in [
        (Reply::gzip(200, &[JSON], r#"{"state":"prêt"}"#), "ok"),
        (Reply::of_bytes(200, &latin, b"{\"state\":\"pr\xeat\"}"), "ok"),
        (Reply::gzip(200, &[JSON], r#"{"state":"live"}"#), "rule"),
    ] {
        app.on("/page", reply);
        mcp.call("edit", json!({})).await.expect(outcome);
    }
}
