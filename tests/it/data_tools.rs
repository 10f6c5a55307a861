//! The database and log tools: how they pass the gate, what they never read, and what the demo has of them.

mod databases;
mod mariadb;

use serde_json::json;

use crate::harness::{Fixture, Mcp, Process, Service, Stack, Topology, demo, on_every_topology, toolgate};

on_every_topology!(they_are_an_administrators_reads_and_off_at_first, they_never_read_toolgates_own_data);

const TOOLS: &str = "
tools:
  db_schema: { description: List tables., effect: read, database: { schema: shop } }
  db_query: { description: Run a SELECT., effect: read, database: { query: shop } }
  read_logs: { description: Read a log., effect: read, logs: [app] }
";

fn manifest(database: &str, log: &str) -> String {
    format!("databases:\n  shop: {{ {database} }}\nlogs:\n  app: {log}\n{TOOLS}")
}

async fn administrator(stack: &Stack) -> Mcp {
    stack.operate("user add admin --admin").await;
    stack.mcp(&stack.token("--user admin --scope full").await)
}

async fn they_are_an_administrators_reads_and_off_at_first(topology: Topology) {
    let stack = Stack::start(topology).await;
    let log = stack.file("app.log", "[2026-01-02 03:04:05] app.ERROR: No mail, password=hunter2\n");
    let (file, workspace) = (stack.file("shop.db", ""), format!("workspace: w{:x}\n", fastrand::u64(..)));
    let with_tables = |tables| workspace.clone() + &manifest(&format!("file: {file}, tables: [{tables}]"), &log);
    stack.apply(&with_tables("orders, items")).await;
    let admin = administrator(&stack).await;
    stack.operate("user add editor").await;
    let editor = stack.mcp(&stack.token("--user editor --scope full").await);
    let narrow = stack.mcp(&stack.token("--user admin --scope content").await);
    for tool in ["db_schema", "db_query", "read_logs"] {
        admin.call(tool, json!({})).await.expect("disabled");
        stack.operate(&format!("tool enable {tool}")).await;
        editor.call(tool, json!({})).await.expect("admin_only");
        assert!(narrow.call(tool, json!({})).await.body.contains("unknown tool"));
    }

    let entries = &admin.call("read_logs", json!({ "level": "error", "text": "MAIL" })).await.value()["entries"];
    let message = "app.ERROR: No mail, password=[redacted]";
    assert_eq!(*entries, json!([{ "time": "2026-01-02 03:04:05", "level": "error", "message": message }]));
    admin.call("read_logs", json!({ "log": "/etc/hostname" })).await.expect("invalid_arguments");
    admin.call("db_query", json!({ "sql": "SELECT * FROM invoices" })).await.expect("invalid_arguments");
    let actions = stack.audit("--user admin --tool read_logs --status auto_run").await;
    assert_eq!((actions.len(), &actions[0]["recordCount"]), (1, &json!(1)));
    assert_eq!(stack.audit("--user admin --tool db_query").await.pop().unwrap()["status"], "refused");
    let explain = ["explain", "db_query", "--user", "admin", "--scope", "full", "--args", r#"{"sql":"SELECT 1"}"#];
    assert!(stack.command(&explain).run().await.stdout.contains("no table"));

    stack.apply(&with_tables("orders")).await;
    admin.call("db_schema", json!({})).await.value();
    stack.apply(&with_tables("orders, invoices")).await;
    admin.call("db_schema", json!({})).await.expect("disabled");
    admin.call("read_logs", json!({})).await.value();
}

async fn they_never_read_toolgates_own_data(topology: Topology) {
    let mut stack = Stack::start(topology).await;
    let log = stack.file("app.log", "");
    let database = match topology {
        Topology::Embedded => {
            std::fs::remove_file(&log).unwrap();
            std::os::unix::fs::symlink(stack.data_folder().join("master-key"), &log).unwrap();
            format!("file: {}", stack.data_folder().join("audit.db").display())
        }
        Topology::Separate => {
            let url = stack.setting("DATABASE_URL").to_owned();
            stack.process(Service::Gating).set_env("SHOP_URL", &url).restart().await;
            "url: { env: SHOP_URL }".into()
        }
    };
    let fixture = Fixture::on(stack, &manifest(&format!("{database}, tables: [events]"), &log)).await;
    let admin = administrator(&fixture.stack).await;
    let mut calls = vec![("db_schema", json!({})), ("db_query", json!({ "sql": "SELECT * FROM events" }))];
    calls.extend((topology == Topology::Embedded).then(|| ("read_logs", json!({}))));
    for (tool, arguments) in calls {
        let answer = admin.call(tool, arguments).await.expect("upstream_failed");
        assert!(answer.text().contains("toolgate's own data"), "{}", answer.text());
    }
}

#[tokio::test]
async fn check_names_protected_tables_and_refuses_unsafe_settings() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("m.yaml");
    let check = |manifest: String| {
        std::fs::write(&file, format!("workspace: w\n{manifest}")).unwrap();
        toolgate(&["check", file.to_str().unwrap()])
    };
    let sound = manifest("url: { env: SHOP_URL }, tables: [orders, wp_users]", "/app.log");
    let said = check(sound.clone()).ok().await.stderr;
    assert!(said.contains("wp_users") && said.contains("protected") && !said.contains("orders"), "{said}");
    for (right, wrong, words) in [
        ("SHOP_URL", "TOOLGATE_DATABASE_URL", "toolgate's own secrets"),
        ("{ env: SHOP_URL }", "'mysql://a:hunter2@db.invalid/b'", "{ env: NAME }"),
        ("orders", "'*'", "no wildcard"),
        ("/app.log", "app.log", "full path"),
        ("query: shop", "query: shoe", "unknown database"),
        ("effect: read", "effect: write", "only reads"),
        ("effect: read", "effect: read, admin: false", "always for administrators"),
        ("effect: read", "effect: read, request: { method: GET, path: / }", "has no `request`"),
    ] {
        assert!(!check(sound.replacen(right, wrong, 1)).fails_with(&[words]).await.stderr.contains("hunter2"));
    }
}

#[tokio::test]
async fn the_demo_has_both() {
    let folder = tempfile::tempdir().unwrap();
    let in_folder = |line: &str| toolgate(&line.split(' ').collect::<Vec<_>>()).env("TOOLGATE_DATA", folder.path());
    let demo = Process::start("demo", demo(folder.path())).await;
    in_folder("tool enable db_query read_logs").ok().await;
    let token = in_folder("token create --user admin --scope full --json").ok().await.json();
    let admin = Mcp::new(&demo.url("http"), token["token"].as_str().unwrap());
    assert_eq!(
        admin.call("db_query", json!({ "sql": "SELECT count(*) FROM orders" })).await.value()["rows"],
        json!([[300]])
    );
    admin.call("get_page", json!({ "id": 9999 })).await.expect("upstream_refused");
    let entries = &admin.call("read_logs", json!({ "level": "warning" })).await.value()["entries"];
    assert_eq!(entries[0]["message"], "cms.WARNING: GET /pages/9999 answered 404 [context cut]");
    assert!(entries[1]["message"].as_str().unwrap().contains("smtp://[redacted]@mail.invalid"));
}
