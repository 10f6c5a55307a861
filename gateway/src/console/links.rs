//! The addresses of the console's own pages: adding to one, and taking one from a request without being led elsewhere.

use http::{HeaderMap, Method, Uri, header};
use url::{Position, Url, form_urlencoded};

use super::HOME;

/// Where a person is, as far as their request says.
pub struct Visit {
    pub is_form: bool,
    /// For a form, the page that held it.
    pub page: String,
}

impl Visit {
    pub fn of(method: &Method, uri: &Uri, headers: &HeaderMap) -> Self {
        let is_form = !method.is_safe();
        let page = if is_form { referring_page(headers) } else { uri.path_and_query().map(ToString::to_string) };
        Self { is_form, page: local_path(&page.unwrap_or_default()).into() }
    }
}

/// The path and query of the page from which a request was sent.
pub fn referring_page(headers: &HeaderMap) -> Option<String> {
    let page = Url::parse(headers.get(header::REFERER)?.to_str().ok()?).ok()?;
    Some(page[Position::BeforePath..Position::AfterQuery].into())
}

pub fn with_parameter(path: &str, name: &str, value: &str) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{name}={}", form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>())
}

/// `next` if it is a page of ours, and otherwise the home page.
///
/// Browsers read `\` as `/` and drop tabs and line breaks, so each of those could hide a second slash.
pub fn local_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { HOME }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_page_is_always_our_own() {
        const PARTS: &[&str] = &["/", "/", "\\", "\t", "\n", " ", ".", "..", "@", "?", "%2f", "https:", "other.test"];
        let (own, mut random) = (Url::parse("https://gate.test/console/sign-in").unwrap(), fastrand::Rng::with_seed(4));
        for _ in 0..5000 {
            let next: String = (0..random.usize(..6)).map(|_| *random.choice(PARTS).unwrap()).collect();
            assert_eq!(own.join(local_path(&next)).unwrap().origin(), own.origin(), "{next:?}");
        }
        assert_eq!(local_path("/console/audit?user=a%20b"), "/console/audit?user=a%20b");
    }
}
