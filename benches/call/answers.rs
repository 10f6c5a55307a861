//! The time and memory that filtering and hiding take in an answer of 7 MB, for several shapes of answer.

use std::{io::Read, time::Duration};

use anyhow::{Context, ensure};
use axum::{
    Router,
    body::Bytes,
    http::header::{CONTENT_ENCODING, CONTENT_TYPE},
    routing::get,
};
use flate2::{Compression, bufread::GzEncoder};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{large::CallAfterWarmUp, measure::Measurement, upstream::ANSWER_TEXT};

const BYTES: usize = 7_000_000;
/// Every value that must not pass holds this.
const MARK: &str = "pl4nted";
/// What each case is called, which answer it reads, and its tool's `result`.
const CASES: [(&str, &str, &str); 7] = [
    ("Records, `drop`", "records", "{ drop: [salary] }"),
    ("Records, `keep`", "records", "{ keep: [id, profile.bio, api_key] }"),
    ("Records, `drop` and all four masks", "records", "{ drop: [salary], mask: [email, card, iban, phone] }"),
    ("Records in gzip, `drop`", "gzip", "{ drop: [salary] }"),
    ("Records as JSON inside strings, `drop`", "quoted", "{ drop: [salary] }"),
    ("Nothing but short secrets", "secrets", "{}"),
    ("A log as plain text", "text", "{}"),
];

pub async fn run(duration: Duration) -> anyhow::Result<()> {
    let url = start_app().await?;
    println!(
        "| An answer of 7 MB | `answer_bytes` | p50 | CPU | Memory growth | To its size |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, path, result) in CASES {
        for most_bytes in [40_000, 8 << 20] {
            let manifest = format!(
                "workspace: bench
limits: {{ answer_bytes: {most_bytes}, calls_per_minute: 100000 }}
upstreams: {{ app: {{ url: '{url}', identity: {{ type: none }} }} }}
tools:
  get_answer:
    description: Read an answer.
    effect: read
    input: {{ properties: {{ path: {{ type: string }} }}, required: [path] }}
    request: {{ method: GET, path: '/{{path}}' }}
    result: {result}"
            );
            let CallAfterWarmUp { server, load, growth_mib } = CallAfterWarmUp::make(&manifest, path, is_clean).await?;
            let calls = Measurement::take(server.process_id(), load.run(duration)).await?;
            let (p50, cpu, ratio) =
                (calls.percentile(50), calls.cpu_per_call(), growth_mib * 1_048_576.0 / BYTES as f64);
            println!("| {name} | {most_bytes} | {p50:.0?} | {cpu:.0?} | {growth_mib:.0} MiB | {ratio:.1}× |");
        }
    }
    Ok(())
}

fn is_clean(body: &[u8]) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    let text = reply.pointer("/result/content/0/text").and_then(Value::as_str).context("there is no text")?;
    ensure!(text.len() > 30_000 && text.contains("[hidden by toolgate]"), "it is not the app's answer");
    ensure!(!text.contains(MARK), "a planted value has passed");
    Ok(())
}

fn record(id: usize) -> Value {
    json!({
        "id": id, "login": format!("member{id}"), "email": format!("member{id}@example.com"), "active": true,
        "api_key": format!("{MARK}-{id}"), "salary": { "amount": MARK }, "created_at": "2026-03-04T05:06:07Z",
        "url": format!("https://app.example.com/api/members/{id}?view=full"),
        "profile": { "bio": "Répond sous 2 jours: call +1 202 555 0143.\nLikes \"bicycles\".", "tags": ["a", "b"] },
    })
}

/// As many items as fill the answer.
fn joined(separator: &str, item: impl Fn(usize) -> String) -> String {
    let mut text = item(0);
    for id in 1.. {
        if text.len() >= BYTES {
            break;
        }
        text.extend([separator, &item(id)]);
    }
    text
}

/// Gives its URL.
async fn start_app() -> anyhow::Result<String> {
    let list = |item: &dyn Fn(usize) -> Value| format!("[{}]", joined(",", |id| item(id).to_string()));
    let (records, mut compressed) = (list(&record), Vec::new());
    GzEncoder::new(records.as_bytes(), Compression::default()).read_to_end(&mut compressed)?;
    let line = |id| match id % 10 {
        0 => format!("2026-03-04T05:06:07Z level=warn retrying postgres://app:{MARK}@db:5432/shop token={MARK}{id}"),
        _ => format!("2026-03-04T05:06:07Z level=info method=GET path=/members/{id} status=200 took=12ms"),
    };
    let json = |text: String| get(([(CONTENT_TYPE, "application/json")], Bytes::from(text)));
    let routes = Router::new()
        .route("/small", json(ANSWER_TEXT.clone()))
        .route("/records", json(records))
        .route("/gzip", get(([(CONTENT_ENCODING, "gzip")], Bytes::from(compressed))))
        .route("/quoted", json(list(&|id| record(id).to_string().into())))
        .route("/secrets", json(list(&|_| json!({ "token": MARK }))))
        .route("/text", get(Bytes::from(joined("\n", line))));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}
