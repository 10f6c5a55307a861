//! Everything that users call, small and large, each as a multiple of a 1 KB read that is measured just before it.

mod cases;
mod client;
mod sites;

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Context;

use self::{client::Client, sites::Site};
use crate::{measure::Measurement, upstream::Upstream};

const CONNECTIONS: usize = 32;
/// Longer than the pause of audit's signing and indexing, whose work is counted with the calls that cause it.
const UPKEEP_WAIT: Duration = Duration::from_millis(1200);

pub struct Suite<'a> {
    upstream: &'a Upstream,
    duration: Duration,
    /// Only the cases whose name has one of these words are run.
    wanted: Vec<&'a str>,
    is_separate: bool,
    /// The small installation, which has the read that all cases are compared with.
    small: Site,
}

pub async fn run(upstream: &Upstream, duration: Duration, wanted: &str, is_separate: bool) -> anyhow::Result<()> {
    let small = Site::small(upstream, is_separate).await?;
    let suite = Suite { upstream, duration, wanted: wanted.split(',').collect(), is_separate, small };
    println!("| Case | CPU per call | A read | In reads | At most | p50 | Memory |\n|---|--:|--:|--:|--:|--:|--:|");
    cases::run(&suite).await
}

impl Suite<'_> {
    fn wants(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.wanted.iter().any(|word| name.contains(word)))
    }

    /// Measures calls that can be repeated without end, after a warm-up. Each makes `requests` to the app.
    async fn repeat(
        &self,
        site: &Site,
        (name, most): (&str, Option<f64>),
        requests: usize,
        call: impl AsyncFn(&Client, usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if self.wants(&[name]) {
            let done = drive(CONNECTIONS, usize::MAX, self.duration / 5, async |n| call(&site.client, n).await).await;
            let done = done.context(name.to_owned())?.len();
            self.upstream.expect_calls(done * requests)?;
            self.once(site, (name, most), (usize::MAX, requests), async |client, n| call(client, done + n).await)
                .await?;
        }
        Ok(())
    }

    /// Measures at most `count` calls, each with a number of its own, and gives how many there were.
    async fn once(
        &self,
        site: &Site,
        (name, most): (&str, Option<f64>),
        (count, requests): (usize, usize),
        call: impl AsyncFn(&Client, usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let read = self.measure(&self.small, (usize::MAX, 1), cases::read).await?.cpu_per_call();
        let case = self.measure(site, (count, requests), call).await.context(name.to_owned())?;
        let (cpu, p50) = (case.cpu_per_call(), case.percentile(50).as_secs_f64() * 1e3);
        let ratio = cpu.div_duration_f64(read);
        let bold = if most.is_some_and(|most| ratio > most) { "**" } else { "" };
        println!(
            "| {name} | {} µs | {} µs | {bold}{ratio:.2}{bold} | {} | {p50:.1} ms | {:.0} MiB |",
            cpu.as_micros(),
            read.as_micros(),
            most.map(|most| most.to_string()).unwrap_or_default(),
            case.resident_mib
        );
        Ok(case.calls())
    }

    async fn measure(
        &self,
        site: &Site,
        (count, requests): (usize, usize),
        call: impl AsyncFn(&Client, usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<Measurement> {
        let calls = async {
            let latencies = drive(CONNECTIONS, count, self.duration, async |n| call(&site.client, n).await).await;
            tokio::time::sleep(UPKEEP_WAIT).await;
            latencies
        };
        let measurement = Measurement::take_all(&site.processes(), calls).await?;
        self.upstream.expect_calls(measurement.calls() * requests)?;
        Ok(measurement)
    }
}

/// Makes calls 0, 1, 2… until there are `count` or the time is up, and gives their latencies.
async fn drive(
    at_once: usize,
    count: usize,
    duration: Duration,
    call: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Duration>> {
    let (next, began) = (Cell::new(0), Instant::now());
    let connection = async |_| {
        let mut latencies = Vec::new();
        while next.get() < count && began.elapsed() < duration {
            let sent = Instant::now();
            call(next.replace(next.get() + 1)).await?;
            latencies.push(sent.elapsed());
        }
        anyhow::Ok(latencies)
    };
    Ok(futures::future::try_join_all((0..at_once).map(connection)).await?.concat())
}
