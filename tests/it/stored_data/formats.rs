//! Data of a newer format stops start-up before anything beside it is migrated or written.

use std::fs;

use super::files;
use crate::harness::{Service, Stack, Topology, run_sql, sql_connection, sqlite_url, toolgate};

const NEWER: &str = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
                     SELECT 99, 'later', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";

#[tokio::test]
async fn one_newer_file_leaves_the_whole_folder_untouched() {
    let mut stack = Stack::start(Topology::Embedded).await;
    let folder = stack.data_folder();
    stack.process(Service::Audit).stop().await;
    let serve = || stack.command(&["serve", "all"]).on_free_ports();
    // The last database to be opened is newer. The first is as old as can be, and a secret is missing.
    run_sql(&sqlite_url(&folder.join("assistant.db")), NEWER).await;
    fs::write(folder.join("audit.db"), "").unwrap();
    fs::remove_file(folder.join("service-token")).unwrap();
    let before = files(&folder);
    serve().fails_with(&["assistant.db", "format 99", "upgrade toolgate"]).await;
    stack.command(&["backup", "copy"]).fails_with(&["format 99"]).await;
    assert!(files(&folder) == before);

    run_sql(&sqlite_url(&folder.join("assistant.db")), "DELETE FROM _sqlx_migrations WHERE version = 99").await;
    fs::write(folder.join("folder.json"), r#"{"format":2}"#).unwrap();
    let before = files(&folder);
    serve().fails_with(&["folder.json", "format 2", "upgrade toolgate"]).await;
    assert!(files(&folder) == before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn one_newer_schema_leaves_the_others_untouched() {
    let mut stack = Stack::start(Topology::Separate).await;
    Service::ALL.iter().for_each(|&service| stack.process(service).kill());
    let url = stack.setting("DATABASE_URL");
    run_sql(url, &format!("DROP SCHEMA toolgate_audit CASCADE; SET search_path = toolgate_assistant; {NEWER}")).await;

    let names = ["DATABASE_URL", "REDIS_URL", "MASTER_KEY", "AUDIT_KEY", "OPERATOR_TOKEN", "SERVICE_TOKEN"];
    let serve = toolgate(&["serve", "all"]).on_free_ports();
    let serve = names.iter().fold(serve, |serve, name| serve.env(&format!("TOOLGATE_{name}"), stack.setting(name)));
    serve.fails_with(&["assistant data of format 99"]).await;
    let schemas = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM pg_namespace WHERE nspname = 'toolgate_audit'");
    assert_eq!(schemas.fetch_one(&mut sql_connection(url).await).await.unwrap(), 0);
    stack.process(Service::Assistant).command.clone().fails_with(&["format 99"]).await;
}
