//! What a run cost a process, from Linux's `/proc`, and its row in a Markdown table.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::Context;

/// `/proc` counts CPU time in hundredths of a second, whatever the kernel's own rate.
const TICK: Duration = Duration::from_millis(10);

pub struct Measurement {
    /// Sorted.
    latencies: Vec<Duration>,
    elapsed: Duration,
    cpu: Duration,
    resident_mib: f64,
}

impl Measurement {
    pub const HEADER: &str = "| Case | Connections | CPU per call | Calls a second | p50 | p99 | Resident memory |\n\
                              |---|--:|--:|--:|--:|--:|--:|";

    /// `run` gives each call's latency.
    pub async fn take(process: u32, run: impl Future<Output = anyhow::Result<Vec<Duration>>>) -> anyhow::Result<Self> {
        let (cpu_before, started) = (cpu_time(process)?, Instant::now());
        let mut latencies = run.await?;
        let (elapsed, cpu) = (started.elapsed(), cpu_time(process)? - cpu_before);
        latencies.sort_unstable();
        Ok(Self { latencies, elapsed, cpu, resident_mib: resident_mib(process)? })
    }

    pub fn calls(&self) -> usize {
        self.latencies.len()
    }

    pub fn cpu_per_call(&self) -> Duration {
        self.cpu.div_f64(self.calls().max(1) as f64)
    }

    pub fn row(&self, case: &str, connections: usize) -> String {
        let calls = self.calls() as f64;
        let (cpu, rate) = (self.cpu_per_call().as_secs_f64() * 1e6, calls / self.elapsed.as_secs_f64());
        let [p50, p99] = [50, 99].map(|percent| self.percentile(percent).as_secs_f64() * 1e3);
        let memory = self.resident_mib;
        format!("| {case} | {connections} | {cpu:.0} µs | {rate:.0} | {p50:.2} ms | {p99:.2} ms | {memory:.0} MiB |")
    }

    /// By nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.latencies.get((self.calls() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    }
}

/// User and system time, of all its threads.
pub fn cpu_time(process: u32) -> anyhow::Result<Duration> {
    let stat = read_proc(process, "stat")?;
    // The second field is the program's name in brackets, and may hold spaces. The times are the 14th and 15th.
    let (_, from_third) = stat.rsplit_once(')').context("no name in /proc/PID/stat")?;
    Ok(TICK * from_third.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

pub fn resident_mib(process: u32) -> anyhow::Result<f64> {
    status_mib(process, "VmRSS:")
}

/// The most that has been resident at once.
pub fn peak_mib(process: u32) -> anyhow::Result<f64> {
    status_mib(process, "VmHWM:")
}

fn status_mib(process: u32, label: &str) -> anyhow::Result<f64> {
    let status = read_proc(process, "status")?;
    let size = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Ok(size.with_context(|| format!("no {label} in /proc/PID/status"))?.trim().parse::<f64>()? / 1024.0)
}

fn read_proc(process: u32, file: &str) -> anyhow::Result<String> {
    let path = format!("/proc/{process}/{file}");
    fs::read_to_string(&path).with_context(|| format!("cannot read {path}; this benchmark needs Linux"))
}
