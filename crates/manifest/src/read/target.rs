//! Reads a tool's `target`.

use url::Url;

use super::call::{self, Reads};
use super::field::Field;
use super::input::Declared;
use super::rules::{self, Subject};
use super::{request, result};
use crate::error::quoted;
use crate::template::placeholders;
use crate::{Identity, Link, TARGET_PREFIX, Target};

const MOST_FIELDS: usize = 32;

pub(super) fn read(
    field: Field<'_>,
    identity: Option<&Identity>,
    declared: Option<&Declared>,
    reads: Option<&Reads<'_>>,
) -> Option<Target> {
    for name in declared.iter().flat_map(|it| it.names()).filter(|name| name.starts_with(TARGET_PREFIX)) {
        field.key_problem(format!("the argument {} looks like a field of the target; rename it", quoted(name)));
    }
    field.mapping(|keys| {
        let subject = Subject::Tool { declared, has_upstream: true, has_target: false };
        let lookup = rules::lookup(keys, subject, reads, true);
        if reads.is_some() {
            call::refuse_keys(field, &["query", "headers", "credential"]);
        }
        let [query, headers] = ["query", "headers"].map(|key| request::parameters(keys.optional(key)));
        let credential = keys.optional("credential").and_then(request::credential);
        let sent = Target { get: "/".into(), query, headers, credential, ..Target::default() };
        request::check_template(field, &sent.request(), identity, declared);
        let name = keys.optional("name").and_then(path);
        let [show, pin] = ["show", "pin"].map(|key| keys.optional(key).and_then(paths).unwrap_or_default());
        let link = keys.optional("link").and_then(|field| link(field, declared));
        let absent = keys.optional("absent").and_then(|field| field.one_of(&[("refuse", false), ("ok", true)]));
        let is_parent = keys.optional("parent").and_then(Field::flag).unwrap_or(false);
        let may_be_absent = absent.unwrap_or(false);
        let (get, call) = lookup?;
        Some(Target { get, call, name, show, pin, link, may_be_absent, is_parent, ..sent })
    })
}

/// The arguments that reading or linking to it takes.
pub(super) fn arguments(target: &Target) -> Vec<String> {
    let read = request::arguments(&target.request());
    let link = if let Some(Link::Template(link)) = &target.link { link } else { "" };
    read.chain(placeholders(link).filter_map(|(_, name)| name.map(String::from))).collect()
}

fn paths(field: Field<'_>) -> Option<Vec<String>> {
    if field.items().nth(MOST_FIELDS).is_some() {
        return field.must_be(&format!("a list of at most {MOST_FIELDS} fields"));
    }
    field.list(path)
}

fn path(field: Field<'_>) -> Option<String> {
    let path = result::path(field)?;
    if let Some(bare) = path.strip_prefix("$target.") {
        field.problem(format!("`{}` takes a field's own name; write {}", field.key, quoted(bare)));
    }
    if path.contains('*') {
        field.problem("a target's fields are named one by one, with no `*`; a list stands for its items");
    }
    Some(path)
}

fn link(field: Field<'_>, declared: Option<&Declared>) -> Option<Link> {
    let text = field.text()?;
    if let Some(path) = text.strip_prefix('$').and_then(|name| name.strip_prefix(TARGET_PREFIX)) {
        return Some(Link::Field(path.into()));
    }
    // An argument must not choose the host.
    let start = placeholders(&text).next().map_or("", |(constant, _)| constant);
    let has_whole_host = start == text || start.splitn(4, ['/', '?', '#']).count() == 4;
    if !has_whole_host || !Url::parse(start).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return field.must_be("a full URL with `{name}` only after its host, or a field, as `$target.html_url`");
    }
    for name in placeholders(&text).filter_map(|(_, name)| name) {
        declared?.expect(name, field);
    }
    Some(Link::Template(text))
}
