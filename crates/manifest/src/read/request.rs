//! Reads a request template, and checks it against the tool's arguments.

use indexmap::IndexMap;
use serde_json::Value;

use super::field::Field;
use super::input::Declared;
use crate::error::{quoted, suggest};
use crate::template::{Findings, METHODS, Mention};
use crate::{CredentialParameter, Identity, Request, TARGET_PREFIX};

pub(super) fn read(
    field: Field<'_>,
    identity: Option<&Identity>,
    declared: Option<&Declared>,
    has_target: bool,
) -> Option<Request> {
    field.mapping(|keys| {
        let method = keys.required("method").and_then(method);
        let path = keys.required("path").and_then(Field::text);
        let is_whole = method.is_some() && path.is_some();
        // A missing or wrong field gets a valid default, so that the other fields are still checked.
        let mut request = Request {
            method: method.unwrap_or("POST").to_owned(),
            path: path.unwrap_or_else(|| "/".to_owned()),
            query: parameters(keys.optional("query")),
            headers: parameters(keys.optional("headers")),
            body: keys.optional("body").map(|body| body.node.to_json()).filter(|body| !body.is_null()),
            form: keys.optional("form").map(|form| parameters(Some(form))),
            multipart: keys.optional("multipart").map(|parts| parameters(Some(parts))),
            text: keys.optional("text").and_then(Field::text),
            file: keys.optional("file").and_then(Field::text),
            omit_empty_body: keys.optional("omit_empty_body").and_then(Field::flag).unwrap_or_default(),
            credential: keys.optional("credential").and_then(credential),
            ..Request::default()
        };
        if let Some(styles) = keys.optional("styles") {
            super::styles::read(styles, &mut request);
        }
        check_with_target(field, &request, identity, declared, has_target);
        is_whole.then_some(request)
    })
}

fn method(field: Field<'_>) -> Option<&'static str> {
    let word = field.node.scalar().and_then(Value::as_str).unwrap_or_default();
    let known = METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(word));
    known.or_else(|| field.one_of(&METHODS.map(|method| (method, method))))
}

pub(super) fn credential(field: Field<'_>) -> Option<CredentialParameter> {
    let forms = "one of `{ header: NAME }`, `{ query: NAME }`, `{ form: NAME }` or `{ body: NAME }`";
    let Some(only) = field.children().next().filter(|_| field.node.entries().len() == 1) else {
        return field.must_be(forms);
    };
    let place = match only.key {
        "header" => CredentialParameter::Header,
        "query" => CredentialParameter::Query,
        "form" => CredentialParameter::Form,
        "body" => CredentialParameter::Body,
        _ => return field.must_be(forms),
    };
    only.text().map(place)
}

pub(super) fn parameters(field: Option<Field<'_>>) -> IndexMap<String, Value> {
    let entries = field.and_then(Field::entries).into_iter().flatten();
    let read = |entry: Field<'_>| {
        if entry.node.is_null() {
            entry.problem(format!("{} has no value; give it `$name` or a constant", quoted(entry.key)));
        }
        (entry.key.to_owned(), entry.node.to_json())
    };
    entries.map(read).collect()
}

/// `declared` is `None` if the schema was too broken to say what the arguments are.
pub(super) fn check_template(
    field: Field<'_>,
    request: &Request,
    identity: Option<&Identity>,
    declared: Option<&Declared>,
) {
    check_with_target(field, request, identity, declared, false);
}

/// A tool with a target may also send that target's fields.
pub(super) fn check_with_target(
    field: Field<'_>,
    request: &Request,
    identity: Option<&Identity>,
    declared: Option<&Declared>,
    has_target: bool,
) {
    let mut findings = Findings::of(request, identity);
    let is_of_target = |it: &Mention| matches!(it, Mention::AsValue(name) if name.starts_with(TARGET_PREFIX));
    findings.mentions.retain(|(_, mention)| !(has_target && is_of_target(mention)));
    report(field, request, findings, declared);
}

/// The arguments that a request takes.
pub(super) fn arguments(request: &Request) -> impl Iterator<Item = String> + use<> {
    Findings::of(request, None).mentions.into_iter().filter_map(|(_, mention)| match mention {
        Mention::InPath(name) | Mention::AsValue(name) => Some(name),
        Mention::InConstant(_) | Mention::InBraces(_) => None,
    })
}

fn report(field: Field<'_>, request: &Request, findings: Findings, declared: Option<&Declared>) {
    for fault in findings.faults {
        field.report(|| field.node.locate(&fault.at), || fault.message);
    }
    let Some(declared) = declared else { return };
    // These are other programs' syntax for a parameter, and would be sent as literal text.
    for name in request.path.split('/').filter_map(|segment| segment.strip_prefix(['$', ':'])) {
        if declared.get(name).is_some() {
            field.report(
                || field.node.locate(&["path"]),
                || format!("to put an argument in `path`, write `{{{name}}}`"),
            );
        }
    }
    for (at, mention) in &findings.mentions {
        let report = |message: &dyn Fn() -> String| field.report(|| field.node.locate(at), message);
        let unknown = |written: String, name| {
            report(&|| format!("{} is not an argument; {}", quoted(&written), suggest(name, declared.names())));
        };
        match mention {
            Mention::AsValue(name) if declared.get(name).is_none() && name.starts_with(TARGET_PREFIX) => {
                report(&|| "only the `request` of a tool with a `target` can send that target's fields".into());
            }
            Mention::AsValue(name) if declared.get(name).is_none() => unknown(format!("${name}"), name),
            Mention::InPath(name) => match declared.get(name) {
                None => unknown(format!("{{{name}}}"), name),
                Some(argument) => {
                    let must = |fix| report(&|| format!("{} is in the path, so it must {fix}", quoted(name)));
                    if !argument.required {
                        must("be required; add it to `input.required`");
                    }
                    if !argument.fits_a_path {
                        must("have the type string, integer, number or boolean, or be an array of them");
                    }
                }
            },
            Mention::InConstant(name) if declared.get(name).is_some() => report(&|| {
                format!("argument {} cannot follow `$`; start its name with a letter, and use no space", quoted(name))
            }),
            Mention::InBraces(name) if declared.get(name).is_some() => {
                report(&|| format!("braces work in `path` alone, and would be sent as they stand; write `${name}`"));
            }
            Mention::AsValue(name) => match (at.first().map(String::as_str), declared.get(name)) {
                (Some("file"), Some(argument)) if !argument.may_be_object => report(&|| {
                    format!(
                        "{} is sent as a file, so it must be an object with `name`, `mediaType` and `base64`",
                        quoted(name)
                    )
                }),
                (Some("text"), Some(argument)) if !argument.may_be_string => {
                    report(&|| format!("{} is sent as text, so it must have the type string", quoted(name)));
                }
                _ => {}
            },
            Mention::InConstant(_) | Mention::InBraces(_) => {}
        }
    }
}
