//! The chat panel, and the demo CMS's admin area that embeds it.

mod stage;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;
use toolgate_scripted_model::{Reply, ScriptedModel};

use self::stage::Stage;
use crate::harness::{Answer, Process, Service, Stack, Topology, http, on_every_topology, output_of, toolgate};

on_every_topology!(the_cms_alone_mints_a_token_for_its_signed_in_user);

/// Makes a test on each topology of each script.
macro_rules! in_a_browser {
    ($($case:ident: $script:literal),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            #[ignore = "needs Chromium: run scripts/test"]
            async fn embedded() {
                super::Stage::start(super::Topology::Embedded).await.play($script).await
            }

            #[tokio::test]
            #[ignore = "needs Chromium, PostgreSQL and Redis: run scripts/test"]
            async fn separate() {
                super::Stage::start(super::Topology::Separate).await.play($script).await
            }
        }
    )+};
}

in_a_browser!(
    runs_stop_go_on_and_are_listed: "panel-runs.js",
    cards_say_what_would_happen_and_what_did: "panel-cards.js",
    an_outage_is_told_in_plain_words: "panel-outage.js",
);

const DRAFT: &str = "Lay out all that you plan to take, then put half back.\n\n## What to keep\n\n\
                     - Spare tube, levers and a pump\n- Rain jacket\n- Lights and a lock\n- One warm layer";
const HOSTILE: &str = "<img src=/leak onerror=alert(1)> ![x](/leak) <script>alert(1)</script> \
                       [run](javascript:alert(1)) [your bank](https://example.com/elsewhere)\n\nThe end";

async fn start_demo(flags: &[&str]) -> (Process, Value, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let command = toolgate(&["demo", "--json", "--cms-listen", "127.0.0.1:0"]).args(flags);
    let demo = Process::start("demo", command.env("TOOLGATE_DATA", folder.path()).on_free_ports()).await;
    let printed = serde_json::from_str(&demo.stdout()).unwrap();
    crate::first_minute::skip_first_call(&printed).await;
    (demo, printed, folder)
}

/// A browser that has followed an editor link.
struct Visitor {
    site: String,
    cookie: String,
}

impl Visitor {
    fn holding(link: &str) -> Self {
        let (site, secret) = link.split_once("/admin/enter/").unwrap();
        Self { site: site.into(), cookie: format!("other=ü; demo_cms_session={secret}") }
    }

    async fn get(&self, path: &str) -> Answer {
        Answer::to(http().get(format!("{}{path}", self.site)).header("cookie", self.cookie.as_bytes())).await
    }

    async fn post(&self, origin: &str, path: &str, form: &[(&str, &str)]) -> Answer {
        let request = http().post(format!("{}{path}", self.site)).header("cookie", self.cookie.as_bytes());
        Answer::to(request.header("origin", origin).form(form)).await
    }
}

fn script(model: &ScriptedModel) {
    let chips = json!({ "suggestions": ["Chart this week's views", "Add it to the menu"] });
    let chart = json!({ "tool": "get_analytics", "arguments": { "days": 7 }, "title": "Blog traffic" });
    for reply in [
        Reply::call("get_page", json!({ "id": 3 })),
        Reply::call("update_page_body", json!({ "id": 3, "markdown": DRAFT })),
        Reply::text("I added **What to keep**, a list of four things, as a new draft. Publishing it is up to you.")
            .and_call("publish_page", json!({ "id": 3 })),
        Reply::call("suggest_next_steps", chips),
        Reply::text("The page is live."),
        Reply::call("get_analytics_chart", chart),
        Reply::call("suggest_next_steps", json!({ "suggestions": ["Compare with last month", "List the drafts"] })),
        Reply::text("Here are the last seven days."),
        Reply::call("delete_page", json!({ "id": 2 }))
            .and_call("delete_form", json!({ "id": 9_007_199_254_740_993_u64 }))
            .and_call("publish_pending_changes", json!({ "site": "ma\u{202e}in" })),
        Reply::text("I left the page."),
        Reply::text("I left the form."),
        Reply::error(400, "not now"),
        Reply::call("get_analytics_chart", json!({ "tool": "no_such_tool" })),
        Reply::text(HOSTILE),
        Reply::text("Half an").then_error(),
        Reply::call("get_page", json!({ "id": 3 })).out_of_tokens(),
    ] {
        model.queue(reply);
    }
    model.always(Reply::text("Noted."));
}

#[tokio::test]
#[ignore = "needs Chromium: run scripts/test"]
async fn in_a_browser_the_panel_shows_cards_chips_and_charts() {
    let model = ScriptedModel::start("openai-chat").await;
    script(&model);
    let (_demo, printed, folder) =
        start_demo(&["--model-api", "openai-chat", "--model-url", &model.url(), "--model", "scripted"]).await;
    let operate = |args: &[&str]| toolgate(args).env("TOOLGATE_DATA", folder.path());
    // The script names a form and a site that do not exist, for which a tool with a target would show no card.
    let untargeted = ["delete_form", "publish_pending_changes"];
    let site = printed["siteUrl"].as_str().unwrap();
    let mut manifest: Value = serde_saphyr::from_str(&toolgate_demo_cms::manifest_with_links(site, site)).unwrap();
    manifest["assistant"]["model"] = json!({ "api": "openai-chat", "url": model.url(), "name": "scripted" });
    for tool in untargeted {
        manifest["tools"][tool].as_object_mut().unwrap().remove("target").unwrap();
    }
    let file = folder.path().join("manifest.json");
    std::fs::write(&file, manifest.to_string()).unwrap();
    operate(&["apply"]).args(&[file]).ok().await;
    operate(&["tool", "enable"]).args(&untargeted).ok().await;
    output_of(Command::new("node").arg("browser/panel.js").env("DEMO", printed.to_string())).await;

    let actions = operate(&["audit", "list", "--json", "--limit", "1000"]).ok().await.json_lines();
    let high_risk = actions.iter().rev().filter(|action| action["risk"] == "high" && action["source"] != "mcp");
    let trail: Vec<_> = high_risk.map(|action| json!([action["tool"], action["status"]])).collect();
    assert_eq!(trail[..2], [json!(["publish_page", "approved"]), json!(["delete_page", "skipped"])]);
    assert_eq!(trail[2..], [json!(["delete_form", "errored"]), json!(["publish_pending_changes", "skipped"])]);
    let admin = Visitor::holding(printed["editorLinks"]["admin"].as_str().unwrap());
    assert_eq!(admin.get("/admin/pages/2").await.status, 200);
    let told = Value::from(model.requests()).to_string();
    assert!(told.contains("/admin/pages/3") && told.contains(r"Take less.\\nRide further."));
    assert!(told.contains("Message 20") && !told.contains("Message 21"));
}

#[tokio::test]
#[ignore = "needs Node: run scripts/test"]
async fn markdown_and_previews_stay_text() {
    output_of(Command::new("node").args(["--test", "panel-text.test.js"])).await;
}

#[tokio::test]
async fn the_editor_saves_only_for_its_own_pages_and_users_and_loses_no_text() {
    let (_demo, printed, _folder) = start_demo(&[]).await;
    let editor = Visitor::holding(printed["editorLinks"]["editor"].as_str().unwrap());
    let stranger = Visitor::holding(&format!("{}/admin/enter/guess", editor.site));
    let (site, draft) = (&editor.site, [("markdown", "Mine </textarea>"), ("base_revision", "1")]);
    for path in ["/admin/enter/guess", "/admin/pages/3", "/admin/sites/main"] {
        assert_eq!(stranger.get(path).await.status, 401, "{path}");
    }
    for path in ["/admin/pages/3", "/admin/assistant-token"] {
        assert_eq!(stranger.post(site, path, &draft).await.status, 401, "{path}");
        for origin in ["null", "https://example.com", "http://127.0.0.1:1"] {
            assert_eq!(editor.post(origin, path, &draft).await.status, 403, "{path} from {origin}");
        }
    }
    assert_eq!(editor.get("/admin/pages/5").await.status, 404);
    assert_eq!(editor.post(site, "/admin/pages/5", &draft).await.status, 404);

    // A form that is sent twice saves once.
    for _ in 0..2 {
        assert!(editor.post(site, "/admin/pages/3", &draft).await.status < 400);
    }
    let stale = editor.post(site, "/admin/pages/3", &[("markdown", "Second thoughts"), ("base_revision", "1")]).await;
    assert!(stale.status == 409 && stale.body.contains("Second thoughts"), "{}", stale.body);
    let page = editor.get("/admin/pages/3").await.body;
    assert!(page.contains("Revision 2, by editor") && page.contains("Mine &lt;/textarea&gt;"), "{page}");
}

async fn the_cms_alone_mints_a_token_for_its_signed_in_user(topology: Topology) {
    let stack = Stack::start(topology).await;
    stack.apply(&toolgate(&["demo-cms", "--print-manifest", "http://cms.invalid"]).ok().await.stdout).await;
    stack.operate("user add admin --admin").await;
    let key = stack.operate("app-key create --label CMS --json").await.json();
    let keys = format!("{}/.well-known/jwks.json", stack.url());
    let command =
        toolgate(&["demo-cms", "--listen", "127.0.0.1:0", "--jwks-url", &keys, "--gateway-url", &stack.url()]);
    command.clone().fails_with(&["needs TOOLGATE_REGISTRY_URL, TOOLGATE_APP_KEY"]).await;
    let command = command.env("TOOLGATE_REGISTRY_URL", stack.grpc_url(Service::Registry));
    let cms = Process::start("demo-cms", command.env("TOOLGATE_APP_KEY", key["key"].as_str().unwrap())).await;
    let visitors: Vec<_> =
        cms.stdout().lines().map(|line| Visitor::holding(line.rsplit(' ').next().unwrap())).collect();
    let [admin, unknown_to_toolgate] = &visitors[..] else { panic!("{}", cms.stdout()) };

    assert_eq!(unknown_to_toolgate.post(&admin.site, "/admin/assistant-token", &[]).await.status, 403);
    let minted = admin.post(&admin.site, "/admin/assistant-token", &[]).await.json;
    let actions = http().get(format!("{}/api/ai/assistant/actions", stack.url()));
    assert_eq!(Answer::to(actions.bearer_auth(minted["token"].as_str().unwrap())).await.status, 200);

    let script = || http().get(format!("{}/panel.js", stack.url()));
    let tag = script().send().await.unwrap().headers()["etag"].clone();
    assert_eq!(script().header("if-none-match", tag).send().await.unwrap().status(), 304);
}
