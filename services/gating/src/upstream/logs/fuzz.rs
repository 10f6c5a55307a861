//! Fuzzes the reading of a log's entries.

use serde_json::json;
use toolgate_fuzz::Fuzzer;

use super::entry;

const SEEDS: [&str; 5] = [
    "[2026-01-02 03:04:05] production.ERROR: No route {\"userId\":7}\n#0 /srv/a.php(3): f()\n",
    "[02-Jan-2026 03:04:05 UTC] PHP Fatal error: for query UPDATE a SET b = 1\n[02-Jan-2026 03:04:05 UTC] PHP Stack trace:",
    "192.0.2.1 - editor [02/Jan/2026:03:04:05 +0000] \"GET /a?code=b HTTP/1.1\" 502 7 \"-\" \"curl\"",
    "ts=2026-01-02T03:04:05Z level=warn msg=\"Disk \\\"a\\\" is full\" err=ENOSPC\r\n2026/01/02 03:04:05 [W] Slow",
    r#"{"time":1767323045000,"level":50,"msg":"Failed\n    at f (a.js:1:2)","err":{"message":"no"}}"#,
];
const WORDS: &str =
    "time level msg message error fields ERROR [E] msg= level= password= token: Bearer :// @ SELECT Traceback";
const SECRET: &str = "hunter2";

#[test]
fn an_entry_is_one_short_line_and_a_password_in_its_message_stays_hidden() {
    Fuzzer { seeds: &SEEDS, dictionary: WORDS, rounds: 1_000 }.text(|text, rng| {
        let headed = entry::has_headers(text);
        let mut lines = 0;
        for mut entry in entry::newest_first(text, rng.bool(), headed) {
            lines += 1 + entry.more_lines;
            entry.message += &format!(" password={SECRET}");
            let shown = json!(entry.redacted());
            let message = shown["message"].as_str().unwrap();
            assert!(
                !message.contains('\n') && message.chars().count() < 1_100 && !message.contains(SECRET),
                "{message}"
            );
        }
        assert!(lines <= text.lines().count());
        headed
    });
}
