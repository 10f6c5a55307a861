//! `check`, `explain` and `toolgate test` on a manifest with marks.

use serde_json::json;

use super::{Office, STRANGER, TOOLS, TRUST};
use crate::harness::{Fixture, Output, Reply, Topology, toolgate};

const CASES: &str = "manifest: acme.yaml
cases:
  - &mail { user: editor, scope: full, tool: send_mail, args: { to: buyer@partner.test }, expect: runs }
  - &exposed { <<: *mail, after: [read_inbox], expect: parks, unknown: [buyer@partner.test] }
  - { <<: *mail, after: [read_inbox], on_release: {} }
  - { <<: *mail, after: [read_inbox], remembered: [Buyer@partner.test] }
  - { <<: *mail, after: [read_inbox], surface: assistant, admin: true, typed: [Tell buyer@partner.test] }
  - { <<: *mail, after: [&contacts { tool: contacts, answer: { body: [{ email: buyer@partner.test }] } }, read_inbox] }
  - { <<: *exposed, after: [read_inbox, { <<: *contacts, args: { search: buyer@partner.test } }] }
";

async fn run(command: &str, file: &str, tools: &str, cases: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let manifest = Fixture::manifest("acme", "https://app.test", &format!("{TRUST}\ntools:{tools}"));
    std::fs::write(folder.path().join("acme.yaml"), manifest).unwrap();
    std::fs::write(folder.path().join("cases.yaml"), cases).unwrap();
    toolgate(&[command]).args(&[folder.path().join(file)]).run().await
}

#[tokio::test]
async fn a_case_can_follow_other_calls() {
    let passed = run("test", "cases.yaml", TOOLS, CASES).await;
    assert_eq!(passed.code, 0, "{passed:?}");
    let wrong = format!("{CASES}  - {{ <<: *exposed, unknown: [] }}\n  - {{ <<: *mail, after: [read_inbx] }}");
    let failed = run("test", "cases.yaml", TOOLS, &wrong).await;
    for words in [r#"expected the unknown [], got ["buyer@partner.test"]"#, "did you mean `read_inbox`?"] {
        assert!(failed.code == 1 && failed.stdout.contains(words), "{failed:?}");
    }
}

#[tokio::test]
async fn check_warns_of_an_untrusted_tool_that_vouches_and_of_marks_that_stop_nothing() {
    for (tools, warning) in [
        (TOOLS.replace("[email]", "[email], untrusted: true"), "whoever can write that field becomes known"),
        (TOOLS.replace("untrusted: true", "untrusted: false"), "`sends_to` stops nothing"),
    ] {
        let checked = run("check", "acme.yaml", &tools, "").await;
        assert!(checked.code == 0 && checked.stderr.contains(warning), "{checked:?}");
    }
    assert_eq!(run("check", "acme.yaml", TOOLS, "").await.stderr, "");
}

#[tokio::test]
async fn explain_knows_what_the_user_has_read_and_can_suppose_more() {
    let office = Office::start(Topology::Embedded).await;
    let (stack, mcp) = (&office.fixture.stack, &office.fixture.mcp);
    let confirmation = async |to: &str, flags: &str| {
        let line = format!(r#"explain send_mail --user editor --scope full --json --args {{"to":"{to}"}}{flags}"#);
        stack.operate(&line).await.json()["steps"][8]["detail"].as_str().unwrap().to_owned()
    };
    assert_eq!(confirmation(STRANGER, " --after contacts").await, "");
    let supposed = confirmation(STRANGER, " --after read_inbox").await;
    assert!(supposed.contains("from read_inbox") && supposed.ends_with("New: drop@evil.test in `to`"), "{supposed}");

    office.fixture.app.on("/contacts", Reply::json(200, json!([{ "email": "buyer@partner.test" }])));
    for tool in ["contacts", "read_inbox"] {
        mcp.call(tool, json!({})).await.expect("ok");
    }
    assert_eq!([confirmation(STRANGER, "").await, confirmation("buyer@partner.test", "").await], [supposed, "".into()]);
    let misspelt = ["explain", "send_mail", "--user", "editor", "--scope", "full", "--after", "read_inbx"];
    stack.command(&misspelt).fails_with(&["did you mean read_inbox"]).await;
}
