//! The app behind the gate: it answers its user with the same 1 KB of JSON, or slowly, or with 100 KB, and counts.

use std::{
    net::SocketAddr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    routing::{any, get, post},
    serve::ListenerExt,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const NAME: &str = "app";
pub const CREDENTIAL: &str = "benchmark-credential";

pub static ANSWER: LazyLock<Value> = LazyLock::new(|| {
    let text = "Our opening hours change in summer, when the shop stays open until nine at night.";
    let block = |id| json!({ "id": id, "type": "paragraph", "text": text });
    json!({ "id": 42, "title": "Opening hours", "draft": true, "blocks": (0..8).map(block).collect::<Value>() })
});
pub static ANSWER_TEXT: LazyLock<String> = LazyLock::new(|| ANSWER.to_string());
pub static LARGE: LazyLock<Value> = LazyLock::new(|| json!({ "pages": vec![&*ANSWER; 100] }));
static LARGE_TEXT: LazyLock<String> = LazyLock::new(|| LARGE.to_string());

type Answer = Result<([(header::HeaderName, &'static str); 1], &'static str), StatusCode>;

pub struct Upstream {
    pub address: SocketAddr,
    served: Arc<AtomicUsize>,
}

impl Upstream {
    pub async fn start() -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let upstream = Self { address: listener.local_addr()?, served: Arc::default() };
        let slow = async |served, headers, body| {
            tokio::time::sleep(Duration::from_millis(200)).await;
            answer(served, headers, body).await
        };
        let large =
            async |served, headers, body| answer(served, headers, body).await.map(|(json, _)| (json, &**LARGE_TEXT));
        let routes = Router::new().route("/pages/{id}", any(answer)).route("/pages", post(answer));
        let routes = routes.route("/slow/{id}", get(slow)).route("/large/{id}", get(large));
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::spawn(axum::serve(listener, routes.with_state(upstream.served.clone())).into_future());
        Ok(upstream)
    }

    /// Every setting is the default, but for the rate limits.
    pub fn manifest(&self) -> String {
        include_str!("manifest.yaml").replace("ADDRESS", &self.address.to_string())
    }

    /// Fails unless it has answered this many requests since this was last called.
    pub fn expect_calls(&self, calls: usize) -> anyhow::Result<()> {
        let served = self.served.swap(0, Ordering::Relaxed);
        anyhow::ensure!(calls == served, "{calls} calls were answered, but the app saw {served}");
        Ok(())
    }
}

/// The body is read so that the connection can be used again.
async fn answer(State(served): State<Arc<AtomicUsize>>, headers: HeaderMap, _body: Bytes) -> Answer {
    let credential = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if credential != Some(CREDENTIAL.as_bytes()) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    served.fetch_add(1, Ordering::Relaxed);
    Ok(([(header::CONTENT_TYPE, "application/json")], ANSWER_TEXT.as_str()))
}
