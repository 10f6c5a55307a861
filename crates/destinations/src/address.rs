//! Reads mail and web addresses in their plainest form only. Parsers disagree about the other forms.

use std::borrow::Cow;

/// `name@host`, with nothing in the name that a mail server could route by.
pub(crate) struct Mail<'a> {
    pub host: &'a str,
}

/// `https://host:port/rest`, with no user name. The scheme may be left out.
#[derive(Clone, Copy)]
pub(crate) struct Web<'a> {
    pub scheme: Option<Scheme>,
    pub host: &'a str,
    /// With its colon, or empty for the scheme's own.
    pub port: &'a str,
    /// The path, query and fragment. It is empty for the path `/`.
    pub rest: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

/// The text by which equal destinations are stored and looked up.
pub fn key(value: &str) -> Cow<'_, str> {
    match (Mail::parse(value), Web::parse(value)) {
        (Some(_), _) if value.bytes().any(|byte| byte.is_ascii_uppercase()) => value.to_ascii_lowercase().into(),
        (_, Some(Web { scheme: Some(scheme), host, port, rest })) => {
            [scheme.prefix(), &host.to_ascii_lowercase(), port, rest].concat().into()
        }
        _ => value.into(),
    }
}

/// Each address of a list of plain mail addresses. Any other value is one destination.
pub fn recipients(value: &str) -> Vec<&str> {
    let parts = || value.split([',', ';']).map(|part| part.trim_matches(' ')).filter(|part| !part.is_empty());
    let is_list = value.bytes().any(|byte| matches!(byte, b',' | b';' | b' '))
        && parts().next().is_some()
        && parts().all(|part| Mail::parse(part).is_some());
    if is_list { parts().collect() } else { vec![value] }
}

pub(crate) fn is_host(text: &str) -> bool {
    let is_label = |it: &[u8]| !it.is_empty() && it.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
    text.as_bytes().split(|byte| *byte == b'.').all(is_label)
}

/// `is_start` holds only for ASCII.
pub(crate) fn split_before(text: &str, is_start: impl Fn(u8) -> bool) -> (&str, &str) {
    text.bytes().position(is_start).and_then(|at| text.split_at_checked(at)).unwrap_or((text, ""))
}

pub(crate) fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl<'a> Mail<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (name, host) = text.split_once('@')?;
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-'".contains(&byte));
        (is_plain && !name.is_empty() && is_host(host)).then_some(Self { host })
    }
}

impl Scheme {
    fn prefix(self) -> &'static str {
        match self {
            Self::Http => "http://",
            Self::Https => "https://",
        }
    }

    /// The scheme that `text` starts with, and what follows it.
    pub(crate) fn split(text: &str) -> (Option<Self>, &str) {
        let after = |scheme: Self| Some((Some(scheme), strip_prefix_in_any_case(text, scheme.prefix())?));
        after(Self::Https).or_else(|| after(Self::Http)).unwrap_or((None, text))
    }
}

impl<'a> Web<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (scheme, text) = Scheme::split(text);
        let (authority, rest) = split_before(text, |byte| matches!(byte, b'/' | b'?' | b'#'));
        let (host, port) = split_before(authority, |byte| byte == b':');
        let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        // Without a scheme, a host with a port reads as a scheme with a path.
        let is_plain = is_host(host)
            && port.strip_prefix(':').is_none_or(is_number)
            && (scheme.is_some() || (host.contains('.') && port.is_empty()))
            && !rest.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control());
        let is_default = matches!((scheme, port), (Some(Scheme::Https), ":443") | (Some(Scheme::Http), ":80"));
        let port = if is_default { "" } else { port };
        is_plain.then_some(Self { scheme, host, port, rest: if rest == "/" { "" } else { rest } })
    }

    /// Knowing a site by `https` does not make it known by `http`, which others on the way can read.
    pub(crate) fn allows_connection_of(&self, other: &Web<'_>) -> bool {
        self.port == other.port && (self.scheme, other.scheme) != (Some(Scheme::Https), Some(Scheme::Http))
    }

    /// Whether knowing this address makes `other` known.
    pub(crate) fn covers(&self, other: &Web<'_>) -> bool {
        self.host.eq_ignore_ascii_case(other.host) && self.rest == other.rest && self.allows_connection_of(other)
    }
}
