//! Path parameters that hold several segments. One is allowed only where it cannot reach another operation, which may
//! be left out, switched off or given rules of its own.

use std::collections::HashMap;

use serde_json::Value;

use crate::document::{Document, Lenient};
use crate::names::{among, words};
use crate::operation::Operation;
use crate::prose::mentions;
use crate::route::Route;

/// Stands for the methods of a path that could not be read.
const ANY_METHOD: &str = "*";
/// The key of a segment with a placeholder, which no constant has.
const ANY_SEGMENT: &str = "{}";

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    /// The document says so in its syntax.
    Declared,
    /// Its name or description says that it is a file's path.
    Implied,
}

pub fn sign(route: &Route, name: &str, parameter: &Value) -> Option<Sign> {
    let is_flagged = |it: &Value| it.flag("allowReserved") || it.flag("x-multi-segment");
    if route.wildcards.contains(name) || is_flagged(parameter) || is_flagged(parameter.at("schema")) {
        return Some(Sign::Declared);
    }
    let description = [parameter, parameter.at("schema")].map(|it| it.text("description")).join(" ");
    let (name, said) = (words(name).concat(), words(&description));
    let parent = route.template.rsplit('/').nth(1).map(words).unwrap_or_default();
    let is_files_path = among("filepath folderpath dirpath directorypath treepath", &name)
        || (name == "path" && mentions("file content blob", &parent))
        || (among("path file filename", &name) && mentions("path", &said) && mentions("file folder directory", &said));
    // GitLab, for one, wants each `/` as `%2F`.
    (is_files_path && !mentions("encoded urlencoded encode escaped", &said)).then_some(Sign::Implied)
}

#[derive(Default)]
struct Node {
    children: HashMap<String, usize>,
    /// By method, the most segments of a path that passes through here.
    longest: HashMap<String, usize>,
}

/// Every path of a document, as a tree of segments whose root is the first node.
pub struct Routes(Vec<Node>);

fn segments(template: &str) -> Vec<String> {
    let path = template.split(['?', '#']).next().unwrap_or_default();
    let key = |segment: &str| if segment.contains('{') { ANY_SEGMENT.to_owned() } else { segment.to_lowercase() };
    path.split('/').filter(|segment| !segment.is_empty()).map(key).collect()
}

/// Most routers answer a HEAD with the GET's handler.
fn routed_as(method: &str) -> &str {
    if method == "HEAD" { "GET" } else { method }
}

impl Routes {
    pub fn of(document: &Document, operations: &[Operation<'_>]) -> Self {
        let mut routes = Self(vec![Node::default()]);
        operations.iter().for_each(|it| routes.add(routed_as(&it.method), &it.route.template));
        for (path, item) in document.root.entries("paths") {
            let specs = document.resolve(item).map(|item| item.as_object().into_iter().flat_map(|it| it.values()));
            if !specs.is_ok_and(|mut specs| specs.all(|spec| document.resolve(spec).is_ok())) {
                routes.add(ANY_METHOD, &Route::of(path).template);
            }
        }
        routes
    }

    fn add(&mut self, method: &str, template: &str) {
        let (segments, mut at) = (segments(template), 0);
        for segment in &segments {
            let next = self.0.len();
            at = self.0.get_mut(at).map_or(next, |node| *node.children.entry(segment.clone()).or_insert(next));
            self.0.extend((at == next).then(Node::default));
            if let Some(node) = self.0.get_mut(at) {
                let longest = node.longest.entry(method.to_owned()).or_default();
                *longest = segments.len().max(*longest);
            }
        }
    }

    /// Why the last segment of `template` must stay a single one.
    pub fn objection(&self, method: &str, template: &str) -> Option<&'static str> {
        let segments = segments(template);
        let (_, start) = segments.split_last()?;
        let constants: Vec<_> = start.iter().flat_map(|segment| words(segment)).collect();
        if constants.iter().all(|word| among("api v rest", word.trim_end_matches(char::is_numeric)))
            || mentions("proxy", &constants)
        {
            return Some("more could reach routes that the document does not list");
        }
        let mut nodes: Vec<_> = self.0.first().into_iter().collect();
        for segment in start {
            let matching = nodes.iter().flat_map(|node| match &**segment {
                ANY_SEGMENT => node.children.values().collect::<Vec<_>>(),
                constant => [constant, ANY_SEGMENT].iter().filter_map(|key| node.children.get(*key)).collect(),
            });
            nodes = matching.filter_map(|index| self.0.get(*index)).collect();
        }
        let lengths = nodes.iter().flat_map(|node| [routed_as(method), ANY_METHOD].map(|it| node.longest.get(it)));
        lengths.flatten().any(|longest| *longest > segments.len()).then_some("more could reach another operation")
    }
}
