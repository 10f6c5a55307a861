//! What a new manifest changes, and what that does to the switches. No manifest turns a switch from off to on.

use std::collections::HashMap;

use toolgate_manifest::{Identity, Manifest, Tool, ToolKind};

use super::switches::Switch;

/// What loading a manifest changed.
#[derive(Default)]
pub(crate) struct ApplyReport {
    pub workspace: String,
    pub created: bool,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Tools that were on, and are off now because what they do or who can call them has changed.
    pub switched_off: Vec<String>,
    pub changed_settings: Vec<String>,
    /// Upstreams that take credentials and have a new origin.
    pub moved_upstreams: Vec<String>,
}

#[derive(Default)]
pub(super) struct Difference {
    /// All but `switched_off`, which depends on the switches.
    report: ApplyReport,
    /// For each tool whose switch is touched, what it becomes if it is on or new.
    at_most: Vec<(String, Switch)>,
}

impl Difference {
    pub(super) fn between(old: Option<&Manifest>, new: &Manifest) -> Self {
        let Self { mut report, mut at_most } = Self::default();
        for (name, tool) in &new.tools {
            let Some((old, before)) = old.and_then(|old| Some((old, old.tools.get(name)?))) else {
                report.added.push(name.clone());
                at_most.push((name.clone(), Switch { enabled: tool.on_at_first(), removed: false }));
                continue;
            };
            if before != tool {
                report.changed.push(name.clone());
            }
            if needs_new_consent((old, before), (new, tool)) {
                at_most.push((name.clone(), Switch { enabled: false, removed: false }));
            }
        }
        for (name, tool) in old.iter().flat_map(|old| &old.tools).filter(|(name, _)| !new.tools.contains_key(*name)) {
            report.removed.push(name.clone());
            // Otherwise removing a write and adding it again as a read would get around `needs_new_consent`.
            at_most.push((name.clone(), Switch { enabled: tool.on_at_first(), removed: true }));
        }
        report.workspace.clone_from(&new.workspace);
        report.created = old.is_none();
        report.changed_settings = old.map(|old| changed_settings(old, new)).unwrap_or_default();
        report.moved_upstreams = old.map(|old| moved_upstreams(old, new)).unwrap_or_default();
        Self { report, at_most }
    }

    /// Gives the whole report, and the switches to store.
    pub(super) fn against(self, switches: &HashMap<String, Switch>) -> (ApplyReport, Vec<(String, Switch)>) {
        let Self { mut report, mut at_most } = self;
        for (name, switch) in &mut at_most {
            let Some(before) = switches.get(name) else { continue };
            switch.enabled &= before.enabled;
            if before.enabled && !switch.enabled && !before.removed && !switch.removed {
                report.switched_off.push(name.clone());
            }
        }
        (report, at_most)
    }
}

/// Whether the tool is no longer the one that an administrator agreed to.
fn needs_new_consent((old, before): (&Manifest, &Tool), (new, after): (&Manifest, &Tool)) -> bool {
    let [was, is] = [(old, before), (new, after)].map(|(manifest, tool)| {
        let route = tool.route().map(|route| {
            let upstream = manifest.upstreams.get(&route.upstream);
            (&route.request, &route.upstream, upstream.map(|upstream| (&upstream.url, &upstream.identity)))
        });
        (tool.effect, &tool.confirm, route)
    });
    let [old_rules, new_rules] = [(old, before), (new, after)].map(|(manifest, tool)| {
        let upstream = tool.route().and_then(|route| manifest.upstreams.get(&route.upstream));
        (upstream.map(|upstream| &upstream.require), &tool.require)
    });
    let changes_state = before.effect.changes_state() || after.effect.changes_state();
    let reads_more = match &after.kind {
        ToolKind::Data(data) => before.kind != after.kind || new.sources.reach_further(&old.sources, data),
        ToolKind::Route(_) => before.route().is_none(),
    };
    let has_new_callers = after.surfaces.iter().any(|surface| !before.surfaces.contains(surface))
        || (after.is_in_edition(new.edition.as_deref()) && !before.is_in_edition(old.edition.as_deref()));
    reads_more
        || (has_new_callers && !after.on_at_first())
        || before.admin != after.admin
        || (changes_state && (was != is || old_rules != new_rules))
}

/// Where the manifest sends credentials for this upstream, if it takes any.
pub(crate) fn credential_origin(manifest: &Manifest, upstream: &str) -> Option<String> {
    let upstream = manifest.upstreams.get(upstream)?;
    matches!(upstream.identity, Identity::Credential { .. }).then(|| upstream.origin())
}

fn moved_upstreams(old: &Manifest, new: &Manifest) -> Vec<String> {
    let has_moved = |name: &&String| {
        credential_origin(old, name).zip(credential_origin(new, name)).is_some_and(|(was, is)| was != is)
    };
    new.upstreams.keys().filter(has_moved).cloned().collect()
}

fn changed_settings(old: &Manifest, new: &Manifest) -> Vec<String> {
    // Spelled out, so that a new top-level key does not compile until it is compared.
    let Manifest { workspace: _, tools: _, edition, limits, audit, assistant, sources, upstreams, schemas } = new;
    let keys = [
        ("edition", *edition != old.edition),
        ("limits", *limits != old.limits),
        ("audit", *audit != old.audit),
        ("assistant", *assistant != old.assistant),
        ("schemas", *schemas != old.schemas),
        ("upstreams", *upstreams != old.upstreams),
        ("databases", sources.databases != old.sources.databases),
        ("logs", sources.logs != old.sources.logs),
    ];
    keys.into_iter().filter(|(_, changed)| *changed).map(|(key, _)| key.to_owned()).collect()
}
