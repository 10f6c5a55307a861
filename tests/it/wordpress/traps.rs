//! The ways in which WordPress publishes, erases or answers when a caller would not expect it to.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::{Kind, PAGES, POSTS, WordPressFixture, with};
use crate::harness::{Mcp, eventually};

fn from_now(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(seconds)).to_string()
}

pub async fn the_site_changes_only_on_confirmation(fixture: &WordPressFixture, kind: &Kind) {
    let (editor, before) = (fixture.client("editor").await, fixture.site.public().await);
    let text = format!("<!-- wp:paragraph --><p>Launch of {} \\ \"é\"</p><!-- /wp:paragraph -->", kind.route);
    let id =
        editor.call(kind.create, json!({ "title": "Soon", "content": text })).await.value()["id"].as_u64().unwrap();
    fixture.carry_through("editor", &editor, kind.update, json!({ "id": id, "title": "Launch" })).await.expect("ok");
    assert_eq!(editor.call(kind.source, json!({ "id": id })).await.value()["content"], json!({ "raw": text }));
    editor.call(kind.publish, json!({ "id": id, "confirm": true })).await.expect("not_previewed");
    assert_eq!(fixture.site.public().await, before);

    fixture.carry_through("editor", &editor, kind.publish, json!({ "id": id })).await.expect("ok");
    assert!(fixture.site.public().await.contains(&format!("Launch of {}", kind.route)));
    fixture.carry_through("editor", &editor, kind.trash, json!({ "id": id })).await.expect("ok");
    assert_eq!(fixture.site.public().await, before);
    assert_eq!(fixture.site.state(kind, id).await, "trash Launch", "it can be restored");

    let scheduled = fixture.site.make(kind, "editor", "future").await;
    fixture.carry_through("editor", &editor, kind.publish, json!({ "id": scheduled })).await.expect("ok");
    assert_eq!(fixture.site.state(kind, scheduled).await, "publish Old", "its future date did not hold it back");

    let private = fixture.site.make(kind, "editor", "draft").await;
    editor.call(kind.publish, json!({ "id": private })).await.expect("ok");
    fixture.site.change(kind, private, json!({ "status": "private" })).await;
    editor.call(kind.publish, json!({ "id": private, "confirm": true })).await.expect("rule");
    assert_eq!(fixture.site.state(kind, private).await, "private Old");
}

pub async fn only_a_draft_is_edited_in_place(fixture: &WordPressFixture, kind: &Kind) {
    let editor = fixture.client("editor").await;
    for status in ["publish", "future", "private", "pending"] {
        let id = fixture.site.make(kind, "editor", status).await;
        let before = fixture.site.stored(kind, id).await;
        let refused = editor.call(kind.update, kind.arguments(kind.update, id)).await.expect("rule");
        assert!(refused.text().contains(kind.suggest), "{}", refused.text());
        editor.call(kind.suggest, kind.arguments(kind.suggest, id)).await.expect("ok");
        assert_eq!(fixture.site.autosaves(kind, id).await[0]["content"]["raw"], "New text");
        let after = fixture.site.stored(kind, id).await;
        for field in ["status", "title", "content", "modified"] {
            assert_eq!(after[field], before[field], "{status}");
        }
    }
    let own = fixture.site.make(kind, "editor", "draft").await;
    editor.call(kind.suggest, kind.arguments(kind.suggest, own)).await.expect("rule");
    assert_eq!(fixture.site.state(kind, own).await, "draft Old");
}

pub async fn a_suggestion_erases_nothing(fixture: &WordPressFixture, kind: &Kind) {
    let (editor, id) = (fixture.client("editor").await, fixture.site.make(kind, "editor", "publish").await);
    fixture.site.change(kind, id, json!({ "excerpt": "In short", "password": "open-sesame" })).await;
    let source = editor.call(kind.source, json!({ "id": id })).await.value();
    assert!(!source.to_string().contains("open-sesame"), "{source}");

    let whole = kind.arguments(kind.suggest, id);
    editor.call(kind.suggest, json!({ "id": id, "title": "New" })).await.expect("invalid_arguments");
    editor.call(kind.suggest, whole.clone()).await.expect("rule");
    editor.call(kind.suggest, with(whole.clone(), "excerpt", Value::Null)).await.expect("rule");
    editor.call(kind.suggest, with(whole, "excerpt", source["excerpt"]["raw"].clone())).await.expect("ok");
    assert_eq!(fixture.site.autosaves(kind, id).await[0]["excerpt"]["raw"], "In short");
}

pub async fn no_argument_steers_the_request(fixture: &WordPressFixture, kind: &Kind) {
    let editor = fixture.client("editor").await;
    let (live, draft) =
        (fixture.site.make(kind, "editor", "publish").await, fixture.site.make(kind, "editor", "draft").await);
    let before = fixture.site.public().await;
    let steering = [
        ("status", "publish"),
        ("force", "true"),
        ("_method", "DELETE"),
        ("_envelope", "1"),
        ("rest_route", "/wp/v2/users/me"),
    ];
    for tool in kind.changes().into_iter().chain([kind.get]) {
        for (name, value) in steering {
            editor.call(tool, with(kind.arguments(tool, draft), name, value)).await.expect("invalid_arguments");
        }
    }
    editor.call(kind.create, with(kind.arguments(kind.create, 0), "id", live)).await.expect("invalid_arguments");
    editor.call(kind.update, json!({ "id": format!("{draft}?id={live}") })).await.expect("invalid_arguments");
    editor.call(kind.get, json!({ "id": format!("{live}?_method=DELETE") })).await.expect("invalid_arguments");
    for search in ["x&_method=POST&title=x&status=publish", "x&rest_route=/wp/v2/users/me"] {
        assert_eq!(editor.call(kind.list, json!({ "search": search })).await.value(), json!([]));
    }
    let title = format!(r#"x","status":"publish","id":{live},"y":"&status=publish"#);
    fixture.carry_through("editor", &editor, kind.update, json!({ "id": draft, "title": title })).await.expect("ok");
    assert_eq!(fixture.site.state(kind, draft).await, format!("draft {title}"));
    assert_eq!(fixture.site.public().await, before);
}

pub async fn scheduling_never_publishes_now(fixture: &WordPressFixture, kind: &Kind) {
    let (editor, id) = (fixture.client("editor").await, fixture.site.make(kind, "editor", "draft").await);
    let schedule = async |id: u64, date: &str| {
        fixture.carry_through("editor", &editor, kind.schedule, json!({ "id": id, "date": date })).await
    };
    editor.call(kind.schedule, json!({ "id": id })).await.expect("invalid_arguments");
    for date in
        ["", "tomorrow", "2090-01-31", "2090-01-31T09:00:00", "2090-02-31T09:00:00Z", "9999-12-31T23:00:00-12:00"]
    {
        schedule(id, date).await.expect("invalid_arguments");
    }
    let an_hour_ago = from_now(3600).replace('Z', "+02:00");
    for date in ["2020-01-31T09:00:00Z", &from_now(55), &from_now(540), &an_hour_ago] {
        schedule(id, date).await.expect("rule");
    }
    assert_eq!(fixture.site.state(kind, id).await, "draft Old");

    // The site is half a day ahead of UTC, so the first of these is past if read as its local time.
    let soon = from_now(900);
    for (date, utc) in [(&*soon, soon.trim_end_matches('Z')), ("2090-01-31T09:00:00.5-05:00", "2090-01-31T14:00:00")] {
        let post = schedule(id, date).await.value();
        assert_eq!([&post["status"], &post["date_gmt"]], ["future", utc]);
    }

    // Importers make drafts that have a local date and none in UTC.
    let post_type = kind.route.trim_end_matches('s');
    let fields = format!("'post_type' => '{post_type}', 'post_title' => 'Old', 'post_date' => '2090-01-31 09:00:00'");
    let imported = fixture.site.php(&format!("echo wp_insert_post([{fields}]);")).parse().unwrap();
    assert_eq!(schedule(imported, "2090-01-31T09:00:00+13:00").await.value()["status"], "future");

    schedule(fixture.site.make(kind, "editor", "publish").await, &soon).await.expect("rule");
}

/// A date that is far enough ahead at the preview, and no longer at the confirmation.
pub struct LateConfirmation {
    editor: Mcp,
    arguments: Value,
    too_late: SystemTime,
}

impl LateConfirmation {
    /// Makes the preview. The test's other stages run while its margin is used up.
    pub async fn preview(fixture: &WordPressFixture) -> Self {
        let (editor, id) = (fixture.client("editor").await, fixture.site.make(&POSTS, "editor", "draft").await);
        let arguments = json!({ "id": id, "date": from_now(610) });
        assert_eq!(editor.call(POSTS.schedule, arguments.clone()).await.value()["preview"], true);
        Self { editor, arguments, too_late: SystemTime::now() + Duration::from_secs(10) }
    }

    pub async fn confirm_too_late(self, fixture: &WordPressFixture) {
        eventually("the margin is used up", async || self.too_late.elapsed().ok()).await;
        let id = self.arguments["id"].as_u64().unwrap();
        self.editor.call(POSTS.schedule, with(self.arguments, "confirm", true)).await.expect("rule");
        assert_eq!(fixture.site.state(&POSTS, id).await, "draft Old");
    }
}

/// Stands for a colleague who changes a post's status just after a rule has read it.
const COLLEAGUE: &str = "<?php
add_filter('rest_post_dispatch', function ($response, $server, $request) {
    $id = $request->get_method() === 'GET' ? (int) $request['id'] : 0;
    if ($id && $status = get_post_meta($id, 'next_status', true)) {
        delete_post_meta($id, 'next_status');
        wp_update_post(['ID' => $id, 'post_status' => $status]);
    }
    return $response;
}, 10, 3);";

pub async fn a_publication_that_crosses_an_edit_is_not_undone(fixture: &WordPressFixture) {
    fixture.site.add_plugin("colleague.php", COLLEAGUE);
    let (editor, id) = (fixture.client("editor").await, fixture.site.make(&POSTS, "editor", "draft").await);
    let parked = editor.call(POSTS.update, POSTS.arguments(POSTS.update, id)).await.value();
    fixture.site.php(&format!("add_post_meta({id}, 'next_status', 'publish');"));
    assert!(fixture.approve("editor", &parked).await.contains("has changed since it was shown"));
    assert_eq!(fixture.site.state(&POSTS, id).await, "publish Old");
}

pub async fn an_edit_after_the_card_or_preview_sends_nothing(fixture: &WordPressFixture, kind: &Kind) {
    let editor = fixture.client("editor").await;
    for tool in [kind.publish, kind.schedule, kind.update, kind.trash] {
        let id = fixture.site.make(kind, "editor", "draft").await;
        let held = editor.call(tool, kind.arguments(tool, id)).await.value();
        fixture.site.change(kind, id, json!({ "content": "Not reviewed" })).await;
        let mut again = kind.arguments(tool, id);
        if held["preview"] == true {
            assert_eq!([&held["target"]["name"], &held["target"]["fields"]["content.raw"]], ["Old", "Old text"]);
            again["confirm"] = true.into();
        } else {
            fixture.approve("editor", &held).await;
        }
        assert!(editor.call(tool, again).await.expect("changed").text().contains("`content.raw`"), "{tool}");
        assert_eq!(fixture.site.state(kind, id).await, "draft Old", "{tool}");
    }
}

pub async fn a_wrong_password_is_an_error_on_every_tool(fixture: &WordPressFixture) {
    fixture.stack.operate("user add admin").await;
    for credential in ["admin:not-the-password".into(), format!("nobody:{}", fixture.site.password("admin"))] {
        fixture.stack.store_credential("admin --upstream wordpress", &credential).await;
        let client = fixture.client("admin").await;
        let mut tried = vec!["describe_capabilities", "search_tools"];
        for kind in [&POSTS, &PAGES] {
            let id = fixture.site.make(kind, "admin", "publish").await;
            for tool in kind.changes().into_iter().chain([kind.list, kind.get, kind.source]) {
                client.call(tool, kind.arguments(tool, id)).await.expect("no_identity");
                tried.push(tool);
            }
        }
        // A tool for batches, uploads, categories or passwords would show up here.
        tried.sort_unstable();
        assert_eq!(client.tool_names().await, tried);
    }
}
