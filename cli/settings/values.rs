//! Parsers for the values of arguments. Each error says what would have been right.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use toolgate_proto::{Named, Timestamp};
use url::{Position, Url};

type Parsed<T> = Result<T, &'static str>;

pub fn named<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::ALL.iter().map(|value| value.name())).try_map(|name| T::from_name(&name).ok_or(name))
}

pub fn address(text: &str) -> Parsed<SocketAddr> {
    let found = text.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("expected a host and a port, such as 127.0.0.1:7400")
}

pub fn web_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url));
    url.ok_or("expected a URL such as https://toolgate.example.com, with no user name, query or fragment")
}

/// The console and OAuth have their routes at the root.
pub fn public_url(text: &str) -> Parsed<Url> {
    let url = Some(web_url(text)?).filter(|url| url.path() == "/");
    url.ok_or(
        "expected a URL with no path, such as https://toolgate.example.com; give toolgate a host or port of its own",
    )
}

/// Normalises an origin to the form in which a browser sends it.
pub fn origin(text: &str) -> Parsed<String> {
    let url = Url::parse(text).ok().filter(|url| is_bare(url) && matches!(url.path(), "" | "/"));
    url.filter(|url| url.host_str().is_some_and(|host| !host.contains('*')))
        .map(|url| url[..Position::BeforePath].to_owned())
        .ok_or("expected one origin such as https://app.example.com, with no path or wildcard")
}

fn is_bare(url: &Url) -> bool {
    url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
}

pub fn lifetime(text: &str) -> Parsed<Duration> {
    let lifetime = humantime::parse_duration(text).ok().filter(|lifetime| lifetime.as_secs() > 0);
    lifetime.ok_or("expected a second or more, such as 90m, 12h or 30d")
}

pub fn delay(text: &str) -> Parsed<Duration> {
    humantime::parse_duration(text).or(Err("expected a duration such as 5s, for --drain-delay or TOOLGATE_DRAIN_DELAY"))
}

pub fn probe_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
    url.ok_or("expected a URL such as http://127.0.0.1:7400/readyz")
}

pub fn since(text: &str) -> Parsed<Timestamp> {
    match humantime::parse_duration(text) {
        Ok(ago) => Ok(SystemTime::now().checked_sub(ago).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH).into()),
        Err(_) => {
            text.parse().or(Err("expected a duration (2h), a date (2030-01-31) or a time (2030-01-31T09:00:00Z)"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_written_as_a_browser_sends_it() {
        assert_eq!(origin("HTTPS://App.Example.com:443/").unwrap(), "https://app.example.com");
        assert_eq!(origin("chrome-extension://abc").unwrap(), "chrome-extension://abc");
        for bad in ["*", "null", "https://*.example.com", "https://example.com/app", "localhost:3000"] {
            assert!(origin(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn since_takes_a_duration_a_date_or_a_time() {
        assert_eq!(since("2030-01-31").unwrap().to_string(), "2030-01-31T00:00:00Z");
        assert_eq!(since("2030-01-31T09:00:00+02:00").unwrap().to_string(), "2030-01-31T07:00:00Z");
        assert_eq!(since("1000years").unwrap().seconds, 0);
        assert!(since("yesterday").is_err() && since("2030-02-31").is_err());
    }

    #[test]
    fn a_lifetime_that_would_round_to_the_default_is_refused() {
        assert!(lifetime("0s").is_err() && lifetime("500ms").is_err());
    }
}
