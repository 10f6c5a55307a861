//! The mixed load, and the probe that shows that everything works again. Each request picks its gateway anew.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use fastrand::Rng;
use serde_json::Value;
use tokio::{task::JoinSet, time::sleep};

use super::{checker::Step, client::Client, site::ON_SERVER};
use crate::harness::eventually;

/// Without this pause, calls that fail at once would make up most of a run.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub struct Load {
    client: Client,
    stopping: Arc<AtomicBool>,
    tasks: JoinSet<()>,
}

impl Load {
    pub fn start(client: &Client, clients: usize, random: &mut Rng) -> Self {
        let (stopping, mut tasks) = (Arc::new(AtomicBool::new(false)), JoinSet::new());
        for index in 0..=clients {
            let (mut user, stopping) = (User { client: client.clone(), random: random.fork() }, stopping.clone());
            tasks.spawn(async move {
                while !stopping.load(Ordering::Relaxed) {
                    if index == 0 {
                        user.revoke_and_try().await;
                        user.approve_and_leave().await;
                        sleep(Duration::from_millis(500)).await;
                    } else if !user.do_something().await {
                        sleep(PAUSE_AFTER_FAILURE).await;
                    }
                }
            });
        }
        Self { client: client.clone(), stopping, tasks }
    }

    pub async fn until_calls(&mut self, count: usize) {
        while self.client.calls() < count {
            assert!(self.tasks.try_join_next().is_none(), "a client of the load has failed");
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub async fn stop(self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.tasks.join_all().await;
    }
}

/// Waits until each kind of call has worked through each gateway, which takes every replica and both stores.
pub async fn until_all_works(client: &Client, after: &str) {
    let through = async |gateway: usize| {
        let what = |what| format!("{what} works through gateway {gateway} after {after}");
        let call = async |step, tool, marker: &str| client.call(gateway, step, tool, marker).await;
        tokio::join!(
            until(client, what("readiness"), async |_| client.is_ready(gateway).await),
            until(client, what("a read"), async |marker| call(Step::Read, "read", marker).await),
            until(client, what("a write to the MCP server"), async |marker| call(Step::Write, "mcp_write", marker)
                .await),
            until(client, what("a chat"), async |marker| client.chat(gateway, Step::Write, "write", marker).await),
            until(client, what("a confirmation"), async |marker| {
                call(Step::Preview, "route", marker).await && call(Step::Confirm, "route", marker).await
            }),
            until(client, what("an approval"), async |marker| match park(client, gateway, marker).await {
                Some(card) => client.decide(gateway, Step::Approve, &card).await,
                None => false,
            }),
        );
    };
    tokio::join!(through(0), through(1));
}

/// Gives each try a new marker.
async fn until(client: &Client, what: String, works: impl AsyncFn(&str) -> bool) {
    eventually(&what, async || {
        if works(&client.marker()).await {
            return Some(());
        }
        sleep(PAUSE_AFTER_FAILURE).await;
        None
    })
    .await;
}

/// Gives the parked call's card.
pub async fn park(client: &Client, gateway: usize, marker: &str) -> Option<Value> {
    client.call(gateway, Step::Park, "human", marker).await;
    client.card(gateway, marker).await
}

/// A preview and two parked calls, for a store to remember as open after they have ended.
pub struct Held {
    previewed: String,
    approved: Value,
    skipped: Value,
}

impl Held {
    pub async fn make(client: &Client) -> Self {
        let card = async || eventually("a call parks", async || park(client, 0, &client.marker()).await).await;
        let held = Self { approved: card().await, skipped: card().await, previewed: client.marker() };
        client.call(0, Step::Preview, "local", &held.previewed).await;
        held
    }

    pub async fn end(&self, client: &Client) {
        self.release(client, 0).await;
        client.decide(0, Step::Skip, &self.skipped).await;
    }

    pub async fn try_again(&self, client: &Client) {
        self.release(client, 1).await;
        client.decide(1, Step::Approve, &self.skipped).await;
    }

    async fn release(&self, client: &Client, gateway: usize) {
        client.call(gateway, Step::Confirm, "local", &self.previewed).await;
        client.decide(gateway, Step::Approve, &self.approved).await;
    }
}

struct User {
    client: Client,
    random: Rng,
}

impl User {
    fn gateway(&mut self) -> usize {
        self.random.usize(..2)
    }

    /// Gives whether it went as it would with no fault.
    async fn do_something(&mut self) -> bool {
        let (gateway, marker) = (self.gateway(), &self.client.marker());
        let prefix = if self.random.u8(..3) == 0 { ON_SERVER } else { "" };
        let tool = |name| format!("{prefix}{name}");
        match self.random.u8(..100) {
            0..30 => return self.client.call(gateway, Step::Read, &tool("read"), marker).await,
            30..34 => return self.park_and_review(marker).await,
            34..68 => return self.client.call(gateway, Step::Write, &tool("write"), marker).await,
            68..76 => return self.preview_and_confirm(&tool("local"), marker).await,
            76..84 => return self.preview_and_confirm(&tool("route"), marker).await,
            84..88 => return self.park_and_decide(&tool("human"), marker).await,
            88..89 => {
                return self.client.chat(gateway, Step::Park, "delete", marker).await && self.decide(marker).await;
            }
            89..91 => {
                return self.client.chat(gateway, Step::Write, "write", marker).await
                    || self.client.chat(1 - gateway, Step::Write, "write", marker).await;
            }
            91..94 => self.client.hang_up(gateway, marker, Duration::from_millis(self.random.u64(1..30))).await,
            94..96 => _ = self.client.call(gateway, Step::Write, "rationed", marker).await,
            96..98 => _ = self.client.call(gateway, Step::Forbidden, "switched_off", marker).await,
            _ => _ = self.client.call(gateway, Step::Confirm, "local", marker).await,
        }
        true
    }

    async fn preview_and_confirm(&mut self, tool: &str, marker: &str) -> bool {
        let gateway = self.gateway();
        for gateway in [gateway, 1 - gateway].into_iter().take(self.random.usize(1..=2)) {
            // A preview with no answer might land after the confirmation, and rightly allow a second one.
            if !self.client.call(gateway, Step::Preview, tool, marker).await {
                return false;
            }
        }
        let confirm = |gateway| self.client.call(gateway, Step::Confirm, tool, marker);
        match self.random.u8(..10) {
            0 => true,
            1..5 => tokio::join!(confirm(0), confirm(1)) != (false, false),
            _ => confirm(1 - gateway).await | confirm(gateway).await,
        }
    }

    async fn park_and_decide(&mut self, tool: &str, marker: &str) -> bool {
        let gateway = self.gateway();
        let call = async |client: &Client, gateway| client.call(gateway, Step::Park, tool, marker).await;
        (call(&self.client, gateway).await || call(&self.client, 1 - gateway).await)
            && self.decide(marker).await
            && call(&self.client, 1 - gateway).await
    }

    /// Gives whether it was approved.
    async fn decide(&mut self, marker: &str) -> bool {
        let gateway = self.gateway();
        let Some(card) = self.client.card(gateway, marker).await else { return false };
        let approve = |gateway| self.client.decide(gateway, Step::Approve, &card);
        let skip = |gateway| self.client.decide(gateway, Step::Skip, &card);
        match self.random.u8(..20) {
            0 => false,
            1..5 => skip(gateway).await && approve(1 - gateway).await,
            5..9 => tokio::join!(approve(gateway), skip(1 - gateway)).0,
            9..14 => tokio::join!(approve(0), approve(1)) != (false, false),
            _ => approve(gateway).await | approve(1 - gateway).await,
        }
    }

    async fn park_for_review(&mut self, marker: &str) -> Option<Value> {
        let gateway = self.gateway();
        self.client.call(gateway, Step::Park, "reviewed", marker).await;
        self.client.reviewer(0).card(1 - gateway, marker).await
    }

    async fn park_and_review(&mut self, marker: &str) -> bool {
        let (Some(card), gateway) = (self.park_for_review(marker).await, self.gateway()) else { return false };
        let approve =
            async |reviewer, gateway| self.client.reviewer(reviewer).decide(gateway, Step::Approve, &card).await;
        match self.random.u8(..4) {
            0 => tokio::join!(approve(0, gateway), approve(0, 1 - gateway)) == (false, false),
            1 => {
                approve(0, gateway).await;
                self.client.edit_target(marker);
                !approve(1, 1 - gateway).await
            }
            _ => {
                tokio::join!(approve(0, gateway), approve(1, 1 - gateway), approve(1, gateway)) != (false, false, false)
            }
        }
    }

    /// A reviewer approves a call and leaves the group, so one more approval is not enough.
    async fn approve_and_leave(&mut self) {
        let (_only_operator, client) = (self.client.operators_turn().await, self.client.clone());
        let put_in = async |group| client.operator(&["user", "groups", "leaver", group]).run().await.code == 0;
        let (marker, gateway) = (client.marker(), self.gateway());
        let Some(card) = (if put_in("reviewers").await { self.park_for_review(&marker).await } else { None }) else {
            return;
        };
        client.reviewer(2).decide(gateway, Step::Approve, &card).await;
        if put_in("elsewhere").await {
            client.forbid(&marker);
            client.reviewer(0).decide(1 - gateway, Step::Approve, &card).await;
        }
    }

    /// Uses a new token on both chains, revokes it, and tries it again, along with a call that it had parked.
    async fn revoke_and_try(&mut self) {
        let _only_operator = self.client.operators_turn().await;
        let Some((client, token)) = self.client.with_new_token().await else { return };
        let gateway = self.gateway();
        let card = park(&client, gateway, &client.marker()).await;
        let write = async |gateway, step| client.call(gateway, step, "write", &client.marker()).await;
        tokio::join!(write(0, Step::Write), write(1, Step::Write));
        if client.revoke_during_a_rules_read(gateway, &token).await {
            tokio::join!(write(0, Step::Forbidden), write(1, Step::Forbidden));
            if let Some(card) = card {
                client.decide(1 - gateway, Step::Forbidden, &card).await;
            }
        }
    }
}
