//! An app's total and next page, read from the headers that the manifest names. A link is never followed or shown: all
//! that is taken from it is new values for the tool's own arguments.

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::Value;
use toolgate_policy::Route;
use url::{Url, form_urlencoded};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Paging {
    pub total: Option<u64>,
    /// Set if there is a next page. Empty if no arguments express it.
    pub next: Option<Changes>,
}

/// The arguments that change for the next page, each with its new value or none.
pub(super) type Changes = Vec<(String, Option<String>)>;

/// The keys of a query that say where a page begins. A link replaces them all, also by leaving one out.
const POSITIONS: [&str; 5] = ["page", "offset", "skip", "start", "cursor"];

/// The request that was answered.
#[derive(Clone, Copy)]
pub(crate) struct SentRequest<'a> {
    pub route: &'a Route,
    /// Empty unless the route has a `next`.
    pub url: &'a str,
    pub secret: Option<&'a str>,
    pub is_change: bool,
    pub is_dry_run: bool,
}

impl Paging {
    pub(super) fn read(headers: &HeaderMap, sent: &SentRequest<'_>) -> Self {
        let shape = &sent.route.result;
        let next = |value| next_page(shape.next.as_ref()?, value, sent.url, sent.route.query(), sent.secret);
        let values = |name: &Option<String>| {
            let values = name.as_ref().map(|name| headers.get_all(name.as_str()));
            values.into_iter().flatten().filter_map(|value| str::from_utf8(value.as_bytes()).ok())
        };
        Self {
            total: values(&shape.total).find_map(|total| total.trim().parse().ok()),
            next: values(&shape.next).find_map(next),
        }
    }
}

/// The header holds links as in RFC 8288, one URL, or a page's number or cursor as in `X-Next-Page: 2`.
fn next_page(
    header: &str,
    value: &str,
    url: &str,
    query: &IndexMap<String, Value>,
    secret: Option<&str>,
) -> Option<Changes> {
    let of_link = |link: &str| changes(link, url, query, secret).unwrap_or_default();
    match value.trim() {
        "" | "0" | "false" | "null" => None,
        links if links.contains('<') || header == "link" => next_link(links).map(of_link),
        link if link.contains("://") || (link.starts_with(['/', '?']) && link.contains('?')) => Some(of_link(link)),
        bare => {
            let subject = header.rsplit(['-', '_']).next().unwrap_or_default();
            let mut keys =
                query.keys().filter(|key| key.to_ascii_lowercase().ends_with(subject) && !key.starts_with("per"));
            let key = keys.next().filter(|_| keys.next().is_none() && bare != "true");
            let pair = key.map(|key| form_urlencoded::Serializer::new(String::new()).append_pair(key, bare).finish());
            Some(pair.map(|pair| of_link(&format!("?{pair}"))).unwrap_or_default())
        }
    }
}

/// The target of the link with `rel=next` in an RFC 8288 header.
fn next_link(mut header: &str) -> Option<&str> {
    loop {
        let (target, rest) = header.split_once('<')?.1.split_once('>')?;
        let parameters = unquoted_split(rest, ',').next()?;
        let mut pairs = unquoted_split(parameters, ';').filter_map(|parameter| parameter.split_once('='));
        let (_, relations) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel")).unwrap_or_default();
        if relations.split([' ', '"']).any(|relation| relation.eq_ignore_ascii_case("next")) {
            // Sentry always links to a next page, and says so if it is empty.
            return (!parameters.contains(r#"results="false""#)).then_some(target);
        }
        header = rest.get(parameters.len()..)?;
    }
}

fn unquoted_split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |c| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == separator && !quoted
    })
}

/// `None` if the link differs from the request in anything that no argument can set.
fn changes(link: &str, url: &str, query: &IndexMap<String, Value>, secret: Option<&str>) -> Option<Changes> {
    let before = Url::parse(url).ok()?;
    let after = before.join(link).ok()?;
    // Only the last segment is compared, since an app behind a proxy links to itself by another address.
    let collection = |url: &Url| url.path().trim_end_matches('/').rsplit('/').next().map(String::from);
    if collection(&before) != collection(&after) {
        return None;
    }
    let asked: Vec<_> = before.query_pairs().collect();
    let argument_for = |key: &str| query.get(key).and_then(|template| template.as_str()?.strip_prefix('$'));
    let mut changes = Vec::new();
    for (key, value) in after.query_pairs().filter(|pair| !asked.contains(pair)) {
        let is_secret = secret.is_some_and(|secret| value.contains(secret));
        // PHP apps write `status=draft` back as `status[0]=draft`.
        let is_respelt = key.split_once('[').is_some_and(|(list, index)| {
            index.trim_end_matches(']').parse::<u32>().is_ok() && asked.iter().any(|(key, _)| key == list)
        });
        match argument_for(&key) {
            Some(argument) if !is_secret => changes.push((argument.into(), Some(value.into()))),
            None if is_secret || is_respelt => {}
            _ => return None,
        }
    }
    let is_left_out = |key: &&str| POSITIONS.contains(key) && after.query_pairs().all(|(other, _)| other != *key);
    let left_out = asked.iter().map(|(key, _)| &**key).filter(|key| !changes.is_empty() && is_left_out(key));
    let removed: Vec<_> = left_out.filter_map(argument_for).map(|argument| (argument.into(), None)).collect();
    Some([removed, changes].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The changes as a query, `?` if they cannot be derived, and `-` if there is no next page.
    fn next_of(header: &str, value: &str, url: &str) -> String {
        let query = json!({ "p": "$page", "after": "$cursor", "status": "$status", "size": 10, "offset": "$from" });
        let change =
            |(name, value): &(String, Option<String>)| format!("{name}={}", value.as_deref().unwrap_or("none"));
        match next_page(header, value, url, &serde_json::from_value(query).unwrap(), Some("s3cret")) {
            None => "-".into(),
            Some(changes) if changes.is_empty() => "?".into(),
            Some(changes) => changes.iter().map(change).collect::<Vec<_>>().join("&"),
        }
    }

    #[test]
    fn a_header_may_hold_a_url_or_a_bare_position() {
        for (header, value, expected) in [
            ("x-next", "https://app.test/posts?after=c", "from=none&cursor=c"),
            ("x-next-offset", "15", "from=15"),
            ("cb-after", "a/b+c=", "from=none&cursor=a/b+c="),
            ("x-next-marker", "m", "?"),
            ("x-has-more", "true", "?"),
            ("x-next-offset", "", "-"),
        ] {
            assert_eq!(next_of(header, value, "https://app.test/posts?offset=5"), expected, "{header}");
        }
    }

    #[test]
    fn a_link_becomes_arguments_or_nothing() {
        for (header, expected) in [
            (r#"<https://app.test/v1/posts?p=2&size=10&status=draft>; rel="next""#, "page=2"),
            (r#"<?p=1>; rel="prev",<?p=3>; REL=Next, <?p=9>; rel="last""#, "page=3"),
            (r#"</inner/posts/?after=a,b%3D>; title="x, y"; rel="last next""#, "cursor=a,b="),
            ("<?status%5B0%5D=draft&p=2>; rel=next", "page=2"),
            ("<?p=2&access_token=s3cret>; rel=next", "page=2"),
            ("<?after=x-s3cret>; rel=next", "?"),
            ("<?p=1&skip=10>; rel=next", "?"),
            ("<?p=2&size=50>; rel=next", "?"),
            ("</v1/posts/2?p=1>; rel=next", "?"),
            (r#"<?p=1>; title="a \"; rel=next, <?p=2>; rel=next"; rel=prev"#, "-"),
            (r#"<?p=2>; rel="nextish""#, "-"),
            (r#"<?p=2>; rel="next"; results="false""#, "-"),
            ("rel=next <", "-"),
        ] {
            assert_eq!(next_of("link", header, "https://app.test/v1/posts?status=draft&size=10"), expected, "{header}");
        }
    }
}
