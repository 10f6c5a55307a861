//! "Everything that the AI changed in this object, and who allowed it."

use serde_json::{Value, json};

use super::{Office, words_on};
use crate::{
    console::Visitor,
    harness::{Reply, Topology, on_every_topology},
};

on_every_topology!(one_command_says_what_was_changed_and_who_allowed_it);

async fn one_command_says_what_was_changed_and_who_allowed_it(topology: Topology) {
    let office = Office::start(topology).await;
    let [requester, first, second] =
        [office.person("requester").await, office.person("first").await, office.person("second").await];
    let mut ids = Vec::new();
    for page in ["Api", "api/docs", "api-v2"] {
        office.app.on(
            &format!("/edits/{}", page.replace('/', "%2F")),
            Reply::json(if page == "Api" { 200 } else { 500 }, json!({})),
        );
        ids.push(office.park("release", json!({ "id": page })).await);
        first.approve(ids.last().unwrap()).await;
        second.approve(ids.last().unwrap()).await;
    }
    requester.approve(&office.park("edit", json!({ "id": "api" })).await).await;
    office.mcp.call("local", json!({ "id": "api" })).await.expect("ok");
    office.mcp.call("export", json!({ "all": false })).await.expect("ok");

    let found = async |flags: &str| {
        let actions = office.stack.audit(flags).await;
        Value::from_iter(actions.iter().map(|it| json!([it["target"], it["effect"], it["status"], it["approvers"]])))
    };
    let by_both = |target: &str, status: &str| json!([target, "publish", status, ["first", "second"]]);
    let [own, below] = [by_both("PATCH /edits/Api", "approved"), by_both("PATCH /edits/api%2Fdocs", "errored")];
    let by_requester = json!(["PATCH /edits/api", "publish", "approved", ["requester"]]);
    assert_eq!(found("--target /edits/API/ --changes --since 7d").await, json!([own, below, by_requester]));
    assert_eq!(found("--target /edits/api --approved-by first").await, json!([own, below]));
    assert_eq!(found("--target /edits/api --status previewed").await.as_array().unwrap().len(), 1);
    assert_eq!(found("--target /edits/api --until 1h").await, json!([]));
    for status in ["approved", "errored"] {
        assert!(found(&format!("--status {status}")).await.as_array().unwrap().contains(&below), "{status}");
    }
    let table = office.stack.operate("audit list --target /edits/api --changes").await.stdout;
    assert!(table.contains("PATCH /edits/Api; approved by first, second"), "{table}");
    for (flags, words) in [
        (&["--target", "edits"][..], "--target must be a path"),
        (&["--target", "/edits/*"], "leave out the `*`"),
        (&["--since", "1h", "--until", "2h"], "swap them"),
    ] {
        office.stack.command(&[&["audit", "list"], flags].concat()).fails_with(&[words]).await;
    }
    // An unset variable in a script must not widen the search to everything.
    for flag in ["--target", "--approved-by"] {
        let output = office.stack.command(&["audit", "list", flag, ""]).run().await;
        assert!(output.code == 2 && output.stderr.contains("a value is required"), "{output:?}");
    }

    let page =
        Visitor::sign_in(&office.stack, "admin").await.page("/console/audit?target=/edits/api&approver=first").await;
    assert!(page.contains(&ids[1]) && !page.contains(&ids[2]) && words_on(&page).contains("approved by first, second"));

    let export = office.stack.file("export.jsonl", office.stack.operate("audit export").await.stdout);
    let key = office.stack.operate("audit key").await.stdout;
    office.stack.command(&["audit", "verify", &export, "--key", key.trim()]).ok().await;
}

#[tokio::test]
async fn a_target_holds_no_secret_and_can_be_left_out() {
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    for (rest, expected) in
        [("", json!("PATCH /edits/[hidden by toolgate]")), ("audit: { targets: false }", Value::Null)]
    {
        let office = Office::start_with(Topology::Embedded, rest, |command| command).await;
        assert_eq!(office.logged(&office.park("edit", json!({ "id": secret })).await).await["target"], expected);
    }
}
