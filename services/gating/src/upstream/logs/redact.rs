//! Takes out of a message what a model must not see. It errs towards taking too much, and so goes further than
//! the hiding of secrets in an app's answer.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};
use toolgate_policy::text::cut_short;
use toolgate_secrets::{pattern, replace_known_forms};

const READ_BYTES: usize = 4_000;
const SHOWN_CHARACTERS: usize = 1_000;
const SECRET_NAME: &str = r"(?:secret|token|api[-_ ]?key|[-_]key|\bkey|[a-z](?-i:Key)|credentials?|signature|\bsig|nonce|session[-_ ]?id|sessid|session|\bsid|\bauth|\botp|\bpin|\bdsn|salt)";
const PASSWORD_NAME: &str = r"(?:password|passwd|passphrase|pwd|\bpass|_pass|authorization|cookie)";
/// Matches the end of a secret's name, and the separator before its value.
const ASSIGNED: &str = r#"[\w-]{0,20}[\\"'\]]{0,3} ?(?:=>|[=:]|%3D) *"#;
const QUOTED: &str = r#""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|\\["'].*"#;

/// Each pattern, and the text that replaces the message from its match to the end.
static CUTS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    let sql = [
        r"\((?:Connection: |SQL: )|\b(?:SQL|STATEMENT|QUERY|DETAIL|[Qq]uery|sql|statement) ?[:=]|\bfor query |\bto use near ",
        r"\b(?:SELECT|INSERT|UPDATE \S+ SET|VALUES|WHERE)[ (]",
        r"(?i:\b(?:select .*\bfrom\b|(?:insert|replace)(?: \w+){0,2} into |update \S+ set |delete from |with \S+ as \())",
        r"(?i:\b(?:create|alter|drop|truncate) (?:table|user|role|index|database|view) )",
    ];
    let trace = [
        r"(?i:\[?\b(?:stack ?trace|backtrace|traceback)(?:[:\]=]| \())|\bstack backtrace:|\bstack[:=]",
        r"(?:^|\s|\\n)#0 |\bat \S+ ?\([^)]*:[0-9]+\)|\bgoroutine [0-9]+ \[",
    ];
    let context = [
        r#"\[?\{\s*(?:\\*["']|:?\w+ ?[:=])|\[\\*"|\b[Aa]rray ?\(|, (?:client|referr?er): "#,
        r"(?i:\b(?:request|headers?|body|payload|params|parameters|context|user[-_ ]agent)(?:=|: ))",
    ];
    [(&sql[..], "[SQL cut]"), (&trace, "[stack trace cut]"), (&context, "[context cut]")]
        .map(|(markers, note)| (pattern(&markers.join("|")), note))
});

/// In each pattern, the first group is kept and the rest is replaced.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let secrets: [&str; 10] = [
        r"()-----BEGIN .*",
        r"(://)\S*@",
        r"([/\w]\?)[\w%\[\].-]+=\S*",
        r"(\[client )[^\]]*",
        // A password may hold spaces, so nothing shows where an unquoted one ends.
        &format!("(?i)({PASSWORD_NAME}{ASSIGNED})(?:{QUOTED}|.+)"),
        r"(?i)(\b(?:bearer|basic) +)[\w.~+/=|-]{6,}",
        &format!(r"(?i)({SECRET_NAME}{ASSIGNED})(?:{QUOTED}|\S+)"),
        &format!(r#"(?i)((?:{PASSWORD_NAME}|{SECRET_NAME}) (?:is |was )?)(?:{QUOTED}|\S*[0-9]\S*)"#),
        r"(?i)(--(?:password|token|secret) +|\bidentified by +)\S+",
        // A key that the log has cut short has lost its known form.
        r"()\b(?:eyJ[\w-]{8,}[\w.-]*|[spr]k[-_][\w-]{12,})",
    ];
    secrets.map(pattern).into()
});
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/_=-]{24,}"));

pub(super) fn message(whole: &str) -> String {
    let line = whole.trim_start().lines().next().unwrap_or_default();
    // Half a secret would fit no pattern, so a long line ends before the word that crosses the limit.
    let start = match line.split_at(line.floor_char_boundary(READ_BYTES)) {
        (start, "") => start,
        (start, _) => start.rsplit_once(' ').map_or("", |(words, _)| words),
    };
    let cuts = CUTS.iter().filter_map(|(marker, note)| Some((marker.find(start)?.start(), *note)));
    let (end, note) = cuts.min().unwrap_or((start.len(), if start.len() < whole.trim().len() { "[…]" } else { "" }));
    // Monolog writes an empty context as `[]`.
    let mut text = start.split_at(end).0.trim_end().trim_end_matches(" []").to_owned();
    text = replace_known_forms(&text, "[redacted]").unwrap_or(text);
    for secret in SECRETS.iter() {
        let ending = if secret.as_str().ends_with('@') { "${1}[redacted]@" } else { "${1}[redacted]" };
        if let Cow::Owned(redacted) = secret.replace_all(&text, ending) {
            text = redacted;
        }
    }
    let text = LONG_WORD.replace_all(&text, |word: &Captures<'_>| {
        let word = word.get_match().as_str();
        if looks_random(word) { "[redacted]".into() } else { word.to_owned() }
    });
    format!("{} {note}", cut_short(&text, SHOWN_CHARACTERS)).trim().into()
}

/// Keys and hashes hold a long run of letters and digits together. Paths, class names and UUIDs do not.
fn looks_random(word: &str) -> bool {
    let is_mixed =
        |run: &str| run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic());
    word.split(['/', '-', '_']).any(|run| run.len() >= 13 && is_mixed(run))
}
