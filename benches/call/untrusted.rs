//! What the marks for untrusted text add to a call. The caller is exposed, and every destination is known.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    load::Load,
    mcp,
    measure::Measurement,
    server::Server,
    targets,
    upstream::{self, Upstream},
};

const CONNECTIONS: usize = 32;
/// The two servers take turns this often, so that a slow moment of the machine falls on both.
const ROUNDS: u32 = 7;
const MARKS: &str = "
  read_inbox: { <<: *read, result: { untrusted: true } }
  contacts: { <<: *read, result: { vouches: [title, blocks.id] } }
  send: { <<: *write, sends_to: [title] }
trust: { known: ['*@acme.example', 'https://docs.acme.example/*'] }";

pub async fn run(upstream: &Upstream, duration: Duration) -> anyhow::Result<()> {
    let plain = upstream.manifest();
    let marked = plain.replace("get_page:", "get_page: &read").replace("create_page:", "create_page: &write") + MARKS;
    let (plain, marked) = (start(&plain, &["create_page"]).await?, start(&marked, &["create_page", "send"]).await?);

    let sentence = "Our hours change in summer (see https://docs.acme.example/hours), when the shop stays open until \
        nine at night. Orders that arrive later are packed the next morning, and reach you a day after that. ";
    let mail = |to: &str, sentences| json!({ "title": to, "body": sentence.repeat(sentences) });
    let without_link = sentence.replace("https://docs.acme.example/hours", "the list of hours on our door");
    let prose = json!({ "title": "Opening hours", "body": without_link.repeat(500) });
    let page = json!({ "id": 42 });
    let cases = [
        ("Untrusted read", "read_inbox", "get_page", page.clone(), 1.1),
        ("Read that vouches for 9 values", "contacts", "get_page", page.clone(), 1.1),
        ("Write to a listed address", "send", "create_page", mail("sales@acme.example", 1), 1.1),
        ("Write to a vouched value", "send", "create_page", mail("Opening hours", 1), 1.1),
        ("Write of 2 KB with 10 links", "send", "create_page", mail("Opening hours", 10), 1.1),
        ("Write of 100 KB with no link", "send", "create_page", prose, 1.1),
        ("Write of 100 KB with 500 links", "send", "create_page", mail("Opening hours", 500), 1.1),
        ("Unmarked read", "get_page", "get_page", page, 1.02),
        ("Unmarked write", "create_page", "create_page", mail("Opening hours", 1), 1.02),
    ];
    println!("{}", targets::HEADER);
    for (case, marked_tool, plain_tool, arguments, most) in cases {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let with = cpu_per_call(&marked, upstream, (marked_tool, &arguments), duration / 2).await?;
            let without = cpu_per_call(&plain, upstream, (plain_tool, &arguments), duration / 2).await?;
            rounds.push((with / without, without));
        }
        rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, without) = rounds.get(rounds.len() / 2).copied().unwrap_or_default();
        println!("{}", targets::row(&format!("{case}, against {:.0} µs", without * 1e6), ratio, most));
    }
    Ok(())
}

/// A server, and a token for it.
async fn start(manifest: &str, writes: &[&str]) -> anyhow::Result<(Server, String)> {
    let server = Server::start(manifest).await?;
    server.operate(&[&["tool", "enable"], writes].concat(), "")?;
    server.add_user("editor", &[], upstream::NAME, upstream::CREDENTIAL)?;
    let token = server.token("editor", "mcp")?;
    Ok((server, token))
}

/// In seconds.
async fn cpu_per_call(
    (server, token): &(Server, String),
    upstream: &Upstream,
    (tool, arguments): (&str, &Value),
    duration: Duration,
) -> anyhow::Result<f64> {
    let load = Load { address: server.address, connections: CONNECTIONS, exchange: mcp::call(token, tool, arguments)? };
    upstream.expect_calls(load.run(duration / 10).await?.len())?;
    let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
    upstream.expect_calls(measurement.calls())?;
    Ok(measurement.cpu_per_call().as_secs_f64())
}
