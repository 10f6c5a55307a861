//! Formats, redaction and the bounds of a scan.

use std::io::Write;

use super::*;

fn wanted(level: &str, text: &str) -> Wanted {
    Wanted { level: Level::named(level), text: text.into(), entries: 50, bytes: 100_000 }
}

/// The file begins with `hole` bytes that have no line break.
fn scan(hole: u64, content: &str, wanted: &Wanted) -> Found {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.seek(SeekFrom::Start(hole)).unwrap();
    file.write_all(content.as_bytes()).unwrap();
    search(file.path(), wanted).unwrap()
}

fn messages(found: &Found) -> Vec<&str> {
    found.entries.iter().map(|entry| entry["message"].as_str().unwrap()).collect()
}

/// Each row is a log line, then the time, level and message expected of it.
const FORMATS: &str = r#"
[2026-01-02 03:04:05] production.ERROR: No route {"userId":7,"exception":"[object] (E(code: 0))
    2026-01-02 03:04:05 | error | production.ERROR: No route [context cut]
[2026-01-02T03:04:05.123456+00:00] app.WARNING: Slow [] []
    2026-01-02T03:04:05.123456+00:00 | warning | app.WARNING: Slow
[02-Jan-2026 03:04:05 UTC] PHP Fatal error:  Uncaught Error in /srv/a.php:3
    02-Jan-2026 03:04:05 UTC | critical | PHP Fatal error:  Uncaught Error in /srv/a.php:3
[02-Jan-2026 03:04:05 UTC] WordPress database error Deadlock for query UPDATE wp_posts SET a = 1
    02-Jan-2026 03:04:05 UTC | error | WordPress database error Deadlock [SQL cut]
2026/01/02 03:04:05 [crit] 7#7: *1 connect() failed, client: 192.0.2.1, request: "GET /?a=b HTTP/1.1"
    2026/01/02 03:04:05 | critical | [crit] 7#7: *1 connect() failed [context cut]
[Fri Jan 02 03:04:05.123456 2026] [php:warn] [client 192.0.2.1:5] Odd, referer: https://a.test/
    Fri Jan 02 03:04:05.123456 2026 | warning | [php:warn] [client [redacted]] Odd [context cut]
192.0.2.1 - editor [02/Jan/2026:03:04:05 +0000] "GET /a?code=b HTTP/1.1" 502 7 "-" "curl"
    02/Jan/2026:03:04:05 +0000 | error | GET /a 502
2026/01/02 03:04:05 routers/a.go:1:f() [W] Slow
    2026/01/02 03:04:05 | warning | routers/a.go:1:f() [W] Slow
ts=2026-01-02T03:04:05Z level=warn msg="Disk \"a\" is full" ip=192.0.2.1 err=ENOSPC
    2026-01-02T03:04:05Z | warning | Disk "a" is full: ENOSPC
{"time":1767323045000,"level":50,"msg":"Failed\n    at f (a.js:1:2)","req":{"ip":"192.0.2.1"}}
    1767323045000 | error | Failed […]
{"datetime":"2026-01-02T03:04:05+00:00","level":200,"level_name":"INFO","message":"Saved","context":{"a":1}}
    2026-01-02T03:04:05+00:00 | info | Saved
ERROR:root:Failed
    - | error | ERROR:root:Failed
Started
    - | - | Started
"#;

#[test]
fn each_format_gives_time_level_and_message_and_nothing_else() {
    for [line, expected] in FORMATS.trim().lines().collect::<Vec<_>>().as_chunks().0 {
        let found = scan(0, &format!("\u{feff}{line}\r\n"), &wanted("", ""));
        let shown =
            |entry: &Value| ["time", "level", "message"].map(|key| entry[key].as_str().unwrap_or("-")).join(" | ");
        assert_eq!(found.entries.iter().map(shown).collect::<Vec<_>>(), [expected.trim()]);
    }
}

const REDACTIONS: &str = r#"
login failed, password=two words | login failed, password=[redacted]
DB_PASSWORD: "a \" b" was wrong | DB_PASSWORD: [redacted] was wrong
'client_secret' => 'abc', retrying | 'client_secret' => [redacted], retrying
sent X-Api-Key: abc and accessToken=def twice | sent X-Api-Key: [redacted] and accessToken=[redacted] twice
Authorization: Digest a=b, c=d | Authorization: [redacted]
Set-Cookie: a=b; c=d | Set-Cookie: [redacted]
refused Bearer abc.def-ghi today | refused Bearer [redacted] today
wrong password 'abc' for editor | wrong password [redacted] for editor
unknown token abc123 | unknown token [redacted]
cannot reach mysql://app:p@ss/w@db/shop | cannot reach mysql://[redacted]@db/shop
GET /reset?k=abc&u=1 failed | GET /reset?[redacted] failed
ran backup --password abc now | ran backup --password [redacted] now
got eyJhbGciOiJub25lIn0.e30.abc back | got [redacted] back
used sk_test_abcdefghijklmnop | used [redacted]
hash 0123456789abcdef0123456789abcdef differs | hash [redacted] differs
read -----BEGIN PRIVATE KEY----- abc | read [redacted]
SQLSTATE[42S22]: no column (Connection: mysql, SQL: select 1) | SQLSTATE[42S22]: no column [SQL cut]
slow: select a from b where c = 'd' | slow: [SQL cut]
failed: insert into a values ('b') Stack trace: #0 | failed: [SQL cut]
Uncaught E Stack trace: #0 a.php(1): login('b') | Uncaught E [stack trace cut]
boom at app.Main.run(Main.java:3) | boom [stack trace cut]
Started with Parameters: a, b | Started with [context cut]
the token has expired for order 123e4567-e89b-12d3-a456-426614174000 | the token has expired for order 123e4567-e89b-12d3-a456-426614174000
cannot open /var/www/html/wp-content/uploads/2026/naïve.png | cannot open /var/www/html/wp-content/uploads/2026/naïve.png
"#;

#[test]
fn credentials_are_redacted_and_sql_traces_and_context_cut() {
    for (message, expected) in REDACTIONS.trim().lines().map(|row| row.split_once(" | ").unwrap()) {
        assert_eq!(redact::message(message), expected);
    }
}

const LOG: &str = "[2026-01-02 03:04:05] app.INFO: Signed in with token=hunter2
[2026-01-02 03:04:06] app.ERROR: Import failed
{\"message\":\"hunter2\"}
#0 a.php(1): login('hunter2')
[02-Jan-2026 03:04:06 UTC] PHP   1. login('hunter2') a.php:1
[2026-01-02 03:04:07] app.WARNING: Import is slow
";

#[test]
fn filters_see_only_what_is_shown() {
    let found = scan(0, LOG, &wanted("warning", "import"));
    assert_eq!(messages(&found), ["app.WARNING: Import is slow", "app.ERROR: Import failed"]);
    assert_eq!((&found.entries[1]["linesLeftOut"], found.incomplete), (&json!(3), None));
    assert_eq!(scan(0, LOG, &wanted("", "token=")).entries.len(), 1);
    for guess in ["hunter2", "token=h", "login("] {
        assert_eq!(messages(&scan(0, LOG, &wanted("", guess))), [""; 0], "{guess}");
    }
}

#[test]
fn a_plain_file_has_an_entry_a_line_but_for_its_traces() {
    let log = "Started\nTraceback (most recent call last):\n  File \"a.py\"\nValueError: no\n";
    assert_eq!(messages(&scan(0, log, &wanted("", ""))), ["ValueError: no", "Started"]);
}

#[test]
fn a_huge_file_is_read_from_its_end_and_says_where_the_scan_stopped() {
    let found = scan(5 << 30, &format!("\n{LOG}"), &wanted("error", ""));
    assert_eq!(messages(&found), ["app.ERROR: Import failed"]);
    assert!(found.incomplete.unwrap().contains("last 16 MiB"));
    assert!(scan(0, &"\n".repeat(MAX_LINES + 1), &wanted("", "")).incomplete.is_some());
    let giant_line = scan(5 << 30, "its end", &wanted("", ""));
    assert!(giant_line.entries.is_empty() && giant_line.incomplete.is_some());
}

#[test]
fn an_entry_longer_than_a_window_stays_one_entry() {
    let log =
        format!("[2026-01-02 03:04:05] app.ERROR: Dump {}\n{}", "x".repeat(9_000), "a private line\n".repeat(20_000));
    assert_eq!(messages(&scan(0, &log, &wanted("", ""))), ["app.ERROR: Dump […]"]);
}
