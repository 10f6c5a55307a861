//! The addresses to which a person may be sent with a code.

use toolgate_manifest::is_loopback;
use url::Url;

const MAX_BYTES: usize = 512;
const KNOWN_PRIVATE_USE: &[&str] = &["cursor://anysphere.cursor-mcp/oauth/callback"];

/// Allows `https`, `http` on the person's own machine, and an exact list of apps' private-use addresses.
#[derive(Clone, Debug, Default)]
pub struct Redirects {
    private_use: Vec<String>,
}

impl Redirects {
    /// The built-in list, and `more`.
    pub fn with_private_use(mut more: Vec<String>) -> anyhow::Result<Self> {
        more.retain(|uri| !uri.is_empty());
        let browsers_own = ["http", "https", "javascript", "vbscript", "data", "blob", "file", "about"];
        match more.iter().find(|uri| well_formed(uri).is_none_or(|url| browsers_own.contains(&url.scheme()))) {
            Some(uri) => anyhow::bail!(
                "--allow-redirect {uri:?} is not an app's own address; write it in full, as in myapp://oauth/callback"
            ),
            None => Ok(Self { private_use: more }),
        }
    }

    /// `uri`, parsed, if it is allowed.
    pub(super) fn allow(&self, uri: &str) -> Option<Url> {
        well_formed(uri).filter(|url| match url.scheme() {
            "https" => true,
            "http" => is_loopback(url),
            _ => KNOWN_PRIVATE_USE.contains(&uri) || self.private_use.iter().any(|listed| listed == uri),
        })
    }
}

/// Matching is exact, but for the port of a loopback address, which a native client picks as it starts.
pub(super) fn matches(registered: &str, asked: &str) -> bool {
    let without_port = |uri| {
        let mut url = well_formed(uri).filter(is_loopback)?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == asked || without_port(registered).is_some_and(|url| without_port(asked) == Some(url))
}

/// Refuses text that a URL parser would silently repair, and anything that can disguise a host.
pub(super) fn well_formed(uri: &str) -> Option<Url> {
    let is_plain = uri.len() <= MAX_BYTES && uri.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let url = Url::parse(uri).ok().filter(|_| is_plain)?;
    (url.fragment().is_none() && url.username().is_empty() && url.password().is_none()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_loopback_and_listed_addresses_are_allowed() {
        let redirects = Redirects::with_private_use(vec!["myapp://oauth/done".into()]).unwrap();
        for uri in ["https://a.example/cb?x=1", "http://localhost/cb", "http://[::1]:9/cb", "myapp://oauth/done"] {
            assert!(redirects.allow(uri).is_some(), "{uri}");
        }
        for uri in [
            "javascript:alert(1)",
            "http://a.example/cb",
            "http://localhost.a.example/cb",
            "http://localhost@a.example/cb",
            "https://good.example@a.example/cb",
            "https://good.example\\.a.example/cb",
            "https://a.example/cb#part",
            "https://a.example/c\nb",
            "myapp://oauth/done/more",
            "cursor://anysphere.cursor-mcp/other",
            "/cb",
        ] {
            assert!(redirects.allow(uri).is_none(), "{uri}");
        }
    }

    #[test]
    fn the_list_takes_no_scheme_of_a_browsers_own() {
        for uri in ["javascript:alert(1)", "http://a.example/cb", "myapp"] {
            assert!(Redirects::with_private_use(vec![uri.into()]).is_err(), "{uri}");
        }
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        for (registered, asked, expected) in [
            ("http://127.0.0.1:5000/cb", "http://127.0.0.1:61234/cb", true),
            ("http://localhost/cb", "http://localhost:61234/cb", true),
            ("http://[::1]/cb", "http://[::1]:61234/cb", true),
            ("http://localhost/cb", "http://127.0.0.1/cb", false),
            ("http://localhost/cb", "http://localhost:1/cb/", false),
            ("http://localhost/cb", "http://localhost:1/cb?x", false),
            ("https://a.example/cb", "https://a.example:8443/cb", false),
            ("https://a.example/cb", "https://a.example/x/../cb", false),
        ] {
            assert_eq!(matches(registered, asked), expected, "{asked}");
        }
    }
}
