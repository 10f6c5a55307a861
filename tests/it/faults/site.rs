//! The installation under test: two cross-wired chains of services on their own stores, in front of one app and one
//! MCP server.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    checker::{Arrival, Evidence, Step, Told},
    client::{Client, REVIEWERS},
    greedy::{self, Greedy},
    model::Model,
    postgres::Postgres,
};
use crate::harness::{
    App, Command, Fixture, McpServer, Protocol, RedisGroup, RedisServer, Reply, Scripted, Service, Stack, WallClock,
};

pub const WORKSPACES: [&str; 2] = ["faults", greedy::WORKSPACE];
/// Every tool's route.
pub const PATH: &str = "/notes";
/// A hold's lifetime, or a dispatch's deadline, and the 30 seconds by which audit may be late, with room to spare.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(90);

const TOOLS: [(&str, &str); 10] = [
    ("read", "effect: read"),
    ("write", "effect: write"),
    ("ruled", "effect: write, require: [{ get: '/checks/{marker}', that: response.ok, else: It may not change. }]"),
    ("rationed", "effect: write, calls_per_minute: 20"),
    ("switched_off", "effect: write"),
    ("local", "effect: publish, confirm: local"),
    ("route", "effect: bulk, confirm: route"),
    ("human", "effect: publish, confirm: human"),
    ("delete", "effect: delete"),
    (
        "reviewed",
        "effect: write, target: { get: '/targets/{marker}', pin: [ok] }, ask: [{ approvers: reviewers, count: 2 }]",
    ),
];

/// These tools are also on the MCP server, where they have this prefix in the manifest.
pub const ON_SERVER: &str = "mcp_";
const SERVER_TOOLS: [&str; 5] = ["read", "write", "local", "route", "human"];

#[derive(Clone, Copy, Debug)]
pub enum RedisKind {
    Single,
    Sentinel,
    Cluster,
}

pub enum Redis {
    Single(RedisServer),
    Group(RedisGroup),
}

impl Redis {
    pub fn single(&mut self) -> &mut RedisServer {
        let Self::Single(server) = self else { panic!("this fault needs a single Redis") };
        server
    }

    pub fn group(&mut self) -> &mut RedisGroup {
        let Self::Group(group) = self else { panic!("this fault needs Sentinels or a Cluster") };
        group
    }
}

pub struct Site {
    pub stack: Stack,
    pub client: Client,
    pub app: Arc<App>,
    pub server: McpServer,
    pub postgres: Postgres,
    pub redis: Redis,
    /// The clock of a single Redis, and of every service but audit, whose deadlines the checker waits for.
    pub clock: WallClock,
    pub greedy: Greedy,
    _model: Model,
}

impl Site {
    pub async fn start(kind: RedisKind) -> Self {
        use Service::{Assistant, Audit, Gateway, Gating, Ratelimit, Registry};
        let (postgres, clock) = (Postgres::start().await, WallClock::new());
        let redis = match kind {
            RedisKind::Single => Redis::Single(RedisServer::start_with(clock.env()).await),
            RedisKind::Sentinel => Redis::Group(RedisGroup::under_sentinels().await),
            RedisKind::Cluster => Redis::Group(RedisGroup::cluster().await),
        };
        let (Redis::Single(RedisServer { url, .. }) | Redis::Group(RedisGroup { url, .. })) = &redis;
        let (app, model) = (Arc::new(App::start().await), Model::start().await);
        app.on(PATH, usual_reply());
        let server = McpServer::start(Protocol::Old, vec![json!({ "name": "read" }), json!({ "name": "write" })]).await;
        server.on("write", usual_result());
        let adjust = |service, serve| {
            let env = if service == Audit { Vec::new() } else { clock.env() };
            env.iter().fold(under_test(serve), |serve, (name, value)| serve.env(name, value))
        };
        let mut stack = Stack::on_stores(postgres.address.url.clone(), url.clone(), adjust).await;
        // In this order the second registry calls the first audit, and the second assistant the first gating.
        stack.add_replicas(&[Ratelimit, Registry, Audit, Assistant, Gating, Gateway]).await;

        stack.apply(&manifest(&app.url, &server, &model.url)).await;
        stack.operate("tool enable write ruled rationed local route human delete reviewed").await;
        stack.operate("tool enable mcp_write mcp_local mcp_route mcp_human").await;
        stack.operate("user add admin --admin").await;
        stack.store_credential("admin --upstream app", Fixture::CREDENTIAL).await;
        stack.store_credential("admin --upstream server", Fixture::CREDENTIAL).await;
        for name in REVIEWERS {
            stack.operate(&format!("user add {name} --admin --group reviewers")).await;
        }
        let operator = under_test(stack.command(&[])).env("TOOLGATE_WORKSPACE", WORKSPACES[0]);
        let client = Client::new(&stack, operator, app.clone()).await;
        let greedy = Greedy::set_up(&stack, &app).await;
        Self { stack, client, app, server, postgres, redis, clock, greedy, _model: model }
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
        let writes =
            self.app.requests().into_iter().filter(|request| request.method == "POST" && request.target == PATH);
        let bodies = writes.map(|request| serde_json::from_str::<Value>(&request.body).unwrap_or_default());
        let calls = self.server.taken("tools/call").into_iter().map(|mut call| call.message["params"].take());
        let calls: Vec<_> =
            calls.filter(|call| call["name"] == "write").map(|mut call| call["arguments"].take()).collect();
        assert!(!calls.is_empty(), "the load has not reached the MCP server");
        let arrivals = bodies.chain(calls).map(|body| Arrival {
            marker: body["marker"].as_str().unwrap_or_default().into(),
            dry_run: body["confirm"] == false,
        });
        // Only the changes of the second workspace are safe from trimming.
        let mut events = self.postgres.events().await;
        events.retain(|event| event["workspace"] != greedy::WORKSPACE || event["stream"] == "changes");
        let (lost_events, recorded) = (self.postgres.lost_events.clone(), self.greedy.recorded.clone());
        Evidence { arrivals: arrivals.collect(), events, lost_events, recorded, attempts }
    }

    async fn has_settled(&self, revoked: &[&str]) -> bool {
        let list = async |flags: &str, workspace| self.stack.audit(&format!("{flags} --workspace {workspace}")).await;
        let recorded = json!(list("--tool token.revoke", WORKSPACES[0]).await).to_string();
        revoked.iter().all(|token| recorded.contains(token))
            && list("--status running", WORKSPACES[0]).await.is_empty()
            && list("--status running", WORKSPACES[1]).await.is_empty()
            && list("--status pending", WORKSPACES[0]).await.is_empty()
    }

    pub async fn verify_exports(&self) {
        let key = self.client.operator(&["audit", "key"]).ok().await.stdout;
        let stored = self.postgres.events().await;
        for workspace in WORKSPACES {
            let export = self.client.operator(&["audit", "export", "--workspace", workspace]).ok().await.stdout;
            let events = stored.iter().filter(|event| event["workspace"] == workspace).count();
            let exported = export.lines().filter(|line| line.contains(r#""action":{"#)).count();
            assert!(exported == events || workspace == greedy::WORKSPACE, "{exported} of {events} were exported");
            let file = self.stack.file("export.jsonl", export);
            let verify = ["audit", "verify", &file, "--key", key.trim(), "--workspace", workspace];
            print!("{}", self.client.operator(&verify).ok().await.stdout);
        }
    }
}

/// The app's answer to every call. It also passes as a route's dry run.
pub fn usual_reply() -> Reply {
    Reply::json(200, json!({ "dryRun": true }))
}

pub fn usual_result() -> Scripted {
    Scripted::text(json!({ "dryRun": true }))
}

fn under_test(command: Command) -> Command {
    match std::env::var_os("TOOLGATE_FAULTS_BINARY") {
        Some(path) => command.program(std::fs::canonicalize(path).expect("TOOLGATE_FAULTS_BINARY names a file")),
        None => command,
    }
}

fn manifest(app: &str, server: &McpServer, model: &str) -> String {
    let tools = TOOLS.map(|(name, keys)| {
        let input = "{ type: object, properties: { marker: { type: string } }, required: [marker] }";
        let request = if name == "read" { "method: GET, query" } else { "method: POST, body" };
        let request = format!("{{ path: {PATH}, {request}: {{ marker: $marker }} }}");
        let tool =
            |name: &str, how| format!("  {name}: {{ description: Handle a note., {keys}, input: {input}, {how} }}\n");
        let call = format!("upstream: server, call: {}", server.call(if name == "read" { name } else { "write" }));
        let on_server = SERVER_TOOLS.contains(&name).then(|| tool(&format!("{ON_SERVER}{name}"), call));
        tool(name, format!("upstream: app, request: {request}")) + &on_server.unwrap_or_default()
    });
    let rest = format!(
        "    timeout: 1s
  server: {{ url: '{}', protocol: mcp, identity: {{ type: credential }}, timeout: 1s }}
limits: {{ calls_per_minute: 1000000, assistant_messages: {{ count: 10000, per: 1s }}, approval_ttl: 15s }}
groups: {{ reviewers: {{ scope: full }} }}
audit: {{ arguments: full, keep: 100000000 }}
assistant: {{ model: {{ api: openai-chat, url: '{model}', name: obedient }} }}
tools:
{}",
        server.url,
        tools.concat()
    );
    Fixture::manifest(WORKSPACES[0], app, &rest)
}
