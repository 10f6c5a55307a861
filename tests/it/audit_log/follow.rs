//! The log for other programs: followed with no event missed or repeated, and as CSV.

use serde_json::{Value, json};

use crate::harness::{Command, Fixture, Process, Service, Topology, eventually, on_every_topology};

on_every_topology!(a_follower_gets_each_event_once_through_restarts_of_both_sides);

async fn start_following(command: Command) -> Process {
    let mut follower = Process::new("follower", command);
    follower.launch();
    eventually("it follows", async || follower.log().contains("Following").then_some(())).await;
    follower
}

async fn printed(follower: &Process, count: usize) -> Vec<Value> {
    let text = eventually("the events are printed", async || {
        Some(follower.stdout()).filter(|text| text.matches('\n').count() >= count && text.ends_with('\n'))
    });
    text.await.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn a_follower_gets_each_event_once_through_restarts_of_both_sides(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    fixture.read().await.expect("ok");
    let cursor = fixture.stack.file("cursor", "");
    let follow = fixture.stack.command(&["audit", "list", "--follow", "--json", "--user", "editor"]);
    let mut follower = start_following(follow.clone().args(&["--cursor-file", &cursor])).await;
    let calls = async |fixture: &Fixture| {
        fixture.until_reads_work().await;
        fixture.write().await.expect("ok");
    };
    calls(&fixture).await;
    printed(&follower, 3).await;
    follow.clone().args(&["--cursor-file", &cursor]).fails_with(&["another follower is using"]).await;

    fixture.stack.process(Service::Audit).restart().await;
    calls(&fixture).await;
    fixture.stack.operate("user add admin").await;
    printed(&follower, 6).await;

    assert_eq!(follower.stop().await, Some(0));
    calls(&fixture).await;
    follower.launch();
    printed(&follower, 9).await;

    assert_eq!(fixture.stack.process(Service::Audit).stop().await, Some(0));
    assert!(!fixture.stack.logs().contains("still open"), "the stream held up the stop");
    fixture.stack.process(Service::Audit).restart().await;
    calls(&fixture).await;

    // A read that was refused while audit was down may be on record too.
    let reads = fixture.stack.audit("--tool get_page").await.len();
    let events = printed(&follower, 8 + reads - 1).await;
    let of = |stream: &str, pointer: &str| -> Vec<Value> {
        events
            .iter()
            .filter(|event| event["stream"] == stream)
            .map(|event| event.pointer(pointer).unwrap().clone())
            .collect()
    };
    assert_eq!(of("changes", "/action/status"), ["running", "auto_run"].repeat(4));
    assert_eq!(of("others", "/sequence"), (1..reads).collect::<Vec<_>>());

    let past = start_following(follow.args(&["--since", "1h", "--tool", "create_page", "--status", "running"])).await;
    assert_eq!(printed(&past, 4).await.len(), 4);
}

#[tokio::test]
async fn a_cursor_from_after_the_backup_is_refused() {
    let mut fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let backup = fixture.stack.back_up().await;
    let cursor = fixture.stack.file("cursor", "");
    let follow = fixture.stack.command(&["audit", "list", "--follow", "--cursor-file", &cursor]);
    let mut follower = start_following(follow.clone()).await;
    fixture.read().await.expect("ok");
    eventually("the read is printed", async || follower.stdout().contains("editor  get_page").then_some(())).await;
    follower.stop().await;

    fixture.stack.restore(&backup).await;
    follow.clone().fails_with(&["restored from a backup"]).await;
    // The log grows past the cursor again, with other events.
    fixture.read().await.expect("ok");
    fixture.read().await.expect("ok");
    follow.clone().fails_with(&["restored from a backup"]).await;
    fixture.stack.file("cursor", "some other file");
    follow.fails_with(&["cursor"]).await;
    assert_eq!(std::fs::read_to_string(cursor).unwrap(), "some other file");
}

#[tokio::test]
async fn csv_has_every_field_and_no_formula() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    fixture.mcp.call("=SUM(1,\"2\")", json!({})).await;
    fixture.write().await.expect("ok");
    let text = fixture.stack.operate("audit list --csv --user editor").await.stdout;
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let rows: Vec<std::collections::HashMap<String, String>> = rows.map(Result::unwrap).collect();
    assert_eq!(rows.iter().map(|row| &row["tool"]).collect::<Vec<_>>(), ["create_page", "'=SUM(1,\"2\")"]);
    for (field, value) in fixture.stack.audit("--tool create_page").await[0].as_object().unwrap() {
        assert_eq!(rows[0][field], value.as_str().map_or_else(|| value.to_string(), String::from), "{field}");
    }
    assert_eq!(fixture.stack.command(&["audit", "list", "--csv", "--json"]).run().await.code, 2);
}
