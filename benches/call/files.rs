//! What a small and a large image in an answer cost, beside a short JSON answer.

use std::time::Duration;

use anyhow::ensure;
use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;

use crate::{
    large::{self, CallAfterWarmUp},
    measure::Measurement,
    upstream::ANSWER_TEXT,
};

const SMALL: usize = 20_000;
const LARGE: usize = 2_000_000;

pub async fn run(duration: Duration) -> anyhow::Result<()> {
    let routes = Router::new()
        .route("/small", get(async || ([(CONTENT_TYPE, "application/json")], ANSWER_TEXT.as_str())))
        .route("/icon", get(png(SMALL)))
        .route("/photo", get(png(LARGE)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let manifest =
        large::manifest(listener.local_addr()?).replacen("limits: {", "limits: { calls_per_minute: 1000000,", 1);
    tokio::spawn(axum::serve(listener, routes).into_future());

    println!("{}", Measurement::HEADER);
    for (case, path, check) in [
        ("JSON", "small", (|_| Ok(())) as fn(&[u8]) -> anyhow::Result<()>),
        ("An image of 20 KB", "icon", has_image::<SMALL>),
        ("An image of 2 MB", "photo", has_image::<LARGE>),
    ] {
        let CallAfterWarmUp { server, load, .. } = CallAfterWarmUp::make(&manifest, path, check).await?;
        println!("{}", Measurement::take(server.process_id(), load.run(duration)).await?.row(case, 1));
    }
    Ok(())
}

/// A PNG's signature, and then bytes that look compressed.
fn png(size: usize) -> Bytes {
    let mut random = fastrand::Rng::with_seed(1);
    b"\x89PNG\r\n\x1a\n".iter().copied().chain(std::iter::repeat_with(|| random.u8(..))).take(size).collect()
}

fn has_image<const SIZE: usize>(body: &[u8]) -> anyhow::Result<()> {
    let reply: serde_json::Value = serde_json::from_slice(body)?;
    let data = reply.pointer("/result/content/0/data").and_then(serde_json::Value::as_str);
    ensure!(data.map(str::len) == Some(SIZE.div_ceil(3) * 4), "the answer is not the whole image");
    Ok(())
}
