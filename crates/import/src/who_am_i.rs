//! The route on which an app says who the caller is, as an upstream's `privileges`.

use serde_json::{Value, json};

use crate::document::{Document, Lenient};
use crate::names::{among, fits_a_path, words};
use crate::operation::Operation;
use crate::prose::{is_listed, mentions};
use crate::schema::Facets;
use crate::secrets::names_a_secret;

/// Last segments that name the caller by themselves.
const SELF: &str = "whoami me myself currentuser userinfo authtest verifycredentials";
/// What may stand before them. Under anything else, as in `/orders/me`, they name the caller's things.
const PEOPLE: &str = "api rest v oauth oauth2 oidc openid auth user account member people person identity session";
const IDENTITY: &str = "id userid login username name displayname fullname";
const RIGHTS: &str =
    "role permission privilege scope group admin administrator sysadmin superuser staff capabilities restricted";

/// How surely an operation is such a route, the lowest being best.
fn rank(operation: &Operation<'_>) -> Option<u8> {
    if operation.method != "GET" || operation.route.template.contains(['{', '?', '#']) {
        return None;
    }
    let segments: Vec<_> =
        operation.constant_segments().map(|it| words(it.trim_end_matches(".json")).concat()).collect();
    let (last, before) = segments.split_last()?;
    let parent = before.last().map_or("api", |it| it.trim_end_matches(char::is_numeric));
    let said = words(&format!("{} {}", operation.id(), operation.summary()));
    let is_own = mentions("current authenticated loggedin signedin my your own", &said) && !mentions("list all", &said);
    match &**last {
        _ if !parent.is_empty() && !is_listed(PEOPLE, parent) => None,
        _ if among(SELF, last) => Some(0),
        "self" | "current" if is_listed("user account member session", parent) => Some(0),
        "user" if is_own => Some(1),
        "profile" | "account" | "viewer" if is_own => Some(2),
        _ => None,
    }
}

/// Whether a read gives only the caller's own identity or rights.
pub fn is_about_the_caller(operation: &Operation<'_>) -> bool {
    let segments: Vec<_> = operation.constant_segments().map(|segment| segment.to_lowercase()).collect();
    let is_on_own_rights = matches!(&segments[..], [.., own, rights]
        if among("me self current my", own) && is_listed("permission role privilege", rights));
    is_on_own_rights || rank(operation).is_some()
}

/// `can_be_sent` says whether a GET with the identity's header alone will do for an operation.
pub fn privileges<'a>(
    document: &Document,
    operations: &[Operation<'a>],
    can_be_sent: impl Fn(&Operation<'a>) -> bool,
) -> Option<Value> {
    let routes = operations.iter().filter_map(|operation| Some((rank(operation)?, operation)));
    let described = routes.filter(|(_, operation)| can_be_sent(operation)).filter_map(|(rank, operation)| {
        let answers = operation.answers(document, |status| status.starts_with('2'));
        let answer = Facets::of(document, answers.first().map_or(&Value::Null, |it| it.at("schema")));
        (!answer.has_type("array")).then(|| (rank, operation, kept(document, &answer, 2)))
    });
    let (_, operation, keep) = described.min_by_key(|(rank, operation, _)| (*rank, operation.path.len()))?;
    let path = format!("/{}", operation.route.template.trim_start_matches('/'));
    // With no schema to go by, the usual names keep the rest of a profile out.
    let usual = json!(["id", "login", "username", "name", "role", "roles", "permissions", "scopes", "is_admin"]);
    Some(json!({ "path": path, "keep": if keep.is_empty() { usual } else { keep.into() } }))
}

/// The fields that name the user or their rights, at the top or inside so many wrappers such as `data`.
fn kept(document: &Document, answer: &Facets<'_>, wrappers: u8) -> Vec<String> {
    const WRAPPERS: &str = "data user current_user account result me profile policy attributes";
    let is_wanted = |name: &str| {
        let words = words(name);
        (among(IDENTITY, &words.concat()) || mentions(RIGHTS, &words)) && !names_a_secret(&words) && fits_a_path(name)
    };
    let mut keep = indexmap::IndexSet::new();
    for (name, schema) in answer.properties() {
        let is_text = schema.text("type") == "string";
        if among(WRAPPERS, &name.to_lowercase()) && !is_text && wrappers > 0 {
            let inner = kept(document, &Facets::of(document, schema), wrappers - 1);
            keep.extend(inner.iter().map(|inner| format!("{name}.{inner}")));
        } else if is_wanted(name) || (name == "user" && is_text) {
            keep.insert(name.clone());
        }
    }
    keep.into_iter().collect()
}
