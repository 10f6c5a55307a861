//! What the caller and the log make of the app's answers.

use serde_json::json;

use crate::harness::{App, Port, Reply, Scene, Topology, on_every_topology};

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
    let scene = Scene::start(topology, Scene::PAGES).await;
    for (reply, text) in [
        (Reply::new(204, &[], ""), "204"),
        (Reply::new(200, &[("content-type", "application/json")], ""), "200"),
        (Reply::new(200, &[("content-type", "text/plain")], "plain words"), "plain words"),
    ] {
        scene.app.on("/pages/1", reply.clone());
        scene.app.on("/pages", reply);
        for answer in [scene.read().await.expect("ok"), scene.write().await.expect("ok")] {
            assert!(answer.text().contains(text), "{}", answer.text());
        }
    }
}

async fn an_error_is_short_and_readable(topology: Topology) {
    let scene = Scene::start(topology, Scene::PAGES).await;
    let page = format!("<html><head><title>Out of order</title></head><body>{}</body></html>", "<p>x</p>".repeat(9000));
    scene.app.on("/pages/1", Reply::new(500, &[("content-type", "text/html")], &page));
    let answer = scene.read().await.expect("upstream_failed");
    assert_eq!(answer.text(), "the app answered HTTP 500 Internal Server Error: Out of order");

    scene.app.on("/pages", Reply::json(403, json!({ "message": "not your section" })));
    assert!(scene.write().await.expect("upstream_refused").text().contains("not your section"));
    assert_eq!(scene.trail().await, ["get_page errored upstream_failed", "create_page errored upstream_refused"]);
}

async fn a_redirect_is_named_and_not_followed(topology: Topology) {
    let (scene, elsewhere) = (Scene::start(topology, Scene::PAGES).await, App::start().await);
    for (status, address) in [(301, "/moved".into()), (301, format!("{}/a", elsewhere.url)), (307, "/kept".into())] {
        scene.app.on("/pages/1", Reply::new(status, &[("location", &address)], ""));
        scene.app.on("/pages", Reply::new(status, &[("location", &address)], ""));
        for answer in [scene.read().await, scene.write().await] {
            assert!(answer.expect("upstream_failed").text().contains(&address));
        }
    }
    assert_eq!((scene.app.requests().len(), elsewhere.requests().len()), (6, 0));
}

async fn calls_succeed_after_the_app_closes_idle_connections(topology: Topology) {
    let scene = Scene::start(topology, Scene::PAGES).await;
    for _ in 0..5 {
        scene.read().await.expect("ok");
        scene.app.close_connections().await;
        scene.write().await.expect("ok");
        scene.app.close_connections().await;
    }
    assert_eq!(scene.app.requests().iter().filter(|seen| seen.method == "POST").count(), 5);
}

async fn an_app_that_is_down_leaves_no_doubt_and_is_logged_once(topology: Topology) {
    let (scene, closed) = (Scene::start(topology, Scene::PAGES).await, Port::reserve());
    scene.move_app(&closed.url(), "").await;
    assert!(scene.write().await.expect("upstream_failed").text().contains("nothing was sent"));
    assert_eq!(scene.trail().await, ["create_page errored upstream_failed"]);
    for _ in 0..2 {
        assert!(scene.read().await.expect("upstream_failed").text().contains("upstream `app`"));
    }
    assert_eq!(scene.stack.logs().matches(&closed.url()).count(), 1);
}

async fn result_rules_shape_the_answer(topology: Topology) {
    let tools = "
tools:
  kept: { description: A., effect: read, request: { method: GET, path: /people }, result: { keep: [name] } }
  dropped: { description: B., effect: read, request: { method: GET, path: /people }, result: { drop: [mail] } }
  quiet: { description: C., effect: read, request: { method: GET, path: /people }, result: { forbidden: empty } }
";
    let Scene { stack, app, mcp, .. } = &Scene::start(topology, tools).await;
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
    let scene = Scene::start(topology, &format!("limits: {{ answer_bytes: 8388608 }}{}", Scene::PAGES)).await;
    let most = "x".repeat(8 << 20);
    scene.app.on("/pages/1", Reply::new(200, &[], &most));
    assert_eq!(scene.read().await.expect("ok").text().len(), most.len());

    let unannounced = format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n800001\r\n{most}x\r\n0\r\n\r\n");
    for reply in [Reply::new(200, &[], &format!("{most}x")), Reply::Bytes(unannounced.into_bytes().into())] {
        scene.app.on("/pages/1", reply.clone());
        scene.app.on("/pages", reply);
        assert!(scene.read().await.expect("result_too_large").text().contains("8 MiB"));
        assert!(scene.write().await.expect("ok").text().contains("8 MiB"));
    }
    assert_eq!(scene.trail().await[3..], ["get_page errored result_too_large", "create_page auto_run"]);
}

#[tokio::test]
async fn a_busy_app_says_how_long_to_wait() {
    let scene = Scene::start(Topology::Embedded, Scene::PAGES).await;
    let date = "Wed, 21 Oct 2099 07:28:00 GMT";
    for (status, value, words) in [
        (429, "30", "Too Many Requests and asks for a wait of 30 s".to_owned()),
        (503, date, format!("Service Unavailable and asks for a wait until {date}")),
        (503, "soon", "Service Unavailable".to_owned()),
    ] {
        scene.app.on("/pages/1", Reply::new(status, &[("retry-after", value)], ""));
        assert_eq!(scene.read().await.text(), format!("the app answered HTTP {status} {words}"));
    }
}
