//! Benchmarks of the built binary, for Linux. [`Case`] lists them, as does `cargo bench --bench call -- --help`.

mod answers;
mod approvals;
mod calls;
mod compare;
mod console;
mod files;
mod fill;
mod import;
mod large;
mod load;
mod log;
mod mcp;
mod mcp_server;
mod measure;
mod peers;
mod people;
mod process;
mod proof;
mod queries;
mod scale;
mod search;
mod server;
mod services;
mod stores;
mod streams;
mod suite;
mod targets;
mod tokens;
mod untrusted;
mod upstream;

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use clap::{Args, Parser};

use crate::{server::Server, upstream::Upstream};

/// Measures what a read and a write cost in `toolgate serve all`, or else one of the cases below.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench call --")]
struct Options {
    /// How long each load is measured, after a warm-up of a fifth as long
    #[arg(long, default_value_t = 5.0)]
    seconds: f64,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
    /// Runs --suite on separate services. Run it under scripts/with-stores
    #[arg(long, requires = "suite")]
    separate: bool,
    /// Runs --queries on a log that holds nothing but reads
    #[arg(long, requires = "queries")]
    only_reads: bool,
    #[command(flatten, next_help_heading = "Cases")]
    case: Case,
}

#[derive(Args)]
#[group(multiple = false)]
struct Case {
    /// toolgate, nginx and FastMCP side by side. Run it with scripts/compare
    #[arg(long)]
    compare: bool,
    /// Everything that users call, beside a read; or only the cases whose name has one of these words
    #[arg(long, value_name = "WORD,…", num_args = 0..=1, default_missing_value = "")]
    suite: Option<String>,
    /// A call with this many tokens, logged actions or calls in its window, or a tenth as many tools; then large
    /// answers [default: 100000]
    #[arg(long, value_name = "SIZE", num_args = 0..=1, default_missing_value = "100000")]
    #[arg(value_parser = clap::value_parser!(u32).range(100..=100_000))]
    scale: Option<u32>,
    /// SCIM with 10,000 users, and a call among 100,000 in 1,000 groups. Run it under scripts/with-stores
    #[arg(long)]
    people: bool,
    /// Filtering and hiding in answers of 7 MB
    #[arg(long)]
    answers: bool,
    /// A small and a large image in an answer
    #[arg(long)]
    files: bool,
    /// One process per service: start-up, memory, and each part's CPU per call. Run it under scripts/with-stores
    #[arg(long)]
    services: bool,
    /// This many open assistant streams
    #[arg(long, value_name = "COUNT")]
    streams: Option<usize>,
    /// The console's pages on both stores, with this many actions in the log [default: 1000000]
    #[arg(long, value_name = "ACTIONS", num_args = 0..=1, default_missing_value = "1000000")]
    console: Option<u32>,
    /// Parking a call, with a target and without
    #[arg(long)]
    parking: bool,
    /// Calls with marks for untrusted text, beside the same calls without
    #[arg(long)]
    untrusted: bool,
    /// Calls through to an MCP server, beside the same calls to an app's routes
    #[arg(long)]
    mcp_server: bool,
    /// Searches of a log with this many actions, on SQLite and PostgreSQL. Run it under scripts/with-stores [default:
    /// 1000000]
    #[arg(long, value_name = "ACTIONS", num_args = 0..=1, default_missing_value = "1000000")]
    queries: Option<u32>,
    /// Importing this OpenAPI document, and applying the result
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    /// Searches among 10,000 tools, beside a read
    #[arg(long)]
    search: bool,
    /// The log tool, on a file of 5 GiB
    #[arg(long)]
    log: bool,
    /// The calls, then the audit log's tree, export and verifier with this many more events [default: 1000000]
    #[arg(long, value_name = "EVENTS", num_args = 0..=1, default_missing_value = "1000000")]
    proof: Option<u32>,
}

// One thread drives the load and answers as the app, which leaves the other cores to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Options { seconds, case, separate, only_reads, .. } = Options::parse();
    let duration = Duration::try_from_secs_f64(seconds).context("--seconds")?;
    let upstream = Upstream::start().await?;
    match case {
        Case { compare: true, .. } => compare::run(&upstream, duration).await,
        Case { suite: Some(wanted), .. } => suite::run(&upstream, duration, &wanted, separate).await,
        Case { scale: Some(size), .. } => {
            scale::run(&upstream, size as usize, duration).await?;
            large::run().await
        }
        Case { people: true, .. } => people::run(&upstream, duration).await,
        Case { answers: true, .. } => answers::run(duration / 5).await,
        Case { files: true, .. } => files::run(duration).await,
        Case { services: true, .. } => services::run(&upstream, duration).await,
        Case { streams: Some(count), .. } => streams::run(&upstream, count).await,
        Case { console: Some(actions), .. } => console::run(&upstream, actions, duration / 5).await,
        Case { parking: true, .. } => approvals::run(&upstream).await,
        Case { untrusted: true, .. } => untrusted::run(&upstream, duration).await,
        Case { mcp_server: true, .. } => mcp_server::run(duration).await,
        Case { queries: Some(actions), .. } => queries::run(&upstream, actions, only_reads).await,
        Case { import: Some(document), .. } => import::run(&upstream, &document).await,
        Case { search: true, .. } => search::run(&upstream, duration).await,
        Case { log: true, .. } => log::run().await,
        Case { proof, .. } => {
            let server = Server::start(&upstream.manifest()).await?;
            let cheapest = calls::run(&server, &upstream, duration).await?;
            match proof {
                Some(events) => proof::run(server, events, cheapest).await,
                None => Ok(()),
            }
        }
    }
}
