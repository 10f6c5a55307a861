//! A second workspace that keeps few events, in which one member floods the app with writes that it refuses.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use serde_json::json;
use tokio::time::Instant;

use crate::harness::{App, Fixture, Mcp, Reply, Stack, eventually};

pub const WORKSPACE: &str = "crowded";
const TOKENS: usize = 25;
const TOOLS: &str = "audit: { keep: 100 }
limits: { calls_per_minute: 1000 }
tools:
  save: { description: Save., effect: write, request: { method: POST, path: /saved } }
  refused: { description: Save., effect: write, request: { method: POST, path: /refused } }
";

pub struct Greedy {
    flooders: Vec<Mcp>,
    bystander: Mcp,
    /// The ids of the bystander's changes, as the log has shown them.
    pub recorded: BTreeSet<String>,
}

impl Greedy {
    pub async fn set_up(stack: &Stack, app: &App) -> Self {
        app.on("/refused", Reply::json(403, json!({})));
        stack.apply(&Fixture::manifest(WORKSPACE, &app.url, TOOLS)).await;
        stack.operate(&format!("tool enable save refused --workspace {WORKSPACE}")).await;
        let mut clients = Vec::new();
        for (user, tokens) in [("greedy", TOKENS), ("bystander", 1)] {
            stack.operate(&format!("user add {user} --workspace {WORKSPACE}")).await;
            stack.store_credential(&format!("{user} --upstream app --workspace {WORKSPACE}"), "key").await;
            let flags = format!("--user {user} --scope full --workspace {WORKSPACE}");
            clients.extend(join_all((0..tokens).map(|_| stack.token(&flags))).await.iter().map(|it| stack.mcp(it)));
        }
        Self { bystander: clients.pop().unwrap(), flooders: clients, recorded: BTreeSet::new() }
    }

    /// More writes than the workspace keeps, and for at least `length`.
    pub async fn flood(&mut self, stack: &Stack, length: Duration) {
        let save = async || self.bystander.call("save", json!({})).await;
        eventually("the bystander writes", async || (save().await.outcome() == "ok").then_some(())).await;
        let listed = stack.audit(&format!("--workspace {WORKSPACE} --user bystander --status auto_run")).await;
        self.recorded.extend(listed.iter().map(|action| action["id"].as_str().unwrap().to_owned()));

        let end = Instant::now() + length;
        let floods = self.flooders.iter().cycle().take(3 * TOKENS).map(async |flooder| {
            for _ in (0..).take_while(|round| *round < 3 || Instant::now() < end) {
                flooder.call("refused", json!({})).await;
            }
        });
        tokio::join!(join_all(floods), async { save().await.expect("ok") });
    }
}
