//! Approving what one sees: targets, several approvers, notifications, tasks, and what the log says of it all.

mod groups;
mod log;
mod notifications;
mod targets;
pub mod tasks;

use serde_json::{Value, json};
use toolgate_proto::{self as pb, Decision, Remote, gating_service_server::GatingService};

use crate::harness::{Answer, App, Command, Mcp, Reply, Service, Stack, Topology, as_holder_of, http};

const MANIFEST: &str = "
groups:
  staff: { scope: full }
  reviewers: { scope: full }
  platform: { scope: full, admin: true }
tools:
  edit: &edit
    title: Editing page
    description: Change a page.
    effect: publish
    confirm: human
    enabled: true
    input:
      properties: { id: { type: string }, title: {}, body: {}, private: {}, password: {}, notes: {} }
      required: [id]
    target: &page
      get: /pages/{id}
      name: title
      show: [status]
      pin: [revision]
      link: $target.url
    request:
      method: PATCH
      path: /edits/{id}
      body: { title: $title, body: $body, private: $private, password: $password, notes: $notes }
  local: { <<: *edit, confirm: local, result: { keep: [title, private] } }
  route: { <<: *edit, confirm: route }
  upsert: { <<: *edit, target: { <<: *page, absent: ok } }
  release:
    <<: *edit
    ask: [{ when: target.site == 'production', approvers: reviewers, count: 2, because: It goes to the live site. }]
  both: { <<: *edit, ask: [{}, { approvers: reviewers }] }
  save:
    description: Save a page.
    effect: write
    enabled: true
    input: { properties: { id: { type: string } }, required: [id] }
    target: *page
    request: { method: PUT, path: '/edits/{id}', headers: { If-Match: $target.ETag }, body: { at: $target.revision } }
  round_trip:
    <<: *edit
    confirm: local
    input: { properties: { id: { type: string }, title: {} }, required: [id] }
    result: { keep: [title, site], hide: [site] }
    request:
      method: PUT
      path: /edits/{id}
      query: { site: $target.site }
      body: { title: $title, body: $target.body, was: $target.site, status: $target.status }
  misspelt: { <<: *edit, target: { get: '/pages/{id}', pin: [revison] } }
  misshown: { <<: *edit, target: { get: '/pages/{id}', name: title, show: [bdy] } }
  export:
    description: List everything.
    effect: read
    input: { properties: { all: { type: boolean } } }
    ask: [{ when: args.all }]
    request: { method: GET, path: /export, query: { all: $all } }
";

/// `requester`, `first` and `second` are reviewers, `outsider` is not, and `admin` is both that and an administrator.
struct Office {
    stack: Stack,
    app: App,
    workspace: String,
    /// A client of the requester's.
    mcp: Mcp,
    token: String,
}

fn page() -> Value {
    json!({
        "title": "Prices", "status": "draft", "revision": 1, "private": true, "site": "production", "views": 1,
        "url": "https://cms.example.com/pages/1", "body": "one\ntwo\nthree", "password": "the-old-password",
    })
}

impl Office {
    async fn start(topology: Topology) -> Self {
        Self::start_with(topology, "", |command| command).await
    }

    /// Separate services have two replicas of gating and the gateway. `rest` has more keys of the manifest.
    async fn start_with(topology: Topology, rest: &str, adjust: impl Fn(Command) -> Command) -> Self {
        let mut stack = Stack::start_with(topology, |_, command| adjust(command)).await;
        if topology == Topology::Separate {
            stack.add_replicas(&[Service::Gating, Service::Gateway]).await;
        }
        let (app, workspace) = (App::start().await, format!("w{:x}", fastrand::u64(..)));
        let upstream = format!("{{ url: '{}', identity: {{ type: assertion, audience: app }}, timeout: 2s }}", app.url);
        stack.apply(&format!("workspace: {workspace}\nupstreams: {{ app: {upstream} }}{MANIFEST}{rest}")).await;
        let members = ["requester", "first", "second"].map(|name| format!("{name} --group staff --group reviewers"));
        for flags in members
            .iter()
            .map(String::as_str)
            .chain(["outsider --group staff", "admin --group platform --group reviewers"])
        {
            stack.operate(&format!("user add {flags}")).await;
        }
        let token = stack.token("--user requester --scope full").await;
        let office = Self { mcp: stack.mcp(&token), token: token.secret, stack, app, workspace };
        office.set_page(json!({}));
        office
    }

    /// From now on the app has page 1 with these fields changed.
    fn set_page(&self, changed: Value) {
        let mut page = page();
        page.as_object_mut().unwrap().extend(changed.as_object().unwrap().clone());
        self.app.on("/pages/1", Reply::new(200, &[("etag", "\"v1\"")], &page.to_string()));
    }

    /// The requests that could have changed something.
    fn sent(&self) -> Vec<String> {
        let changes = self.app.requests().into_iter().filter(|request| request.method != "GET");
        changes.map(|request| format!("{} {} {}", request.method, request.target, request.body)).collect()
    }

    /// Gives the action's id.
    async fn park(&self, tool: &str, arguments: Value) -> String {
        let parked = self.mcp.call(tool, arguments).await.value();
        assert_eq!(parked["status"], "awaiting_user_approval", "{parked}");
        parked["actionId"].as_str().unwrap().into()
    }

    fn link(&self, id: &str) -> String {
        format!("/console/approvals/{id}?workspace={}", self.workspace)
    }

    async fn person(&self, name: &str) -> Person {
        Person { gating: self.stack.grpc(Service::Gating).await, session: self.stack.session(name).await }
    }

    /// A request to the assistant's API with a new token of `admin`. It is a POST if it has a body.
    async fn api(&self, path: &str, body: Option<Value>) -> Answer {
        let token = self.stack.token("--user admin --scope full --surface assistant").await.secret;
        let url = format!("{}/api/ai/assistant/{path}", self.stack.url());
        Answer::to(body.map_or(http().get(&url), |body| http().post(&url).json(&body)).bearer_auth(token)).await
    }

    async fn logged(&self, id: &str) -> Value {
        self.stack.audit("").await.into_iter().find(|action| action["id"] == id).unwrap()
    }
}

/// Someone who is signed in, as gating sees them.
struct Person {
    gating: Remote,
    session: String,
}

impl Person {
    async fn try_card(&self, id: &str) -> Result<pb::OwnAction, tonic::Status> {
        let request = as_holder_of(&self.session, pb::GetOwnActionRequest { id: id.into() });
        Ok(self.gating.get_own_action(request).await?.into_inner().action.unwrap())
    }

    async fn card(&self, id: &str) -> pb::OwnAction {
        self.try_card(id).await.unwrap()
    }

    async fn waiting(&self) -> Vec<String> {
        let request = pb::ListOwnActionsRequest { status: pb::ActionStatus::Pending.into(), ..Default::default() };
        let listed = self.gating.list_own_actions(as_holder_of(&self.session, request)).await.unwrap().into_inner();
        listed.actions.into_iter().map(|action| action.id).collect()
    }

    async fn try_deciding(&self, card: &pb::OwnAction, decision: Decision) -> Result<pb::OwnAction, tonic::Status> {
        let (id, approval_token) = (card.id.clone(), card.approval_token.clone());
        let request = pb::DecideActionRequest { id, approval_token, decision: decision.into(), remember: false };
        Ok(self.gating.decide_action(as_holder_of(&self.session, request)).await?.into_inner().action.unwrap())
    }

    async fn approve(&self, id: &str) -> pb::OwnAction {
        self.try_deciding(&self.card(id).await, Decision::Approve).await.unwrap()
    }
}

fn message_of(card: &pb::OwnAction) -> &str {
    let Some(pb::own_action::Ending::Refusal(refusal)) = &card.ending else { panic!("no refusal in {card:?}") };
    &refusal.message
}

/// What a person reads on a page.
pub fn words_on(page: &str) -> String {
    page.split('<').filter_map(|piece| piece.split_once('>')).map(|(_, words)| words).collect()
}
