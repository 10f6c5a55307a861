//! An administrator who chats with the assistant over gRPC, and short descriptions of a run's events.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;
use tonic::{Code, Status, codegen::BoxStream};
use toolgate_clock::ManualClock;
use toolgate_proto::{self as pb, Decision, Named, run_response::Event, transcript_entry::Entry};
use toolgate_rpc::credentials::ServiceToken;
use toolgate_scripted_model::ScriptedModel;
use toolgate_store::Location;

use crate::harness::{Fixture, Service, Stack, Token, Topology, as_holder_of};

pub const APIS: [&str; 3] = ["anthropic", "openai-responses", "openai-chat"];
pub const KEY: &str = "the-models-key";
const DELETE_PAGE: &str = "
  delete_page:
    title: Deleting page
    description: Delete a page.
    effect: delete
    input: { type: object, properties: { id: { type: string } }, required: [id] }
    request: { method: DELETE, path: '/pages/{id}' }
";

pub struct LoopFixture {
    pub fixture: Fixture,
    pub model: ScriptedModel,
    pub token: Token,
    pub assistant: pb::Assistant,
    api: &'static str,
}

/// The message's text is its id.
pub fn message(chat: &str, id: &str) -> pb::RunRequest {
    let message = Some(pb::UserMessage { id: id.into(), text: id.into() });
    pb::RunRequest { session_id: chat.into(), message, ..Default::default() }
}

pub fn decision(chat: &str, action_id: &str, decision: Decision) -> pb::RunRequest {
    let decisions = vec![pb::CardDecision { action_id: action_id.into(), decision: decision.into(), remember: false }];
    pb::RunRequest { session_id: chat.into(), decisions, ..Default::default() }
}

impl LoopFixture {
    pub async fn start(topology: Topology) -> Self {
        let with_key = |service, command: crate::harness::Command| match service {
            Service::Assistant => command.env("MODEL_KEY", KEY),
            _ => command,
        };
        let fixture = Fixture::on(Stack::start_with(topology, with_key).await, &Self::tools()).await;
        let operator = fixture.stack.operator().await;
        operator.add_admin("admin", "the-admins-own-key").await;
        let token = operator.token("admin", pb::Surface::Assistant).await;
        let assistant = Arc::new(fixture.stack.grpc(Service::Assistant).await);
        let setup = Self { fixture, model: ScriptedModel::start(APIS[0]).await, token, assistant, api: APIS[0] };
        setup.configure("").await;
        setup
    }

    fn tools() -> String {
        format!("{}{DELETE_PAGE}", Fixture::PAGES)
    }

    /// `more` is one more key of `assistant`, or a line break and top-level keys.
    pub async fn configure(&self, more: &str) {
        let model = format!("model: {{ api: {}, url: '{}', name: scripted }}", self.api, self.model.url());
        self.apply(&format!("{model}\n  {more}")).await;
    }

    pub async fn configure_key(&self, variable: &str) {
        self.model.require_key(KEY);
        let (api, url) = (self.api, self.model.url());
        self.apply(&format!("model: {{ api: {api}, url: '{url}', name: scripted, key: {{ env: {variable} }} }}")).await;
    }

    pub async fn apply(&self, assistant: &str) {
        let views = "views: [{ url: '/admin/pages/{id}', type: page, tool: get_page }]";
        let rest = format!("{}assistant:\n  {views}\n  {assistant}\n", Self::tools());
        self.fixture.stack.apply(&Fixture::manifest(&self.fixture.workspace, &self.fixture.app.url, &rest)).await;
    }

    /// `tool` is one more entry of `tools`.
    pub async fn add_tool(&self, tool: &str) {
        let model = format!("model: {{ api: {}, url: '{}', name: scripted }}", self.api, self.model.url());
        let rest = format!("{}{tool}assistant:\n  {model}\n", Self::tools());
        self.fixture.stack.apply(&Fixture::manifest(&self.fixture.workspace, &self.fixture.app.url, &rest)).await;
    }

    pub async fn change_model(&mut self, api: &'static str, more: &str) {
        (self.model, self.api) = (ScriptedModel::start(api).await, api);
        self.configure(more).await;
    }

    /// Switches to an assistant in this process. That assistant and its rate limiter run on `clock`.
    pub async fn move_to_clock(&mut self, clock: Arc<ManualClock>) {
        let stack = &self.fixture.stack;
        let location = match stack.topology {
            Topology::Embedded => Location::Folder(stack.data_folder()),
            Topology::Separate => Location::Postgres(stack.setting("DATABASE_URL").into()),
        };
        let service = ServiceToken::new(stack.setting("SERVICE_TOKEN")).unwrap();
        let ratelimit = toolgate_ratelimit::Ratelimit::in_memory(service.clone(), clock.clone());
        let gating = Arc::new(stack.grpc(Service::Gating).await);
        let config = toolgate_assistant::Config { location, service, gating, ratelimit, clock };
        self.assistant = toolgate_assistant::Assistant::start(config).await.unwrap();
    }

    pub async fn open(&self, request: pb::RunRequest) -> Result<OpenRun, Status> {
        let stream = self.assistant.run(as_holder_of(&self.token.secret, request)).await?.into_inner();
        Ok(OpenRun { stream, seen: Vec::new() })
    }

    pub async fn run(&self, request: pb::RunRequest) -> Events {
        self.open(request).await.unwrap().rest().await
    }

    pub async fn refusal(&self, request: pb::RunRequest) -> Code {
        self.open(request).await.err().expect("the run has started").code()
    }

    pub async fn transcript(&self, chat: &str) -> Result<Vec<String>, Code> {
        let request = as_holder_of(&self.token.secret, pb::GetTranscriptRequest { session_id: chat.into() });
        let entries =
            self.assistant.get_transcript(request).await.map_err(|status| status.code())?.into_inner().entries;
        let words = entries.into_iter().map(|entry| match entry.entry.unwrap() {
            Entry::User(message) => format!("user {}", message.text),
            Entry::Model(message) => format!("model {}", message.text),
            Entry::ToolResult(result) => describe(&Event::ToolResult(result)),
            Entry::Card(card) => describe(&Event::Card(card)),
        });
        Ok(words.map(|words| words.trim_end().into()).collect())
    }

    /// How often `words` occur in the model's latest request.
    pub fn times_told(&self, words: &str) -> usize {
        let escaped = Value::from(words).to_string();
        self.model.requests().last().unwrap().to_string().matches(&escaped[1..escaped.len() - 1]).count()
    }

    /// What the app has been asked.
    pub fn sent(&self) -> Vec<String> {
        self.fixture.app.requests().iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect()
    }
}

pub struct OpenRun {
    stream: BoxStream<pb::RunResponse>,
    seen: Vec<Event>,
}

impl OpenRun {
    pub async fn until(&mut self, wanted: impl Fn(&Event) -> bool) {
        while !self.seen.last().is_some_and(&wanted) {
            self.seen.push(self.stream.next().await.expect("the run has ended").unwrap().event.unwrap());
        }
    }

    pub async fn rest(mut self) -> Events {
        while let Some(response) = self.stream.next().await {
            self.seen.push(response.unwrap().event.unwrap());
        }
        Events(self.seen)
    }
}

pub struct Events(pub Vec<Event>);

impl Events {
    /// What follows `started`, with the pieces of a text joined.
    pub fn steps(&self) -> Vec<String> {
        assert!(matches!(self.0[0], Event::Started(_)), "{:?}", self.0);
        let mut steps: Vec<String> = Vec::new();
        for pair in self.0.windows(2) {
            match pair {
                [Event::Text(_), Event::Text(more)] => steps.last_mut().unwrap().push_str(&more.text),
                _ => steps.push(describe(&pair[1])),
            }
        }
        steps
    }

    pub fn end(&self) -> String {
        self.steps().pop().unwrap()
    }

    pub fn results(&self) -> Vec<Value> {
        let results = self.0.iter().filter_map(|event| match event {
            Event::ToolResult(result) => Some(serde_json::from_str(&result.text).expect(&result.text)),
            _ => None,
        });
        results.collect()
    }

    /// The actions of the cards with which the run finished.
    pub fn waiting(&self) -> Vec<String> {
        let Some(Event::Finished(finished)) = self.0.last() else { panic!("{:?}", self.0) };
        finished.waiting.iter().map(|card| action_of(card).id.clone()).collect()
    }
}

fn action_of(card: &pb::Card) -> &pb::OwnAction {
    let action = card.action.as_ref().unwrap();
    assert_eq!(action.approval_token, "");
    action
}

fn describe(event: &Event) -> String {
    match event {
        Event::Text(delta) => format!("text {}", delta.text),
        Event::ToolCall(call) => format!("call {}", call.name),
        Event::ToolResult(result) => match (result.is_error, result.reason().name()) {
            (false, _) => "result".into(),
            (true, "") => "not made".into(),
            (true, reason) => format!("result {reason}"),
        },
        Event::Card(card) => format!("card {}", action_of(card).status().name()),
        Event::Finished(_) => "finished".into(),
        Event::Failed(failed) => format!("failed {}", failed.code),
        Event::Started(_) | Event::RateLimited(_) => panic!("{event:?} comes only first"),
    }
}
