//! The console in Chromium, over a slow network. The scripts in tests/clients/browser/console hold the assertions, and
//! ask this side for what only an operator can do.

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{App, Fixture, Reply, Service, Stack, Topology, run_answering};

const MANIFEST: &str = "
groups:
  reviewers: { scope: full }
  platform: { scope: full, admin: true }
tools:
  get_page:
    title: Reading page
    domain: Pages
    description: Read a page.
    effect: read
    input: &page { properties: { id: { type: integer } }, required: [id] }
    request: { method: GET, path: '/pages/{id}' }
  create_page:
    title: Creating draft
    domain: Pages
    description: Create a draft page.
    effect: write
    input: { properties: { title: { type: string } } }
    request: { method: POST, path: /pages, body: { title: $title } }
  delete_page:
    title: Deleting page
    domain: Pages
    description: Delete a page for good.
    effect: delete
    surfaces: [mcp]
    confirm: human
    preview: { summary: 'Delete page {id}', effects: [The page is gone for good.] }
    input: { properties: { id: { type: integer }, reason: { type: string } }, required: [id] }
    target: &target { get: '/pages/{id}', name: title, show: [status] }
    request: { method: DELETE, path: '/pages/{id}', body: { reason: $reason } }
  publish_page:
    title: Publishing page
    domain: Publishing
    description: Publish a page.
    effect: publish
    confirm: human
    ask: [{ approvers: reviewers, because: It goes to the live site. }]
    input: *page
    target: *target
    request: { method: POST, path: '/pages/{id}/publish', body: { status: published } }
  schedule_pages:
    title: Scheduling pages
    domain: Publishing
    description: Publish pages tomorrow.
    effect: bulk
    confirm: human
    input: { properties: { ids: { type: array, items: { type: integer } } } }
    request: { method: POST, path: /schedule, body: { ids: $ids } }
";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Operate(String),
    AppUrl(()),
    /// With these further keys.
    Reapply(String),
    MoveApp(()),
    /// The app answers 401 at this path.
    RefuseAll(String),
    /// The changes that have reached the app.
    Sent(()),
    Kill(String),
}

/// `editor` and `admin` are reviewers, and have credentials for an app with three pages.
struct Office {
    stack: Stack,
    app: App,
    workspace: String,
}

impl Office {
    async fn start(topology: Topology) -> Self {
        let (stack, app) = (Stack::start(topology).await, App::start().await);
        let workspace = format!("acme-{:x}", fastrand::u32(..));
        stack.operator().await.apply_and_enable(Fixture::manifest(&workspace, &app.url, MANIFEST)).await;
        for (user, groups) in [("editor", "--group reviewers"), ("admin", "--group reviewers --group platform")] {
            stack.operate(&format!("user add {user} {groups}")).await;
            stack.store_credential(&format!("{user} --upstream app"), Fixture::CREDENTIAL).await;
        }
        for (id, title) in [(1, "Prices"), (2, "Old prices"), (3, "About")] {
            app.on(&format!("/pages/{id}"), Reply::json(200, json!({ "title": title, "status": "draft" })));
        }
        let results =
            json!([{ "ok": true, "title": "Prices" }, { "ok": false, "id": 2, "error": "The page is locked" }]);
        app.on("/schedule", Reply::json(200, json!({ "results": results })));
        Self { stack, app, workspace }
    }

    async fn answer(&mut self, request: Request) -> Value {
        let manifest = |url: &str, keys: &str| Fixture::manifest(&self.workspace, url, &format!("{MANIFEST}{keys}"));
        match request {
            Request::Operate(line) => self.stack.operate(&line).await.stdout.into(),
            Request::AppUrl(()) => self.app.url.clone().into(),
            Request::Reapply(keys) => self.stack.apply(&manifest(&self.app.url, &keys)).await.stdout.into(),
            Request::MoveApp(()) => self.stack.apply(&manifest("https://cms.example.com", "")).await.stdout.into(),
            Request::RefuseAll(path) => {
                self.app.on(&path, Reply::json(401, json!({ "message": "Bad credentials" })));
                Value::Null
            }
            Request::Sent(()) => {
                let changes = self.app.requests().into_iter().filter(|seen| seen.method != "GET");
                changes.map(|seen| format!("{} {}", seen.method, seen.target)).collect()
            }
            Request::Kill(name) => {
                self.stack.process(Service::named(&name)).kill();
                Value::Null
            }
        }
    }
}

/// Both topologies serve the same pages, so one of them is checked for accessibility.
async fn run(topology: Topology, name: &str) {
    let mut office = Office::start(topology).await;
    let mut node = Command::new("node");
    node.arg(format!("browser/console/{name}.js")).arg(office.stack.url());
    node.args((topology == Topology::Embedded).then_some("check"));
    run_answering(&mut node, async |request| office.answer(request).await).await;
}

macro_rules! scripts {
    ($module:ident, $topology:expr, [$($name:ident),+]) => {
        mod $module {$(
            #[tokio::test]
            #[ignore = "needs Chromium, PostgreSQL and Redis: run scripts/test"]
            async fn $name() {
                super::run($topology, stringify!($name)).await
            }
        )+}
    };
}

scripts!(embedded, super::Topology::Embedded, [forms, approvals, log, pages]);
scripts!(separate, super::Topology::Separate, [forms, approvals, log, pages, down]);
