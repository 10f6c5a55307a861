//! Adds an app to a manifest. What is there keeps its meaning, so that `apply` moves none of its switches.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::apps::{self, App, set_upstream};
use crate::document::{Document, Lenient};
use crate::draft::Draft;
use crate::operation::Operation;
use crate::schema::Naming;
use crate::{
    ImportError, Imported, Selection, Summary, Target, import, listing, lower, names, operation, rewrite, yaml,
};

pub fn run(document: &Document, source: &str, target: &Target, selection: &Selection) -> Result<Imported, ImportError> {
    let mut summary = Summary { has_new_marks: true, ..Summary::default() };
    let old = rewrite::read(source)?;
    let mut operations = listing::operations(document, &mut summary);
    operation::name(&mut operations, &selection.name_start()?);
    selection.check(&operations)?;
    let (upstream, url) = (import::upstream_name(document, target)?, document.api_root(&target.url));
    refuse_a_repeat(&apps::all(&old)?, document, &operations, target, &upstream)?;

    let taken = old.entries("schemas").map(|(name, _)| name.clone()).collect();
    let mut draft =
        Draft::of(document, &operations, selection, Naming { taken, namespace: upstream.clone() }, summary)?;
    draft.check_alone()?;
    draft.set_missing_domains(&upstream);
    rename_clashes(&mut draft, &old, &upstream);
    lower::to_reads(&mut draft.tools, &selection.reads, &draft.schemas, &draft.judgements)?;
    draft.tools.values_mut().for_each(|tool| set_upstream(tool, &upstream));

    let mut new = old.as_object().cloned().unwrap_or_default();
    if let ([(only, _)], Some(Value::Object(tools))) =
        (&Vec::from_iter(old.entries("upstreams"))[..], new.get_mut("tools"))
    {
        tools.values_mut().filter(|tool| apps::calls_an_upstream(tool)).for_each(|tool| set_upstream(tool, only));
    }
    let has_chosen_names = old.get("sign_up").is_some_and(|it| !it.flag("name_is_managed"));
    let settings = import::upstream_settings(&mut draft, document, &upstream, &url, has_chosen_names);
    let settings = Map::from_iter([(upstream.clone(), settings)]);
    for (key, added) in [("upstreams", settings), ("tools", draft.tools.clone()), ("schemas", draft.schemas.clone())] {
        let mut section = new.get(key).and_then(Value::as_object).cloned().unwrap_or_default();
        section.extend(added);
        new.extend((!section.is_empty()).then(|| (key.to_owned(), section.into())));
    }
    apps::set_record(&mut new, Some(&upstream), draft.record(document, selection));

    let headings = headings(&draft.tools, &upstream);
    let mut summary = import::summary(draft, &upstream, &url, old.text("workspace"));
    let manifest = rewrite::checked(source, &old, &new.into(), &headings, &mut summary)
        .map_err(|problems| ImportError(format!("the manifest would not be valid with this app in it{problems}")))?;
    Ok(Imported { manifest, summary })
}

/// One address may serve several documents, but then a person must name the second upstream.
fn refuse_a_repeat(
    apps: &[App<'_>],
    document: &Document,
    operations: &[Operation<'_>],
    target: &Target,
    upstream: &str,
) -> Result<(), ImportError> {
    let (keys, url) = (apps::keys(operations), document.api_root(&target.url));
    let is_there = |app: &&App<'_>| app.likeness(document, &keys).shared > 0;
    let at_url = || apps.iter().filter(|app| app.is_at(&url));
    let update = |app: &App<'_>| format!("use --update with --upstream {}", app.upstream);
    if let Some(app) = at_url().find(is_there) {
        let name = app.upstream;
        return Err(ImportError(format!(
            "the manifest already has this app, as the upstream `{name}`; {}",
            update(app)
        )));
    }
    let namesake = apps.iter().find(|app| app.upstream == upstream);
    let clash = match (namesake, at_url().next().filter(|_| target.upstream.is_none())) {
        (Some(app), _) => Some((app, "name")),
        (None, app) => app.map(|app| (app, "URL")),
    };
    clash.map_or(Ok(()), |(app, what)| {
        Err(ImportError(format!(
            "the manifest's upstream `{}` already has this {what}. If it is the same app, {}; if not, give this one \
             another name with --upstream NAME",
            app.upstream,
            update(app)
        )))
    })
}

fn rename_clashes(draft: &mut Draft, old: &Value, upstream: &str) {
    let (drafted, existing) = (std::mem::take(&mut draft.tools), old.at("tools"));
    let mut renamed = Vec::new();
    for (name, tool) in &drafted {
        let is_taken =
            |it: &str| existing.get(it).is_some() || drafted.contains_key(it) || draft.tools.contains_key(it);
        let own = if existing.get(name).is_some() { names::qualified(upstream, name, is_taken) } else { name.clone() };
        renamed.extend((own != *name).then(|| own.clone()));
        draft.tools.insert(own, tool.clone());
    }
    if !renamed.is_empty() {
        draft.summary.warnings.insert(format!(
            "The manifest already has tools of some names, so these start with the upstream's: {}. To start every \
             name alike, give --prefix.",
            crate::summary::some_of(&renamed)
        ));
    }
}

/// The comment above the first tool of each domain.
fn headings(tools: &Map<String, Value>, upstream: &str) -> HashMap<String, String> {
    let mut last = "";
    let firsts = tools.iter().filter(|(_, tool)| std::mem::replace(&mut last, tool.text("domain")) != last);
    let heading = |domain: &str| match domain {
        _ if domain == upstream => format!("--- {upstream} ---"),
        _ => format!("--- {upstream}: {} ---", yaml::scalar(&json!(domain))),
    };
    firsts.map(|(name, tool)| (name.clone(), heading(tool.text("domain")))).collect()
}
