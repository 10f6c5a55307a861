//! What the caller and the log make of the app's answers.

use serde_json::json;

use crate::harness::{App, Fixture, Port, Reply, Topology, on_every_topology};

on_every_topology!(
    an_answer_need_not_be_json,
    an_error_is_short_and_readable,
    a_redirect_is_named_and_not_followed,
    calls_succeed_after_the_app_closes_idle_connections,
    an_app_that_is_down_leaves_no_doubt_and_is_logged_once,
    result_rules_shape_the_answer,
    an_answer_over_8_mib_fails_a_read_but_not_a_write,
);

async fn an_answer_need_not_be_json(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    for (reply, text) in [
        (Reply::new(204, &[], ""), "204"),
        (Reply::new(200, &[("content-type", "application/json")], ""), "200"),
        (Reply::new(200, &[("content-type", "text/plain")], "plain words"), "plain words"),
    ] {
        fixture.app.on("/pages/1", reply.clone());
        fixture.app.on("/pages", reply);
        for answer in [fixture.read().await.expect("ok"), fixture.write().await.expect("ok")] {
            assert!(answer.text().contains(text), "{}", answer.text());
        }
    }
}

async fn an_error_is_short_and_readable(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let page = format!("<html><head><title>Out of order</title></head><body>{}</body></html>", "<p>x</p>".repeat(9000));
    fixture.app.on("/pages/1", Reply::new(500, &[("content-type", "text/html")], &page));
    let answer = fixture.read().await.expect("upstream_failed");
    assert_eq!(answer.text(), "the app answered HTTP 500 Internal Server Error: Out of order");

    fixture.app.on("/pages", Reply::json(403, json!({ "message": "not your section" })));
    assert!(fixture.write().await.expect("upstream_refused").text().contains("not your section"));
    assert_eq!(fixture.trail().await, ["get_page errored upstream_failed", "create_page errored upstream_refused"]);
}

async fn a_redirect_is_named_and_not_followed(topology: Topology) {
    let (fixture, elsewhere) = (Fixture::start(topology, Fixture::PAGES).await, App::start().await);
    for (status, address) in [(301, "/moved".into()), (301, format!("{}/a", elsewhere.url)), (307, "/kept".into())] {
        fixture.app.on("/pages/1", Reply::new(status, &[("location", &address)], ""));
        fixture.app.on("/pages", Reply::new(status, &[("location", &address)], ""));
        for answer in [fixture.read().await, fixture.write().await] {
            assert!(answer.expect("upstream_failed").text().contains(&address));
        }
    }
    assert_eq!((fixture.app.requests().len(), elsewhere.requests().len()), (6, 0));
}

async fn calls_succeed_after_the_app_closes_idle_connections(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    for _ in 0..5 {
        fixture.read().await.expect("ok");
        fixture.app.close_connections().await;
        fixture.write().await.expect("ok");
        fixture.app.close_connections().await;
    }
    assert_eq!(fixture.app.requests().iter().filter(|seen| seen.method == "POST").count(), 5);
}

async fn an_app_that_is_down_leaves_no_doubt_and_is_logged_once(topology: Topology) {
    let (fixture, closed) = (Fixture::start(topology, Fixture::PAGES).await, Port::reserve());
    fixture.move_app(&closed.url(), "").await;
    assert!(fixture.write().await.expect("upstream_failed").text().contains("nothing was sent"));
    assert_eq!(fixture.trail().await, ["create_page errored upstream_failed"]);
    for _ in 0..2 {
        assert!(fixture.read().await.expect("upstream_failed").text().contains("upstream `app`"));
    }
    assert_eq!(fixture.stack.logs().matches(&closed.url()).count(), 1);
}

async fn result_rules_shape_the_answer(topology: Topology) {
    let tools = "
tools:
  kept: { description: A., effect: read, request: { method: GET, path: /people }, result: { keep: [name] } }
  dropped: { description: B., effect: read, request: { method: GET, path: /people }, result: { drop: [mail] } }
  quiet: { description: C., effect: read, request: { method: GET, path: /people }, result: { forbidden: empty } }
";
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, tools).await;
    let person = json!({ "id": 1, "name": "editor", "mail": "editor@example.com" });
    app.on("/people", Reply::json(200, json!([person, person])));
    assert_eq!(mcp.call("kept", json!({})).await.value(), json!([{ "name": "editor" }, { "name": "editor" }]));
    assert_eq!(stack.audit("--tool kept").await[0]["recordCount"], 2);
    app.on("/people", Reply::json(200, person));
    assert_eq!(mcp.call("dropped", json!({})).await.value(), json!({ "id": 1, "name": "editor" }));

    for status in [403, 404] {
        app.on("/people", Reply::json(status, json!({ "message": "no" })));
        assert_eq!(mcp.call("quiet", json!({})).await.value(), json!([]));
        mcp.call("kept", json!({})).await.expect("upstream_refused");
    }
    for (status, outcome) in [(401, "upstream_refused"), (500, "upstream_failed")] {
        app.on("/people", Reply::json(status, json!({ "message": "no" })));
        mcp.call("quiet", json!({})).await.expect(outcome);
    }
}

async fn an_answer_over_8_mib_fails_a_read_but_not_a_write(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("limits: {{ answer_bytes: 8388608 }}{}", Fixture::PAGES)).await;
    let most = "x".repeat(8 << 20);
    fixture.app.on("/pages/1", Reply::new(200, &[], &most));
    assert_eq!(fixture.read().await.expect("ok").text().len(), most.len());

    let unannounced = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n800001\r\n{most}x\r\n0\r\n\r\n");
    for reply in [Reply::new(200, &[], &format!("{most}x")), Reply::Bytes(unannounced.into_bytes().into())] {
        fixture.app.on("/pages/1", reply.clone());
        fixture.app.on("/pages", reply);
        assert!(fixture.read().await.expect("result_too_large").text().contains("8 MiB"));
        assert!(fixture.write().await.expect("ok").text().contains("8 MiB"));
    }
    assert_eq!(fixture.trail().await[3..], ["get_page errored result_too_large", "create_page auto_run"]);
}

#[tokio::test]
async fn a_busy_app_says_how_long_to_wait() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let date = "Wed, 21 Oct 2099 07:28:00 GMT";
    for (status, value, words) in [
        (429, "30", "Too Many Requests and asks for a wait of 30 s".to_owned()),
        (503, date, format!("Service Unavailable and asks for a wait until {date}")),
        (503, "soon", "Service Unavailable".to_owned()),
    ] {
        fixture.app.on("/pages/1", Reply::new(status, &[("retry-after", value)], ""));
        assert_eq!(fixture.read().await.text(), format!("the app answered HTTP {status} {words}"));
    }
}
