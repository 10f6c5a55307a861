//! What a new manifest changes, and what that does to the switches. No manifest turns a switch from off to on.

use std::collections::HashMap;

use toolgate_manifest::{Manifest, Tool, ToolKind};
use toolgate_proto::ApplyManifestResponse;

use crate::{credentials::credential_origin, switches::Switch};

#[derive(Default)]
pub(crate) struct Difference {
    /// All but `switched_off`, which depends on the switches.
    report: ApplyManifestResponse,
    /// For each tool whose switch is touched, what it becomes if it is on or new.
    at_most: Vec<(String, Switch)>,
}

impl Difference {
    pub(crate) fn between(old: Option<&Manifest>, new: &Manifest) -> Self {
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
    pub(crate) fn against(self, switches: &HashMap<String, Switch>) -> (ApplyManifestResponse, Vec<(String, Switch)>) {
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
    reads_more || before.admin != after.admin || (changes_state && (was != is || old_rules != new_rules))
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
