//! What a read costs when one thing is large, beside what it costs when all are small. Each case has its own server.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::ensure;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::json;

use crate::{
    load::{Exchange, Load},
    mcp,
    measure::cpu_time,
    server::Server,
    targets, tokens,
    upstream::{self, Upstream},
};

pub const MAX_RATIO: f64 = 1.25;
const FEW_TOKENS: usize = 100;
/// A token makes this many calls and then the next takes over, or a fast run would have a large window in every case.
const CALLS_PER_TOKEN: usize = 1000;
const WINDOW: Duration = Duration::from_mins(1);
/// Longer than audit's pause between rounds of counting and trimming.
const UPKEEP_WAIT: Duration = Duration::from_secs(4);

pub struct Case<'a> {
    name: String,
    upstream: &'a Upstream,
    pub server: Server,
    load: Load,
    reaches_app: bool,
    tokens: Vec<HeaderValue>,
    pub turn: usize,
    sent: Cell<usize>,
}

pub async fn run(upstream: &Upstream, size: usize, duration: Duration) -> anyhow::Result<()> {
    let (began, plain, tools) = (Instant::now(), upstream.manifest(), size / 10);
    let start = async |name, manifest: &str, tokens| Case::start(name, upstream, manifest, tokens).await;
    let mut tokens = start(format!("{size} tokens"), &plain, size / 10).await?;
    tokens::pad(&tokens.server, size).await?;
    eprintln!("{size} tokens made in {:.1?}", began.elapsed());
    let small = start("The small case".into(), &plain, FEW_TOKENS).await?;
    let catalog = start(format!("{tools} tools"), &with_tools(&plain, tools), FEW_TOKENS).await?;
    let keeping = format!("{plain}\naudit: {{ keep: {size} }}\n");
    let log = start(format!("A full log of {size} actions, being trimmed"), &keeping, FEW_TOKENS).await?;
    let window = start(format!("A window of {size} calls"), &plain, 1).await?;

    for case in [&small, &catalog, &tokens] {
        case.call_for(duration / 5).await?;
    }
    log.call_at_least(size).await?;
    let window_opened = Instant::now();
    window.call_at_least(size).await?;
    // The large window is measured first, before its calls expire.
    let cases = [&window, &small, &catalog, &tokens, &log];
    settle(&cases).await?;
    let filling = window_opened.elapsed();
    ensure!(filling + duration < WINDOW, "the window took {filling:.0?} to fill; lower SIZE or --seconds");
    let trim_before = log.newest_trim()?;
    let [of_window, of_small, of_catalog, of_tokens, of_log] = cpu_per_call(cases, duration).await?;
    ensure!(log.newest_trim()? != trim_before, "the log was not trimmed while it was measured");

    println!(
        "{}, with {FEW_TOKENS} tokens and 2 tools, takes {} µs of CPU a read.\n",
        small.name,
        of_small.as_micros()
    );
    println!("{}", targets::HEADER);
    let print = |case: &Case, cpu: Duration| {
        println!(
            "{}",
            targets::row(&format!("{}: {} µs", case.name, cpu.as_micros()), cpu.div_duration_f64(of_small), MAX_RATIO)
        );
    };
    print(&catalog, of_catalog);
    print(&log, of_log);
    print(&window, of_window);
    print(&tokens, of_tokens);
    (tokens.name, tokens.turn) = (format!("{size} tokens, each call with the next of {}", tokens.tokens.len()), 1);
    let [of_spread] = cpu_per_call([&tokens], duration).await?;
    print(&tokens, of_spread);
    Ok(())
}

/// Loads settled servers in turn. The signing, counting and trimming that follow the calls are counted with them.
pub async fn cpu_per_call<const N: usize>(cases: [&Case<'_>; N], duration: Duration) -> anyhow::Result<[Duration; N]> {
    let before = cases.iter().map(|case| case.cpu_time()).collect::<anyhow::Result<Vec<_>>>()?;
    let mut calls = Vec::new();
    for case in cases {
        calls.push(case.call_for(duration).await?);
    }
    settle(&cases).await?;
    let mut costs = [Duration::ZERO; N];
    for (((cost, case), before), calls) in costs.iter_mut().zip(cases).zip(before).zip(calls) {
        *cost = (case.cpu_time()? - before).div_f64(calls as f64);
    }
    Ok(costs)
}

/// Waits until the servers have done the work that they put off.
pub async fn settle(cases: &[&Case<'_>]) -> anyhow::Result<()> {
    const POLL_INTERVAL: Duration = Duration::from_millis(500);
    let spent = || cases.iter().map(|case| case.cpu_time()).sum::<anyhow::Result<Duration>>();
    let give_up = Instant::now() + Duration::from_mins(1);
    tokio::time::sleep(UPKEEP_WAIT - POLL_INTERVAL).await;
    loop {
        let before = spent()?;
        tokio::time::sleep(POLL_INTERVAL).await;
        if spent()? - before < POLL_INTERVAL / 10 {
            return Ok(());
        }
        ensure!(Instant::now() < give_up, "the servers are still busy a minute after their last call");
    }
}

impl<'a> Case<'a> {
    pub async fn start(name: String, upstream: &'a Upstream, manifest: &str, tokens: usize) -> anyhow::Result<Self> {
        let server = Server::start(manifest).await?;
        server.add_user("editor", &[], upstream::NAME, upstream::CREDENTIAL)?;
        let tokens = tokens::make(&server, tokens).await?;
        let exchange = mcp::call("set for each call", "get_page", &json!({ "id": 42 }))?;
        let load = Load { address: server.address, connections: 32, exchange };
        Ok(Self { name, upstream, server, load, reaches_app: true, tokens, turn: CALLS_PER_TOKEN, sent: Cell::new(0) })
    }

    /// From now on, in place of the read.
    pub fn call_built_in(&mut self, exchange: Exchange) {
        (self.load.exchange, self.reaches_app) = (exchange, false);
    }

    /// Gives the number of calls.
    pub async fn call_for(&self, duration: Duration) -> anyhow::Result<usize> {
        let authorize = |headers: &mut HeaderMap| {
            let number = self.sent.replace(self.sent.get() + 1);
            if let Some(token) = self.tokens.get(number / self.turn % self.tokens.len()) {
                headers.insert(AUTHORIZATION, token.clone());
            }
        };
        let calls = self.load.run_varied(duration, &authorize).await?.len();
        self.upstream.expect_calls(if self.reaches_app { calls } else { 0 })?;
        Ok(calls)
    }

    async fn call_at_least(&self, calls: usize) -> anyhow::Result<()> {
        while self.sent.get() < calls {
            self.call_for(Duration::from_millis(250)).await?;
        }
        Ok(())
    }

    fn cpu_time(&self) -> anyhow::Result<Duration> {
        cpu_time(self.server.process_id())
    }

    fn newest_trim(&self) -> anyhow::Result<String> {
        self.server.operate(&["audit", "list", "--tool", toolgate_proof::TRIM_TOOL, "--limit", "1", "--json"], "")
    }
}

pub fn with_tools(manifest: &str, tools: usize) -> String {
    let input = "{ type: object, properties: { id: { type: integer } }, required: [id] }";
    // The manifest has two tools of its own.
    let more = (2..tools).map(|number| {
        let request = format!("{{ method: GET, path: '/items/{number}/{{id}}' }}");
        format!("  tool_{number}: {{ description: Read item {number}., effect: read, input: {input}, request: {request} }}\n")
    });
    manifest.to_owned() + &more.collect::<String>()
}
