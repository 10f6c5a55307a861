//! What a run cost a process, from Linux's `/proc`, and its row in a Markdown table.

use std::{
    fs,
    ops::RangeInclusive,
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
    pub resident_mib: f64,
}

impl Measurement {
    pub const HEADER: &str = "| Case | Connections | CPU per call | Calls a second | p50 | p99 | Resident memory |\n\
                              |---|--:|--:|--:|--:|--:|--:|";

    /// `run` gives each call's latency.
    pub async fn take(process: u32, run: impl Future<Output = anyhow::Result<Vec<Duration>>>) -> anyhow::Result<Self> {
        Self::take_all(&[process], run).await
    }

    /// Counts these processes and their children together.
    pub async fn take_all(
        processes: &[u32],
        run: impl Future<Output = anyhow::Result<Vec<Duration>>>,
    ) -> anyhow::Result<Self> {
        let cpu_time = || processes.iter().copied().map(family_cpu_time).sum::<anyhow::Result<Duration>>();
        let (cpu_before, started) = (cpu_time()?, Instant::now());
        let mut latencies = run.await?;
        let (elapsed, cpu) = (started.elapsed(), cpu_time()?.saturating_sub(cpu_before));
        latencies.sort_unstable();
        Ok(Self { latencies, elapsed, cpu, resident_mib: joint_mib(processes)? })
    }

    pub fn calls(&self) -> usize {
        self.latencies.len()
    }

    pub fn calls_a_second(&self) -> f64 {
        self.calls() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn cpu_per_call(&self) -> Duration {
        self.cpu.div_f64(self.calls().max(1) as f64)
    }

    /// Whether one tick more or less would move its CPU time by over 5%.
    pub fn is_rough(&self) -> bool {
        self.cpu < TICK * 20
    }

    pub fn row(&self, case: &str, connections: usize) -> String {
        let (cpu, rate) = (self.cpu_per_call().as_secs_f64() * 1e6, self.calls_a_second());
        let [p50, p99] = [50, 99].map(|percent| self.percentile(percent).as_secs_f64() * 1e3);
        let memory = self.resident_mib;
        format!("| {case} | {connections} | {cpu:.0} µs | {rate:.0} | {p50:.2} ms | {p99:.2} ms | {memory:.0} MiB |")
    }

    /// The percentile, by nearest rank.
    pub fn percentile(&self, percent: usize) -> Duration {
        self.latencies.get((self.calls() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
    }
}

/// User and system time, of all its threads.
pub fn cpu_time(process: u32) -> anyhow::Result<Duration> {
    Ok(TICK * stat_sum(process, 14..=15)?)
}

/// The same with its children's, whether they still run or not. PostgreSQL forks one for each connection.
pub fn family_cpu_time(process: u32) -> anyhow::Result<Duration> {
    // A child that ends meanwhile is counted with its parent, which is read last.
    let running: Duration = children(process)?.filter_map(|child| cpu_time(child).ok()).sum();
    Ok(running + TICK * stat_sum(process, 14..=17)?)
}

fn children(process: u32) -> anyhow::Result<impl Iterator<Item = u32>> {
    let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(all.filter(move |&other| parent(other).is_ok_and(|parent| parent == process)))
}

pub fn parent(process: u32) -> anyhow::Result<u32> {
    stat_sum(process, 4..=4)
}

pub fn program_name(process: u32) -> anyhow::Result<String> {
    Ok(read_proc(process, "comm")?.trim_end().into())
}

/// `fields` are numbered as in proc_pid_stat(5).
fn stat_sum(process: u32, fields: RangeInclusive<usize>) -> anyhow::Result<u32> {
    let stat = read_proc(process, "stat")?;
    // The second field is the program's name in brackets, and may hold spaces.
    let (_, from_third) = stat.rsplit_once(')').context("no name in /proc/PID/stat")?;
    let wanted = (3..).zip(from_third.split_whitespace()).filter(|(number, _)| fields.contains(number));
    Ok(wanted.map(|(_, field)| field.parse::<u32>()).sum::<Result<_, _>>()?)
}

/// The resident memory that is its own. The rest is mostly the binary, which the services on a machine share.
pub fn anonymous_mib(process: u32) -> anyhow::Result<f64> {
    status_mib(process, "RssAnon:")
}

pub fn resident_mib(process: u32) -> anyhow::Result<f64> {
    status_mib(process, "VmRSS:")
}

/// What these processes and their children have resident. A page that several of them share counts once.
fn joint_mib(processes: &[u32]) -> anyhow::Result<f64> {
    let share = |process| size_mib(process, "smaps_rollup", "Pss:");
    let mut of_children = 0.0;
    for &process in processes {
        // A child may end meanwhile.
        of_children += children(process)?.filter_map(|child| share(child).ok()).sum::<f64>();
    }
    match processes {
        &[only] if of_children == 0.0 => resident_mib(only),
        _ => Ok(of_children + processes.iter().copied().map(share).sum::<anyhow::Result<f64>>()?),
    }
}

/// The most that has been resident at once.
pub fn peak_mib(process: u32) -> anyhow::Result<f64> {
    status_mib(process, "VmHWM:")
}

fn status_mib(process: u32, label: &str) -> anyhow::Result<f64> {
    size_mib(process, "status", label)
}

fn size_mib(process: u32, file: &str, label: &str) -> anyhow::Result<f64> {
    let sizes = read_proc(process, file)?;
    let size = sizes.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Ok(size.with_context(|| format!("no {label} in /proc/PID/{file}"))?.trim().parse::<f64>()? / 1024.0)
}

fn read_proc(process: u32, file: &str) -> anyhow::Result<String> {
    let path = format!("/proc/{process}/{file}");
    fs::read_to_string(&path).with_context(|| format!("cannot read {path}; this benchmark needs Linux"))
}
