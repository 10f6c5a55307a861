//! The usual set-up of a test: a stack in front of a scripted app, and an editor who may call it.

use serde_json::json;
use toolgate_proto::Surface;

use super::{Answer, App, Mcp, Output, Stack, Token, Topology, eventually};

pub struct Fixture {
    pub stack: Stack,
    pub app: App,
    /// Named at random, because tests share Redis.
    pub workspace: String,
    /// Belongs to `editor`, who is no administrator, and has the scope `full`.
    pub token: Token,
    /// A client with that token.
    pub mcp: Mcp,
}

impl Fixture {
    /// What the app receives from `editor`, after `Bearer`.
    pub const CREDENTIAL: &str = "the-editors-own-key-to-the-app";

    /// A read and a write, for tests that need no tools of their own.
    pub const PAGES: &str = "
tools:
  get_page:
    description: Read a page.
    effect: read
    input: { type: object, properties: { id: { type: string } }, required: [id] }
    request: { method: GET, path: '/pages/{id}' }
  create_page:
    description: Create a draft page.
    effect: write
    input: { type: object, properties: { title: { type: string } }, required: [title] }
    request: { method: POST, path: /pages, body: { title: $title, status: draft } }
";

    /// `rest` is a manifest without `workspace` and `upstreams`. Every tool in it is switched on.
    pub async fn start(topology: Topology, rest: &str) -> Self {
        Self::on(Stack::start(topology).await, rest).await
    }

    /// The same, on a stack that the test has started its own way.
    pub async fn on(stack: Stack, rest: &str) -> Self {
        let (app, workspace) = (App::start().await, format!("w{:x}", fastrand::u64(..)));
        let operator = stack.operator().await;
        operator.apply_and_enable(Self::manifest(&workspace, &app.url, rest)).await;
        operator.add_member("editor", Self::CREDENTIAL).await;
        let token = operator.token("editor", Surface::Mcp).await;
        Self { mcp: stack.mcp(&token), stack, app, workspace, token }
    }

    /// Applies the workspace's manifest anew, with its app at `url`.
    pub async fn reapply(&self, url: &str, rest: &str) -> Output {
        self.stack.apply(&Self::manifest(&self.workspace, url, rest)).await
    }

    /// Points [`Self::PAGES`] at `url`, with these further `keys` of the upstream, and restores the switches and the
    /// credential, which a move invalidates.
    pub async fn move_app(&self, url: &str, keys: &str) {
        self.reapply(url, &format!("{keys}{}", Self::PAGES)).await;
        self.stack.operate("tool enable get_page create_page").await;
        self.stack.store_credential("editor --upstream app", Self::CREDENTIAL).await;
    }

    /// What the log holds of `editor`, oldest first, each as `TOOL STATUS` or `TOOL STATUS REASON`.
    pub async fn trail(&self) -> Vec<String> {
        let actions = self.stack.audit(&format!("--workspace {} --user editor", self.workspace)).await;
        let words = actions.iter().map(|action| ["tool", "status", "reason"].map(|key| action[key].as_str()));
        words.map(|words| words.map(Option::unwrap_or_default).join(" ").trim_end().into()).collect()
    }

    /// Calls the read of [`Self::PAGES`], which asks the app for `/pages/1`.
    pub async fn read(&self) -> Answer {
        self.mcp.call("get_page", json!({ "id": "1" })).await
    }

    /// For the moment after a restart or an outage, in which the services find each other again.
    pub async fn until_reads_work(&self) {
        eventually("a read works", async || (self.read().await.outcome() == "ok").then_some(())).await;
    }

    /// Calls the write of [`Self::PAGES`], which posts to `/pages`.
    pub async fn write(&self) -> Answer {
        self.mcp.call("create_page", json!({ "title": "Hello" })).await
    }

    /// `rest`, after an upstream `app` at `url` that takes a Bearer credential. `rest` may open with more of that
    /// upstream's keys, or with more upstreams.
    pub fn manifest(workspace: &str, url: &str, rest: &str) -> String {
        let identity = "{ type: credential, scheme: Bearer }";
        format!("workspace: {workspace}\nupstreams:\n  app:\n    url: {url}\n    identity: {identity}\n{rest}")
    }
}

impl Stack {
    /// Adds `admin` to a fixture, with the credential `the-admins-key` for its app. Gives a full MCP token of theirs.
    pub async fn add_admin(&self) -> Token {
        let operator = self.operator().await;
        operator.add_admin("admin", "the-admins-key").await;
        operator.token("admin", Surface::Mcp).await
    }
}
