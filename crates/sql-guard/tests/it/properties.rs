//! Whatever is admitted reads one listed table and calls only aggregates, by a reading that is not the parser's.

use fastrand::Rng;
use toolgate_sql_guard::Dialect;

use crate::{DIALECTS, rewrite};

const WORDS: &str = "SELECT DISTINCT FROM WHERE GROUP BY HAVING ORDER DESC LIMIT OFFSET AS AND OR NOT IS NULL TRUE FALSE \
                     IN BETWEEN LIKE CASE WHEN THEN ELSE END E pg_catalog count min max avg sum";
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
        let unquoted = sent.replace(['"', '`'], "");
        assert!(unquoted.contains(" FROM orders ") || unquoted.contains(" FROM Order "), "{sent}");
        for backslash_escapes in [false, true] {
            let bare = skeleton(dialect, &sent, backslash_escapes);
            let words: Vec<_> = bare.split(|c| " ()+-*/%=<>,.".contains(c)).filter(|word| !word.is_empty()).collect();
            let is_known = |word: &&str| WORDS.split(' ').any(|known| known == *word) || word.parse::<f64>().is_ok();
            assert!(words.iter().all(is_known) && !bare.contains("--") && !bare.contains("/*"), "{sql} became {sent}");
            assert_eq!(words.iter().filter(|word| ["SELECT", "FROM"].contains(word)).count(), 2, "{sent}");
        }
        let again = rewrite(dialect, &sent.replace("pg_catalog.", ""));
        assert_eq!(again.as_ref(), Ok(&sent), "{dialect:?}: {sql}");
    }
    assert!((2_000..5_500).contains(&admitted), "{admitted} of 6,000 were admitted");
}
