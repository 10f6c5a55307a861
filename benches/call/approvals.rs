//! What it costs to park a call, with a target and without, beside a read.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    load::Exchange,
    mcp,
    measure::Measurement,
    server::Server,
    upstream::{self, Upstream},
};

/// Each user may have 100 calls waiting. A repeat parks nothing, so each call names another page.
const CALLS_PER_USER: usize = 100;
const USERS: usize = 20;

const TOOL: &str = "
  park:
    description: Retitle a page.
    effect: publish
    confirm: human
    enabled: true
    input: { type: object, properties: { id: { type: integer }, title: { type: string } }, required: [id] }
    request: { method: PATCH, path: '/pages/{id}', body: { title: $title } }
";
const TARGET: &str = "    target: { get: '/pages/{id}', name: title, show: [draft], pin: [blocks] }\n";

pub async fn run(upstream: &Upstream) -> anyhow::Result<()> {
    println!("{}", Measurement::HEADER);
    for (name, tool, target, reads) in
        [("Read", "get_page", "", 1), ("Park", "park", "", 0), ("Park, with a target", "park", TARGET, 1)]
    {
        let server = Server::start(&(upstream.manifest() + TOOL + target)).await?;
        let mut tokens = Vec::new();
        for user in (0..USERS).map(|number| format!("user_{number}")) {
            server.add_user(&user, &[], upstream::NAME, upstream::CREDENTIAL)?;
            tokens.push(server.token_of_scope(&user, "mcp", "full")?);
        }
        let measurement = Measurement::take(server.process_id(), call_as_each(&server, &tokens, tool)).await?;
        upstream.expect_calls(reads * measurement.calls())?;
        println!("{}", measurement.row(name, 1));
    }
    Ok(())
}

async fn call_as_each(server: &Server, tokens: &[String], tool: &str) -> anyhow::Result<Vec<Duration>> {
    let (client, mut latencies) = (reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?, Vec::new());
    for (token, id) in tokens.iter().flat_map(|token| (0..CALLS_PER_USER).map(move |id| (token, id))) {
        let arguments =
            if tool == "get_page" { json!({ "id": id }) } else { json!({ "id": id, "title": "Summer hours" }) };
        let Exchange { request, .. } = mcp::call(token, tool, &arguments)?;
        let (head, body) = request.into_parts();
        let (request, started) =
            (client.post(format!("http://{}/mcp", server.address)).headers(head.headers), Instant::now());
        let answer: Value = request.body(reqwest::Body::wrap(body)).send().await?.json().await?;
        latencies.push(started.elapsed());
        ensure!(answer.pointer("/result/isError") == Some(&json!(false)), "{answer}");
    }
    Ok(latencies)
}
