//! Secrets that can be told by their form alone, wherever they stand in a text.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{pattern, replace::replace};

const SHORTEST: usize = 9;

struct Form {
    /// The secret is the first group.
    source: &'static str,
    /// Rules out a match that only looks like one.
    is_secret: fn(&str) -> bool,
}

const JWT: Form = Form { source: r"\b(eyJ[A-Za-z0-9_-]{6,}\.[A-Za-z0-9_-]*\.[A-Za-z0-9_.-]*)", is_secret: |_| true };

/// Each is searched for by itself. In one pattern, a long near miss of one form would be read again after every match
/// of another, which takes quadratic time.
const FORMS: [Form; 21] = [
    JWT,
    // A private key whose end is missing takes the rest of the text with it.
    Form {
        source: r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?s:.*?)(?:-----END [A-Z0-9 ]{0,40}-----|\z))",
        is_secret: has_key_material,
    },
    // The same in base64, as in a kubeconfig.
    Form { source: r"(LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|PUEVO|FQyBQUklW)[A-Za-z0-9+/=]+)", is_secret: |_| true },
    Form {
        source: concat!(
            r"\b((?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt|ptt|oas)-|xox[a-z]-|xapp-[0-9]|[sr]k_(?:live|test)_|whsec_",
            r"|sk-(?:ant|proj|svcacct|admin|or-v1)-|AIza|GOCSPX-|ya29\.|shp(?:at|ss|ca|pa)_|do[por]_v1_|dckr_pat_",
            r"|pypi-AgE|hv[sbr]\.|lin_api_|glsa_|sntry[su]_|ATATT3|PMAK-|sq0(?:atp|csp)-|xkeysib-|AGE-SECRET-KEY-)",
            r"[A-Za-z0-9_=+-]{12,}(?:\.[A-Za-z0-9_=+-]+)*)",
        ),
        is_secret: |_| true,
    },
    // These prefixes also begin ordinary names, such as `sk-learn-examples` and `npm_config_registry`.
    Form {
        source: r"\b((?:sk[-_]|npm_|hf_|gsk_|xai-|pplx-|r8_|ntn_|sbp_|SG\.)[A-Za-z0-9_-]{16,}(?:\.[A-Za-z0-9_-]{16,})?)",
        is_secret: |key| key.split(['-', '_', '.']).any(|run| run.len() >= 16),
    },
    // toolgate's own tokens.
    Form { source: r"\b(tg[a-z]?_[A-Za-z0-9]{43,})", is_secret: |_| true },
    Form { source: r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b", is_secret: |_| true },
    Form {
        source: r"(\$(?:2[abxy]\$[0-9]{2}|argon2(?:id|i|d)|scrypt|pbkdf2[a-z0-9-]{0,8})\$[A-Za-z0-9./+=,$]{20,})",
        is_secret: |_| true,
    },
    // A password in a URL. Digits before `?`, `#` or a list's separator are a port.
    Form {
        source: r#"://[[:graph:]&&[^/:?#"'<>\[]]*:([^\t\n\r /"<>]+)@"#,
        is_secret: |password| {
            let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_port = after_digits.len() < password.len() && after_digits.starts_with(['?', '#', ',', ';']);
            !is_port && !is_placeholder(password)
        },
    },
    // The same in an address of Go's MySQL driver.
    Form { source: r":([^\t\n\r :/@]+)@tcp\(", is_secret: is_value },
    // A Telegram bot's token.
    Form { source: r"[0-9]:(AA[A-Za-z0-9_-]{30,})", is_secret: |_| true },
    // In a URL inside another's query, in escaped HTML, in PHP's source and stored data, and on a command line.
    Form {
        source: r"(?:(?:access|refresh|id)_token|secret|password|api_?key)%3[Dd]([A-Za-z0-9._~-]{6,})",
        is_secret: is_value,
    },
    Form { source: r"(?:access_token|secret|password|api_?[kK]ey)&quot;: ?&quot;([^&\n]+)", is_secret: is_value },
    Form {
        source: r#"define\( ?['"][A-Z_]*(?:PASSWORD|SECRET|TOKEN|_KEY|SALT)['"], *['"]([^'"\n]+)"#,
        is_secret: is_value,
    },
    Form { source: r#"(?:password|secret|token|api_?key)";s:[0-9]+:"([^"\n]+)"#, is_secret: is_value },
    Form {
        source: r#"(?:-(?:-|client-|api-|auth-|access-)(?:password|secret|token)|--api-key|(?: -u|--user) [A-Za-z0-9@._-]+:) ?([^\t\n\r "'<-][^\t\n\r "']{5,})"#,
        is_secret: |value| is_value(value) && has_digit(value) && value.contains(char::is_alphabetic),
    },
    Form { source: r"\b(?:mysql|mariadb)[a-z-]*(?: [!-~]+){0,6}? -p([!-~]{3,})", is_secret: is_value },
    // Most keys in a query are names, ids or hashes, which do not mix digits with both cases of letters.
    Form {
        source: r"[?&]key=([A-Za-z0-9]{14,}[A-Za-z0-9_-]*)",
        is_secret: |key| has_digit(key) && key.contains(char::is_uppercase) && key.contains(char::is_lowercase),
    },
    // A token in place of a URL's user.
    Form { source: r"://([A-Za-z0-9_-]{24,}):?@", is_secret: has_digit },
    Form { source: r"\b(?i-u:bearer) ([A-Za-z0-9._~+/=|-]{12,})", is_secret: has_digit },
    Form {
        source: r"(?:hooks\.slack\.com/[a-z]+/|discord(?:app)?\.com/api/webhooks/)([A-Za-z0-9/_-]{12,})",
        is_secret: |_| true,
    },
];

/// A word also starts after an escape, as in `\nghp_…` and `%3Dghp_…`.
const WORD_START: &str = r"(?:\b|\\[nrt]|(?:%|\\u00)[[:xdigit:]]{2})";

/// Nearly all text has no match, which one pass shows. That pass is faster if it lets a form start anywhere.
static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(&FORMS.map(|form| form.starting("")).join("|")));
static EACH: LazyLock<[Regex; FORMS.len()]> = LazyLock::new(|| FORMS.map(|form| pattern(&form.starting(WORD_START))));

impl Form {
    /// The pattern, with `start` in place of a word boundary that it opens with.
    fn starting(&self, start: &str) -> String {
        self.source.strip_prefix(r"\b").map_or(self.source.into(), |rest| format!("{start}{rest}"))
    }
}

/// The text with `replacement` for each secret of a well-known form. `None` if it has none.
pub fn replace_known_forms(text: &str, replacement: &str) -> Option<String> {
    let mut found = Vec::new();
    find(text, true, &mut found);
    replace(text, found, replacement)
}

pub(crate) fn find(text: &str, with_jwts: bool, found: &mut Vec<Range<usize>>) {
    if text.len() < SHORTEST || is_only_words(text.as_bytes()) || !ANY.is_match(text) {
        return;
    }
    for (form, regex) in FORMS.iter().zip(&*EACH).filter(|(form, _)| with_jwts || form.source != JWT.source) {
        let secrets = regex.captures_iter(text).filter_map(|groups| groups.get(1));
        found.extend(secrets.filter(|secret| (form.is_secret)(secret.as_str())).map(|secret| secret.range()));
    }
}

/// Every form has a digit, one of these signs, a capital inside a word, or a dot before a letter. Most names and
/// sentences have none, and this test has no branch, so it takes many bytes at a time.
fn is_only_words(text: &[u8]) -> bool {
    let marks_a_form = |(before, byte): (&u8, &u8)| {
        let is_letter = |byte: &u8| (byte | 0x20).wrapping_sub(b'a') < 26;
        let is_sign = (byte.wrapping_sub(b'0') <= b':' - b'0') | (byte.wrapping_sub(b'$') <= b'&' - b'$');
        let is_joint = (*byte == b'_') | (*byte == b'-') | (*byte == b'/') | (*byte == b'(');
        let is_capital = byte.wrapping_sub(b'A') < 26;
        u8::from(is_sign | is_joint | (is_capital & is_letter(before)) | ((*before == b'.') & is_letter(byte)))
    };
    text.iter().zip(text.get(1..).unwrap_or_default()).map(marks_a_form).fold(0, |any, one| any | one) == 0
}

/// Prose may name a key's first line, with no key after it.
fn has_key_material(block: &str) -> bool {
    let after =
        block.split_once("KEY").map_or("", |(_, after)| after.trim_start_matches([' ', 'B', 'L', 'O', 'C', 'K', '-']));
    let mut runs = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
    after.starts_with(['\r', '\n', '\\']) || after.contains("-----END") || runs.any(|run| run.len() >= 32)
}

fn is_value(text: &str) -> bool {
    !is_placeholder(text)
}

pub(crate) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether a value only stands for a secret, as `${TOKEN}`, `<password>` and `***` do.
pub(crate) fn is_placeholder(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    ["${", "$(", "{{", "[hidden", "[redacted"].iter().any(|start| value.starts_with(start))
        || (value.starts_with('<') && value.ends_with('>'))
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.chars().all(|c| matches!(c, '*' | '•' | '.' | '…'))
}

#[cfg(test)]
mod tests {
    use toolgate_fuzz::Fuzzer;

    use super::*;

    #[test]
    fn no_form_is_taken_for_mere_words() {
        let seeds = ["AIza", "hvs.", "SG.", "eyJabcdef.a.", "AKIAABCDEFGHIJKLMNOP ", "ghp_", "Bearer 1", "a://b:c@"]
            .map(|start| format!("{start}abcdefghijklmnopqrstuvwxyz"));
        Fuzzer { seeds: &seeds, dictionary: "a b . , A", rounds: 5_000 }.text(|text, _| {
            let mut found = FORMS.iter().zip(&*EACH).filter_map(|(form, regex)| Some((form, regex.captures(text)?)));
            let has_secret = found.any(|(form, groups)| (form.is_secret)(&groups[1]));
            assert!(!(has_secret && is_only_words(text.as_bytes())));
            has_secret
        });
    }
}
