//! Finds the GET that reads the object on which a change acts, or else that object's parent, and writes the `target`.

mod fields;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value, json};

use self::fields::Fields;
use crate::Selection;
use crate::document::{Document, Lenient};
use crate::judgement::Judgement;
use crate::names::words;
use crate::operation::Operation;
use crate::prose::mentions;
use crate::secrets::Finder;
use crate::security::Security;
use crate::wildcard::Routes;

pub struct Targets<'a, 'b> {
    document: &'a Document,
    security: &'b Security,
    selection: &'b Selection,
    /// By the form of their paths.
    gets: HashMap<String, &'b Operation<'a>>,
    judged: HashMap<String, Option<Rc<Read<'a>>>>,
}

/// A GET that only reads, and declares a JSON object.
struct Read<'a> {
    fields: Fields,
    parameters: Vec<&'a Value>,
    hide: Vec<String>,
    ends_with_slash: bool,
}

/// A tool's `target`, and the secrets that its `result` must hide for that.
pub struct Found {
    pub target: Value,
    pub hide: Vec<String>,
}

/// Equal for two paths that differ only in the names of their placeholders, or in a final slash.
fn form_of(path: &str) -> String {
    let parts = path.trim_matches('/').split_inclusive('}');
    parts.map(|part| part.rsplit_once('{').map_or(part.into(), |(constant, _)| format!("{constant}{{}}"))).collect()
}

impl<'a, 'b> Targets<'a, 'b> {
    pub fn new(
        document: &'a Document,
        operations: &'b [Operation<'a>],
        security: &'b Security,
        selection: &'b Selection,
    ) -> Self {
        // A path with a query or a fragment is one of several operations on its route.
        let is_plain = |it: &&Operation<'_>| it.method == "GET" && !it.path.contains(['?', '#']);
        let gets = operations.iter().filter(is_plain).filter(|it| !selection.excludes(it));
        let gets = gets.rev().map(|it| (form_of(&it.route.template), it)).collect();
        Self { document, security, selection, gets, judged: HashMap::new() }
    }

    /// `request` is the template of the tool for `operation`.
    pub fn find(
        &mut self,
        operation: &Operation<'a>,
        request: &Value,
        routes: &Routes,
        finder: &mut Finder<'a>,
    ) -> Option<Found> {
        let whole = request.text("path").trim_end_matches('/');
        let mut paths = std::iter::successors(Some(whole), |path| Some(path.rsplit_once('/')?.0));
        paths.find_map(|path| {
            if path.ends_with("*}") && routes.objection("GET", path).is_some() {
                return None;
            }
            let (read, is_parent) = (self.read(path, finder)?, path != whole);
            let is_fit = match &*operation.method {
                _ if is_parent => path.contains('{') && !read.fields.is_list,
                // Only these two set a list as a whole.
                "PUT" | "PATCH" => true,
                method => method != "GET" && !read.fields.is_list,
            };
            let mut target = Map::from_iter([(
                "get".into(),
                format!("{path}{}", if read.ends_with_slash { "/" } else { "" }).into(),
            )]);
            target.extend(is_fit.then(|| self.parameters(&read, request))??);
            target.extend(shown(&read.fields, is_parent));
            target.extend((!is_parent && may_create(operation)).then(|| ("absent".into(), "ok".into())));
            Some(Found { target: target.into(), hide: if is_parent { Vec::new() } else { read.hide.clone() } })
        })
    }

    fn read(&mut self, path: &str, finder: &mut Finder<'a>) -> Option<Rc<Read<'a>>> {
        let form = form_of(path);
        let (document, operation) = (self.document, *self.gets.get(&form)?);
        let judge = || {
            let parameters = operation.parameters(document).ok()?;
            let judgement = Judgement::of(document, operation, &parameters, finder, &self.selection.sensitive).ok();
            let secrets = judgement.filter(|it| it.effect == "read" && !it.secrets.is_whole)?.secrets;
            let (fields, hide) =
                (Fields::of(document, operation, &secrets)?, secrets.to_hide().into_iter().cloned().collect());
            Some(Rc::new(Read { fields, parameters, hide, ends_with_slash: operation.route.template.ends_with('/') }))
        };
        self.judged.entry(form).or_insert_with(judge).clone()
    }

    /// The keys that make the read name the same thing as the request. `None` if it needs what the request lacks.
    fn parameters(&self, read: &Read<'_>, request: &Value) -> Option<Map<String, Value>> {
        let (mut keys, credential) = (Map::new(), request.at("credential"));
        let fixed = &self.selection.headers;
        for parameter in read.parameters.iter().filter(|it| it.text("in") != "path") {
            let (location, name) = (parameter.text("in"), parameter.text("name"));
            let is_sent = self.security.is_identity(location, name)
                || credential.text(location) == name
                || (location == "header" && fixed.get(name).is_some());
            match same_value(location, name, request) {
                _ if is_sent => {}
                Some((section, value)) => {
                    keys.entry(section).or_insert(json!({})).as_object_mut()?.insert(name.into(), value.clone());
                }
                None if parameter.flag("required") => return None,
                None => {}
            }
        }
        fixed.set_in(&mut keys);
        if credential.get("query").or(credential.get("header")).is_some() {
            keys.insert("credential".into(), credential.clone());
        }
        Some(keys)
    }
}

/// The key of the template under which the read sends this parameter, and what the request sends for it.
fn same_value<'r>(location: &str, name: &str, request: &'r Value) -> Option<(&'static str, &'r Value)> {
    let is_condition = name.to_ascii_lowercase().starts_with("if-");
    // These would cut the object down, or answer in its place.
    let shapes_answer = mentions("fields select include exclude expand watch format callback", &words(name));
    match location {
        _ if is_condition || shapes_answer || request.at("styles").get(name).is_some() => None,
        "header" => Some(("headers", request.entries("headers").find(|(key, _)| key.eq_ignore_ascii_case(name))?.1)),
        // A file is read at a `ref`, and changed on a `branch`.
        "query" if name == "ref" => {
            let of_body = || request.at("body").get("branch").or(request.at("body").get("ref"));
            Some(("query", request.at("query").get(name).or_else(of_body)?))
        }
        "query" => Some(("query", request.at("query").get(name)?)),
        _ => None,
    }
}

/// Of a parent only the id and the name are pinned, so that other work in it voids no card.
fn shown(fields: &Fields, is_parent: bool) -> impl Iterator<Item = (String, Value)> {
    let pin: Vec<_> = fields.id.iter().chain(fields.version.iter().filter(|_| !is_parent)).collect();
    let keys = [
        ("parent", is_parent.then_some(true.into())),
        ("name", fields.name.as_deref().map(Value::from)),
        ("show", (!is_parent && !fields.states.is_empty()).then(|| json!(fields.states))),
        ("pin", (!pin.is_empty()).then(|| json!(pin))),
        ("link", fields.link.as_ref().map(|field| format!("$target.{field}").into())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)))
}

fn may_create(operation: &Operation<'_>) -> bool {
    let said = words(&format!("{} {}", operation.id(), operation.summary()));
    let is_declared = operation.spec.at("responses").get("201").is_some() || mentions("create upsert", &said);
    let only_updates = mentions("update edit modify replace change patch", &said);
    let is_part = !operation.route.template.trim_end_matches('/').ends_with('}');
    match &*operation.method {
        "PUT" => is_declared || is_part || !only_updates,
        "POST" => is_declared || mentions("add", &said) || is_part,
        "PATCH" => operation.spec.at("responses").get("200").is_some() && is_declared,
        _ => false,
    }
}
