//! A company's people: groups, sign-up, SCIM, agents, and the identities that need no pasted token.

mod agents;
mod connected;
mod groups;
mod on_behalf;
mod pages;
mod policy_in_git;
mod provisioning;
pub mod scim;
mod sign_up;

use serde_json::{Value, json};

use crate::harness::{App, Command, Mcp, McpServer, Protocol, Service, Stack, Topology};

pub const GROUPS: &str = "
groups:
  support: { scope: read }
  developers: { scope: content }
  platform: { scope: full, admin: true }
  compliance: { scope: read, auditor: true }
";

const TOOLS: &str = "
tools:
  look: { description: Read., effect: read, request: { method: GET, path: /pages } }
  draft: { description: Draft., effect: write, enabled: true, request: { method: POST, path: /pages } }
  publish:
    description: Publish.
    effect: publish
    confirm: human
    enabled: true
    request: { method: POST, path: /publish }
";

const ASSERTION: &str = "identity: { type: assertion, audience: app }";

/// A workspace with [`GROUPS`] and [`TOOLS`], and nobody in it.
struct Company {
    stack: Stack,
    app: App,
    workspace: String,
}

impl Company {
    /// The app takes an assertion, so nobody needs a credential.
    async fn start(topology: Topology) -> Self {
        let company = Self::empty(topology, |command| command).await;
        company.apply(ASSERTION, "").await;
        company
    }

    /// With no manifest yet. Separate services have two replicas of the registry, gating and the gateway.
    async fn empty(topology: Topology, adjust: impl Fn(Command) -> Command) -> Self {
        let mut stack = Stack::start_with(topology, |_, command| adjust(command)).await;
        if topology == Topology::Separate {
            stack.add_replicas(&[Service::Registry, Service::Gating, Service::Gateway]).await;
        }
        Self { stack, app: App::start().await, workspace: format!("w{:x}", fastrand::u64(..)) }
    }

    /// `upstream` has the keys of the upstream `app`, and `rest` may open with more tools.
    fn manifest(&self, upstream: &str, rest: &str) -> String {
        let (workspace, url) = (&self.workspace, &self.app.url);
        format!("workspace: {workspace}\nupstreams:\n  app: {{ url: '{url}', {upstream} }}{GROUPS}{TOOLS}{rest}")
    }

    async fn apply(&self, upstream: &str, rest: &str) -> String {
        self.stack.apply(&self.manifest(upstream, rest)).await.stdout
    }

    /// Makes `app` an MCP server, whose tool `notes` stands behind `look` and `draft`.
    async fn apply_mcp(&self, upstream: &str) -> McpServer {
        let server = McpServer::start(Protocol::Old, vec![json!({ "name": "notes" })]).await;
        let (workspace, url, call) = (&self.workspace, &server.url, server.call("notes"));
        let tools = format!(
            "tools:\n  look: {{ description: Read., effect: read, call: {call} }}\n  \
             draft: {{ description: Draft., effect: write, enabled: true, call: {call} }}"
        );
        let upstream = format!("app: {{ url: '{url}', protocol: mcp, {upstream} }}");
        self.stack.apply(&format!("workspace: {workspace}\nupstreams:\n  {upstream}{GROUPS}{tools}")).await;
        server
    }

    /// Adds a user by the flags of `user add`, which begin with the name.
    async fn add(&self, flags: &str) -> Clients {
        self.stack.operate(&format!("user add {flags}")).await;
        self.clients(flags.split(' ').next().unwrap()).await
    }

    async fn clients(&self, user: &str) -> Clients {
        let token = self.stack.token(&format!("--user {user} --scope full")).await;
        Clients(self.stack.urls().iter().map(|url| Mcp::new(url, &token.secret)).collect())
    }

    /// As `user list --json` shows them, or null.
    async fn user(&self, name: &str) -> Value {
        let users = self.stack.operate("user list --json").await.json_lines();
        users.into_iter().find(|user| user["name"] == name).unwrap_or_default()
    }

    /// Who made each change of this kind, and its details.
    async fn changes(&self, kind: &str) -> Vec<Value> {
        let actions = self.stack.audit(&format!("--tool {kind}")).await;
        actions.iter().map(|action| json!([action["user"], action["arguments"]])).collect()
    }
}

/// One token with the scope `full`, at each gateway.
struct Clients(Vec<Mcp>);

impl std::ops::Deref for Clients {
    type Target = Mcp;

    fn deref(&self) -> &Mcp {
        &self.0[0]
    }
}

impl Clients {
    /// Asserts the outcome of the very next call on every replica.
    async fn expect(&self, tool: &str, outcome: &str) {
        for client in &self.0 {
            client.call(tool, json!({})).await.expect(outcome);
        }
    }

    /// Without the built-in ones.
    async fn tools(&self) -> String {
        let names = self.tool_names().await.into_iter().filter(|name| !name.contains('_'));
        names.collect::<Vec<_>>().join(" ")
    }
}
