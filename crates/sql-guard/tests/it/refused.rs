//! Statements that no database gets to see, each with words from its refusal.

use toolgate_sql_guard::Refused;

use crate::{DIALECTS, cases, rewrite};

const REFUSED: &str = r#"
pms | DELETE FROM orders | start with SELECT
pms | EXPLAIN ANALYZE SELECT * FROM orders | start with SELECT
pms | PRAGMA table_info(orders) | start with SELECT
pms | (SELECT * FROM orders) | start with SELECT
pms | -- nothing | start with SELECT
pms | SELECT * FROM orders; DROP TABLE orders | second statement
pms | WITH o AS (SELECT 1) SELECT * FROM orders | WITH
pms | SELECT 1 | no table
pms | SELECT * FROM orders, orders b | join
pms | SELECT * FROM orders JOIN shop.items ON 1 = 1 | join
pms | SELECT * FROM (SELECT * FROM orders) o | subquery
pms | SELECT (SELECT 1) FROM orders | subquery
pms | SELECT * FROM orders WHERE id IN (SELECT id FROM wp_users) | subquery
s   | SELECT * FROM orders WHERE id IN wp_users | subquery
pms | SELECT * FROM orders WHERE EXISTS (SELECT 1) | subquery
pms | SELECT * FROM orders ORDER BY (SELECT 1) | subquery
pms | SELECT max((SELECT 1)) FROM orders | subquery
pms | SELECT * FROM orders LIMIT (SELECT 1) | whole number
pms | SELECT * FROM orders LIMIT -1 | whole number
pms | SELECT id FROM orders UNION SELECT id FROM orders | UNION
pms | SELECT id FROM orders EXCEPT SELECT id FROM orders | UNION
pms | SELECT * FROM generate_series(1, 9) | function after FROM
pms | SELECT pg_sleep(9) FROM orders | function pg_sleep
pms | SELECT sum(sleep(9)) FROM orders | function sleep
pms | SELECT * FROM orders GROUP BY lower(a) | function lower
pms | SELECT a FROM orders GROUP BY a HAVING load_file('x') | function load_file
pms | SELECT app.count(a) FROM orders | function app.count
ps  | SELECT "count"(a) FROM orders | function "count"
pms | SELECT nextval('s') FROM orders | function nextval
pms | SELECT substring(a FROM 1) FROM orders | kind of expression
pms | SELECT count(*) OVER () FROM orders | window
ps  | SELECT count(*) FILTER (WHERE a) FROM orders | with options
pms | SELECT max(a, b) FROM orders | one value
pms | SELECT * FROM orders FOR UPDATE | locking
pms | SELECT * FROM orders FOR SHARE | locking
m   | SELECT * FROM orders LOCK IN SHARE MODE | cannot be
pms | SELECT * INTO copy FROM orders | INTO
m   | SELECT * FROM orders INTO OUTFILE 'x' | cannot be
m   | SELECT @a FROM orders | variable
m   | SELECT @@global.version FROM orders | variable
m   | SELECT a := 1 FROM orders | cannot be
ps  | SELECT * FROM orders WHERE a = $1 | variable
ms  | SELECT * FROM orders WHERE a = ? | variable
pms | SELECT current_user FROM orders | server's account
pms | SELECT * FROM orders WHERE a = USER | server's account
pms | SELECT current_role FROM orders | server's account
pms | SELECT s.nextval FROM orders s | sequence
m   | SELECT NEXT VALUE FOR s FROM orders | cannot be
pms | SELECT other.a FROM orders | not the table
p   | SELECT (o).row_to_json FROM orders o | kind of expression
p   | SELECT 10::regrole FROM orders | cast
pms | SELECT CAST(a AS regclass) FROM orders | cast
p   | SELECT regclass 'pg_authid' FROM orders | cast
p   | SELECT a OPERATOR(app.+) b FROM orders | operator
p   | SELECT a <-> b FROM orders | operator
p   | SELECT * FROM orders ORDER BY a USING < | USING
p   | SELECT a AS b FROM orders o ORDER BY o.b | another alias
p   | SELECT $$a$$ FROM orders | kind of literal
m   | SELECT 'a\0' FROM orders | NUL
m   | SELECT 1 /*!50000 , sleep(9) */ FROM orders | executable comment
m   | SELECT 1 /*M! , sleep(9) */ FROM orders | executable comment
m   | SELECT /*+ MAX_EXECUTION_TIME(0) */ a FROM orders | hint
pms | SELECT * FROM invoices | not listed
pms | SELECT * FROM other.orders | not listed
pms | SELECT * FROM items | not listed
ps  | SELECT * FROM "ORDERS" | not listed
ps  | SELECT * FROM "shop.items" | not listed
pms | SELECT * FROM WP_Users | protected
ms  | SELECT * FROM `wp_users` | protected
pms | SELECT * FROM pg_authid | protected
pms | SELECT * FROM mysql.db | protected
pms | SELECT * FROM information_schema.tables | protected
pms | SELECT * FROM sqlite_master | protected
pms | SELECT api_key AS k FROM orders | are hidden
pms | SELECT (api_key) FROM orders | are hidden
pms | SELECT max(o.api_key) FROM orders o | are hidden
pms | SELECT id FROM orders WHERE api_key > 'm' | are hidden
pms | SELECT id FROM orders ORDER BY api_key | are hidden
"#;

#[test]
fn each_refusal_names_its_cause() {
    let wrong = cases(REFUSED).filter_map(|(dialect, sql, words)| match rewrite(dialect, sql) {
        Err(refused) if refused.to_string().contains(words) => None,
        other => Some(format!("{dialect:?}: {sql}: {other:?}")),
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn length_and_depth_are_bounded() {
    for dialect in DIALECTS {
        let select = |result: String| rewrite(dialect, &format!("SELECT {result} FROM orders"));
        assert_eq!(select(format!("'{}'", "a".repeat(20_000))), Err(Refused::TooLong));
        assert_eq!(select("1+".repeat(600) + "1"), Err(Refused::TooLong));
        assert!(select("1+".repeat(490) + "1").is_ok());
        assert_eq!(select("(".repeat(99) + "1" + &")".repeat(99)), Err(Refused::TooDeep));
        for opening in ["NOT ", "CASE ", "CASE WHEN ", "CAST(", "max(", "ARRAY[", "INTERVAL ", "(SELECT ", "POSITION("]
        {
            assert!(select(opening.repeat(200)).is_err(), "{opening}");
        }
    }
}
