//! An app's total and next-page link, read from the headers that the manifest names. A link is never followed or
//! shown: all that is taken from it is new values for the tool's own arguments.

use http::HeaderMap;
use indexmap::IndexMap;
use serde_json::Value;
use toolgate_policy::Route;
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Paging {
    pub total: Option<u64>,
    /// Set if there is a next page: the arguments that change for it, or none if no arguments express the link.
    pub next: Option<Vec<(String, String)>>,
}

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
        let changes = |link| changes(link, sent.url, sent.route.query(), sent.secret).unwrap_or_default();
        let values = |name: &Option<String>| {
            let values = name.as_ref().map(|name| headers.get_all(name.as_str()));
            values.into_iter().flatten().filter_map(|value| str::from_utf8(value.as_bytes()).ok())
        };
        Self {
            total: values(&shape.total).find_map(|total| total.trim().parse().ok()),
            next: values(&shape.next).find_map(next_link).map(changes),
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
            return Some(target);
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
fn changes(
    link: &str,
    url: &str,
    query: &IndexMap<String, Value>,
    secret: Option<&str>,
) -> Option<Vec<(String, String)>> {
    let before = Url::parse(url).ok()?;
    let after = before.join(link).ok()?;
    // Only the last segment is compared, since an app behind a proxy links to itself by another address.
    let collection = |url: &Url| url.path().trim_end_matches('/').rsplit('/').next().map(String::from);
    if collection(&before) != collection(&after) {
        return None;
    }
    let asked: Vec<_> = before.query_pairs().collect();
    let mut changes = Vec::new();
    for (key, value) in after.query_pairs().filter(|pair| !asked.contains(pair)) {
        let is_secret = secret.is_some_and(|secret| value.contains(secret));
        // PHP apps write `status=draft` back as `status[0]=draft`.
        let is_respelt = key.split_once('[').is_some_and(|(list, index)| {
            index.trim_end_matches(']').parse::<u32>().is_ok() && asked.iter().any(|(key, _)| key == list)
        });
        match query.get(&*key).and_then(|template| template.as_str()?.strip_prefix('$')) {
            Some(argument) if !is_secret => changes.push((argument.into(), value.into())),
            None if is_secret || is_respelt => {}
            _ => return None,
        }
    }
    Some(changes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The changes as a query, `?` if they cannot be derived, and `-` if there is no next page.
    fn next(header: &str) -> String {
        let query = json!({ "p": "$page", "after": "$cursor", "status": "$status", "size": 10 });
        let (query, url) = (serde_json::from_value(query).unwrap(), "https://app.test/v1/posts?status=draft&size=10");
        match next_link(header).map(|link| changes(link, url, &query, Some("s3cret")).unwrap_or_default()) {
            None => "-".into(),
            Some(changes) if changes.is_empty() => "?".into(),
            Some(changes) => {
                changes.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
            }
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
            ("<?p=1&offset=10>; rel=next", "?"),
            ("<?p=2&size=50>; rel=next", "?"),
            ("</v1/posts/2?p=1>; rel=next", "?"),
            (r#"<?p=1>; title="a \"; rel=next, <?p=2>; rel=next"; rel=prev"#, "-"),
            (r#"<?p=2>; rel="nextish""#, "-"),
            ("rel=next <", "-"),
        ] {
            assert_eq!(next(header), expected, "{header}");
        }
    }
}
