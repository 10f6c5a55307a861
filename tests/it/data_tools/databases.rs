//! The same shop in PostgreSQL, MariaDB and SQLite, read through the gate.

use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};
use toolgate_store::testing::new_postgres_database;

use super::{administrator, manifest, mariadb::MariaDb};
use crate::harness::{Answer, Fixture, Mcp, Stack, Topology};

/// Each server adds `kinds`, with a column of each type, and the view `slow`.
const SHOP: &str = r"
    CREATE TABLE orders (id INTEGER, note TEXT);
    INSERT INTO orders VALUES (1, 'it''s'), (2, 'a\'), (3, 'naïve 🚲'), (4, NULL), (5, 'x');
    CREATE TABLE stores (id INTEGER, api_key TEXT, note TEXT);
    INSERT INTO stores VALUES (1, 'planted', 'at postgres://shop:planted@db');
    CREATE TABLE wp_users (user_pass TEXT);
    CREATE TABLE invoices (amount INTEGER);";

struct Shop {
    fixture: Fixture,
    admin: Mcp,
}

impl Shop {
    async fn at(url: &str) -> Self {
        let stack = Stack::start_with(Topology::Embedded, |_, command| command.env("SHOP_URL", url)).await;
        let tables = "[orders, stores, kinds, slow, sly, wp_users]";
        let database = format!("url: {{ env: SHOP_URL }}, tables: {tables}, max_rows: 3, timeout: 1s");
        let fixture = Fixture::on(stack, &manifest(&database, "/unused.log")).await;
        Self { admin: administrator(&fixture.stack).await, fixture }
    }

    async fn query(&self, sql: &str) -> Answer {
        self.admin.call("db_query", json!({ "sql": sql })).await
    }

    async fn rows(&self, sql: &str) -> Value {
        self.query(sql).await.value()["rows"].take()
    }

    /// `backslash` is the text `a\` as this dialect writes it.
    async fn behaves_like_every_database(&self, backslash: &str) {
        let schema = self.admin.call("db_schema", json!({})).await.value();
        let table =
            |name: &str| schema["tables"].as_array().unwrap().iter().find(|table| table["name"] == name).unwrap();
        assert_eq!(table("orders")["columns"].as_object().unwrap().keys().collect::<Vec<_>>(), ["id", "note"]);
        assert_eq!(*table("wp_users"), json!({ "name": "wp_users", "readable": false, "why": "protected" }));
        assert_eq!(
            *table("invoices"),
            json!({ "name": "invoices", "readable": false, "why": "not listed in the manifest" })
        );

        let first = self.query("SELECT o.* FROM Orders o ORDER BY o.id").await.value();
        assert_eq!(first["columns"], json!(["id", "note"]));
        assert_eq!(first["rows"], json!([[1, "it's"], [2, "a\\"], [3, "naïve 🚲"]]));
        assert!(first["incomplete"].as_str().unwrap().contains("first 3 rows"));
        let rest = self.query("SELECT note FROM orders ORDER BY id LIMIT 9 OFFSET 3").await.value();
        assert_eq!(rest, json!({ "columns": ["note"], "rows": [[null], ["x"]] }));
        let quoted =
            format!("SELECT count(*), max(id) FROM orders WHERE note IN ({backslash}, 'it''s', ' OR 1 = 1 -- ')");
        assert_eq!(self.rows(&quoted).await, json!([[2, 2]]));

        let shown = json!([[1, "[hidden by toolgate]", "at postgres://shop:[hidden by toolgate]@db"]]);
        assert_eq!(self.rows("SELECT * FROM stores WHERE api_key IS NOT NULL").await, shown);
        for sql in ["SELECT api_key AS k FROM stores", "SELECT id FROM stores WHERE api_key LIKE 'p%'"] {
            assert!(self.query(sql).await.expect("invalid_arguments").text().contains("are hidden"));
        }
        for sql in ["SELECT stores FROM stores", "SELECT s FROM stores s", "SELECT s.stores FROM stores s"] {
            self.query(sql).await.expect("upstream_refused");
        }

        for sql in ["SELECT * FROM wp_users", "SELECT * FROM invoices", "DELETE FROM orders"] {
            self.query(sql).await.expect("invalid_arguments");
        }
        assert!(self.query("SELECT nope FROM orders").await.expect("upstream_refused").text().contains("nope"));
        assert!(self.query("SELECT * FROM slow").await.expect("upstream_failed").text().contains("within 1s"));
        let wide = format!("SELECT {} FROM kinds", ["long_text"; 20].join(", "));
        assert!(self.query(&wide).await.value()["incomplete"].as_str().unwrap().contains("fit in an answer"));
        assert!(self.rows("SELECT long_text FROM kinds").await[0][0].as_str().unwrap().ends_with("9000 bytes in all]"));
        assert_eq!(self.rows("SELECT count(*) FROM orders").await, json!([[5]]));
    }

    async fn fails_without_naming(url: &str, secrets: &[&str]) {
        let shop = Self::at(url).await;
        let answer = shop.query("SELECT * FROM orders").await.expect("upstream_failed");
        let everything =
            format!("{} {} {:?}", answer.body, shop.fixture.stack.logs(), shop.fixture.stack.audit("").await);
        assert!(secrets.iter().all(|secret| !everything.contains(secret)), "{everything}");
    }
}

#[tokio::test]
async fn sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/shop.db?mode=rwc", folder.path().display());
    let own = "
        CREATE TABLE kinds AS SELECT 9223372036854775807 AS a, 1.5 AS b, x'00ff' AS c, hex(zeroblob(4500)) AS long_text;
        CREATE VIEW slow AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    SqliteConnection::connect(&url).await.unwrap().execute(AssertSqlSafe([SHOP, own].concat())).await.unwrap();
    let shop = Shop::at(&url).await;
    shop.behaves_like_every_database(r"'a\'").await;
    assert_eq!(shop.rows("SELECT a, b, c FROM kinds").await, json!([[i64::MAX, 1.5, r"\x00ff"]]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres() {
    let url = new_postgres_database().await;
    let own = r#"
        CREATE TYPE mood AS ENUM ('glad');
        CREATE TABLE kinds AS SELECT 9223372036854775807 a, 12345678901234567890.10 b, 1.5::float8 c, true d,
            timestamp '2026-01-02 03:04:05' e, '{"a":1}'::jsonb f, '\x00ff'::bytea g, ARRAY[1, 2] h, 'glad'::mood i,
            'NaN'::float8 j, repeat('x', 9000) long_text;
        CREATE VIEW slow AS SELECT pg_sleep(30)::text;
        CREATE SEQUENCE counter;
        CREATE VIEW sly AS SELECT nextval('counter');
        CREATE FUNCTION leak(orders) RETURNS text AS 'SELECT current_user::text' LANGUAGE sql"#;
    let mut owner = PgConnection::connect(&url).await.unwrap();
    owner.execute(AssertSqlSafe([SHOP, own].concat())).await.unwrap();
    let shop = Shop::at(&format!("{url}?options=-c%20standard_conforming_strings%3Doff")).await;
    shop.behaves_like_every_database(r"'a\'").await;
    let kinds = json!([[
        i64::MAX,
        "12345678901234567890.10",
        1.5,
        true,
        "2026-01-02 03:04:05",
        r#"{"a": 1}"#,
        r"\x00ff",
        "{1,2}",
        "glad",
        "NaN"
    ]]);
    assert_eq!(shop.rows("SELECT a, b, c, d, e, f, g, h, i, j FROM kinds").await, kinds);
    assert!(shop.query("SELECT * FROM sly").await.expect("upstream_refused").text().contains("read-only"));
    shop.query("SELECT o.leak FROM orders o").await.expect("upstream_refused");

    shop.rows("SELECT id FROM orders").await;
    let end_others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                      WHERE datname = current_database() AND pid <> pg_backend_pid()";
    owner.execute(end_others).await.unwrap();
    assert_eq!(shop.rows("SELECT min(id) FROM orders").await, json!([[1]]));
    Shop::fails_without_naming(&format!("{url}?user=stranger&sslpassword=hunter2"), &["stranger", "hunter2"]).await;
}

#[tokio::test]
#[ignore = "needs MariaDB: run scripts/test"]
async fn mariadb() {
    let (server, mut root) = MariaDb::start().await;
    let own = r#"
        CREATE TABLE kinds (a BIGINT UNSIGNED, b DECIMAL(22, 2), c DOUBLE, d BOOLEAN, e DATETIME, f JSON, g BLOB, h BIT(9),
            i ENUM('glad'), long_text TEXT);
        INSERT INTO kinds VALUES (18446744073709551615, 12345678901234567890.10, 1.5, TRUE, '2026-01-02 03:04:05',
            '{"a":1}', x'00ff', 257, 'glad', REPEAT('x', 9000));
        CREATE VIEW slow AS SELECT SLEEP(30) FROM orders;
        CREATE SEQUENCE counter NOCACHE;
        CREATE VIEW sly AS SELECT NEXTVAL(counter);
        CREATE USER reader@localhost IDENTIFIED BY 'hunter2';
        GRANT ALL ON shop.* TO reader@localhost"#;
    root.execute(AssertSqlSafe(["CREATE DATABASE shop CHARSET utf8mb4; USE shop;", SHOP, own].concat())).await.unwrap();
    let shop = Shop::at(&format!("mysql://reader:hunter2@{}/shop", server.port.address)).await;
    shop.behaves_like_every_database(r"'a\\'").await;
    let kinds = json!([[
        u64::MAX,
        "12345678901234567890.10",
        1.5,
        1,
        "2026-01-02 03:04:05",
        r#"{"a":1}"#,
        r"\x00ff",
        257,
        "glad"
    ]]);
    assert_eq!(shop.rows("SELECT a, b, c, d, e, f, g, h, i FROM kinds").await, kinds);
    assert!(shop.query("SELECT * FROM sly").await.expect("upstream_refused").text().contains("READ ONLY"));
    let wrong = format!("mysql://reader:hunter3@{}/shop", server.port.address);
    Shop::fails_without_naming(&wrong, &["reader", "hunter3"]).await;
}
