//! Fuzzes the guard in each dialect.

use toolgate_fuzz::Fuzzer;

use crate::{DIALECTS, properties::assert_harmless_and_stable, rewrite};

const SEEDS: [&str; 6] = [
    "SELECT * FROM orders; -- all",
    "SELECT DISTINCT o.a AS x, o.*, - -1, 2.5e3 FROM orders o ORDER BY o.a DESC NULLS LAST LIMIT 5 OFFSET 2",
    r#"SELECT 'a\\', 'it''s', "b""c" /* d */ FROM "Order" WHERE e NOT LIKE 'x%' ESCAPE '!'"#,
    "SELECT a, count(DISTINCT b) FROM shop.items WHERE (a IN (1, 2) OR b IS NULL) GROUP BY a HAVING sum(c) > 1",
    "SELECT CASE a WHEN 1 THEN TRUE ELSE NULL END FROM orders WHERE NOT b BETWEEN 1 AND 2 AND c IS DISTINCT FROM d",
    "SELECT `a``b` FROM `orders` LIMIT 2, 3",
];
const WORDS: &str = r"SELECT FROM WHERE UNION JOIN INTO WITH AS ALL ONLY TABLE VALUES LATERAL FOR UPDATE LIMIT OFFSET NOT IS IN
    AND OR LIKE ILIKE ESCAPE BETWEEN NULL NOTNULL ISNULL TRUE COLLATE INTERVAL DIV OVER wp_users pg_authid mysql.db orders
    shop.items user sleep(1) max( (SELECT ::regclass @a @@version $1 $$ E' U&' N' x'41' 0x41 1e 1_0 .5 1. 1L \' '' -- /* */
    /*! /*+ || - * < > != <=> ==";

#[test]
fn what_is_sent_reads_one_listed_table_and_passes_the_guard_unchanged() {
    Fuzzer { seeds: &SEEDS, dictionary: WORDS, rounds: 3_000 }.text(|sql, _| {
        let sent = DIALECTS.into_iter().filter_map(|dialect| Some((dialect, rewrite(dialect, sql).ok()?)));
        sent.inspect(|(dialect, sent)| assert_harmless_and_stable(*dialect, sent)).count() > 0
    });
}
