//! toolgate, nginx and FastMCP in front of the same app, one after another: a table, the targets and a chart.

use std::time::Duration;

use anyhow::Context;

use crate::{
    calls, load::Load, measure::Measurement, peers::Peer, server::Server, services::Separate, targets,
    upstream::Upstream,
};

const LONGEST_BAR: f64 = 60.0;

/// Reads, at 32 connections and at one.
struct Reads {
    many: Measurement,
    one: Measurement,
}

impl Reads {
    fn memory_mib(&self) -> f64 {
        self.many.resident_mib.max(self.one.resident_mib)
    }
}

struct Table<'a> {
    upstream: &'a Upstream,
    duration: Duration,
    /// Printed at the end, clear of what the servers log as they start.
    rows: Vec<String>,
}

impl Table<'_> {
    /// Measures a load and adds its row.
    async fn add(&mut self, case: &str, processes: &[u32], load: &Load) -> anyhow::Result<Measurement> {
        self.upstream.expect_calls(load.run(self.duration / 5).await.context(case.to_owned())?.len())?;
        let measurement = Measurement::take_all(processes, load.run(self.duration)).await.context(case.to_owned())?;
        self.upstream.expect_calls(measurement.calls())?;
        if measurement.is_rough() {
            eprintln!("{case} took too little CPU to be measured within 5%; raise --seconds");
        }
        self.rows.push(measurement.row(case, load.connections));
        Ok(measurement)
    }

    async fn add_peer(&mut self, case: &str, peer: Peer) -> anyhow::Result<Reads> {
        let many = self.add(case, &[peer.process_id()], &peer.reads(32)).await?;
        Ok(Reads { many, one: self.add(case, &[peer.process_id()], &peer.reads(1)).await? })
    }

    /// Gives the reads and the write.
    async fn add_serve_all(&mut self) -> anyhow::Result<(Reads, Measurement)> {
        let server = Server::start(&self.upstream.manifest()).await?;
        let (process, [(_, many), (_, write), (_, one)]) = ([server.process_id()], calls::loads(&server)?);
        let many = self.add("toolgate, a read", &process, &many).await?;
        let write = self.add("toolgate, a write", &process, &write).await?;
        Ok((Reads { many, one: self.add("toolgate, a read", &process, &one).await? }, write))
    }

    async fn add_separate(&mut self) -> anyhow::Result<Measurement> {
        let separate = Separate::start(&self.upstream.manifest()).await?;
        let [(_, reads), ..] = calls::loads(&separate.server)?;
        self.add("toolgate's separate services with PostgreSQL and Redis, a read", &separate.processes(), &reads).await
    }
}

pub async fn run(upstream: &Upstream, duration: Duration) -> anyhow::Result<()> {
    let mut table = Table { upstream, duration, rows: Vec::new() };
    let nginx = table.add_peer("nginx, a read", Peer::nginx(upstream).await?).await?;
    let (toolgate, write) = table.add_serve_all().await?;
    let separate = table.add_separate().await?;
    let fastmcp = table.add_peer("FastMCP, a read", Peer::fastmcp(upstream).await?).await?;
    println!("{}\n{}", Measurement::HEADER, table.rows.join("\n"));

    let cpu = |ours: &Measurement, other: &Measurement| ours.cpu_per_call().div_duration_f64(other.cpu_per_call());
    let latency = toolgate.one.percentile(50).div_duration_f64(fastmcp.one.percentile(50));
    let memory = toolgate.memory_mib().max(write.resident_mib) / fastmcp.memory_mib();
    println!("\n{}", targets::HEADER);
    for (target, ratio, most) in [
        ("A read's CPU, to nginx's", cpu(&toolgate.many, &nginx.many), 3.0),
        ("The CPU of separate services and their stores, to nginx's", cpu(&separate, &nginx.many), 12.0),
        ("A read's CPU, to FastMCP's", cpu(&toolgate.many, &fastmcp.many), 0.05),
        ("A write's CPU, to a read's", cpu(&write, &toolgate.many), 1.5),
        ("Median latency at one connection, to FastMCP's", latency, 0.25),
        ("Memory after load, to FastMCP's", memory, 0.5),
    ] {
        println!("{}", targets::row(target, ratio, most));
    }

    print_chart(&[
        ("nginx", &nginx.many),
        ("toolgate, a read", &toolgate.many),
        ("toolgate, a write", &write),
        ("toolgate, separate", &separate),
        ("FastMCP", &fastmcp.many),
    ]);
    Ok(())
}

fn print_chart(cases: &[(&str, &Measurement)]) {
    let most = cases.iter().map(|(_, measurement)| measurement.cpu_per_call()).max().unwrap_or_default();
    println!("\nCPU per call, at 32 connections:\n\n```text");
    for (name, measurement) in cases {
        let cpu = measurement.cpu_per_call();
        let bar = "█".repeat((LONGEST_BAR * cpu.div_duration_f64(most)).round().max(1.0) as usize);
        println!("{name:<18} {:>6.0} µs {bar}", cpu.as_secs_f64() * 1e6);
    }
    println!("```");
}
