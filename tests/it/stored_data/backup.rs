//! A backup restores to a server that has all that was acknowledged before it, and revives nothing that ran after.

use std::{cell::Cell, fs};

use futures::future::join_all;
use secrecy::ExposeSecret;
use serde_json::json;
use toolgate_store::testing::redis_url;

use super::files;
use crate::harness::{Fixture, Service, Stack, Topology, eventually, permissions, toolgate};

const PUBLISH: &str = "
tools:
  publish:
    { description: Publish., effect: publish, confirm: local, request: { method: POST, path: /publish } }
  erase:
    { description: Erase., effect: bulk, confirm: human, request: { method: DELETE, path: /site } }
";

#[tokio::test]
async fn a_backup_under_load_restores_verifies_and_serves() {
    let tools = format!("limits: {{ calls_per_minute: 100000 }}{}", Fixture::PAGES);
    let mut fixture = Fixture::start(Topology::Embedded, &tools).await;
    let key = fixture.stack.operate("audit key").await.stdout;
    let (written, users, done) = (Cell::new(0), Cell::new(0), Cell::new(false));
    let writers = join_all((0..4).map(async |_| {
        while !done.get() {
            fixture.write().await.expect("ok");
            written.set(written.get() + 1);
            fixture.read().await.expect("ok");
        }
    }));
    let operator = async {
        while !done.get() {
            fixture.stack.operate(&format!("user add u{}", users.get())).await;
            users.set(users.get() + 1);
        }
    };
    let keeper = async {
        eventually("there is load", async || (written.get() > 20 && users.get() > 1).then_some(())).await;
        let taken = (written.get(), users.get(), fixture.stack.back_up().await);
        done.set(true);
        taken
    };
    let (_, (), (written, users, backup)) = tokio::join!(writers, operator, keeper);
    assert_eq!(
        (permissions(&backup), permissions(&backup.join("audit.db")), permissions(&backup.join("master-key"))),
        (0o700, 0o600, 0o600)
    );

    let before = files(&backup);
    let said = fixture.stack.restore(&backup).await;
    assert!(said.contains("holds TOOLGATE_MASTER_KEY") && said.contains("revocations"), "{said}");
    assert!(files(&backup) == before);
    let stack = &fixture.stack;
    assert!(stack.audit("--tool create_page --status auto_run").await.len() >= written);
    let people = stack.operate("user list --json").await.json_lines().len();
    assert!(people > users);
    let recorded = async || stack.audit("--tool user.add").await.len() >= people;
    eventually("every user is on record", async || recorded().await.then_some(())).await;
    eventually("the restore is on record", async || stack.audit("--tool data.restore").await.pop()).await;
    fixture.write().await.expect("ok");
    let export = stack.file("export.jsonl", stack.operate("audit export").await.stdout);
    toolgate(&["audit", "verify", &export, "--key", key.trim()]).ok().await;
}

async fn revives_no_held_action(stack: Stack) {
    let mut fixture = Fixture::on(stack, PUBLISH).await;
    fixture.mcp.call("publish", json!({})).await.expect("ok");
    fixture.mcp.call("erase", json!({})).await.expect("ok");
    let backup = fixture.stack.back_up().await;
    fixture.mcp.call("publish", json!({ "confirm": true })).await.expect("ok");

    fixture.stack.restore(&backup).await;
    fixture.mcp.call("publish", json!({ "confirm": true })).await.expect("not_previewed");
    eventually("the parked call ends", async || fixture.stack.audit("--tool erase --status unknown").await.pop()).await;
    assert_eq!(fixture.app.requests().len(), 1);
}

#[tokio::test]
async fn a_restore_revives_no_held_action() {
    revives_no_held_action(Stack::start(Topology::Embedded).await).await;
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn a_restore_revives_no_held_action_that_redis_still_has() {
    let url = redis_url();
    let stack = Stack::start_with(Topology::Embedded, |_, serve| serve.env("TOOLGATE_REDIS_URL", url.expose_secret()));
    revives_no_held_action(stack.await).await;
}

#[tokio::test]
async fn a_crashed_server_is_backed_up_without_a_key_from_its_environment() {
    let mut fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let key = fixture.stack.setting("MASTER_KEY").to_owned();
    fixture.stack.process(Service::Audit).set_env("TOOLGATE_MASTER_KEY", &key).restart().await;
    fixture.write().await.expect("ok");
    fixture.stack.process(Service::Audit).kill();

    let backup = fixture.stack.data_folder().with_file_name("backup");
    let made = fixture.stack.command(&["backup", "--json"]).args(&[&backup]).ok().await.json();
    assert_eq!(made["missingSecrets"], json!(["TOOLGATE_MASTER_KEY"]));
    assert!(!backup.join("master-key").exists());
    assert!(fixture.stack.restore(&backup).await.contains("does not hold TOOLGATE_MASTER_KEY"));
    fixture.read().await.expect("ok");
    assert_eq!(fixture.trail().await, ["create_page auto_run", "get_page auto_run"]);
}

#[tokio::test]
async fn nothing_is_overwritten_and_a_bad_backup_is_refused_untouched() {
    let mut stack = Stack::start(Topology::Embedded).await;
    let backup = stack.back_up().await;
    let (whole, new) = (files(&backup), backup.with_file_name("new"));
    stack.command(&["backup"]).args(&[&backup]).fails_with(&["overwrites nothing"]).await;
    stack.command(&["backup"]).args(&[new.join("backup")]).fails_with(&["does not exist; create it"]).await;
    let link = backup.with_file_name("link");
    std::os::unix::fs::symlink(stack.data_folder(), &link).unwrap();
    for inside in [stack.data_folder().join("copy"), link.join("copy"), link.join("missing/copy")] {
        stack.command(&["backup"]).args(&[&inside]).fails_with(&["inside the data folder"]).await;
        assert!(!inside.exists());
    }
    toolgate(&["backup", "copy"]).fails_with(&["--data"]).await;
    stack.command(&["restore"]).args(&[&backup]).fails_with(&["in use"]).await;
    stack.process(Service::Audit).stop().await;
    stack.command(&["restore"]).args(&[&backup]).fails_with(&["not empty"]).await;
    let serve = |folder| toolgate(&["serve", "all"]).on_free_ports().env("TOOLGATE_DATA", folder);
    serve(&backup).fails_with(&["is a backup"]).await;
    assert!(files(&backup) == whole);

    let list = str::from_utf8(&whole["backup.json"]).unwrap();
    let mut flipped = whole["audit.db"].clone();
    *flipped.last_mut().unwrap() ^= 1;
    for (file, content, words) in [
        ("audit.db", Some(flipped), "audit.db has changed"),
        ("master-key", None, "master-key cannot be read"),
        ("backup.json", None, "has no backup.json"),
        ("backup.json", Some(list[..40].into()), "damaged"),
        ("backup.json", Some(list.replace("\"audit.db", "\"other.db").into()), "audit.db is not listed"),
        ("backup.json", Some(list.replace("\"master-key", "\"../master-key").into()), "does not belong"),
        ("backup.json", Some(br#"{"format":2}"#.into()), "upgrade toolgate"),
    ] {
        let path = backup.join(file);
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
        toolgate(&["restore"]).args(&[&backup]).env("TOOLGATE_DATA", &new).fails_with(&[words]).await;
        assert!(!new.exists());
        fs::write(path, &whole[file]).unwrap();
    }

    fs::create_dir_all(new.join("restoring")).unwrap();
    serve(&new).fails_with(&["cut short"]).await;
}
