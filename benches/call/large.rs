//! The memory that the largest answer takes, and how much of a larger one is read before it is refused.

use std::{
    convert::Infallible,
    iter,
    net::SocketAddr,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::ensure;
use axum::{
    Router,
    body::{Body, Bytes},
    http::header::{CONTENT_LENGTH, CONTENT_TYPE},
    routing::get,
};
use futures::stream;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    load::{Exchange, Load},
    mcp,
    measure::{peak_mib, resident_mib},
    server::Server,
    targets,
    upstream::{ANSWER, ANSWER_TEXT},
};

const MIB: usize = 1 << 20;
const LIMIT: usize = 8 * MIB;
const TOO_LARGE: usize = 256 * MIB;

/// A list of pages, padded so that its JSON is exactly at the limit.
static LARGEST: LazyLock<Value> = LazyLock::new(|| {
    let pages = vec![&*ANSWER; LIMIT / (ANSWER_TEXT.len() + 1) - 1];
    let padded = |length| json!({ "pages": pages, "padding": "x".repeat(length) });
    padded(LIMIT - padded(0).to_string().len())
});
/// The bytes of a too large answer that the app has handed to its connection.
static SENT: AtomicUsize = AtomicUsize::new(0);

pub async fn run() -> anyhow::Result<()> {
    let manifest = start_app().await?;
    let growth = CallAfterWarmUp::make(&manifest, "largest", |body| mcp::carries(body, &LARGEST)).await?.growth_mib;
    let target = format!("Memory growth for an answer of 8 MiB, to its size: {growth:.0} MiB");
    println!("\n{}\n{}", targets::HEADER, targets::row(&target, growth / (LIMIT / MIB) as f64, 4.0));

    let mut rows = String::new();
    for (case, path) in [("With its length", "announced"), ("In chunks", "chunked")] {
        let growth = CallAfterWarmUp::make(&manifest, path, is_refused).await?.growth_mib;
        let sent = SENT.swap(0, Ordering::Relaxed);
        let result = if sent < TOO_LARGE { "not read whole" } else { "**read whole**" };
        rows += &format!("\n| {case} | {:.1} MiB | {growth:.0} MiB | {result} |", sent as f64 / MIB as f64);
    }
    println!("\n| A refused answer of {} MiB | The app sent | Memory growth | Result |", TOO_LARGE / MIB);
    println!("|---|--:|--:|---|{rows}");
    Ok(())
}

/// One call of `get_answer` on a new server, which has no freed memory to use again.
pub struct CallAfterWarmUp {
    pub server: Server,
    /// Repeats the call.
    pub load: Load,
    /// At the call's peak.
    pub growth_mib: f64,
}

impl CallAfterWarmUp {
    pub async fn make(manifest: &str, path: &str, check: fn(&[u8]) -> anyhow::Result<()>) -> anyhow::Result<Self> {
        let server = Server::start(manifest).await?;
        server.operate(&["user", "add", "editor"], "")?;
        let token = server.token("editor", "mcp")?;
        let load = |path, check| {
            let exchange = Exchange { check, ..mcp::call(&token, "get_answer", &json!({ "path": path }))? };
            anyhow::Ok(Load { address: server.address, connections: 1, exchange })
        };
        load("small", |_| Ok(()))?.run(Duration::ZERO).await?;
        let (before, load) = (resident_mib(server.process_id())?, load(path, check)?);
        load.run(Duration::ZERO).await?;
        Ok(Self { growth_mib: peak_mib(server.process_id())? - before, server, load })
    }
}

/// Gives its manifest.
async fn start_app() -> anyhow::Result<String> {
    const JSON: [(axum::http::HeaderName, &str); 1] = [(CONTENT_TYPE, "application/json")];
    let largest = Bytes::from(LARGEST.to_string());
    let routes = Router::new()
        .route("/small", get(async || (JSON, ANSWER_TEXT.as_str())))
        .route("/largest", get((JSON, largest)))
        .route("/announced", get(async || (JSON, [(CONTENT_LENGTH, TOO_LARGE)], too_large())))
        .route("/chunked", get(async || (JSON, too_large())));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(manifest(address))
}

/// Its tool `get_answer` reads any path of the app at `address`.
pub fn manifest(address: SocketAddr) -> String {
    format!(
        "workspace: bench
limits: {{ answer_bytes: {LIMIT} }}
upstreams: {{ app: {{ url: 'http://{address}', identity: {{ type: none }} }} }}
tools:
  get_answer:
    description: Read an answer.
    effect: read
    input: {{ type: object, properties: {{ path: {{ type: string }} }}, required: [path] }}
    request: {{ method: GET, path: '/{{path}}' }}"
    )
}

fn too_large() -> Body {
    static CHUNK: [u8; 1 << 16] = [b' '; 1 << 16];
    Body::from_stream(stream::iter(iter::repeat_n(&CHUNK, TOO_LARGE / CHUNK.len()).map(|chunk| {
        SENT.fetch_add(chunk.len(), Ordering::Relaxed);
        Ok::<_, Infallible>(Bytes::from_static(chunk))
    })))
}

fn is_refused(body: &[u8]) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    let reason = reply.pointer("/result/_meta/toolgate~1reason").and_then(Value::as_str);
    ensure!(reason == Some("result_too_large"), "it was not refused as too large");
    Ok(())
}
