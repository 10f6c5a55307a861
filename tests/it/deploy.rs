//! The image, the Compose file and the Helm chart. No container engine runs, and no pod is started.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::{
    console::Visitor,
    harness::{Command, Mcp, Output, toolgate},
};

mod api_server;
mod buildah;
mod chart;
mod compose;
mod image;
mod pods;
mod policies;
mod secrets;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A program that scripts/install-tools installs. It gets no environment, and so knows of no cluster.
fn tool(name: &str) -> Command {
    let folders = std::env::var_os("PATH").unwrap();
    let found: Option<PathBuf> = std::env::split_paths(&folders).map(|it| it.join(name)).find(|file| file.exists());
    Command::default().program(found.unwrap_or_else(|| panic!("{name} is not on PATH: run scripts/test")))
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// An absent list is an empty one.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn set<'a>(words: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    words.into_iter().map(Into::into).collect()
}

/// The variables without which `toolgate serve SERVICE` says that it cannot start.
async fn required_by(service: &str) -> BTreeSet<String> {
    let Output { stderr, .. } = toolgate(&["serve", service]).on_free_ports().fails_with(&["needs"]).await;
    set(stderr.split([' ', ',']).filter(|word| word.starts_with("TOOLGATE_")))
}

/// The secrets and store URLs among them.
async fn secrets_of(service: &str) -> BTreeSet<String> {
    let is_secret =
        |name: &String| ["_KEY", "_TOKEN", "_DATABASE_URL", "_REDIS_URL"].iter().any(|end| name.ends_with(end));
    required_by(service).await.into_iter().filter(is_secret).collect()
}

/// A call, a confirmation and an approval on the demo CMS, as `admin`. `audit_list` is that operator's command.
async fn call_confirm_and_approve(gateway: &str, token: &str, sign_in_link: &str, audit_list: Command) {
    let mcp = Mcp::new(gateway, token);
    let list_drafts = async || mcp.call("search_pages", json!({ "status": "draft" })).await.value();
    let drafts = list_drafts().await;
    let page = &drafts[0]["id"];
    assert!(page.is_u64(), "{drafts}");

    mcp.call("publish_page", json!({ "id": page })).await.expect("ok");
    assert_eq!(list_drafts().await, drafts);
    mcp.call("publish_page", json!({ "id": page, "confirm": true })).await.expect("ok");
    assert!(items(&list_drafts().await).all(|draft| draft["id"] != *page));

    let has_form = async || items(&mcp.call("list_forms", json!({})).await.value()).any(|form| form["id"] == 1);
    let parked = mcp.call("delete_form", json!({ "id": 1 })).await.value();
    assert!(has_form().await);
    let approval = text(&parked["approvalUrl"]).strip_prefix(gateway).unwrap();
    Visitor::by_link(gateway, sign_in_link).await.decide(approval, "approve").await;
    assert!(!has_form().await);
    let recorded = audit_list.args(&["--json", "--tool", "delete_form", "--status", "approved"]).ok().await.json();
    assert_eq!(recorded["approvedBy"], "admin");
}
