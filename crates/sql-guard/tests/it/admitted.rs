//! What is sent for a statement that is allowed.

use toolgate_sql_guard::is_protected;

use crate::{cases, rewrite};

const ADMITTED: &str = r#"
p  | select * from ORDERS; -- all | SELECT * FROM "orders" LIMIT 100
p  | SELECT o.Total, o."Total", o.* FROM orders o LIMIT 5 OFFSET 2 | SELECT "total", "Total", * FROM "orders" LIMIT 5 OFFSET 2
p  | SELECT o.row_to_json FROM orders o | SELECT "row_to_json" FROM "orders" LIMIT 100
p  | SELECT "user" FROM "Order" LIMIT 9999 | SELECT "user" FROM "Order" LIMIT 100
p  | SELECT COUNT(DISTINCT a) n FROM shop.items | SELECT pg_catalog.count(DISTINCT "a") AS "n" FROM "shop"."items" LIMIT 100
p  | SELECT 'a\', 'it''s' FROM orders | SELECT E'a\\', 'it''s' FROM "orders" LIMIT 100
p  | SELECT "a""b" FROM orders WHERE c ILIKE 'x%' | SELECT "a""b" FROM "orders" WHERE "c" ILIKE 'x%' LIMIT 100
p  | SELECT api_key, orders FROM orders WHERE api_key IS NULL | SELECT "api_key", "orders"."orders" FROM "orders" WHERE "api_key" IS NULL LIMIT 100
m  | SELECT 'a\\', 'it\'s', "b" FROM orders LIMIT 2, 3 | SELECT 'a\\', 'it''s', 'b' FROM `orders` LIMIT 3 OFFSET 2
s  | SELECT 'a\', "b`" FROM orders | SELECT 'a\', `b``` FROM `orders` LIMIT 100
ms | SELECT o.a /* c */, - -1 FROM orders AS o ORDER BY 1 DESC | SELECT `orders`.`a`, - - 1 FROM `orders` ORDER BY 1 DESC LIMIT 100
ms | SELECT a, sum(b) FROM orders WHERE (a IN (1, 2) OR b IS NULL) AND c NOT BETWEEN 1 AND 2.5 GROUP BY a HAVING count(*) > 1 | SELECT `a`, sum(`b`) FROM `orders` WHERE (`a` IN (1, 2) OR `b` IS NULL) AND `c` NOT BETWEEN 1 AND 2.5 GROUP BY `a` HAVING count(*) > 1 LIMIT 100
ms | SELECT CASE WHEN a != 1 THEN 'x' ELSE NULL END FROM orders | SELECT CASE WHEN `a` <> 1 THEN 'x' ELSE NULL END FROM `orders` LIMIT 100
"#;

#[test]
fn a_plain_select_is_written_anew_with_a_row_cap() {
    for (dialect, sql, expected) in cases(ADMITTED) {
        assert_eq!(rewrite(dialect, sql).as_deref(), Ok(expected), "{dialect:?}");
    }
}

#[test]
fn tables_are_protected_by_their_name() {
    let protected = "users wp_users wp_2_options wp_usermeta AspNetUsers django_session authtoken_token app.Config \
                     core_config_data password_resets pg_shadow pg_catalog.x INFORMATION_SCHEMA.tables mysql.db sys.x \
                     sqlite_master toolgate_audit.events";
    for name in protected.split_whitespace() {
        assert!(is_protected(name), "{name}");
    }
    for name in ["orders", "wp_posts", "pet_adoptions", "public.page_views", "systems"] {
        assert!(!is_protected(name), "{name}");
    }
}
