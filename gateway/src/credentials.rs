//! The one place where a request's credential is read: a bearer token, an OAuth client's id, or the console's cookie.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use http::{HeaderMap, HeaderValue, Method, header};
use serde::{Serialize, de::DeserializeOwned};
use tonic::Status;
use url::Url;

/// The token of the request's only `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    authorization(headers, "bearer")
}

/// The user's name in a `Basic` header, as it was written. It may be a URL, so it ends at the last colon.
pub fn basic_user(headers: &HeaderMap) -> Option<String> {
    let pair = String::from_utf8(STANDARD.decode(authorization(headers, "basic")?).ok()?).ok()?;
    Some(pair.rsplit_once(':')?.0.to_owned())
}

fn authorization<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let (scheme, token) = only(headers.get_all(header::AUTHORIZATION))?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted).then(|| token.trim())
}

/// A credential that is given twice counts as none, so that no two readers can take it differently.
fn only<T>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    values.next().filter(|_| values.next().is_none())
}

/// A cookie that no script can read and, on https, that no other host can set.
#[derive(Clone)]
pub struct Cookie {
    name: String,
    secure: bool,
    /// In seconds. Without it the cookie lasts until the browser closes.
    max_age: Option<u32>,
}

impl Cookie {
    pub fn new(name: &str, public_url: &Url) -> Self {
        let secure = public_url.scheme() == "https";
        Self { name: if secure { format!("__Host-{name}") } else { name.into() }, secure, max_age: None }
    }

    /// For reading alone, and only what is harmless for anyone to set.
    pub fn set_by_script(name: &str) -> Self {
        Self { name: name.into(), secure: false, max_age: None }
    }

    pub fn lasting(self, seconds: u32) -> Self {
        Self { max_age: Some(seconds), ..self }
    }

    /// The console's sign-in. It holds `SECRET.WORKSPACE`, and the registry expires the session itself.
    pub fn session(public_url: &Url) -> Self {
        Self::new("toolgate_session", public_url)
    }

    pub fn read<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        // Parsed as bytes, since another app on this host may have set a cookie that is not ASCII.
        let pairs = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let values = pairs.filter_map(|pair| pair.trim_ascii().strip_prefix(self.name.as_bytes())?.strip_prefix(b"="));
        str::from_utf8(only(values)?).ok()
    }

    /// What [`set_value`](Self::set_value) has set.
    pub fn read_value<T: DeserializeOwned>(&self, headers: &HeaderMap) -> Option<T> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(self.read(headers)?).ok()?).ok()
    }

    /// A `Set-Cookie` value.
    pub fn set(&self, value: &str) -> Result<HeaderValue, Status> {
        self.header(value, self.max_age)
    }

    pub fn set_value(&self, value: &impl Serialize) -> Result<HeaderValue, Status> {
        let json = serde_json::to_vec(value).map_err(|error| Status::internal(error.to_string()))?;
        self.set(&URL_SAFE_NO_PAD.encode(json))
    }

    pub fn clear(&self) -> Result<HeaderValue, Status> {
        self.header("", Some(0))
    }

    fn header(&self, value: &str, max_age: Option<u32>) -> Result<HeaderValue, Status> {
        let age = max_age.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
        let secure = if self.secure { "; Secure" } else { "" };
        let line = format!("{}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{age}", self.name);
        let line = HeaderValue::try_from(line).ok().filter(|_| !value.contains(';'));
        let mut line = line.ok_or_else(|| Status::invalid_argument("a cookie cannot hold this value"))?;
        line.set_sensitive(true);
        Ok(line)
    }
}

/// Whether a cookie may vouch for this request: it only reads, or it comes from one of toolgate's own pages.
pub fn may_use_cookie(method: &Method, headers: &HeaderMap, public_url: &Url) -> bool {
    match headers.contains_key(header::ORIGIN) {
        true => {
            only(headers.get_all(header::ORIGIN)).is_some_and(|from| *from == public_url.origin().ascii_serialization())
        }
        false => matches!(*method, Method::GET | Method::HEAD),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_https_only_the_hosts_own_cookie_counts() {
        let cookie = Cookie::session(&"https://gate.example.com".parse().unwrap());
        assert_eq!(cookie.set("s.w").unwrap(), "__Host-toolgate_session=s.w; Path=/; HttpOnly; SameSite=Lax; Secure");
        assert!(cookie.set("s.w; Domain=example.com").is_err());
        for (line, read) in [
            ("näme=ü; __Host-toolgate_session=s.w; b=2", Some("s.w")),
            ("toolgate_session=s.w", None),
            ("__Host-toolgate_session2=s.w", None),
            ("__Host-toolgate_session=a; __Host-toolgate_session=b", None),
        ] {
            let headers = HeaderMap::from_iter([(header::COOKIE, HeaderValue::from_bytes(line.as_bytes()).unwrap())]);
            assert_eq!(cookie.read(&headers), read, "{line}");
        }
    }
}
