//! The promises under faults: two replicas of each service, a mixed load, and a checker that compares what the
//! clients, the app and the log say.

mod checker;
mod client;
mod failover;
mod greedy;
mod inject;
mod load;
mod model;
mod postgres;
mod site;

use std::{collections::BTreeMap, time::Duration};

use checker::{Evidence, Step, Told};
use inject::Fault;
use load::Load;
use site::{RedisKind, Site};
use tokio::time::Instant;

struct Plan {
    redis: RedisKind,
    kinds: Vec<Fault>,
    seed: u64,
    faults: usize,
    calls: usize,
    clients: usize,
    /// One fault in this many outlasts the services' time-outs.
    long_every: usize,
}

impl Plan {
    fn short(redis: RedisKind, kinds: Vec<Fault>) -> Self {
        Self { redis, seed: 1, faults: kinds.len(), calls: 80 * kinds.len(), clients: 8, long_every: 5, kinds }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's and Redis's server programs: run scripts/test"]
async fn the_promises_hold_through_each_kind_of_fault() {
    run(Plan::short(RedisKind::Single, Fault::all(RedisKind::Single))).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's and Redis's server programs: run scripts/test"]
async fn the_promises_hold_through_a_sentinel_election() {
    run(Plan::short(RedisKind::Sentinel, vec![Fault::SentinelElection])).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's and Redis's server programs: run scripts/test"]
async fn the_promises_hold_through_a_cluster_failover() {
    run(Plan::short(RedisKind::Cluster, vec![Fault::ClusterFailover])).await;
}

/// Three installations side by side, one on each kind of Redis, share the faults and the calls.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL's and Redis's server programs, and is long: run scripts/test --on-demand"]
async fn on_demand_the_promises_hold_through_a_thousand_faults() {
    let setting = |name: &str, default: usize| {
        let name = format!("TOOLGATE_FAULTS_{name}");
        std::env::var(&name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
    };
    let seed = setting("SEED", fastrand::usize(..1_000_000)) as u64;
    let runs = [RedisKind::Single, RedisKind::Sentinel, RedisKind::Cluster].map(|redis| {
        let plan = Plan {
            redis,
            kinds: Fault::all(redis),
            seed: seed + redis as u64,
            faults: setting("COUNT", 1_000).div_ceil(3),
            calls: setting("CALLS", 100_000).div_ceil(3),
            clients: setting("CLIENTS", 6),
            long_every: setting("LONG_EVERY", 20),
        };
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(run(plan)))
    });
    assert!(futures::future::join_all(runs).await.iter().all(Result::is_ok));
}

async fn run(plan: Plan) {
    let redis = plan.redis;
    println!("{redis:?}: seed {}", plan.seed);
    let (mut random, started) = (fastrand::Rng::with_seed(plan.seed), Instant::now());
    let mut site = Site::start(redis).await;
    load::until_all_works(&site.client, "start-up").await;
    let mut load = Load::start(&site.client, plan.clients, &mut random);
    let (mut slowest, mut injected) = (Duration::ZERO, BTreeMap::new());
    for (index, fault) in Fault::schedule(&plan.kinds, plan.faults, &mut random).into_iter().enumerate() {
        load.until_calls(index * plan.calls / plan.faults).await;
        let length = fault.length((index + 1) % plan.long_every == 0, &mut random);
        fault.inject(&mut site, length, &mut random).await;
        let mended = Instant::now();
        load::until_all_works(&site.client, &format!("fault {index}, {fault:?}")).await;
        let recovery = mended.elapsed();
        let at = started.elapsed();
        println!("{redis:?} {index:>4} at {at:>4.0?}: {fault:?} for {length:?}, recovered in {recovery:.1?}");
        slowest = slowest.max(recovery);
        *injected.entry(format!("{fault:?}")).or_insert(0) += 1;
    }
    load.until_calls(plan.calls).await;
    load.stop().await;

    let evidence = site.evidence().await;
    println!("{redis:?}: {injected:?}");
    print_totals(&evidence);
    println!("{} faults in {:.0?}; the slowest recovery took {slowest:.1?}", plan.faults, started.elapsed());
    let breaches = checker::check(&evidence);
    for (_, subject) in breaches.iter().take(10) {
        println!("---- {subject} ----\n{}", evidence.about(subject));
    }
    assert!(breaches.is_empty(), "seed {}: {} breaches: {:.2000}", plan.seed, breaches.len(), format!("{breaches:?}"));
    site.verify_exports().await;
    println!("{redis:?}: no breach, and the export verifies");
}

fn print_totals(Evidence { attempts, arrivals, events, lost_events, .. }: &Evidence) {
    let mut told = BTreeMap::<(Step, &Told), usize>::new();
    for attempt in attempts {
        *told.entry((attempt.step, &attempt.told)).or_default() += 1;
    }
    for ((step, told), count) in told {
        println!("{count:>8} {step:?}: {told:?}");
    }
    println!("{} calls, {} writes at the app, {} events in the log", attempts.len(), arrivals.len(), events.len());
    println!("{} events were lost with a primary", lost_events.len());
}
