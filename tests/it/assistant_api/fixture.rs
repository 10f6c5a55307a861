//! The set-up of these tests: a [`Fixture`] with a scripted model, and an administrator who chats with it.

use reqwest::{Method, Response};
use serde_json::{Value, json};
use toolgate_proto::Surface;
use toolgate_scripted_model::{Release, Reply, ScriptedModel};

use super::client::{Api, ApiAnswer};
use crate::harness::{Fixture, Stack, Topology};

const RISKY_TOOLS: &str = "
  delete_page:
    title: Deleting page
    description: Delete a page.
    effect: delete
    preview: { summary: 'Delete page {id}', effects: ['Page {id} is gone for good.', Links to it break.] }
    input: { type: object, properties: { id: { type: integer }, note: { type: string } }, required: [id] }
    request: { method: POST, path: '/pages/{id}/delete', body: { note: $note } }
  publish_page:
    description: Publish a page.
    effect: publish
    confirm: human
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: POST, path: '/pages/{id}/publish' }
";

pub struct ApiFixture {
    pub fixture: Fixture,
    /// Says [`Self::DEFAULT_REPLY`] when nothing else is queued.
    pub model: ScriptedModel,
    /// As `admin`, with the scope `full`.
    pub api: Api,
}

impl ApiFixture {
    pub const DEFAULT_REPLY: &str = "That is all.";

    pub async fn start(topology: Topology) -> Self {
        Self::on(Stack::start(topology).await).await
    }

    pub async fn on(stack: Stack) -> Self {
        let model = ScriptedModel::start("openai-chat").await;
        model.always(Reply::text(Self::DEFAULT_REPLY));
        let fixture = Fixture::on(stack, &manifest(&model)).await;
        Self { api: administrator(&fixture.stack, "admin").await, fixture, model }
    }

    /// Applies the manifest again, as `edit` leaves it.
    pub async fn reapply(&self, edit: impl FnOnce(String) -> String) {
        let Fixture { stack, workspace, app, .. } = &self.fixture;
        stack.apply(&Fixture::manifest(workspace, &app.url, &edit(manifest(&self.model)))).await;
    }

    /// Has the model make a high-risk call in `chat`, and gives the action as it is listed.
    pub async fn park(&self, chat: &str, tool: &str, arguments: Value) -> Value {
        self.model.queue(Reply::call(tool, arguments));
        assert_eq!(self.api.say(chat, "Go ahead.").await.ending(), "interrupt");
        self.api.pending().await.remove(0)
    }

    pub async fn park_deletion(&self, chat: &str, page: u64) -> Value {
        self.park(chat, "delete_page", json!({ "id": page })).await
    }

    /// Starts a run, and reads it as far as the word that the model says before it stalls.
    pub async fn stalled_run(&self, input: Value, release: &Release) -> (Response, String) {
        self.model.queue(Reply::text("First").stall(release));
        let mut response = self.api.request(Method::POST, "messages").json(&input).send().await.unwrap();
        let mut stream = String::new();
        while !stream.contains("TEXT_MESSAGE_CONTENT") {
            stream.push_str(str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap());
        }
        (response, stream)
    }

    /// The path of each request that the app has seen.
    pub fn dispatched(&self) -> Vec<String> {
        self.fixture.app.requests().into_iter().map(|request| request.target).collect()
    }

    /// Everything that the model has been sent.
    pub fn prompts(&self) -> String {
        json!(self.model.requests()).to_string()
    }
}

fn manifest(model: &ScriptedModel) -> String {
    let model = format!("model: {{ api: openai-chat, url: '{}', name: scripted }}", model.url());
    let views = "views: [{ url: '/admin/pages/{id}', type: page, tool: get_page }]";
    format!("assistant:\n  {model}\n  {views}{}{RISKY_TOOLS}", Fixture::PAGES)
}

/// Adds an administrator, whose credential for the app is `key-of-NAME`.
pub async fn administrator(stack: &Stack, name: &str) -> Api {
    let operator = stack.operator().await;
    operator.add_admin(name, &format!("key-of-{name}")).await;
    Api::new(stack.urls().last().unwrap(), &operator.token(name, Surface::Assistant).await)
}

/// A client of the newest gateway, with a new token.
pub async fn sign_in(stack: &Stack, user: &str, scope: &str) -> Api {
    let token = stack.token(&format!("--user {user} --scope {scope} --surface assistant")).await;
    Api::new(stack.urls().last().unwrap(), &token)
}

/// A second client for `admin`. On separate services, its requests pass through replicas of their own.
pub async fn second_client(stack: &mut Stack) -> Api {
    use crate::harness::Service::{Assistant, Audit, Gateway, Gating, Ratelimit};
    if stack.topology == Topology::Separate {
        stack.add_replicas(&[Audit, Ratelimit, Gating, Assistant, Gateway]).await;
    }
    sign_in(stack, "admin", "full").await
}
