//! The log says who called what, with which arguments by name. Content and secrets are kept nowhere.

use std::fs;

use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::harness::{Fixture, Mcp, Reply, Stack, Topology, on_every_topology};

on_every_topology!(
    planted_values_and_secrets_are_in_no_log_record_or_store,
    a_record_has_names_and_a_digest,
    values_are_kept_where_the_manifest_asks,
);

async fn planted_values_and_secrets_are_in_no_log_record_or_store(topology: Topology) {
    let stack = Stack::start_with(topology, |_, command| command.env("TOOLGATE_LOG", "debug")).await;
    let fixture = Fixture::on(stack, Fixture::PAGES).await;
    let Fixture { stack, app, mcp, token, .. } = &fixture;
    for (reply, outcome) in [
        (Reply::json(200, json!({ "text": "planted-answer" })), "ok"),
        (Reply::json(422, json!({ "message": "planted-error" })), "upstream_refused"),
        (Reply::new(301, &[("location", "/planted-redirect")], ""), "upstream_failed"),
    ] {
        app.on("/pages/planted-id", reply.clone());
        app.on("/pages", reply);
        mcp.call("get_page", json!({ "id": "planted-id" })).await.expect(outcome);
        mcp.call("create_page", json!({ "title": "planted-title" })).await.expect(outcome);
    }
    app.on("/pages/planted-id", Reply::Reset);
    mcp.call("get_page", json!({ "id": "planted-id" })).await.expect("upstream_failed");
    mcp.call("create_page", json!({ "title": ["planted-list"] })).await.expect("invalid_arguments");
    mcp.call("no_such_tool", json!({ "a": "planted-unknown" })).await.expect("unknown_tool");
    mcp.call("search_tools", json!({ "query": "planted-query" })).await.expect("ok");
    Mcp::new(&stack.url(), &format!("{}planted-", token.secret)).call("get_page", json!({})).await.expect("http 401");

    let (records, stored) = (json!(stack.audit("").await).to_string(), everything_stored(stack).await);
    assert!(records.contains("no_such_tool") && stored.contains("no_such_tool"), "the search must see the records");
    let secrets = [
        "planted-",
        &token.secret,
        Fixture::CREDENTIAL,
        stack.setting("OPERATOR_TOKEN"),
        stack.setting("SERVICE_TOKEN"),
    ];
    for (source, text) in [("records", records), ("store", stored), ("logs", stack.logs())] {
        for secret in secrets {
            assert!(!text.contains(secret), "{secret} is in the {source}");
        }
    }
}

/// Every file in the data folder but the two that hold its own tokens, or every row in the database.
async fn everything_stored(stack: &Stack) -> String {
    if stack.topology == Topology::Embedded {
        let files = fs::read_dir(stack.data_folder()).unwrap().map(|file| file.unwrap().path());
        let files = files.filter(|file| !file.ends_with("operator-token") && !file.ends_with("service-token"));
        let files = files.map(|file| fs::read(file).unwrap());
        return String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into();
    }
    let mut database = PgConnection::connect(stack.setting("DATABASE_URL")).await.unwrap();
    sqlx::raw_sql("SET bytea_output = escape").execute(&mut database).await.unwrap();
    let mut column = async |sql: String| -> Vec<String> {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut database).await.unwrap()
    };
    let mut rows = String::new();
    for table in column("SELECT schemaname || '.' || relname FROM pg_stat_user_tables".into()).await {
        rows.extend(column(format!("SELECT whole::text FROM {table} whole")).await);
    }
    rows
}

async fn a_record_has_names_and_a_digest(topology: Topology) {
    let Fixture { stack, mcp, token, workspace, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    for title in ["same", "same", "other"] {
        mcp.call("create_page", json!({ "title": title })).await.expect("ok");
    }
    let actions = stack.audit("--tool create_page").await;
    let fields = ["source", "workspace", "user", "tokenId", "risk"].map(|key| &actions[0][key]);
    assert_eq!(fields, ["mcp", workspace, "editor", &token.id, "low"]);
    assert_eq!(actions[0]["argumentNames"], json!(["title"]));
    let digests: Vec<_> = actions.iter().map(|action| action["argumentsDigest"].as_str().unwrap()).collect();
    assert!(digests[0] == digests[1] && digests[1] != digests[2], "{digests:?}");

    let changes = stack.audit("--user (operator)").await;
    let kinds: Vec<_> = changes.iter().map(|action| &action["tool"]).collect();
    assert_eq!(kinds, ["manifest.apply", "tool.enable", "user.add", "user.credential", "token.create"]);
}

async fn values_are_kept_where_the_manifest_asks(topology: Topology) {
    let tools = "
tools:
  find:
    description: Find a page.
    effect: read
    audit_values: [site]
    input: { type: object, properties: { site: { type: string }, words: { type: string } } }
    request: { method: GET, path: /find, query: { site: $site, words: $words } }
";
    let Fixture { stack, app, mcp, workspace, .. } = &Fixture::start(topology, tools).await;
    let arguments = json!({ "site": "main", "words": "private" });
    mcp.call("find", arguments.clone()).await.expect("ok");
    stack.apply(&Fixture::manifest(workspace, &app.url, &format!("audit: {{ arguments: full }}{tools}"))).await;
    mcp.call("find", arguments.clone()).await.expect("ok");
    let actions = stack.audit("--tool find").await;
    assert_eq!([&actions[0]["arguments"], &actions[1]["arguments"]], [&json!({ "site": "main" }), &arguments]);
}
