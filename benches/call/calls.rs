//! The read and write loads, and what they cost `serve all`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    load::Load,
    mcp,
    measure::Measurement,
    server::Server,
    upstream::{self, Upstream},
};

/// Gives the least CPU that a call took in any load.
pub async fn run(server: &Server, upstream: &Upstream, duration: Duration) -> anyhow::Result<Duration> {
    let mut cheapest = Duration::MAX;
    println!("{}", Measurement::HEADER);
    for (name, load) in loads(server)? {
        upstream.expect_calls(load.run(duration / 5).await?.len())?;
        let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
        upstream.expect_calls(measurement.calls())?;
        println!("{}", measurement.row(name, load.connections));
        cheapest = cheapest.min(measurement.cpu_per_call());
    }
    Ok(cheapest)
}

/// Reads, writes, and reads at one connection. Adds the user who makes them.
pub fn loads(server: &Server) -> anyhow::Result<[(&'static str, Load); 3]> {
    server.operate(&["tool", "enable", "create_page"], "")?;
    server.add_user("editor", &[], upstream::NAME, upstream::CREDENTIAL)?;
    let token = server.token("editor", "mcp")?;
    let read = ("get_page", json!({ "id": 42 }));
    let write = ("create_page", json!({ "title": "Opening hours", "body": "We open at nine." }));
    let load = |(tool, arguments): &(&str, Value), connections| {
        anyhow::Ok(Load { address: server.address, connections, exchange: mcp::call(&token, tool, arguments)? })
    };
    Ok([("Read", load(&read, 32)?), ("Write", load(&write, 32)?), ("Read", load(&read, 1)?)])
}
