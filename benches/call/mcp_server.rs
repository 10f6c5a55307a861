//! A call through to an MCP server, against the same call to an app's route that gives the same answer.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Path, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{any, post},
    serve::ListenerExt,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    load::{Exchange, Load},
    mcp,
    measure::Measurement,
    server::Server,
    targets,
    upstream::{ANSWER, CREDENTIAL, LARGE},
};

const CONNECTIONS: usize = 32;
/// The two kinds take turns this often, so that a slow moment of the machine falls on both.
const ROUNDS: usize = 5;
/// Each is an upstream, at a path of the same name. `new` answers in JSON, and `old` in a stream, within a session.
const SERVERS: [&str; 2] = ["new", "old"];

/// What a route and a server answer. A server gives it twice, as text and structured, as most do.
struct Answers {
    route: Bytes,
    result: String,
}

pub async fn run(duration: Duration) -> anyhow::Result<()> {
    type Check = fn(&[u8]) -> anyhow::Result<()>;
    let sizes: [(_, &Value, Check); 2] =
        [("1 KB", &ANSWER, |body| mcp::carries(body, &ANSWER)), ("100 KB", &LARGE, |body| mcp::carries(body, &LARGE))];
    println!("{}", targets::HEADER);
    for (size, answer, check) in sizes {
        let server = Server::start(&manifest(&start_peers(answer).await?)).await?;
        server.add_user("editor", &[], "app", CREDENTIAL)?;
        for upstream in SERVERS {
            server.operate(&["user", "credential", "editor", "--upstream", upstream], CREDENTIAL)?;
        }
        let token = server.token("editor", "mcp")?;
        let cpu = async |tool: String| {
            let exchange = Exchange { check, ..mcp::call(&token, &tool, &json!({ "id": 42 }))? };
            let load = Load { address: server.address, connections: CONNECTIONS, exchange };
            load.run(duration / 20).await?;
            anyhow::Ok(
                Measurement::take(server.process_id(), load.run(duration / 3)).await?.cpu_per_call().as_secs_f64(),
            )
        };
        for (effect, upstream) in ["read", "write"].into_iter().flat_map(|effect| SERVERS.map(|it| (effect, it))) {
            let mut rounds = Vec::new();
            for _ in 0..ROUNDS {
                let route = cpu(format!("app_{effect}")).await?;
                rounds.push((cpu(format!("{upstream}_{effect}")).await? / route, route));
            }
            rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (ratio, route) = rounds.get(ROUNDS / 2).copied().unwrap_or_default();
            let case = format!("A {effect} of {size}, {upstream} protocol, against {:.0} µs", route * 1e6);
            println!("{}", targets::row(&case, ratio, 1.5));
        }
    }
    Ok(())
}

fn definition() -> Value {
    json!({ "name": "page", "inputSchema": { "type": "object", "properties": { "id": { "type": "integer" } } } })
}

fn manifest(url: &str) -> String {
    let (mut upstreams, mut tools) = (serde_json::Map::new(), serde_json::Map::new());
    for name in ["app"].into_iter().chain(SERVERS) {
        let protocol = if name == "app" { "http" } else { "mcp" };
        let upstream =
            json!({ "url": format!("{url}/{name}"), "protocol": protocol, "identity": { "type": "credential" } });
        upstreams.insert(name.into(), upstream);
        for (effect, method, place) in [("read", "GET", "query"), ("write", "POST", "body")] {
            let (key, how) = match name {
                "app" => ("request", json!({ "method": method, "path": "/page", place: { "id": "$id" } })),
                _ => ("call", json!({ "name": "page", "pin": toolgate_manifest::mcp::pin(&definition()) })),
            };
            let input = json!({ "properties": { "id": { "type": "integer" } } });
            let tool = json!({
                "description": "A page.", "effect": effect, "enabled": true, "upstream": name, "input": input, key: how,
            });
            tools.insert(format!("{name}_{effect}"), tool);
        }
    }
    let limits = json!({ "calls_per_minute": 10_000_000, "answer_bytes": 1_000_000 });
    json!({ "workspace": "bench", "limits": limits, "upstreams": upstreams, "tools": tools }).to_string()
}

async fn start_peers(answer: &Value) -> std::io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let result = json!({ "content": [{ "type": "text", "text": answer.to_string() }], "structuredContent": answer });
    let answers = Arc::new(Answers { route: answer.to_string().into(), result: result.to_string() });
    let route = async |State(answers): State<Arc<Answers>>, _body: Bytes| {
        ([(CONTENT_TYPE, "application/json")], answers.route.clone())
    };
    let routes = Router::new().route("/app/page", any(route)).route("/{server}", post(serve));
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    tokio::spawn(axum::serve(listener, routes.with_state(answers)).into_future());
    Ok(url)
}

#[derive(Deserialize)]
struct Message<'a> {
    id: Option<u64>,
    method: &'a str,
}

async fn serve(Path(server): Path<String>, State(answers): State<Arc<Answers>>, body: Bytes) -> Response {
    let Ok(Message { id: Some(id), method }) = serde_json::from_slice(&body) else {
        return StatusCode::ACCEPTED.into_response();
    };
    let result = match (method, server.as_str()) {
        ("tools/call", _) => answers.result.as_str(),
        ("tools/list", _) => &json!({ "tools": [definition()] }).to_string(),
        ("server/discover", "new") => r#"{"supportedVersions":["2026-07-28"]}"#,
        ("initialize", _) => r#"{"protocolVersion":"2025-11-25"}"#,
        _ => return StatusCode::BAD_REQUEST.into_response(),
    };
    let message = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    if server == "new" {
        return ([(CONTENT_TYPE, "application/json")], message).into_response();
    }
    let event = futures::stream::iter([Ok::<_, Infallible>(format!("event: message\ndata: {message}\n\n"))]);
    ([("content-type", "text/event-stream"), ("mcp-session-id", "1")], Body::from_stream(event)).into_response()
}
