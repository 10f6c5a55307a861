//! The operator's commands, as a person reads them and as a script does.

use std::{io, process::Stdio};

use serde_json::{Value, json};
use toolgate_proto::{CallToolRequest, gating_service_server::GatingService};

use crate::harness::{
    Command, Fixture, Output, Port, Reply, Service, Stack, Topology, as_holder_of, on_every_topology, toolgate,
};

on_every_topology!(
    people_tokens_and_switches_are_listed_as_they_were_left,
    call_prints_the_answer_or_exits_1_with_the_reason,
    explain_shows_the_request_and_sends_nothing,
    a_call_whose_answer_is_lost_says_so,
);

fn call(fixture: &Fixture, tool: &str, arguments: &str) -> Command {
    fixture.stack.command(&["call", tool, "--args", arguments]).env("TOOLGATE_TOKEN", &fixture.token.secret)
}

fn column(output: &Output, key: &str) -> Value {
    output.json_lines().iter().map(|row| row[key].clone()).collect()
}

async fn people_tokens_and_switches_are_listed_as_they_were_left(topology: Topology) {
    let Fixture { stack, token, app, workspace, .. } = Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    stack.operate("user disable editor").await;
    let users = stack.operate("--json user list").await;
    assert_eq!(column(&users, "name"), json!(["admin", "editor"]));
    assert_eq!(column(&users, "admin"), json!([true, false]));
    assert_eq!(column(&users, "disabled"), json!([false, true]));
    assert_eq!(column(&users, "credentials"), json!([[], ["app"]]));
    assert_eq!(stack.operate("user enable editor").await.stdout, "editor is enabled\n");

    let made = stack.operate("token create --user admin --scope read --surface assistant --expires 2h").await.stdout;
    assert!(made.starts_with("tg_") && made.lines().count() == 1, "{made}");
    stack.operate(&format!("token revoke {}", token.id)).await;
    let tokens = stack.operate("token list --json").await;
    assert_eq!(column(&tokens, "state"), json!(["revoked", "live"]));
    assert_eq!(column(&tokens, "surface"), json!(["mcp", "assistant"]));
    assert!(!tokens.stdout.contains(made.trim()));
    stack.command(&["token", "revoke", made.trim()]).fails_with(&["not its id"]).await;

    stack.command(&["tool", "disable", "get_page", "nope"]).fails_with(&["nope"]).await;
    assert_eq!(stack.operate("tool disable create_page").await.stdout, "create_page is now off\n");
    assert_eq!(column(&stack.operate("tool list --json").await, "enabled"), json!([true, false]));
    stack.operate("read-only on").await;
    assert_eq!(column(&stack.operate("workspace list --json").await, "readOnly"), json!([true]));

    let manifest = Fixture::manifest(&workspace, &app.url, Fixture::PAGES);
    assert_eq!(stack.apply(&manifest).await.stdout, format!("Workspace {workspace} unchanged\n"));
    let renamed = stack.apply(&manifest.replace("get_page", "read_page")).await.stdout;
    assert_eq!(renamed, format!("Workspace {workspace} updated\n  added: read_page\n  removed: get_page\n"));
}

async fn call_prints_the_answer_or_exits_1_with_the_reason(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let body = "{\n\"id\": 123456789012345678901234567890\n}";
    fixture.app.on("/pages/1", Reply::new(200, &[("content-type", "application/json")], body));
    let read = call(&fixture, "get_page", r#"{"id":"1"}"#).without_env("TOOLGATE_OPERATOR_TOKEN");
    assert_eq!(read.clone().ok().await.stdout, format!("{body}\n"));
    let line = read.clone().args(&["--json"]).ok().await;
    assert!(line.json_lines().len() == 1 && line.stdout.contains("123456789012345678901234567890"), "{line:?}");

    let refused = call(&fixture, "get_page", "{}").args(&["--json"]).fails_with(&["invalid_arguments"]).await;
    assert_eq!(refused.json()["reason"], "invalid_arguments");
    read.clone().without_env("TOOLGATE_TOKEN").fails_with(&["TOOLGATE_TOKEN", "token create"]).await;
    read.env("TOOLGATE_TOKEN", "tg_wrong").fails_with(&["TOOLGATE_TOKEN is refused"]).await;
}

async fn explain_shows_the_request_and_sends_nothing(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let explain = r#"explain create_page --user editor --args {"title":"Hi"}"#;
    let shown = fixture.stack.operate(&format!("{explain} --scope content")).await.stdout;
    assert!(
        shown.contains(&format!("POST {}/pages", fixture.app.url)) && !shown.contains(Fixture::CREDENTIAL),
        "{shown}"
    );
    let refused = fixture.stack.operate(&format!("{explain} --scope read --json")).await.json();
    assert_eq!((&refused["steps"][2]["reason"], &refused["request"]), (&json!("unknown_tool"), &Value::Null));
    assert!(fixture.app.requests().is_empty());
}

async fn a_call_whose_answer_is_lost_says_so(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    fixture.app.on("/pages", Reply::Held);
    let write = call(&fixture, "create_page", r#"{"title":"Hi"}"#);
    let crash = async {
        fixture.app.until_seen(1).await;
        fixture.stack.process(Service::Gating).kill();
    };
    tokio::join!(write.clone().fails_with(&["the outcome is unknown"]), crash);
    let words = if topology == Topology::Embedded { "no server is running" } else { "nothing was sent" };
    write.fails_with(&[words]).await;
}

#[tokio::test]
async fn a_credential_is_read_as_editors_save_it() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    for input in ["key\n", "key\r\n", "\u{feff}key\r\n"] {
        fixture.stack.store_credential("editor --upstream app", input).await;
        fixture.read().await;
        assert_eq!(fixture.app.last().header("authorization"), Some("Bearer key"), "{input:?}");
    }
    let store = fixture.stack.command(&["user", "credential", "editor", "--upstream", "app"]);
    store.clone().stdin("\n").fails_with(&["empty"]).await;
    store.stdin("x".repeat(1 << 20)).fails_with(&["64 KiB"]).await;
}

#[tokio::test]
async fn audit_list_pages_until_its_limit_and_filters() {
    let fixture =
        Fixture::start(Topology::Embedded, &format!("limits: {{ calls_per_minute: 5000 }}{}", Fixture::PAGES)).await;
    let gating = fixture.stack.grpc(Service::Gating).await;
    let request = CallToolRequest { name: "nope".into(), ..Default::default() };
    for _ in 0..22 {
        let calls = (0..50).map(|_| gating.call_tool(as_holder_of(&fixture.token.secret, request.clone())));
        futures::future::try_join_all(calls).await.unwrap();
    }
    fixture.write().await;
    for (flags, count) in [
        ("", 50),
        ("--limit 1050", 1050),
        ("--limit 5000 --user editor --status refused --since 1h", 1100),
        ("--tool create_page --since 2020-01-01", 1),
        ("--since 2999-01-01T00:00:00+01:00", 0),
    ] {
        assert_eq!(
            fixture.stack.operate(&format!("audit list --json {flags}")).await.json_lines().len(),
            count,
            "{flags}"
        );
    }
    let newest = fixture.stack.operate("audit list --json --limit 1").await.json();
    let events =
        fixture.stack.operate(&format!("audit show --json {}", newest["id"].as_str().unwrap())).await.json_lines();
    assert_eq!(events.iter().map(|event| &event["action"]["status"]).collect::<Vec<_>>(), ["running", "auto_run"]);
    fixture.stack.command(&["audit", "list", "--workspace", "misspelt"]).fails_with(&[&fixture.workspace]).await;
}

#[tokio::test]
async fn a_made_up_name_cannot_redraw_the_operators_terminal() {
    let fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    call(&fixture, "a\u{1b}[2J\n\u{202e}b", "{}").fails_with(&["unknown tool"]).await;
    let table = fixture.stack.operate("audit list --user editor").await.stdout;
    assert!(table.lines().count() == 2 && !table.contains(['\u{1b}', '\u{202e}']), "{table:?}");
}

#[tokio::test]
async fn a_token_leaves_loopback_in_plain_text_only_when_allowed() {
    let stack = Stack::start(Topology::Embedded).await;
    // This address is not a loopback one, yet it reaches this machine's own server.
    let url = stack.grpc_url(Service::Registry).replace("127.0.0.1", "0.0.0.0");
    let list = stack.command(&["workspace", "list"]).env("TOOLGATE_REGISTRY_URL", url);
    list.clone().fails_with(&["TOOLGATE_OPERATOR_TOKEN"]).await;
    let list = list.env("TOOLGATE_OPERATOR_TOKEN", stack.setting("OPERATOR_TOKEN"));
    list.clone().fails_with(&["TOOLGATE_REGISTRY_URL", "--private-network"]).await;
    list.clone().env("TOOLGATE_PRIVATE_NETWORK", "false").fails_with(&["--private-network"]).await;
    list.env("TOOLGATE_PRIVATE_NETWORK", "true").ok().await;
}

#[tokio::test]
async fn a_server_that_is_absent_or_does_not_know_the_operator_is_named() {
    toolgate(&["user", "list"]).fails_with(&["no server is running", ".toolgate"]).await;
    let (stack, nobody) = (Stack::start(Topology::Embedded).await, Port::reserve());
    let list = stack.command(&["user", "list"]).env("TOOLGATE_OPERATOR_TOKEN", "x".repeat(32));
    list.clone().fails_with(&["does not accept this operator token"]).await;
    list.env("TOOLGATE_REGISTRY_URL", nobody.url()).fails_with(&["cannot reach", &nobody.url()]).await;
}

#[tokio::test]
async fn a_flag_wins_over_its_variable_on_either_side_of_the_command() {
    for args in [["--data", "flagged", "user", "list"], ["user", "list", "--data", "flagged"]] {
        toolgate(&args).env("TOOLGATE_DATA", "variable").fails_with(&["flagged"]).await;
    }
}

#[tokio::test]
async fn wrong_usage_exits_2_and_help_shows_no_secret() {
    assert!(toolgate(&["read-only"]).run().await.stderr.contains("<on|off>"));
    for line in ["", "serve", "tool enable", "read-only maybe", "token create --user a --scope all", "demo-cms"] {
        let output = toolgate(&line.split_whitespace().collect::<Vec<_>>()).run().await;
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{line}");
    }
    let secrets = ["TOKEN", "OPERATOR_TOKEN", "SERVICE_TOKEN", "MASTER_KEY", "AUDIT_KEY", "DATABASE_URL", "REDIS_URL"];
    for args in [&["--help"][..], &["serve", "all", "--help"], &["call", "--help"]] {
        let help = secrets.iter().fold(toolgate(args), |help, name| help.env(&format!("TOOLGATE_{name}"), "planted"));
        assert!(!help.ok().await.stdout.contains("planted"));
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut command = toolgate(&["demo-cms", "--print-manifest", "http://cms.invalid"]).prepare();
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
