//! Reads an upstream: its URL, the identity that it receives, and its route for privileges.

use std::time::Duration;

use http::{HeaderName, Uri};
use url::Url;

use super::field::{Field, Keys};
use super::input::Declared;
use super::rules::{self, Subject};
use super::{request, result};
use crate::template::steers_the_request;
use crate::{Identity, Privileges, Request, Upstream};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_MAX_CONCURRENT: u32 = 128;
const MAX_TIMEOUT: Duration = Duration::from_mins(5);

pub(super) fn read(keys: &mut Keys<'_>) -> Option<Upstream> {
    let url = keys.required("url").and_then(url);
    let timeout = keys.optional("timeout").and_then(|field| field.duration(MAX_TIMEOUT));
    let max_concurrent = keys.optional("max_concurrent").and_then(Field::count).unwrap_or(DEFAULT_MAX_CONCURRENT);
    let ca_file = keys.optional("ca_file").and_then(|field| match &url {
        Some(url) if url.scheme() == "http" => field.must_be("left out unless `url` starts with `https://`"),
        _ => super::data::path(field),
    });
    let http2 = keys.optional("http2").and_then(Field::flag).unwrap_or_default();
    let identity = keys.required("identity").and_then(identity);
    let privileges = keys.optional("privileges").and_then(|field| {
        if identity == Some(Identity::None) {
            field.key_problem("`privileges` needs a user to ask about; remove it, or choose another `identity`");
        }
        privileges(field)
    });
    let require = rules::read(keys.optional("require"), Subject::Upstream);
    let mask = result::masks(keys.optional("mask"));
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
    Some(Upstream {
        url: url?,
        timeout,
        max_concurrent,
        ca_file,
        http2,
        identity: identity?,
        privileges,
        require,
        mask,
    })
}

/// No message repeats the URL, which may hold a secret.
pub(super) fn url(field: Field<'_>) -> Option<Url> {
    let text = field.text()?;
    let Some(url) = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return field.must_be("a full `http://` or `https://` URL, such as `https://cms.example.com/api`");
    };
    if !url.username().is_empty() || url.password().is_some() {
        field.must_be("without a user name or password; an upstream's `identity` or a model's `key` is sent instead")
    } else if url.query().is_some() || url.fragment().is_some() {
        field.must_be("without `?` or `#`; a tool's parameters go under its request's `query`")
    } else if text.contains(['{', '}']) || Uri::try_from(url.as_str()).is_err() {
        field.must_be("a plain URL, with no placeholder in it")
    } else {
        Some(url)
    }
}

fn identity(field: Field<'_>) -> Option<Identity> {
    type Reader = fn(&mut Keys<'_>) -> Option<Identity>;
    let types: [(&str, Reader); 3] =
        [("credential", credential), ("assertion", assertion), ("none", |_| Some(Identity::None))];
    if field.node.entries().is_empty() {
        return field.must_be("a mapping with a `type`, such as `{ type: credential, scheme: Bearer }`");
    }
    field.mapping(|keys| {
        let Some(read) = keys.required("type").and_then(|field| field.one_of(&types)) else {
            // If the type is unknown, accept the keys of every type.
            for key in ["scheme", "header", "audience"] {
                keys.optional(key);
            }
            return None;
        };
        read(keys)
    })
}

fn credential(keys: &mut Keys<'_>) -> Option<Identity> {
    let scheme = keys.optional("scheme").and_then(token);
    let header = keys.optional("header").and_then(|field| match token(field)?.to_ascii_lowercase() {
        name if steers_the_request(&name) || name == "content-type" => {
            field.must_be("a header for credentials, such as `X-Api-Key`")
        }
        name => Some(name),
    });
    Some(match header {
        Some(header) => Identity::Credential { header, scheme },
        None => Identity::Credential { header: "authorization".to_owned(), scheme: scheme.or(Some("Bearer".into())) },
    })
}

fn assertion(keys: &mut Keys<'_>) -> Option<Identity> {
    Some(Identity::Assertion { audience: keys.required("audience")?.text()? })
}

/// A scheme and a header's name have the same grammar.
fn token(field: Field<'_>) -> Option<String> {
    let text = field.text()?;
    if HeaderName::try_from(&text).is_ok() { Some(text) } else { field.must_be("one word of letters, digits and `-`") }
}

fn privileges(field: Field<'_>) -> Option<Privileges> {
    field.mapping(|keys| {
        let path = keys.required("path").and_then(Field::text);
        let query = request::parameters(keys.optional("query"));
        let result = result::shown_fields(keys);
        let request = Request { method: "GET".to_owned(), path: path?, query, ..Request::default() };
        request::check_template(field, &request, None, Some(&Declared::default()));
        Some(Privileges { request, result })
    })
}
