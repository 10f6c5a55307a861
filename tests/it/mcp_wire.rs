//! MCP as it is on the wire: the shapes of each version, and what clients get wrong.

use serde_json::{Value, json};

use crate::harness::{Answer, Fixture, Mcp, Reply, Service, Topology, VERSIONS, call_with, on_every_topology};

on_every_topology!(
    each_version_opens_and_lists_in_its_own_shape,
    each_version_gets_results_and_refusals_in_its_own_shape,
    what_clients_leave_out_or_vary_is_served,
    a_malformed_or_ambiguous_message_runs_nothing,
    headers_must_agree_with_the_body,
    a_trace_is_followed_into_the_log,
);

const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
const TOOLS: &str = "
  get_home:
    title: Reading the home page
    description: Read the home page.
    effect: read
    calls_per_minute: 5
    request: { method: GET, path: /home }
  tag_page:
    description: Tag a draft.
    effect: write
    input: { type: object, properties: { id: { type: integer }, tags: { type: object } } }
    request: { method: POST, path: /tags, body: { id: $id, tags: $tags } }
";

async fn fixture(topology: Topology) -> Fixture {
    Fixture::start(topology, &format!("{}{TOOLS}", Fixture::PAGES)).await
}

fn error_of(answer: &Answer) -> (u16, i64) {
    (answer.status, answer.json["error"]["code"].as_i64().unwrap_or_else(|| panic!("no error in {answer:?}")))
}

async fn each_version_opens_and_lists_in_its_own_shape(topology: Topology) {
    let fixture = fixture(topology).await;
    let (modern, legacy) = (&fixture.mcp, &fixture.mcp.speaking(VERSIONS[1]));

    let discovered = &modern.send("server/discover", json!({})).await.json["result"];
    assert_eq!(discovered["supportedVersions"], json!(VERSIONS));
    assert_eq!(
        discovered["capabilities"],
        json!({ "tools": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } })
    );
    assert_eq!(discovered["_meta"][SERVER_INFO]["name"], "toolgate");
    for (wanted, given) in [(VERSIONS[3], 3), (VERSIONS[2], 2), (VERSIONS[1], 1), (VERSIONS[0], 1), ("2024-11-05", 1)] {
        let opened = legacy.speaking(VERSIONS[2]).send("initialize", json!({ "protocolVersion": wanted })).await;
        assert_eq!(opened.json["result"]["protocolVersion"], VERSIONS[given]);
        assert_eq!(opened.json["result"]["serverInfo"]["name"], "toolgate");
        assert_eq!(opened.headers.get("mcp-session-id"), None);
    }
    assert_eq!(legacy.send("ping", json!({})).await.json["result"], json!({}));
    for method in ["ping", "initialize", "resources/list"] {
        assert_eq!(error_of(&modern.send(method, json!({})).await), (404, -32601));
    }
    assert_eq!(error_of(&legacy.send("resources/list", json!({})).await), (200, -32601));

    let listed = &modern.send("tools/list", json!({})).await.json["result"];
    assert_eq!((&listed["resultType"], &listed["cacheScope"]), (&json!("complete"), &json!("private")));
    assert!(listed["ttlMs"].is_u64());
    let tool = |name: &str| listed["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
    assert_eq!(tool("get_home")["title"], "Reading the home page");
    assert_eq!(tool("get_home")["annotations"], json!({ "readOnlyHint": true, "destructiveHint": false }));
    assert_eq!(tool("create_page")["annotations"], json!({ "readOnlyHint": false, "destructiveHint": false }));
    assert_eq!(tool("create_page")["inputSchema"]["required"], json!(["title"]));
    assert_eq!(legacy.send("tools/list", json!({})).await.json["result"], json!({ "tools": listed["tools"] }));
    assert_eq!(error_of(&modern.send("tools/list", json!({ "cursor": "made up" })).await), (200, -32602));
}

async fn each_version_gets_results_and_refusals_in_its_own_shape(topology: Topology) {
    let fixture = fixture(topology).await;
    fixture.app.on("/pages/list", Reply::json(200, json!([u64::MAX])));
    fixture.app.on("/pages/empty", Reply::new(200, &[], ""));
    for version in VERSIONS {
        let (mcp, modern) = (fixture.mcp.speaking(version), version == VERSIONS[0]);
        let object = mcp.call("get_home", json!({})).await.expect("ok");
        let result = &object.json["result"];
        assert_eq!(result["content"], json!([{ "type": "text", "text": r#"{"ok":true}"# }]));
        assert_eq!(result["structuredContent"], json!({ "ok": true }));
        assert_eq!((result["resultType"] == "complete", result["_meta"][SERVER_INFO].is_object()), (modern, modern));
        assert_eq!(
            result["_meta"]["toolgate/actionId"],
            fixture.stack.audit("--tool get_home").await.pop().unwrap()["id"]
        );

        let list = mcp.call("get_page", json!({ "id": "list" })).await;
        assert_eq!(list.json["result"].get("structuredContent"), modern.then_some(&json!([u64::MAX])));
        assert_eq!(list.value(), json!([u64::MAX]));
        let empty = mcp.call("get_page", json!({ "id": "empty" })).await.expect("ok");
        assert_eq!(empty.json["result"]["content"][0]["type"], "text");

        let unknown = mcp.call("nothing", json!({})).await;
        let error = json!({ "code": -32602, "message": "unknown tool: nothing" });
        assert_eq!((unknown.status, unknown.json), (200, json!({ "jsonrpc": "2.0", "id": 1, "error": error })));
        let refused = mcp.call("get_page", json!({})).await.expect("invalid_arguments");
        assert_eq!(refused.json["result"].get("structuredContent"), None);
        assert_eq!(refused.json["result"]["_meta"].get("toolgate/retryAfterMs"), None);
    }
    fixture.mcp.call("get_home", json!({})).await.expect("ok");
    let limited = fixture.mcp.call("get_home", json!({})).await.expect("rate_limited");
    assert!((1..=60_000).contains(&limited.json["result"]["_meta"]["toolgate/retryAfterMs"].as_u64().unwrap()));
}

async fn what_clients_leave_out_or_vary_is_served(topology: Topology) {
    let Fixture { mcp, app, stack, .. } = &fixture(topology).await;
    let call = call_with(r#""name":"tag_page""#);
    for accept in ["application/json", "*/*", "text/event-stream, application/json", ""] {
        let request = mcp.post().header("accept", accept).header("content-type", "Application/JSON; charset=utf-8");
        let answer = Answer::to(request.header("mcp-session-id", "stale").body(call.clone())).await.expect("ok");
        assert_eq!(answer.headers["content-type"], "application/json");
    }
    mcp.send_text(format!("\u{feff}\r\n{call}\r\n")).await.expect("ok");
    mcp.send_text(call_with(r#""name":"tag_page","arguments":null"#)).await.expect("ok");
    for id in [r#""req-1""#, "0", r#""0""#, "-1", "9007199254740993"] {
        for method in ["ping", "nothing"] {
            let answer = mcp.send_text(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}"}}"#)).await;
            assert_eq!(answer.json["id"].to_string(), id);
        }
    }

    for arguments in
        [r#"{"id":9007199254740993,"tags":{"a":1,"b":2}}"#, r#"{"tags":{"b":2,"a":1.0},"id":9007199254740993}"#]
    {
        mcp.send_text(call_with(&format!(r#""arguments":{arguments},"name":"tag_page""#))).await.expect("ok");
        let sent: Value = serde_json::from_str(&app.last().body).unwrap();
        assert_eq!(sent, json!({ "id": 9_007_199_254_740_993_u64, "tags": { "a": 1, "b": 2 } }));
    }
    let actions = stack.audit("--tool tag_page").await;
    let [first, .., one_order, other_order] = actions.as_slice() else { panic!("{actions:?}") };
    assert_eq!(one_order["argumentsDigest"], other_order["argumentsDigest"]);
    assert_ne!(one_order["argumentsDigest"], first["argumentsDigest"]);
    assert_eq!(first["source"], "mcp");
}

async fn a_malformed_or_ambiguous_message_runs_nothing(topology: Topology) {
    let Fixture { mcp, app, .. } = &fixture(topology).await;
    let call = call_with(r#""name":"tag_page""#);
    for (body, code, cause) in [
        (format!("[{call},{call}]"), -32600, "batches"),
        (format!("{call}{call}"), -32700, "not JSON"),
        (call[..call.len() - 1].into(), -32700, "not JSON"),
        (String::new(), -32700, "not JSON"),
        ("7".into(), -32600, "JSON-RPC"),
        (call.replace("2.0", "1.0"), -32600, "jsonrpc"),
        (call.replace(":1,", ":null,"), -32600, "`id`"),
        (call.replace(":1,", r#":1,"method":"ping","#), -32600, "`method` is given twice"),
        (call_with(r#""name":"get_home","n\u0061me":"tag_page""#), -32600, "`name` is given twice"),
        (call_with(r#""name":"tag_page","arguments":{},"arguments":{}"#), -32600, "`arguments` is given twice"),
        (call_with(r#""name":"tag_page","_meta":{"x":[{"k":1,"k":2}]}"#), -32600, "`k` is given twice"),
        (call_with(r#""name":["tag_page"]"#), -32600, "string"),
    ] {
        let answer = mcp.send_text(&body).await;
        assert_eq!(error_of(&answer), (400, code), "{body}");
        assert!(answer.body.contains(cause), "{body}: {answer:?}");
    }
    assert_eq!(error_of(&mcp.send_text(call_with("")).await), (200, -32602));
    for (arguments, cause) in [
        (r#"{"id":1,"id":2}"#, "twice"),
        (r#"{"tags":{"a":1,"a":2}}"#, "twice"),
        (r#"{"tags":"{\"a\":1}"}"#, "object"),
        (r#""{\"id\":1}""#, "object"),
        (r#"{"confirm":"true"}"#, "confirm"),
    ] {
        let answer = mcp.send_text(call_with(&format!(r#""name":"tag_page","arguments":{arguments}"#))).await;
        assert!(answer.text().contains(cause), "{arguments}: {answer:?}");
        answer.expect("invalid_arguments");
    }
    Answer::to(mcp.post().header("content-type", "text/plain").body(call.clone())).await.expect("http 415");
    Answer::to(mcp.post().body(call.clone())).await.expect("http 415");
    let notification = mcp.send_text(call.replace(r#""id":1,"#, "")).await;
    assert_eq!((notification.status, notification.body.as_str()), (202, ""));
    assert_eq!(app.requests().len(), 0);
}

async fn headers_must_agree_with_the_body(topology: Topology) {
    let Fixture { mcp, app, .. } = &fixture(topology).await;
    let send = async |headers: &[(&str, &str)], meta: &str| {
        let request = mcp.post().header("content-type", "application/json");
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        Answer::to(request.body(call_with(&format!(r#""name":"tag_page","_meta":{{{meta}}}"#)))).await
    };
    let (version, method, name) =
        (("mcp-protocol-version", VERSIONS[0]), ("mcp-method", "tools/call"), ("mcp-name", "tag_page"));
    let only_version = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28""#;
    let only_capabilities = r#""io.modelcontextprotocol/clientCapabilities":{}"#;
    let meta = &*format!("{only_version},{only_capabilities}");
    let future = (version.0, "2027-01-01");
    for (headers, meta, code) in [
        (&[method, name][..], meta, -32020),
        (&[version, name], meta, -32020),
        (&[version, method], meta, -32020),
        (&[(version.0, VERSIONS[1]), method, name], meta, -32020),
        (&[version, (method.0, "tools/list"), name], meta, -32020),
        (&[version, method, (name.0, "get_home")], meta, -32020),
        (&[version, method, name, (name.0, "get_home")], meta, -32020),
        (&[version, method, (name.0, "=?base64?!?=")], meta, -32020),
        (&[(version.0, VERSIONS[1]), (name.0, "get_home")], "", -32020),
        (&[version, method, name], only_version, -32602),
        (&[version, method, name], only_capabilities, -32602),
        (&[future], "", -32022),
    ] {
        let answer = send(headers, meta).await;
        assert_eq!((error_of(&answer), &answer.json["id"]), ((400, code), &json!(1)), "{headers:?} {meta}");
    }
    let unserved = send(&[future, method, name], &meta.replace(VERSIONS[0], future.1)).await;
    assert_eq!(unserved.json["error"]["data"], json!({ "supported": VERSIONS, "requested": future.1 }));
    assert_eq!(app.requests().len(), 0);
    send(&[version, method, (name.0, "=?base64?dGFnX3BhZ2U=?=")], meta).await.expect("ok");
}

async fn a_trace_is_followed_into_the_log(topology: Topology) {
    let Fixture { mcp, stack, .. } = &fixture(topology).await;
    let traces = ["1".repeat(32), "2".repeat(32)];
    let [in_header, in_meta] = traces.each_ref().map(|trace| format!("00-{trace}-00f067aa0ba902b7-01"));
    let call = |meta| mcp.request("tools/call", json!({ "name": "tag_page", "_meta": meta }));
    Answer::to(call(json!({})).header("traceparent", &in_header)).await.expect("ok");
    Answer::to(call(json!({ "traceparent": in_meta })).header("traceparent", &in_header)).await.expect("ok");
    Answer::to(call(json!({ "traceparent": "not\na trace" }))).await.expect("ok");
    let actions = stack.audit("--tool tag_page").await;
    assert_eq!([&actions[0]["traceId"], &actions[1]["traceId"]], [&traces[0], &traces[1]]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn a_client_may_open_on_one_replica_and_call_on_another() {
    let mut fixture = fixture(Topology::Separate).await;
    fixture.stack.add_replicas(&[Service::Gating, Service::Gateway]).await;
    let opening = fixture.mcp.speaking(VERSIONS[1]);
    opening.send("initialize", json!({ "protocolVersion": VERSIONS[1] })).await.expect("ok");
    let other = Mcp::new(&fixture.stack.urls()[1], &fixture.token.secret).speaking(VERSIONS[1]);
    other.call("get_home", json!({})).await.expect("ok");
}

#[tokio::test]
async fn the_oldest_version_needs_no_header_has_no_batches_and_may_end_its_address_in_a_slash() {
    let Fixture { stack, token, app, .. } = &Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let post = |body: String| {
        let request = crate::harness::http().post(format!("{}/mcp/", stack.url())).bearer_auth(&token.secret);
        Answer::to(request.header("content-type", "application/json").body(body))
    };
    let call = call_with(r#""name":"get_page","arguments":{"id":"1"}"#);
    assert_eq!(post(format!("[{call}]")).await.status, 400);
    post(call).await.expect("ok");
    assert_eq!(app.requests().len(), 1);
}
