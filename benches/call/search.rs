//! What `search_tools` costs in a workspace with as many tools as one may have, beside a read in the same workspace.

use std::time::Duration;

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    load::{Exchange, Load},
    mcp,
    scale::{Case, cpu_per_call, settle},
    targets,
    upstream::Upstream,
};

const TOOLS: usize = 10_000;
const MAX_RATIO: f64 = 5.0;
/// Several, so that no token's window of calls grows large.
const TOKENS: usize = 100;
const THINGS: &str = "issue comment label user team branch release file folder page post image order invoice product \
    customer message event task report deployment server workflow job setting webhook topic review version account \
    channel document payment shipment ticket project milestone tag commit notification";
const STORY: &str = "Yesterday my colleague said that a customer had left a comment about the THING in our project, so \
    I looked through the list and could not find what had changed.";

pub async fn run(upstream: &Upstream, duration: Duration) -> anyhow::Result<()> {
    let mut case = Case::start("Search".into(), upstream, &with_tools(&upstream.manifest()), TOKENS).await?;
    case.call_for(duration / 5).await?;
    let exchange = search(&case.server.token("editor", "mcp")?, "list")?;
    let first = Load { address: case.server.address, connections: 1, exchange }.run(Duration::ZERO).await?;
    settle(&[&case]).await?;
    let [of_read] = cpu_per_call([&case], duration).await?;
    println!("A read among {TOOLS} tools takes {} µs of CPU.\n\n{}", of_read.as_micros(), targets::HEADER);

    let request = "Could you list the namespaced objects of kind7777?";
    let story: Vec<_> = THINGS.split(' ').take(10).map(|thing| STORY.replace("THING", thing)).collect();
    let paragraph = format!("{} They were {THINGS}. {request}", story.join(" "));
    let paragraph = paragraph.get(paragraph.len().saturating_sub(2000)..).unwrap_or_default();
    for (name, query) in [
        ("A rare word", "kind7777"),
        ("Words that every tool has", "namespaced objects with labels and owners"),
        ("A sentence", request),
        ("A paragraph of 2,000 characters", paragraph),
    ] {
        case.call_built_in(search("set for each call", query)?);
        let [cpu] = cpu_per_call([&case], duration).await?;
        let target = format!("{name}: {} µs", cpu.as_micros());
        println!("{}", targets::row(&target, cpu.div_duration_f64(of_read), MAX_RATIO));
    }
    println!("\nThe first search, which builds the index, took {} ms.", first.iter().sum::<Duration>().as_millis());
    Ok(())
}

fn with_tools(manifest: &str) -> String {
    let things: Vec<_> = THINGS.split(' ').collect();
    let thing = |number: usize| things.get(number % things.len()).copied().unwrap_or_default();
    let tool = |number: usize| {
        let (own, other, argument) = (thing(number), thing(number / 7), thing(number / 49));
        format!(
            "  listNamespacedKind{number}:
    description: List the {own} objects of kind{number} that a {other} has, with their labels and owners.
    effect: read
    input: {{ properties: {{ {argument}: {{ enum: [open, closed] }} }} }}
    request: {{ method: GET, path: /, query: {{ filter: ${argument} }} }}\n"
        )
    };
    // The manifest has two tools of its own.
    manifest.to_owned() + &(2..TOOLS).map(tool).collect::<String>()
}

fn search(token: &str, query: &str) -> anyhow::Result<Exchange> {
    let check = if query.contains("kind7777") { finds_the_rare_tool } else { finds_nearly_all };
    Ok(Exchange { check, ..mcp::call(token, "search_tools", &json!({ "query": query }))? })
}

fn finds_the_rare_tool(body: &[u8]) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    let best = reply.pointer("/result/structuredContent/tools/0/name").and_then(Value::as_str);
    ensure!(best == Some("listNamespacedKind7777"), "another tool came first");
    Ok(())
}

fn finds_nearly_all(body: &[u8]) -> anyhow::Result<()> {
    let reply: Value = serde_json::from_slice(body)?;
    let total = reply.pointer("/result/structuredContent/total").and_then(Value::as_u64);
    ensure!(total >= Some(TOOLS as u64 - 2), "too few tools matched");
    Ok(())
}
