//! Proving the log with the command line, and what shows when its database is edited by hand.

use std::fs;

use crate::harness::{
    Command, Fixture, Service, Stack, Topology, eventually, on_every_topology, run_sql, sqlite_url, toolgate,
};

on_every_topology!(
    an_export_verifies_offline_and_extends_checkpoints_from_before_a_trim,
    edits_to_the_database_show_in_the_next_export,
    a_wrong_or_missing_audit_key_stops_start_up,
);

/// A command that knows no server and no data folder.
async fn verifying(stack: &Stack, export: &str) -> Command {
    let key = stack.operate("audit key").await.stdout;
    assert_eq!(key.split_whitespace().count(), 1);
    toolgate(&["audit", "verify", &stack.file("export.jsonl", export), "--key", key.trim()])
}

async fn export(stack: &Stack) -> String {
    stack.operate("audit export").await.stdout
}

async fn by_hand(stack: &Stack, statements: &str) {
    let (url, schema) = match stack.topology {
        Topology::Embedded => (sqlite_url(&stack.data_folder().join("audit.db")), ""),
        Topology::Separate => (stack.setting("DATABASE_URL").into(), "SET search_path = toolgate_audit;"),
    };
    run_sql(&url, &format!("{schema}{statements}")).await;
}

async fn an_export_verifies_offline_and_extends_checkpoints_from_before_a_trim(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("audit: {{ keep: 10 }}{}", Fixture::PAGES)).await;
    let stack = &fixture.stack;
    fixture.write().await.expect("ok");
    fixture.read().await.expect("ok");
    let first = stack.file("first.jsonl", export(stack).await);
    fixture.read().await.expect("ok");
    let kept = stack.file("kept.jsonl", stack.operate("audit checkpoint").await.stdout);
    for _ in 0..15 {
        fixture.read().await.expect("ok");
    }
    eventually("the log is trimmed", async || (fixture.trail().await.len() == 11).then_some(())).await;
    assert_eq!(stack.audit("--tool audit.trim").await.pop().unwrap()["arguments"]["to"], 7);

    let whole = export(stack).await;
    let saved = format!("\u{feff}{}", whole.replace('\n', "\r\n"));
    let verify = verifying(stack, &saved).await.args(&["--since", &first, "--since", &kept, "--json"]);
    let others = &verify.ok().await.json()["streams"][1];
    assert_eq!([&others["trimmed"], &others["earlierCheckpoints"]], [7, 2]);
    let verify = verifying(stack, &whole).await;
    let said = verify.clone().args(&["--since", &first]).ok().await.stdout;
    assert!(said.contains("events 1 to 6 are in neither file") && !said.contains("with nothing"), "{said}");
    let changes_alone = stack.file("changes.jsonl", fs::read_to_string(&kept).unwrap().lines().next().unwrap());
    let said = verify.clone().args(&["--since", &changes_alone]).ok().await.stdout;
    assert!(said.contains("7 trimmed; compared with nothing") && !said.contains("neither"), "{said}");

    let summary = verify.clone().args(&["--json"]).ok().await.json();
    verify.clone().args(&["--workspace", summary["workspace"].as_str().unwrap()]).ok().await;
    verify.args(&["--workspace", "other"]).fails_with(&["is an export of workspace", "asks for other"]).await;
    for secret in ["0123456789abcdef", "--0123456789abcdef"] {
        let wrong = toolgate(&["audit", "verify", &first, "--key", secret]);
        let output = wrong.fails_with(&["`toolgate audit key`", "not the file `audit-key`"]).await;
        assert!(!format!("{output:?}").contains("0123456789"), "{output:?}");
    }

    let line = whole.lines().position(|line| line.contains(r#""status":"running""#)).unwrap() + 1;
    let edited = whole.replace(r#""status":"running""#, r#""status":"refused""#);
    verifying(stack, &edited).await.fails_with(&[&format!("line {line}: "), "was edited"]).await;

    let id = stack.audit("--tool create_page").await.remove(0)["id"].as_str().unwrap().to_owned();
    let proof = stack.operate(&format!("audit export --action {id}")).await.stdout;
    assert!(!proof.contains("get_page"));
    let said = verifying(stack, &proof).await.ok().await.stdout;
    assert!(said.contains(&id) && said.contains("Events: 2"), "{said}");
    assert!(said.contains("user: editor\n  tool: create_page\n  last status: auto_run"), "{said}");
    let unknown = format!("act_{}", "0".repeat(32));
    for command in [&["audit", "export", "--action", &unknown][..], &["audit", "show", &unknown]] {
        stack.command(command).fails_with(&["error: the log of", "has no action", "may have been trimmed"]).await;
    }
}

async fn edits_to_the_database_show_in_the_next_export(topology: Topology) {
    const READS: &str = "stream_key = (SELECT stream_key FROM streams WHERE name = 'others')";
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    for _ in 0..4 {
        fixture.read().await.expect("ok");
    }
    let stack = &mut fixture.stack;
    let kept = stack.file("kept.jsonl", stack.operate("audit checkpoint").await.stdout);
    // A read is stored compressed, where the start of its user's name stands as it is.
    let [from, to] = ["edit", "audi"].map(hex::encode);
    let edit = match topology {
        Topology::Embedded => format!("unhex(replace(hex(packed), upper('{from}'), '{to}'))"),
        Topology::Separate => format!("decode(replace(encode(packed, 'hex'), '{from}', '{to}'), 'hex')"),
    };
    by_hand(stack, &format!("UPDATE events SET packed = {edit} WHERE {READS} AND sequence = 2")).await;
    verifying(stack, &export(stack).await).await.fails_with(&["event 2 was edited"]).await;

    // If the attacker also has the tree signed again, only a checkpoint that was kept elsewhere shows the edit.
    by_hand(stack, &format!("DELETE FROM checkpoints WHERE {READS}; DELETE FROM tiles WHERE {READS}")).await;
    stack.command(&["audit", "export"]).fails_with(&["was changed or damaged"]).await;
    stack.process(Service::Audit).restart().await;
    let verify = verifying(stack, &export(stack).await).await;
    verify.clone().ok().await;
    verify.args(&["--since", &kept]).fails_with(&["the log was rewritten"]).await;

    by_hand(stack, &format!("DELETE FROM events WHERE {READS} AND sequence = 0")).await;
    verifying(stack, &export(stack).await).await.fails_with(&["event 0 of stream others is due"]).await;
    by_hand(stack, "UPDATE streams SET first_event = 1 WHERE name = 'others'").await;
    verifying(stack, &export(stack).await).await.fails_with(&["event 0 of stream others is due"]).await;
}

async fn a_wrong_or_missing_audit_key_stops_start_up(topology: Topology) {
    let mut stack = Stack::start(topology).await;
    let key = stack.operate("audit key").await.stdout;
    let (file, secret) = (stack.data_folder().join("audit-key"), stack.setting("AUDIT_KEY").to_owned());
    let process = stack.process(Service::Audit);
    assert_eq!(process.stop().await, Some(0));
    if topology == Topology::Embedded {
        fs::remove_file(&file).unwrap();
    }
    let given = |value: &str| process.command.clone().env("TOOLGATE_AUDIT_KEY", value);
    for value in ["", "short", "another-key-of-more-than-32-characters"] {
        given(value).fails_with(&["TOOLGATE_AUDIT_KEY"]).await;
    }
    process.command = given(&secret);
    process.restart().await;
    assert_eq!((stack.operate("audit key").await.stdout, file.exists()), (key, false));
}
