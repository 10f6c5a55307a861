//! The proxies that the environment names. No message repeats a proxy's URL, which may hold a password.

use anyhow::anyhow;
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::hosts::is_loopback;

/// `None` if the environment names no proxy.
pub(super) struct Proxies(Option<Matcher>);

impl Proxies {
    pub(super) fn from_environment() -> anyhow::Result<Self> {
        Self::read(|name| std::env::var(name).ok())
    }

    /// A value that cannot be read is an error, because ignoring it would send requests around the proxy.
    fn read(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<Self> {
        let value = |name: &str| {
            let set = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|it| !it.is_empty());
            set(name).or_else(|| set(&name.to_lowercase())).unwrap_or_default()
        };
        let invalid = |name: &str| {
            anyhow!(
                "{name} is not a proxy's URL; write it as http://USER:PASSWORD@HOST:PORT, with the user and password \
                 percent-encoded or left out"
            )
        };
        let proxy = |name: &str| {
            let url = value(name);
            Matcher::builder().all(&url).build_strict().map(|_| url).map_err(|_| invalid(name))
        };
        let (all, http, https) = (proxy("ALL_PROXY")?, proxy("HTTP_PROXY")?, proxy("HTTPS_PROXY")?);
        let is_any_set = [&all, &http, &https].iter().any(|url| !url.is_empty());
        Ok(Self(
            is_any_set.then(|| Matcher::builder().all(all).http(http).https(https).no(value("NO_PROXY")).build_lossy()),
        ))
    }

    /// The proxy through which `app` is reached.
    pub(super) fn to(&self, app: &Uri) -> Option<Intercept> {
        self.0.as_ref().filter(|_| !app.host().is_some_and(is_loopback))?.intercept(app)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> anyhow::Result<Proxies> {
        Proxies::read(|name| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string()))
    }

    #[test]
    fn each_app_gets_the_proxy_of_its_scheme_unless_it_is_exempt_or_loopback() {
        let variables = [
            ("HTTPS_PROXY", ""),
            ("https_proxy", "http://user:secret@secure.test:1"),
            ("ALL_PROXY", "other.test:2"),
            ("no_proxy", ".inside.test, 192.0.2.0/24"),
        ];
        let proxies = read(&variables).unwrap();
        let proxy = |app: &str| proxies.to(&app.parse().unwrap()).map(|proxy| proxy.uri().to_string());
        assert_eq!(proxy("https://app.test").unwrap(), "http://secure.test:1/");
        assert_eq!(proxy("http://localhost.test").unwrap(), "http://other.test:2/");
        let exempt = "cms.inside.test 192.0.2.7 localhost a.localhost:8 127.0.0.2 [::1] [::ffff:127.0.0.1] 0.0.0.0";
        for host in exempt.split(' ') {
            assert_eq!(proxy(&format!("https://{host}")), None, "{host}");
        }
    }

    #[test]
    fn an_unreadable_url_is_named_by_its_variable_and_not_repeated() {
        for url in ["ftp://user:secret@proxy.test", "http://user:sec ret@proxy.test"] {
            let message = format!("{:#}", read(&[("HTTP_PROXY", url)]).err().unwrap());
            assert!(message.starts_with("HTTP_PROXY") && !message.contains("sec"), "{message}");
        }
    }
}
