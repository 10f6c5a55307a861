//! The installation under test: two cross-wired chains of services on their own stores, in front of one app.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    checker::{Arrival, Evidence, Step, Told},
    client::Client,
    model::Model,
    postgres::Postgres,
};
use crate::harness::{App, Command, Fixture, RedisServer, Reply, Service, Stack};

/// Every tool's route.
pub const PATH: &str = "/notes";
/// A hold's lifetime, or a dispatch's deadline, and the 30 seconds by which audit may be late, with room to spare.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(90);

const TOOLS: [(&str, &str); 8] = [
    ("read", "effect: read"),
    ("write", "effect: write"),
    ("rationed", "effect: write, calls_per_minute: 20"),
    ("switched_off", "effect: write"),
    ("local", "effect: publish, confirm: local"),
    ("route", "effect: bulk, confirm: route"),
    ("human", "effect: publish, confirm: human"),
    ("delete", "effect: delete"),
];

pub struct Site {
    pub stack: Stack,
    pub client: Client,
    pub app: App,
    pub postgres: Postgres,
    pub redis: RedisServer,
    _model: Model,
}

impl Site {
    pub async fn start() -> Self {
        use Service::{Assistant, Audit, Gateway, Gating, Ratelimit, Registry};
        let (postgres, redis) = (Postgres::start().await, RedisServer::start().await);
        let (app, model) = (App::start().await, Model::start().await);
        app.on(PATH, usual_reply());
        let mut stack = Stack::on_stores(postgres.url.clone(), redis.url.clone(), |_, serve| under_test(serve)).await;
        // In this order the second registry calls the first audit, and the second assistant the first gating.
        stack.add_replicas(&[Ratelimit, Registry, Audit, Assistant, Gating, Gateway]).await;

        stack.apply(&manifest(&app.url, &model.url)).await;
        stack.operate("tool enable write rationed local route human delete").await;
        stack.operate("user add admin --admin").await;
        stack.store_credential("admin --upstream app", Fixture::CREDENTIAL).await;
        let client = Client::new(&stack, under_test(stack.command(&[]))).await;
        Self { stack, client, app, postgres, redis, _model: model }
    }

    /// Stops all that could still reach the app, lets audit end what is open, and collects the checker's evidence.
    pub async fn evidence(&mut self) -> Evidence {
        for service in [Service::Gateway, Service::Assistant, Service::Gating] {
            for replica in 0..2 {
                assert_eq!(self.stack.replica(service, replica).stop().await, Some(0), "{service:?} did not stop well");
            }
        }
        let attempts = self.client.attempts();
        let revoked = attempts.iter().filter(|attempt| attempt.step == Step::Revoke && attempt.told == Told::Done);
        let revoked: Vec<_> = revoked.map(|attempt| attempt.marker.as_str()).collect();
        let settling = async {
            while !self.has_settled(&revoked).await {
                sleep(Duration::from_millis(500)).await;
            }
        };
        // What has not settled by then is for the checker to name.
        timeout(SETTLE_TIMEOUT, settling).await.ok();
        let writes = self.app.requests().into_iter().filter(|request| request.method == "POST");
        let arrivals = writes.map(|request| {
            let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
            Arrival { marker: body["marker"].as_str().unwrap_or_default().into(), dry_run: body["confirm"] == false }
        });
        Evidence { arrivals: arrivals.collect(), events: self.postgres.events().await, attempts }
    }

    async fn has_settled(&self, revoked: &[&str]) -> bool {
        let recorded = json!(self.stack.audit("--tool token.revoke").await).to_string();
        revoked.iter().all(|token| recorded.contains(token))
            && self.stack.audit("--status running").await.is_empty()
            && self.stack.audit("--status pending").await.is_empty()
    }

    pub async fn verify_export(&self, events: usize) {
        let export = self.client.operator(&["audit", "export"]).ok().await.stdout;
        assert_eq!(export.lines().filter(|line| line.contains(r#""action":{"#)).count(), events);
        let key = self.client.operator(&["audit", "key"]).ok().await.stdout;
        let file = self.stack.file("export.jsonl", export);
        print!("{}", self.client.operator(&["audit", "verify", &file, "--key", key.trim()]).ok().await.stdout);
    }
}

/// The app's answer to every call. It also passes as a route's dry run.
pub fn usual_reply() -> Reply {
    Reply::json(200, json!({ "dryRun": true }))
}

fn under_test(command: Command) -> Command {
    match std::env::var_os("TOOLGATE_FAULTS_BINARY") {
        Some(path) => command.program(std::fs::canonicalize(path).expect("TOOLGATE_FAULTS_BINARY names a file")),
        None => command,
    }
}

fn manifest(app: &str, model: &str) -> String {
    let tools = TOOLS.map(|(name, keys)| {
        let input = "{ type: object, properties: { marker: { type: string } }, required: [marker] }";
        let request = if name == "read" { "method: GET, query" } else { "method: POST, body" };
        let request = format!("{{ path: {PATH}, {request}: {{ marker: $marker }} }}");
        format!("  {name}: {{ description: Handle a note., {keys}, input: {input}, request: {request} }}\n")
    });
    let rest = format!(
        "    timeout: 1s
limits: {{ calls_per_minute: 1000000, assistant_messages: {{ count: 10000, per: 1s }}, approval_ttl: 15s }}
audit: {{ arguments: full, keep: 100000000 }}
assistant: {{ model: {{ api: openai-chat, url: '{model}', name: obedient }} }}
tools:
{}",
        tools.concat()
    );
    Fixture::manifest("faults", app, &rest)
}
