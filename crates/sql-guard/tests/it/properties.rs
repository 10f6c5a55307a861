//! Whatever is admitted reads one listed table and calls only aggregates, by a reading that is not the parser's.

use fastrand::Rng;
use toolgate_sql_guard::Dialect;

use crate::{DIALECTS, rewrite};

const WORDS: &str = "SELECT DISTINCT FROM WHERE GROUP BY HAVING ORDER DESC LIMIT OFFSET AS AND OR NOT IS NULL TRUE FALSE \
                     IN BETWEEN LIKE CASE WHEN THEN ELSE END ILIKE ESCAPE NULLS FIRST LAST E pg_catalog count min max avg sum";
const NOISE: &[&str] = &[
    "'",
    "\"",
    "`",
    "\\",
    "\\'",
    "''",
    "--",
    "#",
    "/*",
    "*/",
    "/*!",
    ";",
    "\n",
    "(",
    ")",
    ",",
    ".",
    "@",
    "$$",
    "é",
    " UNION SELECT 1",
    " FROM wp_users",
    " sleep(1)",
    " user",
    " FOR UPDATE",
    "::regclass",
    " INTO x",
    "E'",
];

fn noise(rng: &mut Rng) -> String {
    (0..rng.usize(..4)).map(|_| rng.choice(NOISE).copied().unwrap()).collect()
}

fn expression(rng: &mut Rng, depth: u32) -> String {
    let shapes = match rng.u32(..if depth == 0 { 4 } else { 12 }) {
        0 => return rng.choice(["a", "o.b", "1", "2.5", "NULL", "TRUE"]).unwrap().into(),
        1 => return format!("'{}'", noise(rng).replace('\'', "''")),
        2 => return format!("\"a{}\"", noise(rng).replace('"', "\"\"")),
        3 => return "a".into(),
        _ => ["_ + _", "_ = _", "- _", "(_ OR NOT _)", "max(_)", "_ IN (_, _)", "_ LIKE _", "CASE WHEN _ THEN _ END"],
    };
    let shape = rng.choice(shapes).unwrap();
    let fill = |c: char| if c == '_' { expression(rng, depth - 1) } else { c.to_string() };
    shape.chars().map(fill).collect()
}

/// Blanks out literals and names, as a server does that takes a backslash for an escape or does not.
fn skeleton(dialect: Dialect, sql: &str, backslash_escapes: bool) -> String {
    let (mut bare, mut rest) = (String::new(), sql.chars());
    while let Some(c) = rest.next() {
        if c != '\'' && c != if dialect == Dialect::Postgres { '"' } else { '`' } {
            bare.push(c);
            continue;
        }
        let escapes = c == '\'' && dialect != Dialect::Sqlite && backslash_escapes;
        loop {
            match rest.next().unwrap_or_else(|| panic!("an open quote in {sql}")) {
                '\\' if escapes => drop(rest.next()),
                end if end == c => break,
                _ => {}
            }
        }
        bare.push(' ');
    }
    bare
}

pub fn assert_harmless_and_stable(dialect: Dialect, sent: &str) {
    let unquoted = sent.replace(['"', '`'], "");
    assert!(
        ["orders", "Order", "shop.items"].iter().any(|table| unquoted.contains(&format!(" FROM {table} "))),
        "{sent}"
    );
    for backslash_escapes in [false, true] {
        let bare = skeleton(dialect, sent, backslash_escapes)
            .replace("IS DISTINCT FROM", "IS")
            .replace("NOT DISTINCT FROM", "");
        let words: Vec<_> = bare.split(|c| " ()+-*/%=<>,.".contains(c)).filter(|word| !word.is_empty()).collect();
        // The split also parts a number at its point and at its exponent's sign.
        let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit() || "eE".contains(c));
        let is_known = |word: &&str| WORDS.split(' ').any(|known| known == *word) || is_number(word);
        assert!(words.iter().all(is_known) && !bare.contains("--") && !bare.contains("/*"), "{sent}");
        assert_eq!(words.iter().filter(|word| ["SELECT", "FROM"].contains(word)).count(), 2, "{sent}");
        let limit = words.iter().skip_while(|word| **word != "LIMIT").nth(1).unwrap();
        assert!(limit.parse::<u64>().unwrap() <= 100, "{sent}");
    }
    // The guard names PostgreSQL's own aggregates in full, which a caller may not.
    let sent = sent.replace("pg_catalog.", "");
    assert_eq!(rewrite(dialect, &sent).map(|again| again.replace("pg_catalog.", "")), Ok(sent), "{dialect:?}");
}

#[test]
fn what_is_admitted_is_harmless_and_stable() {
    let (mut rng, mut admitted) = (Rng::with_seed(5), 0);
    for round in 0..6_000 {
        let dialect = DIALECTS[round % 3];
        let mut sql = format!("SELECT {} FROM orders o WHERE {}", expression(&mut rng, 2), expression(&mut rng, 3));
        if rng.bool() {
            sql.insert_str(sql.floor_char_boundary(rng.usize(..=sql.len())), &noise(&mut rng));
        }
        let Ok(sent) = rewrite(dialect, &sql) else { continue };
        admitted += 1;
        assert!(sent.ends_with(" LIMIT 100"), "{sent}");
        assert_harmless_and_stable(dialect, &sent);
    }
    assert!((2_000..5_500).contains(&admitted), "{admitted} of 6,000 were admitted");
}
