//! The secrets in an operation's answers, found from its schemas and examples.

mod signs;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;
use serde_json::Value;
use toolgate_secrets::is_secret_name;

pub use self::signs::names_a_secret;
use self::signs::{Field, Holder, Sign};
use crate::document::{Document, Lenient, MAX_VALUES, Reason};
use crate::names::{among, fits_a_path, words};
use crate::operation::Operation;
use crate::prose::{clause, is_listed, mentions, object, subject};
use crate::schema::Facets;

/// Fields that only wrap what the operation is about.
const WRAPPERS: &str = "data item result record entry entries value list content row object resource response";

#[derive(Default)]
pub struct Secrets {
    /// As paths of `result.hide`.
    pub fields: BTreeSet<String>,
    /// Whether the answer is a secret with no fields to tell apart, such as a kubeconfig.
    pub is_whole: bool,
    /// Whether a part of the answer is described in another file, which is not read.
    pub has_unread_part: bool,
}

impl Secrets {
    /// Those that the gate would not hide by their names.
    pub fn to_hide(&self) -> Vec<&String> {
        self.fields.iter().filter(|path| !is_secret_name(path.rsplit('.').next().unwrap_or_default())).collect()
    }
}

/// A schema, and what bears on the judgement of its fields.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    schema: *const Value,
    /// The end of the path that leads to it. Empty at the top, or where a path cannot spell it.
    under: String,
    holder: Holder,
    is_setting: bool,
}

#[derive(Default)]
struct Judged {
    secrets: Vec<String>,
    inner: Vec<usize>,
    has_unread_part: bool,
}

/// Judges each place once, however many operations reach it.
pub struct Finder<'a> {
    document: &'a Document,
    places: IndexSet<Place>,
    schemas: Vec<&'a Value>,
    judged: HashMap<usize, Judged>,
    steps: usize,
}

/// Whether a noun phrase names a secret, or variables that may hold some.
pub fn holds_secrets(phrase: &[String]) -> bool {
    // "Auth" and "token" alone are too often said of how one calls an operation.
    Holder::named(phrase) != Holder::Other && phrase != ["auth"]
}

/// Where a path cannot spell a key, it takes any key.
fn joined(under: &str, name: &str) -> String {
    let name = if fits_a_path(name) { name } else { "*" };
    if under.is_empty() { name.to_owned() } else { format!("{under}.{name}") }
}

impl<'a> Finder<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { document, places: IndexSet::new(), schemas: Vec::new(), judged: HashMap::new(), steps: 0 }
    }

    pub fn secrets(&mut self, operation: &Operation<'a>) -> Result<Secrets, Reason> {
        let topic = words(&operation.constant_segments().last().unwrap_or_default());
        let holder = match &topic[..] {
            [.., last] if is_listed("variable header", last) => Holder::Variable,
            [only] if is_listed("key", only) => Holder::Credential,
            _ => Holder::named(&topic),
        };
        let route: Vec<_> = operation.constant_segments().flat_map(|segment| words(&segment)).collect();
        let is_setting = mentions("setting config configuration integration", &route);
        let (mut fields, mut open, mut has_unread_part) = (BTreeSet::new(), Vec::new(), false);
        let successes = operation.answers(self.document, |status| status.starts_with('2'));
        let others = operation.answers(self.document, |status| !status.starts_with('2'));
        // Beside a success, the other responses are errors, which are not what the path names.
        let of_others = if successes.is_empty() { holder } else { Holder::Other };
        let answers = successes.into_iter().map(|it| (it, holder)).chain(others.into_iter().map(|it| (it, of_others)));
        for (content, holder) in answers {
            let schema = content.at("schema");
            open.push(self.place(schema, String::new(), holder, is_setting));
            let named = content.entries("examples").filter_map(|(_, it)| self.document.resolve(it).ok());
            let of_schema = self.document.resolve(schema).map(|it| it.at("example"));
            in_examples(named.chain([content.at("example")]).chain(of_schema).collect(), &mut fields);
        }
        let mut seen: HashSet<_> = open.iter().copied().collect();
        while let Some(index) = open.pop() {
            if !self.judged.contains_key(&index) {
                let judged = self.judge(index)?;
                self.judged.insert(index, judged);
            }
            let Some(judged) = self.judged.get(&index) else { continue };
            has_unread_part |= judged.has_unread_part;
            fields.extend(judged.secrets.iter().cloned());
            open.extend(judged.inner.iter().filter(|inner| seen.insert(**inner)));
        }
        // A bare name already matches at any depth.
        let bare: HashSet<_> = fields.iter().filter(|path| !path.contains('.')).cloned().collect();
        fields.retain(|path| path.rsplit_once('.').is_none_or(|(_, name)| !bare.contains(name)));
        Ok(Secrets { fields, has_unread_part, is_whole: self.is_whole(operation, &topic) })
    }

    fn is_whole(&self, operation: &Operation<'a>, topic: &[String]) -> bool {
        let answers = operation.answers(self.document, |status| status.starts_with('2'));
        let facets: Vec<_> = answers.iter().map(|it| Facets::of(self.document, it.at("schema"))).collect();
        let is_plain = |it: &Facets<'_>| it.has_type("boolean") || it.has_type("integer");
        if !operation.is_safe_method() || facets.iter().any(|it| is_plain(it) || it.properties().next().is_some()) {
            return false;
        }
        let responses = operation.responses(self.document, |status| status.starts_with('2'));
        let mut descriptions = responses.iter().map(|it| it.text("description"));
        holds_secrets(topic)
            || holds_secrets(object(&clause(operation.summary())))
            || descriptions.any(|text| holds_secrets(subject(&clause(text))))
            || facets.iter().any(|facets| {
                let field = Field { name: "", facets, around: facets, holder: Holder::Other, is_setting: false };
                !facets.0.is_empty() && field.sign().is_some()
            })
    }

    fn place(&mut self, schema: &'a Value, under: String, holder: Holder, is_setting: bool) -> usize {
        let type_name = [schema, schema.at("items")].into_iter().find_map(|it| it.at("$ref").as_str());
        let mut type_name = words(type_name.and_then(|it| it.rsplit(['/', '.']).next()).unwrap_or_default());
        type_name.pop_if(|last| among("representation response dto model out read", last));
        let holder = if holder == Holder::Other { Holder::named(&type_name) } else { holder };
        let is_only_reference = schema.as_object().is_some_and(|keys| !keys.contains_key("properties"));
        let schema = self.document.target(schema.text("$ref")).ok().filter(|_| is_only_reference).unwrap_or(schema);
        let (index, is_new) = self.places.insert_full(Place { schema, under, holder, is_setting });
        self.schemas.extend(is_new.then_some(schema));
        index
    }

    fn judge(&mut self, index: usize) -> Result<Judged, Reason> {
        let mut judged = Judged::default();
        let (Some(place), Some(schema)) = (self.places.get_index(index).cloned(), self.schemas.get(index)) else {
            return Ok(judged);
        };
        let Place { under, holder, is_setting, .. } = place;
        let around = Facets::of(self.document, schema);
        let wraps = |name: &str| is_listed(WRAPPERS, &name.to_lowercase());
        let is_at_the_top = under.is_empty() || wraps(&under);
        for (name, schema) in around.properties() {
            let facets = Facets::of(self.document, schema);
            self.steps += 1 + facets.0.len();
            if self.steps > MAX_VALUES / 2 {
                return Err("the document's answers are too large to search for secrets; import a part of it".into());
            }
            judged.has_unread_part |=
                facets.0.iter().any(|it| it.at("$ref").as_str().is_some_and(|to| !to.starts_with('#')));
            let field = Field { name, facets: &facets, around: &around, holder, is_setting };
            let spelt = if fits_a_path(name) { name } else { "" };
            judged.secrets.extend(field.sign().map(|sign| match sign {
                Sign::Name if !spelt.is_empty() => name.clone(),
                Sign::Values if !spelt.is_empty() => joined(name, "*"),
                _ => joined(&under, name),
            }));
            if facets.properties().next().is_some() || facets.map_values().next().is_some() {
                let words = words(name);
                let inner = match Holder::named(&words) {
                    _ if field.opens_variables(&words) => Holder::Variable,
                    Holder::Other if words.last().is_some_and(|it| is_listed("key variable", it)) => holder,
                    Holder::Other if is_at_the_top && wraps(name) => holder,
                    named => named,
                };
                judged.inner.push(self.place(schema, spelt.to_owned(), inner, is_setting));
            }
        }
        let under = if under.is_empty() || under.ends_with('*') { String::new() } else { joined(&under, "*") };
        for schema in around.map_values() {
            judged.inner.push(self.place(schema, under.clone(), holder, is_setting));
        }
        Ok(judged)
    }
}

/// Many documents show an answer and give it no schema.
fn in_examples(mut open: Vec<&Value>, fields: &mut BTreeSet<String>) {
    while let Some(value) = open.pop() {
        open.extend(value.as_array().into_iter().flatten());
        for (name, member) in value.as_object().into_iter().flatten() {
            if member.is_string() && fits_a_path(name) && names_a_secret(&words(name)) {
                fields.insert(name.clone());
            }
            open.push(member);
        }
    }
}
