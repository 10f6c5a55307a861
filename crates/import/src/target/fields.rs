//! Which fields of the object that a GET declares name it, identify it, and change whenever it does.

use serde_json::Value;

use crate::document::{Document, Lenient};
use crate::names::{among, fits_a_path, words};
use crate::operation::Operation;
use crate::schema::Facets;
use crate::secrets::{Secrets, names_a_secret};

/// Each list has the best first. A name is compared in lower case, without its separators.
const NAMES: &str = "fullname title displayname name login username subject label slug tagname filename path key";
const IDS: &str = "id uid uuid guid gid";
/// Kubernetes moves `resourceVersion` with every report of status, and `generation` only when the object is edited.
const VERSIONS: &str = "generation revision rev lockversion rowversion etag resourceversion sha updatedat updated \
    updatedon updatetime updatedtime modifiedat modifiedgmt modified lastmodified lastmodifieddatetime lastupdated \
    dateupdated datemodified version";
const STATES: &str = "state status visibility private archived";
/// An object's `url` is mostly its address in the API, and not a page.
const LINKS: &str = "adminurl htmlurl weburl permalink permalinkurl weblink";
/// Fields that only hold the object, or its own particulars.
const WRAPPERS: &str = "data result item record resource attributes metadata properties";
const LISTS: &str = "items data results value values records entries list content objects";
const MOST_WRAPPERS: u8 = 2;

/// Each is a path with dots.
#[derive(Default)]
pub struct Fields {
    pub name: Option<String>,
    pub id: Option<String>,
    pub version: Option<String>,
    pub states: Vec<String>,
    pub link: Option<String>,
    /// Whether the object only holds a list of other things.
    pub is_list: bool,
}

impl Fields {
    /// `None` unless the operation declares a JSON object as its answer.
    pub fn of<'a>(document: &'a Document, operation: &Operation<'a>, secrets: &Secrets) -> Option<Self> {
        let answer = Facets::of(document, json_schema(document, operation)?);
        if answer.has_type("array") || !is_object(&answer) {
            return None;
        }
        let mut scalars = Vec::new();
        collect(document, &answer, ("", MOST_WRAPPERS), &mut scalars);
        let is_hidden = |path: &str| secrets.fields.iter().any(|secret| path.ends_with(&**secret));
        scalars.retain(|(path, _)| !is_hidden(path));
        let find = |wanted: &str| scalars.iter().find(|(_, plain)| plain == wanted).map(|(path, _)| path.clone());
        let best = |list: &str| list.split_whitespace().find_map(find);
        let (name, id) = (best(NAMES), best(IDS));
        let topic = words(&operation.constant_segments().last().unwrap_or_default()).concat();
        let holds_items = |(name, schema): (&String, &Value)| {
            let name = words(name).concat();
            (among(LISTS, &name) || name.ends_with(&topic) || topic.ends_with(&name))
                && Facets::of(document, schema).has_type("array")
        };
        let is_list =
            !operation.route.template.trim_end_matches('/').ends_with('}') && answer.properties().any(holds_items);
        let states = STATES.split(' ').filter_map(find).collect();
        let version = best(VERSIONS).or_else(|| latest_commit(document, &answer).filter(|it| Some(it) != id.as_ref()));
        Some(Self { name, id, version, states, link: best(LINKS), is_list })
    }
}

/// A branch or a tag has no version of its own, but points at a commit.
fn latest_commit(document: &Document, object: &Facets<'_>) -> Option<String> {
    let commit = Facets::of(document, object.properties().find(|(name, _)| *name == "commit")?.1);
    let (id, _) = commit.properties().find(|(name, _)| among("id sha", name))?;
    Some(format!("commit.{id}"))
}

fn json_schema<'a>(document: &'a Document, operation: &Operation<'a>) -> Option<&'a Value> {
    let is_json = |media_type: &str| media_type.contains("json") || media_type.contains('*');
    let response = *operation.responses(document, |status| matches!(status, "200" | "2XX" | "2xx")).first()?;
    if !document.is_swagger {
        return response.entries("content").find(|(media_type, _)| is_json(media_type))?.1.get("schema");
    }
    let declarer = if operation.spec.get("produces").is_some() { operation.spec } else { &document.root };
    response.get("schema").filter(|_| declarer.list("produces").is_empty() || declarer.texts("produces").any(is_json))
}

fn is_object(facets: &Facets<'_>) -> bool {
    facets.has_type("object") || facets.properties().next().is_some()
}

/// Adds the path and plain name of each field that holds a single value, the outer ones first.
fn collect(
    document: &Document,
    object: &Facets<'_>,
    (prefix, wrappers): (&str, u8),
    found: &mut Vec<(String, String)>,
) {
    let (mut inner, is_alone) = (Vec::new(), object.properties().nth(1).is_none());
    for (name, schema) in object.properties().filter(|(name, _)| fits_a_path(name)) {
        let (words, path) = (words(name), format!("{prefix}{name}"));
        let plain = words.concat();
        let is_wrapper = wrappers > 0 && (is_alone || among(WRAPPERS, &plain));
        if !is_wrapper && ![NAMES, IDS, VERSIONS, STATES, LINKS].iter().any(|list| among(list, &plain)) {
            continue;
        }
        match Facets::of(document, schema) {
            facets if facets.has_type("array") || names_a_secret(&words) => {}
            facets if is_object(&facets) => inner.extend(is_wrapper.then_some((path, facets))),
            _ => found.push((path, plain)),
        }
    }
    for (path, facets) in inner {
        collect(document, &facets, (&format!("{path}."), wrappers - 1), found);
    }
}
