//! What open assistant streams cost: each has had its first words, and its model has stalled.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::json;
use toolgate_scripted_model::{Release, Reply, ScriptedModel};

use crate::{
    measure::{Measurement, resident_mib},
    server::Server,
    upstream::{self, Upstream},
};

const OPENED_AT_ONCE: usize = 8;

pub async fn run(upstream: &Upstream, count: usize) -> anyhow::Result<()> {
    let (model, release) = (ScriptedModel::start("openai-chat").await, Release::default());
    model.always(Reply::text("Hello").stall(&release));
    let assistant = format!("assistant: {{ model: {{ api: openai-chat, url: '{}', name: scripted }} }}", model.url());
    let server = Server::start(&format!("{}{assistant}", upstream.manifest())).await?;
    server.add_user("admin", &["--admin"], upstream::NAME, upstream::CREDENTIAL)?;
    let token = server.token("admin", "assistant")?;
    let idle = resident_mib(server.process_id())?;

    let (client, url) = (Client::builder().no_proxy().build()?, format!("http://{}", server.address));
    let requests = (0..count).map(|chat| {
        let messages = [json!({ "id": "1", "role": "user", "content": "What is on this page?" })];
        let input = json!({ "threadId": format!("chat-{chat}"), "runId": "1", "messages": messages });
        client.post(format!("{url}/api/ai/assistant/messages")).bearer_auth(&token).json(&input)
    });
    let mut streams = Vec::new();
    let opening = async {
        let opened: Vec<_> = stream::iter(requests).map(open).buffer_unordered(OPENED_AT_ONCE).try_collect().await?;
        let waits;
        (streams, waits) = opened.into_iter().unzip();
        Ok(waits)
    };
    let measurement = Measurement::take(server.process_id(), opening).await?;

    // A stream that ends well only now was open when the memory was read.
    release.release();
    for stream in streams {
        let rest = stream.text().await?;
        ensure!(rest.contains("RUN_FINISHED"), "a stream did not last: {rest}");
    }
    println!("{}\n{}", Measurement::HEADER, measurement.row("Assistant stream, to its first token", count));
    println!("\nOpened {OPENED_AT_ONCE} at a time. Resident memory before the first: {idle:.0} MiB.");
    Ok(())
}

/// Gives the stream, and how long its first words took.
async fn open(request: RequestBuilder) -> anyhow::Result<(Response, Duration)> {
    let started = Instant::now();
    let mut response = request.send().await.context("cannot open a stream; each needs two of `ulimit -n`")?;
    let mut seen = String::new();
    while !seen.contains("TEXT_MESSAGE_CONTENT") {
        let chunk =
            response.chunk().await?.with_context(|| format!("a stream ended before its first words: {seen}"))?;
        seen.push_str(&String::from_utf8_lossy(&chunk));
    }
    Ok((response, started.elapsed()))
}
