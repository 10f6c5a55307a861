//! Imports again into a manifest that a person has edited.

mod first_marks;
mod merge;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value};
use toolgate_manifest::mcp;

use crate::document::{Document, Lenient};
use crate::draft::{Draft, operation_of};
use crate::judgement::Judgement;
use crate::mcp::HINTS;
use crate::operation::Operation;
use crate::schema::Naming;
use crate::tool::is_edited;
use crate::{
    FixedHeaders, ImportError, Imported, Selection, Summary, Which, apps, listing, lower, marks, names, operation,
    references, rewrite,
};

pub fn run(document: &Document, source: &str, which: &Which, asked: &Selection) -> Result<Imported, ImportError> {
    let mut summary = Summary { is_update: true, ..Summary::default() };
    let written = rewrite::read(source)?;
    let (apps, mut operations) = (apps::all(&written)?, listing::operations(document, &mut summary));
    let app = apps::choose(&apps, document, &operations, which, &mut summary)?;
    let old = first_marks::added_to(app.view(&written), &mut summary);
    let record = old.at("imported");
    let earlier = earlier_selection(record)?;
    let new_headers = asked.headers.changed_since(&earlier.headers);
    let selection = combined(earlier, asked)?;
    operation::name(&mut operations, &selection.name_start()?);
    asked.check(&operations)?;
    let taken = old.entries("schemas").map(|it| it.0.clone()).filter(|it| record.at("schemas").get(it).is_none());
    let naming = Naming { taken: taken.collect(), namespace: names::safe(record.text("namespace")) };
    let mut draft = Draft::of(document, &operations, &selection, naming, summary)?;
    draft.check_alone()?;
    draft.set_missing_domains(app.upstream);
    let mut new_record = draft.record(document, &selection);
    let Draft { tools: drafted, schemas, privileges, judgements, mut summary, .. } = draft;

    // A deletion is remembered even while its operation is filtered out or gone.
    let present: HashSet<_> = old.entries("tools").map(|(_, tool)| operation_of(tool)).collect();
    let deleted: indexmap::IndexSet<_> = record.texts("operations").filter(|it| !present.contains(it)).collect();
    let known: indexmap::IndexSet<_> = drafted.values().map(operation_of).chain(deleted.iter().copied()).collect();
    new_record.insert("operations".into(), known.into_iter().collect());

    let (mut schemas, changed_schemas) = merge::schemas(&old, schemas, &mut summary);
    let old_schemas = old.at("schemas").as_object().cloned().unwrap_or_default();
    let mut tools = kept_tools(&old, (&drafted, &judgements), [&old_schemas, &schemas], &changed_schemas, &mut summary);
    set_headers(&mut tools, &new_headers, &mut summary);
    summary.removed = removals(&old, &old_schemas, &tools, &operations, &selection);
    let is_new =
        |(_, tool): &(String, Value)| !present.contains(operation_of(tool)) && !deleted.contains(operation_of(tool));
    // A schema that a person has edited may take other addresses than the document's.
    let marked = |(name, mut tool): (String, Value)| {
        marks::set(&mut tool, &schemas);
        (name, tool)
    };
    let is_others = |name: &str| written.at("tools").get(name).is_some() && old.at("tools").get(name).is_none();
    let upstream = (apps.len() > 1).then_some(app.upstream);
    add(&mut tools, drafted.into_iter().filter(is_new).map(marked), upstream, is_others, &mut summary);
    let lowered = lower::to_reads(&mut tools, &asked.reads, &schemas, &judgements)?;
    summary.changed.extend(lowered.into_iter().map(|name| (name, "it is now a read".to_owned())));
    let touched: HashSet<_> = summary.added.iter().chain(&summary.changed).map(|(name, _)| name.clone()).collect();
    for (name, tool) in tools.iter().filter(|(name, _)| touched.contains(*name)) {
        judgements.get(operation_of(tool)).inspect(|it| it.report(name, tool, &mut summary));
    }
    if let Some(privileges) = privileges.filter(|_| old.at("upstreams").at(app.upstream).get("privileges").is_none()) {
        summary.notes.insert(format!("the app says who a user is; its upstream can have `privileges: {privileges}`"));
    }

    let tools = app.among_the_others(&written, tools);
    for (name, tool) in tools.iter().filter(|(name, tool)| operation_of(tool).is_empty() || is_others(name)) {
        let changed = references::named_in(tool).iter().find_map(|name| changed_schemas.get(*name));
        summary.notes.extend(changed.map(|it| format!("your tool {name} uses the schema `{it}`, which changed")));
    }
    let is_imported = |name: &str| record.at("schemas").get(name).is_some() || old.at("schemas").get(name).is_none();
    let own = schemas.iter().filter(|(name, _)| !is_imported(name)).map(|(_, schema)| schema);
    let reached = references::reached(&schemas, tools.values().chain(own));
    schemas.retain(|name, _| reached.contains(name) || !is_imported(name));
    if let Some(Value::Object(digests)) = new_record.get_mut("schemas") {
        for (name, digest) in record.entries("schemas").filter(|(name, _)| schemas.contains_key(*name)) {
            digests.entry(name).or_insert_with(|| digest.clone());
        }
    }

    let mut new = written.as_object().cloned().unwrap_or_default();
    new.insert("upstreams".into(), old.at("upstreams").clone());
    for (key, section) in [("tools", tools), ("schemas", schemas)] {
        if section.is_empty() {
            new.shift_remove(key);
        } else {
            new.insert(key.to_owned(), section.into());
        }
    }
    apps::set_record(&mut new, app.is_added.then_some(app.upstream), new_record);
    let manifest =
        rewrite::checked(source, &written, &new.into(), &HashMap::new(), &mut summary).map_err(|problems| {
            ImportError(format!("an edit no longer fits the app; change it, and update again{problems}"))
        })?;
    Ok(Imported { manifest, summary })
}

fn earlier_selection(record: &Value) -> Result<Selection, ImportError> {
    let earlier: Option<Selection> = serde_json::from_value(record.at("selection").clone())
        .map_err(|error| ImportError(format!("`imported.selection` in the manifest cannot be read: {error}")))?;
    Ok(earlier.unwrap_or_default())
}

/// Inclusions and sensitive kinds stay unless given anew. Exclusions add up, so that narrowing brings nothing back, and
/// so do headers.
fn combined(earlier: Selection, asked: &Selection) -> Result<Selection, ImportError> {
    if asked.prefix.is_some() && asked.name_start()? != earlier.name_start()? {
        return Err(ImportError(
            "--prefix differs from that of the first import, and an update renames no tool; leave it out, or set \
             `prefix` in the app's `selection` under `imported`, for new tools alone"
                .to_owned(),
        ));
    }
    let include = if asked.include.is_empty() { &earlier } else { asked }.include.clone();
    let further = asked.exclude.iter().filter(|filter| !earlier.exclude.contains(filter));
    let exclude = earlier.exclude.iter().chain(further).cloned().collect();
    let sensitive = if asked.sensitive.is_empty() { &earlier } else { asked }.sensitive.clone();
    let headers = earlier.headers.overruled_by(&asked.headers);
    Ok(Selection { include, exclude, sensitive, headers, prefix: earlier.prefix, reads: Vec::new() })
}

/// An edited request is kept, but it must not go on calling the former tenant.
fn set_headers(tools: &mut Map<String, Value>, headers: &FixedHeaders, summary: &mut Summary) {
    for (name, tool) in tools.iter_mut().filter(|_| !headers.is_empty()) {
        let is_imported = !operation_of(tool).is_empty();
        match tool.get_mut("request") {
            Some(Value::Object(request)) if is_imported => headers.set_in(request),
            Some(_) => drop(summary.notes.insert(format!("--header does not change your own tool {name}"))),
            None => {}
        }
        if let Some(Value::Object(target)) = tool.get_mut("target").filter(|_| is_imported) {
            headers.set_in(target);
        }
    }
}

fn kept_tools(
    old: &Value,
    (drafted, judgements): (&Map<String, Value>, &HashMap<String, Judgement>),
    schemas: [&Map<String, Value>; 2],
    changed_schemas: &HashMap<String, String>,
    summary: &mut Summary,
) -> Map<String, Value> {
    let by_operation: HashMap<_, _> = drafted.values().map(|tool| (operation_of(tool), tool)).collect();
    let mut tools = Map::new();
    for (name, tool) in old.entries("tools") {
        let operation = operation_of(tool);
        let changed_schema = references::named_in(tool).iter().find_map(|name| changed_schemas.get(*name));
        if operation.is_empty() {
            tools.insert(name.clone(), tool.clone());
        } else if let Some(fresh) = by_operation.get(operation) {
            let mut has_new_claims = false;
            let has_new_pin = tool.at("call").at("pin") != fresh.at("call").at("pin");
            if let Some(claims) = judgements.get(operation).and_then(|it| it.claims.as_ref()).filter(|_| has_new_pin) {
                // Without its copy, the whole definition counts as new.
                let [before, after] = [tool, fresh].map(|it| {
                    mcp::reviewed(it.at("imported").text("definition"), it.at("call").text("pin")).unwrap_or_default()
                });
                let differs = |hint: &&str| before.at("annotations").at(hint) != after.at("annotations").at(hint);
                has_new_claims = HINTS.iter().any(differs) || (claims.says_change && tool.text("effect") == "read");
                summary.differences.push((name.clone(), mcp::differences(&before, &after, &str::to_owned)));
            }
            let (mut merged, mut remarks) = merge::tool(tool, fresh, changed_schema, has_new_claims);
            remarks.extend(merge::sends_to(tool, &mut merged, schemas, changed_schema.is_some()));
            summary.changed.extend((!remarks.is_empty()).then(|| (name.clone(), remarks.join("; "))));
            tools.insert(name.clone(), merged);
        }
    }
    tools
}

/// Each tool that was not kept, and why.
fn removals(
    old: &Value,
    old_schemas: &Map<String, Value>,
    kept: &Map<String, Value>,
    operations: &[Operation<'_>],
    selection: &Selection,
) -> Vec<(String, String)> {
    let by_key: HashMap<_, _> = operations.iter().map(|operation| (operation.key.as_str(), operation)).collect();
    let removal = |(name, tool): (&String, &Value)| {
        let operation = by_key.get(operation_of(tool));
        let why = match operation {
            None if tool.get("call").is_some() => "is gone from the server",
            None => "is gone from the document",
            Some(operation) if selection.takes(operation) => "is now left out",
            Some(_) => "is filtered out",
        };
        let has_given_name = |it: &&Operation<'_>| {
            it.name == *name || names::qualified(tool.text("upstream"), &it.name, |_| false) == *name
        };
        let was_edited = is_edited(tool, old_schemas) || !operation.is_none_or(has_given_name);
        let loss = if was_edited { "; you had edited it, and your edits go with it" } else { "" };
        (name.clone(), format!("{} {why}{loss}", operation_of(tool)))
    };
    old.entries("tools").filter(|(name, _)| !kept.contains_key(*name)).map(removal).collect()
}

/// Inserts each new tool after the last tool of its domain. `upstream` is given if the manifest has several.
fn add(
    tools: &mut Map<String, Value>,
    fresh: impl Iterator<Item = (String, Value)>,
    upstream: Option<&str>,
    is_others: impl Fn(&str) -> bool,
    summary: &mut Summary,
) {
    let mut taken: HashSet<_> = tools.keys().cloned().collect();
    let mut domains: IndexMap<String, Vec<_>> = IndexMap::new();
    for (name, mut tool) in fresh {
        let is_taken = |name: &str| taken.contains(name) || is_others(name);
        let name = match upstream.filter(|_| is_others(&name)) {
            Some(upstream) => names::qualified(upstream, &name, is_taken),
            None => names::unused(&name, is_taken),
        };
        taken.insert(name.clone());
        summary.added.push((name.clone(), format!("{} ({})", operation_of(&tool), tool.text("effect"))));
        if let Some(upstream) = upstream {
            apps::set_upstream(&mut tool, upstream);
        }
        domains.entry(tool.text("domain").to_owned()).or_default().push((name, tool));
    }
    let mut backwards = Vec::new();
    for (name, tool) in std::mem::take(tools).into_iter().rev() {
        backwards.extend(domains.get_mut(tool.text("domain")).map(std::mem::take).into_iter().flatten().rev());
        backwards.push((name, tool));
    }
    tools.extend(backwards.into_iter().rev().chain(domains.into_values().flatten()));
}
