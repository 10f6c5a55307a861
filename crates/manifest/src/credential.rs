//! Reads a credential as a person pastes it. No fault repeats any of the text.

use toolgate_domain::is_unprintable;

/// More than web servers take in one header.
const MAX_BYTES: usize = 16 << 10;
const QUOTES: [char; 11] = ['"', '\'', '`', '“', '”', '„', '‘', '’', '‚', '«', '»'];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CredentialFault {
    #[error("the credential is empty; give the user's own token or password for the app")]
    Empty,
    #[error("the credential is over the limit of {} KiB", MAX_BYTES >> 10)]
    TooLong,
    #[error("the credential holds a line break, or another control or invisible character; give it alone, on one line")]
    Unprintable,
    #[error("the credential has quotes or brackets around it; give it without them")]
    Quoted,
    #[error(
        "the credential holds a character that is not ASCII, such as a curly quote, a long dash or an ellipsis; copy \
         it again from the app itself, since documents and chats change such characters"
    )]
    NotAscii,
    #[error("the credential holds a space, which a Bearer token cannot; give the token alone")]
    HasSpace,
    #[error("the credential has no colon; the Basic scheme takes `name:password`, not encoded")]
    NoColon,
}

/// What to store of `pasted`, for an upstream that takes it in `header`, after `scheme`.
pub fn read_credential<'a>(pasted: &'a str, header: &str, scheme: Option<&str>) -> Result<&'a str, CredentialFault> {
    let has_scheme = |name: &str| scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(name));
    let text = bare_credential(pasted.trim_start_matches('\u{feff}').trim(), header, scheme);
    let is_quoted =
        (text.starts_with(QUOTES) && text.ends_with(QUOTES)) || (text.starts_with('<') && text.ends_with('>'));
    match text {
        "" => Err(CredentialFault::Empty),
        _ if text.len() > MAX_BYTES => Err(CredentialFault::TooLong),
        _ if text.contains(is_unprintable) => Err(CredentialFault::Unprintable),
        _ if is_quoted => Err(CredentialFault::Quoted),
        // It is sent in base64, so a name or a password may hold any letter.
        _ if has_scheme("basic") => text.contains(':').then_some(text).ok_or(CredentialFault::NoColon),
        _ if !text.is_ascii() => Err(CredentialFault::NotAscii),
        _ if has_scheme("bearer") && text.contains(' ') => Err(CredentialFault::HasSpace),
        _ => Ok(text),
    }
}

/// `text` without the header's name and the scheme, which toolgate adds itself. Any other text stays as it is.
pub fn bare_credential<'a>(text: &'a str, header: &str, scheme: Option<&str>) -> &'a str {
    let after_header = |name| after(text, name)?.strip_prefix(':').map(str::trim_start);
    let Some(scheme) = scheme else { return after_header(header).unwrap_or(text) };
    let after_word = |text: &'a str, word: &str| {
        after(text, word).filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace)).map(str::trim_start)
    };
    let value = after_header(header).or_else(|| after_header("authorization"));
    // With Basic, what comes before a colon may be a user's name.
    if scheme.eq_ignore_ascii_case("basic") {
        return after_word(value.unwrap_or(text), scheme).unwrap_or(text);
    }
    let value = value.unwrap_or(text);
    after_word(value, scheme).or_else(|| after_word(value, "bearer")).unwrap_or(value)
}

fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_at_checked(start.len()).filter(|(found, _)| found.eq_ignore_ascii_case(start)).map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::{CredentialFault::*, *};

    #[test]
    fn what_surrounds_a_credential_is_removed_and_what_would_fail_is_refused() {
        let [bearer, token, basic] = ["Bearer", "token", "Basic"].map(|scheme| ("authorization", Some(scheme)));
        let (own_header, whole_header) = (("x-api-key", None), ("authorization", None));
        for ((header, scheme), pasted, expected) in [
            (bearer, "\u{feff} abc\u{a0}\r\n", Ok("abc")),
            (bearer, "bEARER \t abc", Ok("abc")),
            (bearer, "Authorization: Bearer abc", Ok("abc")),
            (bearer, "authorization:abc", Ok("abc")),
            (bearer, "Bearerabc", Ok("Bearerabc")),
            (token, "Token abc", Ok("abc")),
            (token, "Bearer abc", Ok("abc")),
            (token, r#"token="abc", id="1""#, Ok(r#"token="abc", id="1""#)),
            (own_header, "X-Api-Key: abc", Ok("abc")),
            (whole_header, "Authorization: Bearer abc", Ok("Bearer abc")),
            (basic, "Basic zoë:a b c", Ok("zoë:a b c")),
            (basic, "authorization:secret", Ok("authorization:secret")),
            (basic, "Authorization: Basic YTpi", Err(NoColon)),
            (basic, "“a:b”", Err(Quoted)),
            (basic, "a:\u{200b}b", Err(Unprintable)),
            (bearer, "Bearer ", Err(Empty)),
            (bearer, "“abc”", Err(Quoted)),
            (bearer, "'Bearer abc'", Err(Quoted)),
            (bearer, r#"Bearer "abc""#, Err(Quoted)),
            (bearer, "<abc>", Err(Quoted)),
            (bearer, "ab\nc", Err(Unprintable)),
            (bearer, "abc\u{200b}", Err(Unprintable)),
            (bearer, "abc\u{200d}", Err(NotAscii)),
            (own_header, "ab–c…", Err(NotAscii)),
            (bearer, "token abc", Err(HasSpace)),
        ] {
            assert_eq!(read_credential(pasted, header, scheme), expected, "{pasted}");
        }
    }
}
