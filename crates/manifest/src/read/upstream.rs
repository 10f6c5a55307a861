//! Reads an upstream: its URL, who may use it, and its route for privileges.

use std::time::Duration;

use http::Uri;
use url::Url;

use super::call::{self, Reads};
use super::field::{Field, Keys};
use super::input::Declared;
use super::rules::{self, Subject};
use super::{asks, identity, people, request, result};
use crate::{Identity, Privileges, Protocol, Request, Upstream};

const MAX_TIMEOUT: Duration = Duration::from_mins(5);

/// `reads` is set for an MCP server.
pub(super) fn read(keys: &mut Keys<'_>, listed: &people::Listed<'_>, reads: Option<&Reads<'_>>) -> Option<Upstream> {
    let url = keys.required("url").and_then(url);
    let protocols = [("http", Protocol::Http), ("mcp", Protocol::Mcp)];
    let protocol = keys.optional("protocol").and_then(|field| field.one_of(&protocols)).unwrap_or_default();
    let timeout = keys.optional("timeout").and_then(|field| field.duration(MAX_TIMEOUT));
    let max_concurrent =
        keys.optional("max_concurrent").and_then(Field::count).unwrap_or(Upstream::DEFAULT_MAX_CONCURRENT);
    let ca_file = keys.optional("ca_file").and_then(|field| match &url {
        Some(url) if url.scheme() == "http" => field.must_be("left out unless `url` starts with `https://`"),
        _ => super::data::path(field),
    });
    let http2 = keys.optional("http2").and_then(Field::flag).unwrap_or_default();
    let groups = keys.optional("groups");
    let identity = keys.required("identity").and_then(|field| {
        let identity = identity::read(field, url.as_ref())?;
        if matches!(identity, Identity::Shared { .. }) && groups.is_none() {
            field.key_problem(
                "everyone who calls it would act as one account; add `groups` to the upstream, to say who may",
            );
        }
        Some(identity)
    });
    let groups = listed.chosen(groups);
    let privileges = keys.optional("privileges").and_then(|field| {
        if identity == Some(Identity::None) {
            field.key_problem("`privileges` needs a user to ask about; remove it, or choose another `identity`");
        }
        privileges(field, reads)
    });
    let require = rules::read(keys.optional("require"), Subject::Upstream, reads);
    let ask = asks::read(keys.optional("ask"), Subject::Upstream, listed);
    let mask = result::masks(keys.optional("mask"));
    let untrusted = keys.optional("untrusted").and_then(Field::flag).unwrap_or_default();
    let timeout = timeout.unwrap_or(Upstream::DEFAULT_TIMEOUT);
    Some(Upstream {
        url: url?,
        protocol,
        timeout,
        max_concurrent,
        ca_file,
        http2,
        identity: identity?,
        privileges,
        require,
        ask,
        mask,
        untrusted,
        groups,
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

fn privileges(field: Field<'_>, reads: Option<&Reads<'_>>) -> Option<Privileges> {
    field.mapping(|keys| {
        let path = call::key(keys, "path", reads.is_some(), true);
        let query = request::parameters(keys.optional("query"));
        let result = result::shown_fields(keys);
        if let Some(reads) = reads {
            call::refuse_keys(field, &["query"]);
            return Some(Privileges { request: call::lookup(path?, reads, Some(&Declared::default()))?, result });
        }
        let request = Request { method: "GET".to_owned(), path: path?.text()?, query, ..Request::default() };
        request::check_template(field, &request, None, Some(&Declared::default()));
        Some(Privileges { request, result })
    })
}
