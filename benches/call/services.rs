//! One process per service on PostgreSQL and Redis: start-up, idle memory, and each part's share of a call.

use std::{
    iter,
    time::{Duration, Instant},
};

use crate::{
    calls,
    load::Load,
    measure::{Measurement, anonymous_mib, family_cpu_time, resident_mib},
    process::{Process, Variables},
    server::Server,
    stores::Stores,
    upstream::Upstream,
};

/// Each comes after those that it calls, so that it waits for nothing but itself. The gateway comes last.
const GRPC_SERVICES: [&str; 5] = ["audit", "ratelimit", "registry", "gating", "assistant"];

/// A service or a store, and its process.
type Part = (&'static str, u32);

/// Dropping it ends the services.
pub struct Separate {
    pub server: Server,
    services: Vec<Part>,
    start_ups: Vec<Duration>,
    stores: Stores,
    _running: Vec<Process>,
}

impl Separate {
    pub async fn start(manifest: &str) -> anyhow::Result<Self> {
        let stores = Stores::find().await?;
        let (folder, mut variables) = (tempfile::tempdir()?, variables(&stores));
        let (mut services, mut start_ups) = (Vec::new(), Vec::new());
        let mut start = async |name: &'static str, variables: &Variables| {
            let started = Instant::now();
            let process = Process::start(name, folder.path(), variables).await?;
            start_ups.push(started.elapsed());
            services.push((name, process.id()));
            anyhow::Ok(process)
        };
        let mut running = Vec::new();
        for name in GRPC_SERVICES {
            let process = start(name, &variables).await?;
            variables.insert(format!("TOOLGATE_{}_URL", name.to_uppercase()), process.url("grpc")?);
            running.push(process);
        }
        let gateway = start("gateway", &variables).await?;
        let server = Server::around(gateway, folder, variables, manifest)?;
        Ok(Self { server, services, start_ups, stores, _running: running })
    }

    /// The process ids of the services and the stores.
    pub fn processes(&self) -> Vec<u32> {
        self.services.iter().chain(&self.stores.processes).map(|&(_, process)| process).collect()
    }
}

pub async fn run(upstream: &Upstream, duration: Duration) -> anyhow::Result<()> {
    let Separate { server, services, start_ups, mut stores, _running } = Separate::start(&upstream.manifest()).await?;
    tokio::time::sleep(duration).await;
    let idle = memory(&services)?;
    let parts = [&services[..], &stores.processes].concat();
    let names: String = parts.iter().map(|(name, _)| format!(" {name} |")).collect();
    println!("CPU per call, in µs:\n");
    println!("| Case | Connections |{names} In all | Calls a second | p50 | p99 | Stored per call |");
    println!("|---|{}", "--:|".repeat(parts.len() + 6));
    let mut loaded = Vec::new();
    for (name, load) in calls::loads(&server)? {
        upstream.expect_calls(load.run(duration / 5).await?.len())?;
        let (measurement, row) = measure(&server, &load, duration, &parts, &mut stores).await?;
        upstream.expect_calls(measurement.calls())?;
        println!("| {name} | {} | {row} |", load.connections);
        // The memory that is reported is from the last load with many connections.
        if load.connections > 1 {
            loaded = memory(&services)?;
        }
    }

    println!(
        "\n| Service | Start to ready | Idle, resident | Idle, anonymous | Loaded, resident | Loaded, anonymous |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for ((((name, _), start_up), idle), loaded) in services.iter().zip(start_ups).zip(idle).zip(loaded) {
        println!("| {name} | {} ms | {idle} | {loaded} |", start_up.as_millis());
    }
    Ok(())
}

/// Runs one load, and gives the cells of its row.
async fn measure(
    server: &Server,
    load: &Load,
    duration: Duration,
    parts: &[Part],
    stores: &mut Stores,
) -> anyhow::Result<(Measurement, String)> {
    let cpu_times = || parts.iter().map(|&(_, process)| family_cpu_time(process)).collect::<anyhow::Result<Vec<_>>>();
    let (bytes_before, cpu_before) = (stores.database_bytes().await?, cpu_times()?);
    let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
    let (cpu_after, bytes_after) = (cpu_times()?, stores.database_bytes().await?);

    let calls = measurement.calls() as f64;
    let spent = iter::zip(cpu_after, cpu_before).map(|(after, before)| after.saturating_sub(before));
    let micros: Vec<_> = spent.map(|time| time.as_secs_f64() * 1e6 / calls).collect();
    let (each, all): (String, f64) = (micros.iter().map(|part| format!("{part:.0} | ")).collect(), micros.iter().sum());
    let [p50, p99] = [50, 99].map(|percent| measurement.percentile(percent).as_secs_f64() * 1e3);
    let (rate, stored) = (measurement.calls_a_second(), (bytes_after - bytes_before) as f64 / calls);
    Ok((measurement, format!("{each}{all:.0} | {rate:.0} | {p50:.2} ms | {p99:.2} ms | {stored:.0} B")))
}

/// Two cells for each service.
fn memory(services: &[Part]) -> anyhow::Result<Vec<String>> {
    let cells = |process| Ok(format!("{:.1} MiB | {:.1} MiB", resident_mib(process)?, anonymous_mib(process)?));
    services.iter().map(|&(_, process)| cells(process)).collect()
}

/// Every service is given them all, and reads its own.
fn variables(stores: &Stores) -> Variables {
    let secret = |name| (name, hex::encode(fastrand::u128(..).to_be_bytes()));
    let secrets = ["OPERATOR_TOKEN", "SERVICE_TOKEN", "MASTER_KEY", "AUDIT_KEY"].map(secret);
    let urls = [("DATABASE_URL", stores.database_url.clone()), ("REDIS_URL", stores.redis_url.clone())];
    secrets.into_iter().chain(urls).map(|(name, value)| (format!("TOOLGATE_{name}"), value)).collect()
}
