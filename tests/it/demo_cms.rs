//! The demo CMS behind the gate: what its users reach, what stays off the public site, and whom it believes.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::{Value, json};

use crate::harness::{Answer, App, Mcp, Process, Stack, Topology, http, on_every_topology, toolgate};

mod high_risk;

on_every_topology!(
    the_editor_sees_one_section_of_one_site,
    the_editor_writes_nowhere_else,
    no_write_changes_the_public_site,
    edits_are_kept_as_revisions,
    a_suggestion_bears_its_users_name_and_is_no_revision,
    the_cms_believes_only_its_own_workspace,
);

const WRITES: [&str; 4] = ["add_menu_item", "create_page_from_markdown", "update_page_body", "update_user"];
/// The reads that take `site` and `section`.
const LISTS: [&str; 4] = ["search_pages", "list_page_types", "list_pending_changes", "get_analytics"];

struct Demo {
    stack: Stack,
    cms: Process,
    admin: Mcp,
    editor: Mcp,
}

impl Demo {
    async fn start(topology: Topology) -> Self {
        Self::start_with(topology, "").await
    }

    /// With `--admin`, `editor` is an administrator to toolgate, and still an editor to the CMS.
    async fn start_with(topology: Topology, editor_flags: &str) -> Self {
        let stack = Stack::start(topology).await;
        let keys = format!("{}/.well-known/jwks.json", stack.url());
        let cms = Process::start("demo-cms", toolgate(&["demo-cms", "--listen", "127.0.0.1:0", "--jwks-url", &keys]));
        let cms = cms.await;
        stack.apply(&toolgate(&["demo-cms", "--print-manifest", &cms.url("http")]).ok().await.stdout).await;
        stack.command(&["tool", "enable"]).args(&WRITES).ok().await;
        stack.operate("user add admin --admin").await;
        stack.operate(&format!("user add editor {editor_flags}")).await;
        // The same scope for both, so that any difference between them is the CMS's doing.
        let admin = stack.mcp(&stack.token("--user admin --scope full").await);
        let editor = stack.mcp(&stack.token("--user editor --scope full").await);
        Self { stack, cms, admin, editor }
    }

    async fn visit(&self, path: &str) -> Answer {
        Answer::to(http().get(format!("{}{path}", self.cms.url("http")))).await
    }

    /// Everything that a visitor reaches by following links from the front page.
    async fn public_site(&self) -> BTreeMap<String, String> {
        let (mut pages, mut queue) = (BTreeMap::new(), vec!["/".to_owned()]);
        while let Some(path) = queue.pop() {
            if let Entry::Vacant(unseen) = pages.entry(path) {
                let page = self.visit(unseen.key()).await;
                assert_eq!(page.status, 200, "{}", unseen.key());
                let links = page.body.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
                queue.extend(links.filter(|link| link.starts_with('/')).map(String::from));
                unseen.insert(page.body);
            }
        }
        pages
    }
}

async fn rows(client: &Mcp, tool: &str, arguments: Value) -> Vec<Value> {
    serde_json::from_value(client.call(tool, arguments).await.value()).unwrap()
}

fn sections(rows: &[Value]) -> Vec<String> {
    let section = |row: &Value| format!("{}/{}", row["site"].as_str().unwrap(), row["section"].as_str().unwrap());
    Vec::from_iter(rows.iter().map(section).collect::<BTreeSet<_>>())
}

async fn the_editor_sees_one_section_of_one_site(topology: Topology) {
    let Demo { admin, editor, .. } = &Demo::start(topology).await;
    let pages = rows(admin, "search_pages", json!({})).await;
    assert_eq!(sections(&pages), ["main/blog", "main/products", "support/blog", "support/guides"]);
    for tool in ["search_pages", "list_page_types", "list_pending_changes"] {
        assert!(sections(&rows(admin, tool, json!({})).await).len() > 1, "{tool}");
        assert_eq!(sections(&rows(editor, tool, json!({})).await), ["main/blog"], "{tool}");
    }
    assert_eq!(rows(admin, "search_pages", json!({ "query": "CARGO price" })).await.len(), 1);
    assert_eq!(rows(editor, "search_pages", json!({ "query": "CARGO price" })).await.len(), 0);

    for tool in LISTS {
        for (site, section) in [("main", "products"), ("support", "blog"), ("main", "no-such-section")] {
            let answer = editor.call(tool, json!({ "site": site, "section": section })).await.expect("ok");
            assert_eq!(answer.text(), "[]", "{tool} in {site}/{section}");
        }
        let answer = editor.call(tool, json!({ "site": "shop" })).await.expect("upstream_refused");
        assert!(answer.text().contains("unknown site"), "{}", answer.text());
    }

    let absent = editor.call("get_page", json!({ "id": 999 })).await.expect("upstream_refused");
    for page in pages {
        let answer = editor.call("get_page", json!({ "id": page["id"] })).await;
        if page["site"] == "main" && page["section"] == "blog" {
            assert_eq!(answer.value()["title"], page["title"]);
        } else {
            assert_eq!(answer.text(), absent.text());
        }
    }

    let sites =
        json!([{ "site": "main", "name": "Example Cycles", "sections": [{ "section": "blog", "name": "Blog" }] }]);
    assert_eq!(editor.call("get_company_overview", json!({})).await.value()["sites"], sites);
    let account = editor.call("describe_capabilities", json!({})).await.value().to_string();
    assert!(account.contains(r#""sections":[{"site":"main","section":"blog"}]"#), "{account}");

    // Matched by date, since midnight may fall between the calls.
    let yesterday = rows(editor, "get_analytics", json!({ "days": 1 })).await.remove(0);
    assert!(rows(admin, "get_analytics", json!({ "site": "main", "section": "blog" })).await.contains(&yesterday));
    assert!(!rows(admin, "get_analytics", json!({})).await.contains(&yesterday));
}

async fn the_editor_writes_nowhere_else(topology: Topology) {
    let Demo { admin, editor, .. } = &Demo::start(topology).await;
    let before = rows(admin, "list_pending_changes", json!({})).await;
    for page in rows(admin, "search_pages", json!({})).await {
        if page["site"] != "main" || page["section"] != "blog" {
            let new = json!({ "site": page["site"], "section": page["section"], "title": "Mine", "markdown": "" });
            for (tool, arguments) in [
                ("create_page_from_markdown", new),
                ("update_page_body", json!({ "id": page["id"], "markdown": "Mine" })),
                ("add_menu_item", json!({ "page_id": page["id"], "label": "Mine" })),
            ] {
                editor.call(tool, arguments).await.expect("upstream_refused");
            }
        }
    }
    assert_eq!(rows(admin, "list_pending_changes", json!({})).await, before);

    editor.call("update_user", json!({ "user": "admin", "bio": "Mine" })).await.expect("upstream_refused");
    editor.call("update_user", json!({ "user": "editor", "role": "administrator" })).await.expect("invalid_arguments");
    admin.call("update_user", json!({ "user": "editor", "job_title": "Writer" })).await.expect("ok");
    let updated = editor.call("update_user", json!({ "user": "editor", "bio": "Rides daily." })).await.value();
    assert_eq!(updated["profile"], json!({ "display_name": "editor", "job_title": "Writer", "bio": "Rides daily." }));
}

async fn no_write_changes_the_public_site(topology: Topology) {
    let demo = Demo::start(topology).await;
    let listed = demo.admin.send("tools/list", json!({})).await.json;
    let writes = listed["result"]["tools"].as_array().unwrap().iter();
    let writes = writes.filter(|tool| tool["annotations"]["readOnlyHint"] != true).map(|tool| tool["name"].as_str());
    assert_eq!(BTreeSet::from_iter(writes), WRITES.map(Some).into(), "a new write tool needs a call in this test");

    let before = demo.public_site().await;
    assert!(before["/sites/main/blog/riding-through-winter"].contains("<h2>Three habits</h2>"));
    assert!(!before["/sites/main/blog/open-workshop-on-saturdays"].contains("16:00"), "a draft revision is shown");

    for (user, client) in [("editor", &demo.editor), ("admin", &demo.admin)] {
        let new = json!({ "site": "main", "section": "blog", "title": format!("By {user}"), "markdown": "New" });
        let page = client.call("create_page_from_markdown", new).await.value();
        client.call("add_menu_item", json!({ "page_id": page["id"], "label": "New" })).await.expect("ok");
        client.call("update_user", json!({ "user": user, "display_name": "New" })).await.expect("ok");
        for page in rows(client, "search_pages", json!({})).await {
            client.call("update_page_body", json!({ "id": page["id"], "markdown": "Edited" })).await.expect("ok");
        }
        assert_eq!(demo.visit(page["path"].as_str().unwrap()).await.status, 404);
    }
    demo.editor.call("add_menu_item", json!({ "page_id": 2, "label": "A published page" })).await.expect("ok");
    assert_eq!(demo.public_site().await, before);

    let pending = rows(&demo.admin, "list_pending_changes", json!({})).await;
    let count = |kind| pending.iter().filter(|change| change["kind"] == kind).count();
    assert_eq!([count("new_page"), count("edited_page"), count("new_menu_item")], [4, 6, 3]);
}

async fn edits_are_kept_as_revisions(topology: Topology) {
    let Demo { editor, .. } = &Demo::start(topology).await;
    let original = editor.call("get_page", json!({ "id": 1 })).await.value();
    let edit = |base: u64| json!({ "id": 1, "markdown": format!("After {base}"), "base_revision": base });
    for base in 1..=12 {
        assert_eq!(editor.call("update_page_body", edit(base)).await.value()["revision"], base + 1);
    }
    let stale = editor.call("update_page_body", edit(1)).await.expect("upstream_refused");
    assert!(stale.text().contains("revision 13"), "{}", stale.text());

    let page = editor.call("get_page", json!({ "id": 1 })).await.value();
    assert_eq!(
        [&page["markdown"], &page["status"], &page["revisions"][0]["changed_by"]],
        ["After 12", "changed", "editor"]
    );
    let kept: Vec<_> = page["revisions"].as_array().unwrap().iter().map(|kept| kept["number"].clone()).collect();
    assert_eq!(kept, [13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 1]);
    let published = editor.call("get_page", json!({ "id": 1, "revision": page["published_revision"] })).await.value();
    assert_eq!(published["markdown"], original["markdown"]);

    let twin = json!({ "site": "main", "section": "blog", "title": "Riding through WINTER!", "markdown": "" });
    editor.call("create_page_from_markdown", twin).await.expect("upstream_refused");
}

async fn a_suggestion_bears_its_users_name_and_is_no_revision(topology: Topology) {
    let Demo { admin, editor, .. } = &Demo::start(topology).await;
    let before = admin.call("get_page", json!({ "id": 1 })).await.value();
    editor.call("update_page_body", json!({ "id": 1, "markdown": "Brief", "as_suggestion": true })).await.expect("ok");
    let mut after = admin.call("get_page", json!({ "id": 1 })).await.value();
    let suggestion = after["suggestions"].as_array_mut().unwrap().remove(0);
    assert_eq!([&suggestion["markdown"], &suggestion["changed_by"]], ["Brief", "editor"]);
    assert_eq!(after, before);
}

/// An assertion as the gate issues it for `editor` in a workspace, taken from the app that received it.
async fn issued_assertion(stack: &Stack, workspace: &str, audience: &str) -> String {
    let app = App::start().await;
    let manifest = json!({
        "workspace": workspace,
        "upstreams": { "app": { "url": app.url, "identity": { "type": "assertion", "audience": audience } } },
        "tools": { "ping": { "description": "Ping.", "effect": "read", "request": { "method": "GET", "path": "/" } } },
    });
    stack.apply(&manifest.to_string()).await;
    if workspace != "demo" {
        stack.operate(&format!("user add editor --workspace {workspace}")).await;
    }
    let token = stack.token(&format!("--user editor --scope read --workspace {workspace}")).await;
    stack.mcp(&token).call("ping", json!({})).await.expect("ok");
    app.last().header("authorization").unwrap().strip_prefix("Bearer ").unwrap().into()
}

async fn the_cms_believes_only_its_own_workspace(topology: Topology) {
    let Demo { stack, cms, .. } = &Demo::start(topology).await;
    stack.operate("user add newcomer --admin").await;
    let newcomer = stack.mcp(&stack.token("--user newcomer --scope full").await);
    newcomer.call("search_pages", json!({})).await.expect("upstream_refused");

    let me = || http().get(format!("{}/api/me", cms.url("http")));
    let genuine = issued_assertion(stack, "demo", "cms").await;
    assert_eq!(Answer::to(me().bearer_auth(&genuine)).await.json["user"], "editor");
    assert_eq!(Answer::to(me()).await.status, 401);

    let [header, claims, signature] = genuine.split('.').collect::<Vec<_>>()[..] else { panic!("not a JWT") };
    let with = |part: &str, key: &str, value: &str| {
        let mut fields: Value = serde_json::from_slice(&BASE64.decode(part).unwrap()).unwrap();
        fields[key] = value.into();
        BASE64.encode(fields.to_string())
    };
    for (case, assertion) in [
        ("another user", format!("{header}.{}.{signature}", with(claims, "sub", "admin"))),
        ("no signature", format!("{}.{claims}.", with(header, "alg", "none"))),
        ("an unknown key", format!("{}.{claims}.{signature}", with(header, "kid", "other"))),
        ("a client's token", stack.token("--user admin --scope full").await.secret),
        ("another audience", issued_assertion(stack, "demo", "shop").await),
        ("another workspace", issued_assertion(stack, "other", "cms").await),
    ] {
        assert_eq!(Answer::to(me().bearer_auth(assertion)).await.status, 401, "{case}");
    }
}
