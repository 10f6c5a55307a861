//! The entries of a manifest's `trust.known`. A `*` never stands for text that could name another destination.

use std::collections::HashSet;

use crate::{
    MAX_DESTINATION_BYTES,
    address::{Mail, Scheme, Web, is_host, key, recipients, split_before},
    disguise::undisguised,
    links::{climbs, is_link},
};

const FORMS: &str = "write a whole value, or one of `*@acme.example`, `*@*.acme.example`, \
    `https://docs.acme.example/*`, `https://*.acme.example/*` and `team-*`";

#[derive(Default)]
pub struct Patterns {
    whole: HashSet<String>,
    others: Vec<Pattern>,
}

enum Pattern {
    /// A web address with no `*`.
    Address(String),
    Mail(Hosts),
    /// `start` ends with the `/` before the `*`.
    Site {
        hosts: Hosts,
        start: String,
    },
    /// A name that goes on with letters, digits, `_` and `-`.
    Name(String),
}

/// A host, or with `*.` those below it.
struct Hosts {
    name: String,
    is_parent: bool,
}

/// The error says how to write it instead.
pub fn check_pattern(written: &str) -> Result<(), &'static str> {
    match written.contains('*') {
        _ if written.len() > MAX_DESTINATION_BYTES => Err("a destination has at most 2,048 bytes"),
        _ if written.trim() != written => Err("remove the space around it"),
        true => Pattern::parse(written).map(drop).ok_or(FORMS),
        false if recipients(written) != [written] => Err("give each address as an item of its own"),
        false if written.starts_with('@') && written.contains('.') => Err("for a whole domain, put `*` before the `@`"),
        false => Ok(()),
    }
}

impl Patterns {
    /// An entry that `check_pattern` refuses matches nothing.
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a str>) -> Self {
        let mut patterns = Self::default();
        for written in entries {
            if written.contains('*') {
                patterns.others.extend(Pattern::parse(written));
            } else {
                patterns.whole.insert(key(written).into());
                patterns.others.extend(Web::parse(written).map(|_| Pattern::Address(written.into())));
            }
        }
        patterns
    }

    pub fn matches(&self, value: &str) -> bool {
        let (mail, web) = (Mail::parse(value), Web::parse(value));
        let matches = |pattern: &Pattern| match (pattern, &mail, &web) {
            (Pattern::Mail(hosts), Some(mail), _) => hosts.contains(mail.host),
            (Pattern::Address(known), _, Some(web)) => Web::parse(known).is_some_and(|known| known.covers(web)),
            (Pattern::Site { hosts, start }, _, Some(web)) => {
                hosts.contains(web.host) && Web::parse(start).is_some_and(|start| is_within(web, &start))
            }
            (Pattern::Name(start), ..) => value.strip_prefix(start).is_some_and(|rest| rest.chars().all(is_in_name)),
            _ => false,
        };
        value.len() <= MAX_DESTINATION_BYTES && (self.others.iter().any(matches) || self.whole.contains(&*key(value)))
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// A path that climbs out of `start` is not, and nor is an address that carries another for the site to redirect to.
fn is_within(web: &Web<'_>, start: &Web<'_>) -> bool {
    if !web.rest.starts_with(start.rest) || !start.allows_connection_of(web) {
        return false;
    }
    let (path, query) = split_before(web.rest, |byte| matches!(byte, b'?' | b'#'));
    let path = undisguised(path);
    let leads_on = |pair: &[u8; 2]| matches!(pair, b"//" | [_, b'\\' | b':' | b',']);
    !climbs(&path) && !path.as_bytes().array_windows().any(leads_on) && !is_link(&undisguised(query))
}

impl Pattern {
    fn parse(written: &str) -> Option<Self> {
        if let Some(host) = written.strip_prefix("*@") {
            return Hosts::parse(host).map(Self::Mail);
        }
        let start = written.strip_suffix('*')?;
        if !start.contains(['.', ':', '@', '*']) {
            return start.contains(char::is_alphanumeric).then(|| Self::Name(start.into()));
        }
        let (host, _) = Scheme::split(start).1.split_once('/')?;
        let hosts = Hosts::parse(host.split(':').next()?)?;
        let start = if hosts.is_parent { start.replacen("*.", "", 1) } else { start.into() };
        let is_plain = start.ends_with('/') && !start.contains(['*', '?', '#']) && Web::parse(&start).is_some();
        is_plain.then_some(Self::Site { hosts, start })
    }
}

impl Hosts {
    fn parse(written: &str) -> Option<Self> {
        let (name, is_parent) = written.strip_prefix("*.").map_or((written, false), |name| (name, true));
        // `*.com` would be anyone.
        (is_host(name) && (!is_parent || name.contains('.'))).then(|| Self { name: name.into(), is_parent })
    }

    fn contains(&self, host: &str) -> bool {
        let parts = host.len().checked_sub(self.name.len()).and_then(|at| host.split_at_checked(at));
        parts.is_some_and(|(below, name)| {
            name.eq_ignore_ascii_case(&self.name)
                && if self.is_parent { below.ends_with('.') } else { below.is_empty() }
        })
    }
}
