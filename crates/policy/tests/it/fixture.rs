//! A catalog with a tool of every tier and kind, and facts that note what they are asked.

use std::{sync::Arc, time::SystemTime};

use futures::FutureExt;
use http::{HeaderMap, StatusCode};
use toolgate_ids::ActionId;
use toolgate_manifest::{Arguments, Manifest, Scope, Surface};
use toolgate_policy::{
    Call, Caller, Catalog, Database, Decision, Definitions, Facts, Lookup, Previewed, Refusal, Release, Reply, Tool,
    Upstream, Verdict, decide, target::Pins,
};
use toolgate_sql_guard::Dialect;

const MANIFEST: &str = "
workspace: acme
upstreams:
  app: { url: 'https://app.test', identity: { type: assertion, audience: app } }
databases:
  reports: { url: { env: REPORTS_URL }, tables: [pages] }
logs:
  web: /var/log/web.log
tools:
  get: { description: d, effect: read, request: { method: GET, path: /a } }
  draft: { description: d, effect: write, request: { method: POST, path: /a } }
  local: { description: d, effect: publish, confirm: local, request: { method: POST, path: /a } }
  route: { description: d, effect: publish, confirm: route, request: { method: POST, path: /a } }
  human: { description: d, effect: publish, confirm: human, request: { method: POST, path: /a } }
  exempt: { description: d, effect: bulk, confirm: { exempt: It can be undone. }, request: { method: POST, path: /a } }
  ruled:
    description: d
    effect: publish
    confirm: human
    input: { type: object, properties: { id: { type: integer } }, required: [id] }
    request: { method: POST, path: '/pages/{id}' }
    require:
      - { that: args.id != 1, else: Not the home page. }
      - { get: '/pages/{id}', that: response.status == 'draft', else: Not a draft. }
      - { get: '/pages/{id}', that: has(response.status), else: No status. }
  query: { description: d, effect: read, database: { query: reports }, surfaces: [mcp, assistant] }
  logs: { description: d, effect: read, logs: [web], surfaces: [mcp, assistant] }
";

pub fn manifest() -> Manifest {
    Manifest::parse(MANIFEST).unwrap_or_else(|problems| panic!("{}", problems.render("manifest")))
}

/// Every tool is switched on.
pub fn catalog_of(manifest: Manifest) -> Catalog {
    let enabled = manifest.tools.keys().cloned().collect();
    Catalog { definitions: Arc::new(Definitions::new(manifest)), enabled, read_only: false }
}

/// An administrator with the scope `full`.
pub fn caller(surface: Surface) -> Caller {
    caller_with(true, Scope::Full, surface)
}

pub fn caller_with(admin: bool, scope: Scope, surface: Surface) -> Caller {
    let member =
        toolgate_policy::Member { workspace: "acme".into(), user: "admin".into(), admin, ..Default::default() };
    Caller::new(member, &Default::default(), scope, surface)
}

pub struct Scripted {
    /// The status of the page that a rule reads. `None` answers no read.
    pub page: Option<&'static str>,
    pub has_credential: bool,
    pub preview: Option<ActionId>,
    pub pins: Option<Pins>,
    pub is_parked: bool,
    pub is_exposed: bool,
    pub typed: Vec<String>,
    /// `None` stands for a store that does not answer.
    pub known: Option<Vec<String>>,
    pub asked: Vec<String>,
}

impl Default for Scripted {
    fn default() -> Self {
        Self {
            page: Some("draft"),
            has_credential: true,
            preview: None,
            pins: None,
            is_parked: false,
            is_exposed: false,
            typed: Vec::new(),
            known: Some(Vec::new()),
            asked: Vec::new(),
        }
    }
}

impl Scripted {
    pub fn decide<'a>(&mut self, caller: &Caller, catalog: &'a Catalog, call: &Call) -> Decision<'a, (), ()> {
        decide(caller, catalog, call, self).now_or_never().expect("a decision waits only for its facts")
    }

    /// The verdict in a word, or a refusal's reason.
    pub fn verdict(&mut self, caller: &Caller, catalog: &Catalog, call: &Call) -> &'static str {
        match self.decide(caller, catalog, call).verdict {
            Verdict::Run(permit) => match permit.release() {
                Release::AtOnce => "runs",
                Release::DryRun => panic!("a dry run comes with a held call"),
                Release::Confirmed(_) => "confirmed",
                Release::Approved(_) => "approved",
            },
            Verdict::Preview(held) if held.dry_run.is_some() => "dry-run",
            Verdict::Wait => "waits",
            Verdict::Preview(_) => "preview",
            Verdict::Ask(_) => "asks",
            Verdict::Repeat(()) => "repeat",
            Verdict::Refuse(refusal) => refusal.reason().name(),
        }
    }
}

impl Facts for Scripted {
    type Credential = ();
    type Parked = ();

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn note_arguments(&mut self, arguments: &Arguments) {
        self.asked.push(format!("note {}", arguments.canonical()));
    }

    async fn read(&mut self, lookup: Lookup) -> Result<Option<Reply>, Refusal> {
        self.asked.push(format!("read {}", lookup.message.uri().path()));
        let body = self.page.map(|status| format!(r#"{{"status":"{status}"}}"#).into_bytes());
        Ok(body.map(|body| Reply { status: StatusCode::OK, headers: HeaderMap::new(), body: Ok(body) }))
    }

    fn sql_dialect(&self, _: &Database) -> Result<Option<Dialect>, Refusal> {
        Ok(Some(Dialect::Postgres))
    }

    async fn credential(&mut self, upstream: &Upstream) -> Result<(), Refusal> {
        self.asked.push("credential".into());
        let missing = Refusal::no_identity(format!("admin has no credential for {}", upstream.name));
        self.has_credential.then_some(()).ok_or(missing)
    }

    fn is_exposed(&self) -> bool {
        self.is_exposed
    }

    fn typed(&self) -> &[String] {
        &self.typed
    }

    async fn known(&mut self, _: Vec<String>) -> Result<Vec<String>, Refusal> {
        self.asked.push("known".into());
        self.known.clone().ok_or(Refusal::Unavailable("registry"))
    }

    async fn preview(&mut self, _: &Tool) -> Result<Option<Previewed>, Refusal> {
        self.asked.push("preview".into());
        Ok(self.preview.map(|action| Previewed { action, pins: self.pins.clone() }))
    }

    async fn parked(&mut self, _: &Tool, _: Option<http::Uri>) -> Result<Option<()>, Refusal> {
        self.asked.push("parked".into());
        Ok(self.is_parked.then_some(()))
    }
}
