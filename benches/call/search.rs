//! What `search_tools` costs in a workspace with as many tools as one may have.

use std::{fmt::Write, time::Duration};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    load::{Exchange, Load},
    mcp,
    measure::Measurement,
    server::Server,
};

const TOOLS: usize = 10_000;

pub async fn run(duration: Duration) -> anyhow::Result<()> {
    let mut manifest = "workspace: large\nlimits: { calls_per_minute: 1000000 }\n\
        upstreams: { app: { url: 'https://app.test', identity: { type: none } } }\ntools:\n"
        .to_owned();
    for number in 0..TOOLS {
        let description =
            format!("List the objects of kind{number} that a namespace has, with their labels and owners.");
        let rest = "effect: read, request: { method: GET, path: / }";
        writeln!(manifest, "  listNamespacedKind{number}: {{ description: '{description}', {rest} }}")?;
    }
    let server = Server::start(&manifest).await?;
    server.operate(&["user", "add", "editor"], "")?;
    // Three of these words match every tool.
    let query = json!({ "query": "list namespaced kind7777 objects" });
    let exchange = Exchange { check, ..mcp::call(&server.token("editor", "mcp")?, "search_tools", &query)? };
    let load = Load { address: server.address, connections: 1, exchange };
    let first: Duration = load.run(Duration::ZERO).await?.iter().sum();
    let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
    println!("{}\n{}", Measurement::HEADER, measurement.row("Search", 1));
    println!("\nThe first search, which loads and indexes {TOOLS} tools, took {} ms.", first.as_millis());
    Ok(())
}

fn check(body: &[u8]) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    let best = reply.pointer("/result/structuredContent/tools/0/name").and_then(Value::as_str);
    ensure!(best == Some("listNamespacedKind7777"), "another tool came first");
    Ok(())
}
