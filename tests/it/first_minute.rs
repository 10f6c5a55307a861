//! What a newcomer sees of `toolgate demo`: a welcome of one screen, whose first link ends at a call that waits.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use crate::{
    console::Visitor,
    harness::{Mcp, Output, Process, WallClock, demo, eventually, http, output_of, toolgate},
};

mod planted;
pub mod recipes;

const FORM: &str = "Book a test ride";

/// What its newest run printed.
pub fn welcome(demo: &Process) -> String {
    let all = demo.stdout();
    all[all.rfind("toolgate is running").unwrap()..].into()
}

/// A client set up from the printed configuration.
pub fn client(welcome: &str) -> Mcp {
    let configuration = welcome.split("\n\n").find(|part| part.starts_with('{')).unwrap();
    let server = &serde_json::from_str::<Value>(configuration).unwrap()["mcpServers"]["toolgate-demo"];
    let token = server["headers"]["Authorization"].as_str().unwrap().strip_prefix("Bearer ").unwrap();
    Mcp::new(server["url"].as_str().unwrap().strip_suffix("/mcp").unwrap(), token)
}

/// In 30 rows of 100 columns, as printed under `cargo run` in a checkout with a usual path.
pub fn assert_fits_a_screen(welcome: &str) {
    const USUAL: &str = "/home/user/src/toolgate/target/debug/toolgate --data /home/user/src/toolgate/.toolgate";
    let own = welcome.lines().find_map(|line| line.trim().split_once(" audit list")).unwrap().0;
    let usual = if own.contains("--data") { welcome.replace(own, USUAL) } else { welcome.into() };
    let rows: usize = usual.lines().map(|line| line.chars().count().div_ceil(100).max(1)).sum();
    assert!(rows <= 30, "{rows} rows:\n{usual}");
}

/// It must also be the only link to the console.
fn first_link(welcome: &str) -> Url {
    assert_eq!(welcome.matches("/console/").count(), 1, "{welcome}");
    welcome.split_whitespace().find(|word| word.starts_with("http")).unwrap().parse().unwrap()
}

fn parameter(link: &Url, name: &str) -> String {
    link.query_pairs().find(|(key, _)| key == name).unwrap_or_else(|| panic!("{link}")).1.into()
}

/// Who it signs in, and the page at which it ends.
pub async fn follow_first_link(welcome: &str) -> (Visitor, String) {
    let (link, mut alone) = (first_link(welcome), first_link(welcome));
    alone.query_pairs_mut().clear().append_pair("code", &parameter(&link, "code"));
    let visitor = Visitor::by_link(&link.origin().ascii_serialization(), alone.as_str()).await;
    let page = visitor.page(&parameter(&link, "next")).await;
    (visitor, page)
}

/// For a test that wants no call to wait. `printed` is the welcome as JSON.
pub async fn skip_first_call(printed: &Value) {
    let link = printed["firstLink"].as_str().unwrap();
    follow_first_link(link).await.0.decide(&parameter(&first_link(link), "next"), "skip").await;
}

async fn operate(data: &Path, line: &str) -> Output {
    toolgate(&Vec::from_iter(line.split(' '))).env("TOOLGATE_DATA", data).ok().await
}

/// The statuses of the calls of `delete_form`, the oldest first.
async fn deletions(data: &Path) -> Vec<String> {
    let actions = operate(data, "audit list --json --tool delete_form").await.json_lines();
    assert!(actions.iter().all(|action| action["source"] == "mcp" && action["user"] == "admin"), "{actions:?}");
    actions.iter().rev().map(|action| action["status"].as_str().unwrap().into()).collect()
}

async fn has_form(client: &Mcp, name: &str) -> bool {
    client.call("list_forms", json!({})).await.expect("ok").text().contains(name)
}

#[tokio::test]
#[ignore = "needs node and Chromium: run scripts/test"]
async fn in_a_browser_the_first_link_ends_at_a_card_that_deletes_the_form() {
    let data = tempfile::tempdir().unwrap();
    let demo = Process::start("demo", demo(data.path())).await;
    let welcome = welcome(&demo);
    assert!(has_form(&client(&welcome), FORM).await);
    let mut node = tokio::process::Command::new("node");
    let card = output_of(node.arg("browser/first-link.js").env("LINK", first_link(&welcome).as_str())).await;
    assert!(card.contains(FORM), "{card}");
    assert_eq!(deletions(data.path()).await, ["approved"]);
    assert!(!has_form(&client(&welcome), FORM).await);
}

#[tokio::test]
async fn the_welcome_fits_a_screen_and_its_client_reaches_a_call_that_asks() {
    let data = tempfile::tempdir().unwrap();
    let demo = Process::start("demo", demo(data.path())).await;
    let welcome = welcome(&demo);
    assert_fits_a_screen(&welcome);
    assert!(welcome.contains("needs a model") && welcome.contains("--model NAME"), "{welcome}");
    assert_eq!(deletions(data.path()).await, ["pending"]);

    let ((admin, _), client) = (follow_first_link(&welcome).await, client(&welcome));
    let parked = client.call("delete_form", json!({ "id": 1 })).await.value();
    assert!(welcome.contains("delete the newsletter form") && has_form(&client, "Newsletter").await);
    admin.decide(&crate::repeats::link(&parked), "approve").await;
    assert!(!has_form(&client, "Newsletter").await);
}

#[tokio::test]
async fn a_later_run_parks_anew_or_says_what_stopped_it() {
    let folder = tempfile::tempdir().unwrap();
    let (data, mut demo) = (folder.path(), Process::start("demo", demo(folder.path())).await);
    demo.restart().await;
    assert_eq!(deletions(data).await, ["pending", "pending"]);
    assert!(follow_first_link(&welcome(&demo)).await.1.contains(FORM));

    for (change, cause) in [
        ("tool disable delete_form delete_page publish_page update_user", "the tool is switched off"),
        ("read-only on", "read-only mode is on"),
    ] {
        operate(data, change).await;
        demo.restart().await;
        let welcome = welcome(&demo);
        assert_fits_a_screen(&welcome);
        assert!(welcome.contains(cause) && welcome.contains("and 1 more") && !welcome.contains("waits"), "{welcome}");
        assert!(parameter(&first_link(&welcome), "next").starts_with("/console/tools"));
        assert!(follow_first_link(&welcome).await.1.contains("delete_form"));
    }
    assert_eq!(deletions(data).await, ["pending", "pending", "refused", "refused"]);

    for (user, words) in [("admin", "the user admin is disabled"), ("editor", "there is no link or token")] {
        operate(data, &format!("user disable {user}")).await;
        demo.restart().await;
        assert!([words, "user enable admin"].iter().all(|words| welcome(&demo).contains(words)), "{}", welcome(&demo));
    }
}

#[tokio::test]
#[ignore = "needs libfaketime: run scripts/test"]
async fn the_link_and_the_card_outlast_a_long_break() {
    let (data, clock) = (tempfile::tempdir().unwrap(), WallClock::new());
    let command = clock.env().iter().fold(demo(data.path()), |command, (name, value)| command.env(name, value));
    let demo = Process::start("demo", command.args(&["--json"])).await;
    let printed: Value = serde_json::from_str(&demo.stdout()).unwrap();
    let date =
        async || http().get(demo.url("http")).send().await.unwrap().headers()["date"].to_str().unwrap().to_owned();
    let hour = |date: String| date[17..19].parse::<u32>().unwrap();
    let before = hour(date().await);
    clock.set("+11h");
    eventually("the demo's clock has moved", async || ((hour(date().await) + 24 - before) % 24 >= 11).then_some(()))
        .await;

    let link = printed["firstLink"].as_str().unwrap();
    let card = parameter(&first_link(link), "next");
    assert!(card.contains(printed["parkedActionId"].as_str().unwrap()), "{printed}");
    follow_first_link(link).await.0.decide(&card, "approve").await;
    assert_eq!(deletions(data.path()).await, ["approved"]);
}
