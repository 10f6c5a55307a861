//! The apps of a manifest: which tools and which record belong to each, and which of them a document describes.
//!
//! The record of the first import is `imported` itself. That of each added app is under `imported.apps`, by upstream.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use toolgate_manifest::nearest;

use crate::document::{Document, Lenient};
use crate::draft::operation_of;
use crate::operation::Operation;
use crate::{ImportError, Summary, Which};

const APPS: &str = "apps";

pub struct App<'a> {
    pub upstream: &'a str,
    settings: &'a Value,
    pub record: &'a Value,
    /// Whether its record is under `imported.apps`.
    pub is_added: bool,
    /// Its imported tools, and those that a person wrote for its upstream.
    tools: Vec<(&'a String, &'a Value)>,
}

/// An app for each upstream, whether or not it was imported.
pub fn all(manifest: &Value) -> Result<Vec<App<'_>>, ImportError> {
    let (first, upstreams) = (manifest.at("imported"), manifest.at("upstreams"));
    if let Some((name, _)) = first.entries(APPS).find(|(name, _)| upstreams.get(name).is_none()) {
        return Err(ImportError(format!(
            "`imported.apps` has a record for `{name}`, which is no upstream; rename the record as you did the \
             upstream, or remove it"
        )));
    }
    let only = manifest.entries("upstreams").next().map_or("", |(name, _)| name);
    let listed: HashSet<_> = first.texts("operations").collect();
    let mut home = None;
    let mut tools: HashMap<&str, Vec<_>> = HashMap::new();
    for (name, tool) in manifest.entries("tools").filter(|(_, tool)| calls_an_upstream(tool)) {
        let (upstream, operation) = (tool.at("upstream").as_str().unwrap_or(only), operation_of(tool));
        // A person may have moved some tools of the first import to an upstream with another identity.
        let is_of_first = !operation.is_empty()
            && first.at(APPS).get(upstream).is_none()
            && (first.get(APPS).is_none() || listed.contains(operation));
        let owner = if is_of_first { *home.get_or_insert(upstream) } else { upstream };
        tools.entry(owner).or_default().push((name, tool));
    }
    let apps = manifest.entries("upstreams").map(|(upstream, settings)| {
        let own = first.at(APPS).get(upstream);
        let is_added = own.is_some() || home.is_some_and(|home| home != upstream);
        let record = if is_added { own.unwrap_or(&Value::Null) } else { first };
        App { upstream, settings, record, is_added, tools: tools.remove(&**upstream).unwrap_or_default() }
    });
    Ok(apps.collect())
}

pub fn calls_an_upstream(tool: &Value) -> bool {
    tool.get("request").or(tool.get("call")).is_some()
}

/// As the first key, where it cannot land inside another key's text.
pub fn set_upstream(tool: &mut Value, upstream: &str) {
    if let Some(keys) = tool.as_object_mut().filter(|keys| !keys.contains_key("upstream")) {
        keys.shift_insert(0, "upstream".into(), upstream.into());
    }
}

/// Replaces the record of the app that was `added_as` an upstream, or else that of the first import.
pub fn set_record(manifest: &mut Map<String, Value>, added_as: Option<&str>, mut record: Map<String, Value>) {
    let Value::Object(records) = manifest.entry("imported").or_insert(json!({})) else { return };
    if let Some(upstream) = added_as {
        if let Value::Object(apps) = records.entry(APPS).or_insert(json!({})) {
            apps.insert(upstream.to_owned(), record.into());
        }
    } else {
        record.extend(records.shift_remove_entry(APPS));
        *records = record;
    }
}

/// How much of an app a document has.
pub struct Likeness {
    known: usize,
    pub shared: usize,
    /// `None` if either has no title.
    has_title: Option<bool>,
}

impl Likeness {
    fn is_possible(&self) -> bool {
        self.has_title == Some(true) || self.has_most()
    }

    fn has_most(&self) -> bool {
        self.shared * 2 > self.known
    }

    fn is_sure(&self, is_only_app: bool) -> bool {
        match self.has_title {
            Some(true) => self.shared > 0,
            Some(false) => is_only_app && self.has_most(),
            None => self.shared > 0 && self.shared * 2 >= self.known,
        }
    }
}

impl<'a> App<'a> {
    pub fn is_at(&self, url: &str) -> bool {
        let written = self.settings.text("url");
        let written = url::Url::parse(written).map_or(written.to_owned(), String::from);
        written.trim_end_matches('/') == url.trim_end_matches('/')
    }

    fn is_mcp(&self) -> bool {
        self.settings.text("protocol") == "mcp"
    }

    fn operations(&self) -> Vec<&'a str> {
        let present: Vec<_> = self.tools.iter().map(|(_, it)| operation_of(it)).filter(|it| !it.is_empty()).collect();
        if present.is_empty() { self.record.texts("operations").collect() } else { present }
    }

    pub fn likeness(&self, document: &Document, keys: &HashSet<&str>) -> Likeness {
        let (known, recorded, title) = (self.operations(), self.record.text("title"), document.title());
        Likeness {
            known: known.len(),
            shared: known.iter().filter(|it| keys.contains(*it)).count(),
            has_title: (!recorded.is_empty() && !title.is_empty()).then_some(recorded == title),
        }
    }

    /// The manifest as it would be with no other app's tools and record.
    pub fn view(&self, manifest: &Value) -> Value {
        let tools = self.tools.iter().map(|(name, tool)| ((*name).clone(), (*tool).clone())).collect::<Value>();
        let (upstreams, schemas) = (manifest.at("upstreams"), manifest.at("schemas"));
        json!({ "upstreams": upstreams, "schemas": schemas, "tools": tools, "imported": self.record })
    }

    /// All the manifest's tools in their order, with `own` in place of this app's.
    pub fn among_the_others(&self, manifest: &Value, own: Map<String, Value>) -> Map<String, Value> {
        let earlier: HashSet<_> = self.tools.iter().map(|(name, _)| name.as_str()).collect();
        let (mut runs, mut head) = (HashMap::<_, Vec<_>>::new(), None);
        for (name, tool) in own {
            head = earlier.get(&*name).copied().or(head);
            runs.entry(head).or_default().push((name, tool));
        }
        let mut all = Map::new();
        for (name, tool) in manifest.entries("tools") {
            if earlier.contains(&**name) {
                all.extend(runs.remove(&Some(&**name)).into_iter().flatten());
            } else {
                all.insert(name.clone(), tool.clone());
            }
        }
        all.extend(runs.remove(&None).into_iter().flatten());
        all
    }
}

pub fn keys<'a>(operations: &'a [Operation<'_>]) -> HashSet<&'a str> {
    operations.iter().map(|operation| &*operation.key).collect()
}

/// The app that `document` describes. An update removes what a document lacks, so a doubt is an error.
pub fn choose<'a, 'b>(
    apps: &'b [App<'a>],
    document: &Document,
    operations: &[Operation<'_>],
    which: &Which,
    summary: &mut Summary,
) -> Result<&'b App<'a>, ImportError> {
    let (keys, url) = (keys(operations), which.url.as_ref().map(|url| document.api_root(url)));
    let likeness = |app: &App<'_>| app.likeness(document, &keys);
    let is_at_url = |app: &&App<'_>| url.as_ref().is_some_and(|url| app.is_at(url));
    let at_url: Vec<_> = apps.iter().filter(is_at_url).collect();
    let named = match (&which.upstream, &at_url[..]) {
        (Some(name), _) => Some(by_name(apps, name)?),
        (None, [only]) => Some(*only),
        (None, _) => None,
    };
    let app = if let Some(app) = named {
        if app.is_mcp() != document.is_mcp() {
            let (kind, command) = if app.is_mcp() { ("an MCP server", "mcp") } else { ("no MCP server", "openapi") };
            let name = app.upstream;
            return Err(ImportError(format!("the upstream `{name}` is {kind}; update it with `import {command}`")));
        }
        let own = likeness(app);
        // Generators give many apps one title, so the operations count even where it is the same.
        let fits_better =
            |it: Likeness| it.is_sure(false) && (!own.is_possible() || (it.has_most() && !own.has_most()));
        let other = apps.iter().find(|other| other.upstream != app.upstream && fits_better(likeness(other)));
        // A server's list came from that very URL, and a name together with its URL is no slip.
        let other = other.filter(|_| !(is_at_url(&app) && (document.is_mcp() || which.upstream.is_some())));
        if let Some(other) = other.or(at_url.first().copied().filter(|_| !is_at_url(&app))) {
            return Err(ImportError(format!(
                "this is the app of the upstream `{}`, and not of `{}`; give --upstream {0}",
                other.upstream, app.upstream
            )));
        }
        app
    } else {
        let imported = |app: &&App<'_>| apps.len() == 1 || !app.operations().is_empty();
        let mut candidates = if at_url.is_empty() { apps.iter().filter(imported).collect() } else { at_url };
        candidates.retain(|app| app.is_mcp() == document.is_mcp());
        let possible: Vec<_> = candidates.iter().filter(|app| likeness(app).is_possible()).collect();
        let is_elsewhere = |app: &&App<'_>| url.is_some() && !is_at_url(app);
        match (&candidates[..], &possible[..]) {
            // Its pins would be those of another server than the one that is called.
            ([only], _) if document.is_mcp() && is_elsewhere(only) => return Err(unsure(&candidates, apps, document)),
            ([only], _) if likeness(only).known == 0 || likeness(only).is_sure(true) => *only,
            (_, [one]) if likeness(one).is_sure(false) && !is_elsewhere(one) => **one,
            _ => return Err(unsure(&candidates, apps, document)),
        }
    };
    if url.is_some() && !is_at_url(&app) {
        summary
            .notes
            .insert("the URL differs from the manifest's, which is kept; edit it there to move the app".into());
    }
    if apps.len() > 1 {
        summary.notes.insert(format!("only the app of the upstream `{}` is updated", app.upstream));
    }
    Ok(app)
}

fn by_name<'a, 'b>(apps: &'b [App<'a>], name: &str) -> Result<&'b App<'a>, ImportError> {
    apps.iter().find(|app| app.upstream == name).ok_or_else(|| {
        let near = nearest(name, apps.iter().map(|app| app.upstream));
        let fix = near.map_or("to add an app, use --add-to".into(), |it| format!("did you mean `{it}`?"));
        ImportError(format!("the manifest has no upstream `{name}`; {fix}"))
    })
}

fn unsure(candidates: &[&App<'_>], apps: &[App<'_>], document: &Document) -> ImportError {
    let all: Vec<_> = apps.iter().filter(|app| app.is_mcp() == document.is_mcp()).collect();
    let names: Vec<_> = if candidates.is_empty() { &all } else { candidates }.iter().map(|app| app.upstream).collect();
    let fix = match &names[..] {
        [] => return ImportError("the manifest has no app of this kind to update; use --add-to".to_owned()),
        [only] => format!("this does not look like the app of the upstream `{only}`; if it is, give --upstream {only}"),
        _ => format!("it is not clear which app this is; give --upstream with one of: {}", names.join(", ")),
    };
    ImportError(format!("{fix}. To add another app, use --add-to"))
}
