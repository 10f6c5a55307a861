//! What one governed call costs in `toolgate serve all`: `cargo bench --bench call [-- --seconds 10]`. Linux only.
//! With `-- --streams 1000`, what that many open assistant streams cost. With `-- --console [ACTIONS]`, how long each
//! console page takes with a million actions in the log.
//! With `-- --import FILE`, what importing that OpenAPI document costs, and applying the result.
//! With `-- --search`, what a search among 10,000 tools costs.
//! With `-- --proof [EVENTS]`, also what the log's tree costs, and exporting and verifying a million events.

mod console;
mod fill;
mod import;
mod load;
mod log;
mod mcp;
mod measure;
mod proof;
mod search;
mod server;
mod streams;
mod upstream;

use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use serde_json::json;

use crate::{load::Load, measure::Measurement, server::Server, upstream::Upstream};

#[derive(Parser)]
struct Options {
    /// How long each case is measured, after a warm-up of a fifth as long.
    #[arg(long, default_value_t = 5.0)]
    seconds: f64,
    /// Holds this many assistant streams open, in place of the calls.
    #[arg(long)]
    streams: Option<usize>,
    /// Times the console's pages with this many actions in the log, in place of the calls.
    #[arg(long, value_name = "ACTIONS", num_args = 0..=1, default_missing_value = "1000000")]
    console: Option<u32>,
    /// Imports this OpenAPI document and applies the result, in place of the calls.
    #[arg(long, value_name = "FILE")]
    import: Option<std::path::PathBuf>,
    /// Searches among 10,000 tools, in place of the calls.
    #[arg(long)]
    search: bool,
    /// Times the log tool on a file of 5 GiB, in place of the calls.
    #[arg(long)]
    log: bool,
    /// After the calls, adds this many events to the log, and times its tree, its export and the verifier.
    #[arg(long, value_name = "EVENTS", num_args = 0..=1, default_missing_value = "1000000")]
    proof: Option<u32>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

// One thread drives the load and answers as the app, which leaves the other cores to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let duration = Duration::try_from_secs_f64(options.seconds).context("--seconds")?;
    if options.search {
        return search::run(duration).await;
    }
    if options.log {
        return log::run().await;
    }
    let upstream = Upstream::start().await?;
    if let Some(count) = options.streams {
        return streams::run(&upstream, count).await;
    }
    if let Some(actions) = options.console {
        return console::run(&upstream, actions, duration / 5).await;
    }
    if let Some(document) = &options.import {
        return import::run(&upstream, document).await;
    }
    let server = Server::start(&upstream.manifest()).await?;
    server.operate(&["tool", "enable", "create_page"], "")?;
    server.add_user("editor", &[], upstream::NAME, upstream::CREDENTIAL)?;
    let token = server.token("editor", "mcp")?;

    let read = ("get_page", json!({ "id": 42 }));
    let write = ("create_page", json!({ "title": "Opening hours", "body": "We open at nine." }));
    let mut cheapest = Duration::MAX;
    println!("{}", Measurement::HEADER);
    for (name, (tool, arguments), connections) in [("Read", &read, 32), ("Write", &write, 32), ("Read", &read, 1)] {
        let load = Load { address: server.address, connections, exchange: mcp::call(&token, tool, arguments)? };
        let warm_up = load.run(duration / 5).await?;
        let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
        let (calls, served) = (warm_up.len() + measurement.calls(), upstream.take_count());
        anyhow::ensure!(calls == served, "{calls} calls were answered, but the app saw {served}");
        println!("{}", measurement.row(name, connections));
        cheapest = cheapest.min(measurement.cpu_per_call());
    }
    if let Some(events) = options.proof {
        proof::run(server, events, cheapest).await?;
    }
    Ok(())
}
