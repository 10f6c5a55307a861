//! The faults. Each is mended before `inject` returns, and no service is restarted but the one that was killed.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use super::{
    checker::Step,
    load::{park, until_all_works},
    site::{PATH, Site, usual_reply},
};
use crate::harness::{Reply, Service, eventually};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(Service),
    Freeze(Service),
    KillPostgres,
    FreezePostgres,
    FillPostgresDisk,
    FreezeRedis,
    FillRedisDisk,
    EmptyRedis,
    OldRedis,
    AppHangs,
    AppResets,
}

impl Fault {
    pub fn all() -> Vec<Self> {
        let services = Service::ALL.iter().flat_map(|&service| [Self::Kill(service), Self::Freeze(service)]);
        let postgres = [Self::KillPostgres, Self::FreezePostgres, Self::FillPostgresDisk];
        let redis = [Self::FreezeRedis, Self::FillRedisDisk, Self::EmptyRedis, Self::OldRedis];
        services.chain(postgres).chain(redis).chain([Self::AppHangs, Self::AppResets]).collect()
    }

    /// Rounds of every kind once, each round in an order of its own.
    pub fn schedule(count: usize, random: &mut Rng) -> Vec<Self> {
        let rounds = std::iter::repeat_with(|| {
            let mut round = Self::all();
            random.shuffle(&mut round);
            round
        });
        rounds.flatten().take(count).collect()
    }

    /// A long fault outlasts the 4 s that a service waits for another, or the 10 s for which a transaction may idle.
    pub fn length(self, is_long: bool, random: &mut Rng) -> Duration {
        Duration::from_millis(match self {
            Self::Freeze(Service::Audit | Service::Registry) | Self::FreezePostgres if is_long => 11_000,
            _ if is_long => 5_500,
            _ => random.u64(50..600),
        })
    }

    pub async fn inject(self, site: &mut Site, length: Duration, random: &mut Rng) {
        let Site { stack, postgres, redis, .. } = site;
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
                postgres.server.kill();
                sleep(length).await;
                postgres.restart().await;
            }
            Self::FreezePostgres | Self::FreezeRedis => {
                let server = if matches!(self, Self::FreezeRedis) { &redis.server } else { &postgres.server };
                server.freeze();
                sleep(length).await;
                server.thaw();
            }
            // PostgreSQL stops when it cannot write its log, so it is started again, with room.
            Self::FillPostgresDisk => {
                postgres.fill_disk().await;
                sleep(length).await;
                postgres.restart().await;
            }
            Self::FillRedisDisk => {
                redis.fill_disk().await;
                sleep(length).await;
                redis.free_disk().await;
            }
            Self::EmptyRedis => {
                redis.server.kill();
                sleep(length).await;
                redis.restart(None).await;
            }
            Self::OldRedis => restore_old_redis(site, length).await,
            Self::AppHangs => misbehave(site, Reply::Bytes([].into()), length).await,
            Self::AppResets => misbehave(site, Reply::Reset, length).await,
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
    let card = async || eventually("a call parks", async || park(client, 0, &client.marker()).await).await;
    let (approved, skipped, previewed) = (card().await, card().await, client.marker());
    client.call(0, Step::Preview, "local", &previewed).await;
    let copy = redis.copy().await;
    let release = async |gateway| {
        client.call(gateway, Step::Confirm, "local", &previewed).await;
        client.decide(gateway, Step::Approve, &approved).await;
    };
    release(0).await;
    client.decide(0, Step::Skip, &skipped).await;
    redis.server.kill();
    sleep(length).await;
    redis.restart(Some(copy)).await;
    until_all_works(client, "restoring Redis").await;
    release(1).await;
    client.decide(1, Step::Approve, &skipped).await;
}
