//! The faults. Each is mended before `inject` returns, and no service is restarted but the one that was killed.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::{
    failover,
    load::{Held, until_all_works},
    site::{PATH, RedisKind, Site, usual_reply, usual_result},
};
use crate::harness::{Reply, Scripted, Service};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Service),
    Freeze(Service),
    KillPostgres,
    FreezePostgres,
    FillPostgresDisk,
    FailoverToCurrent,
    FailoverToLagging,
    AddressFlips,
    FreezeRedis,
    FillRedisDisk,
    EmptyRedis,
    OldRedis,
    SentinelElection,
    ClusterFailover,
    ClockSteps,
    GreedyUser,
    AppHangs,
    AppResets,
    ServerForgetsSessions,
    ServerLosesAnswers,
}

impl Fault {
    pub fn all(redis: RedisKind) -> Vec<Self> {
        let services = Service::ALL.iter().flat_map(|&service| [Self::Kill(service), Self::Freeze(service)]);
        let postgres = [Self::KillPostgres, Self::FreezePostgres, Self::FillPostgresDisk];
        let moves = [Self::FailoverToCurrent, Self::FailoverToLagging, Self::AddressFlips];
        let redis = match redis {
            RedisKind::Single => vec![Self::FreezeRedis, Self::FillRedisDisk, Self::EmptyRedis, Self::OldRedis],
            RedisKind::Sentinel => vec![Self::SentinelElection],
            RedisKind::Cluster => vec![Self::ClusterFailover],
        };
        let others = [Self::AppHangs, Self::AppResets, Self::ClockSteps, Self::GreedyUser];
        let server = [Self::ServerForgetsSessions, Self::ServerLosesAnswers];
        services.chain(postgres).chain(moves).chain(redis).chain(others).chain(server).collect()
    }

    /// Rounds of every kind once, each round in an order of its own.
    pub fn schedule(kinds: &[Self], count: usize, random: &mut Rng) -> Vec<Self> {
        let rounds = std::iter::repeat_with(|| {
            let mut round = kinds.to_vec();
            random.shuffle(&mut round);
            round
        });
        rounds.flatten().take(count).collect()
    }

    /// A long fault outlasts the 4 s that a service waits for another, and the 5 s for which a transaction may idle.
    pub fn length(self, is_long: bool, random: &mut Rng) -> Duration {
        Duration::from_millis(match self {
            _ if is_long => 5_500,
            // Long enough for every process to have read the clock.
            Self::ClockSteps => 1_500,
            _ => random.u64(50..600),
        })
    }

    pub async fn inject(self, site: &mut Site, length: Duration, random: &mut Rng) {
        let Site { stack, postgres, redis, clock, greedy, .. } = site;
        match self {
            Self::Kill(service) => {
                let replicas = some_replicas(random);
                replicas.iter().for_each(|&replica| stack.replica(service, replica).kill());
                sleep(length).await;
                for &replica in replicas {
                    stack.replica(service, replica).restart().await;
                }
            }
            Self::Freeze(service) => {
                let replicas = some_replicas(random);
                replicas.iter().for_each(|&replica| stack.replica(service, replica).freeze());
                sleep(length).await;
                replicas.iter().for_each(|&replica| stack.replica(service, replica).thaw());
            }
            Self::KillPostgres => {
                postgres.primary.server.kill();
                sleep(length).await;
                postgres.primary.until_running().await;
            }
            Self::FreezePostgres | Self::FreezeRedis => {
                let server =
                    if matches!(self, Self::FreezeRedis) { &redis.single().server } else { &postgres.primary.server };
                server.freeze();
                sleep(length).await;
                server.thaw();
            }
            Self::FillPostgresDisk => failover::fill_disk(site, length).await,
            Self::FailoverToCurrent => failover::to_current_standby(site, length).await,
            Self::FailoverToLagging => failover::to_lagging_standby(site, length).await,
            Self::AddressFlips => failover::flip_address(site, length).await,
            Self::FillRedisDisk => {
                redis.single().fill_disk().await;
                sleep(length).await;
                redis.single().free_disk().await;
            }
            Self::EmptyRedis => {
                redis.single().server.kill();
                sleep(length).await;
                redis.single().restart(None).await;
            }
            Self::OldRedis => restore_old_redis(site, length).await,
            Self::SentinelElection | Self::ClusterFailover => redis.group().fail_over().await,
            Self::ClockSteps => {
                clock.set(random.choice(["+1h", "-1h"]).unwrap());
                sleep(length).await;
                clock.set("+0");
            }
            Self::GreedyUser => greedy.flood(stack, length).await,
            Self::AppHangs => misbehave(site, Reply::Bytes([].into()), length).await,
            Self::AppResets => misbehave(site, Reply::Reset, length).await,
            Self::ServerForgetsSessions => {
                for _ in 0..4 {
                    site.server.forget_sessions();
                    sleep(length / 4).await;
                }
            }
            Self::ServerLosesAnswers => {
                for reply in [Scripted::Hang, Scripted::CutOff] {
                    site.server.on("write", reply);
                    sleep(length / 2).await;
                }
                site.server.on("write", usual_result());
            }
        }
    }
}

fn some_replicas(random: &mut Rng) -> &'static [usize] {
    random.choice([&[0][..], &[1], &[0, 1]]).unwrap()
}

async fn misbehave(site: &Site, reply: Reply, length: Duration) {
    site.app.on(PATH, reply);
    sleep(length).await;
    site.app.on(PATH, usual_reply());
}

/// The copy holds a preview and two parked calls as open. They are ended before it is restored, and tried again after.
async fn restore_old_redis(Site { client, redis, .. }: &mut Site, length: Duration) {
    let held = Held::make(client).await;
    let copy = redis.single().copy().await;
    held.end(client).await;
    redis.single().server.kill();
    sleep(length).await;
    redis.single().restart(Some(copy)).await;
    until_all_works(client, "restoring Redis").await;
    held.try_again(client).await;
}
