//! What a new manifest changes, and what that does to the switches. Only `enabled: true` turns a switch from off to on,
//! and never one that has been stopped.

use std::collections::HashMap;

use toolgate_manifest::{Ask, Manifest, SendsTo, Target, Tool, ToolKind};

use super::{
    description::describe,
    switches::{Position, Switch},
};

/// What loading a manifest changed.
#[derive(Default)]
pub(crate) struct ApplyReport {
    pub workspace: String,
    pub created: bool,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    /// Tools that were on, and are off now because of their `enabled`, or because what they do or who can call them has
    /// changed.
    pub switched_off: Vec<String>,
    pub switched_on: Vec<String>,
    /// Tools with `enabled: true` that have been stopped.
    pub kept_off: Vec<String>,
    /// Of the manifest's text, in hex.
    pub sha256: String,
    pub changed_settings: Vec<String>,
    pub remarks: Vec<String>,
    pub has_sign_up: bool,
    /// Upstreams that take credentials and have a new origin.
    pub moved_upstreams: Vec<String>,
}

#[derive(Default)]
pub(super) struct Difference {
    /// All but what depends on the switches.
    report: ApplyReport,
    /// The tools whose switch is touched, each with whether it has left the manifest.
    wishes: Vec<(String, Wish, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Wish {
    /// On, unless it has been stopped.
    On,
    /// On if it is new, and otherwise as it is.
    Keep,
    Off,
}

impl Difference {
    pub(super) fn between(old: Option<&Manifest>, new: &Manifest) -> Self {
        let Self { mut report, mut wishes } = Self::default();
        let by_default = |tool: &Tool| if tool.is_harmless() { Wish::Keep } else { Wish::Off };
        for (name, tool) in &new.tools {
            let before = old.and_then(|old| Some((old, old.tools.get(name)?)));
            match before {
                None => report.added.push(name.clone()),
                Some((_, before)) if before != tool => report.changed.push(name.clone()),
                Some(_) => {}
            }
            let wish = match (tool.enabled, before) {
                (Some(true), _) => Wish::On,
                (Some(false), _) => Wish::Off,
                (None, Some(before)) if needs_new_consent(before, (new, tool)) => Wish::Off,
                (None, Some((_, before))) if before.enabled != Some(true) => continue,
                (None, _) => by_default(tool),
            };
            wishes.push((name.clone(), wish, false));
        }
        for (name, tool) in old.iter().flat_map(|old| &old.tools).filter(|(name, _)| !new.tools.contains_key(*name)) {
            report.removed.push(name.clone());
            // Otherwise removing a write and adding it again as a read would get around `needs_new_consent`.
            wishes.push((name.clone(), by_default(tool), true));
        }
        report.workspace.clone_from(&new.workspace);
        report.created = old.is_none();
        report.changed_settings = old.map(|old| changed_settings(old, new)).unwrap_or_default();
        report.remarks = old.map(|old| describe(old, new)).unwrap_or_default();
        report.has_sign_up = new.sign_up.is_some();
        report.moved_upstreams = old.map(|old| moved_upstreams(old, new)).unwrap_or_default();
        Self { report, wishes }
    }

    /// Gives the whole report, and the switches that change.
    pub(super) fn against(self, switches: &HashMap<String, Switch>) -> (ApplyReport, Vec<(String, Switch)>) {
        let (Self { mut report, wishes }, mut changed) = (self, Vec::new());
        for (name, wish, removed) in wishes {
            let before = switches.get(&name).copied();
            let position = match (wish, before.map(|switch| switch.position)) {
                (_, Some(Position::Stopped)) => Position::Stopped,
                (Wish::Off, _) | (Wish::Keep, Some(Position::Off)) => Position::Off,
                (Wish::On | Wish::Keep, _) => Position::On,
            };
            let was_on = before == Some(Switch { position: Position::On, removed: false });
            match position {
                Position::On if wish == Wish::On && !was_on => report.switched_on.push(name.clone()),
                Position::Off if was_on && !removed => report.switched_off.push(name.clone()),
                Position::Stopped if wish == Wish::On => report.kept_off.push(name.clone()),
                _ => {}
            }
            if before != Some(Switch { position, removed }) {
                changed.push((name, Switch { position, removed }));
            }
        }
        (report, changed)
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
    let [old_asks, new_asks] = [(old, before), (new, after)].map(|(manifest, tool)| {
        let upstream = tool.route().and_then(|route| manifest.upstreams.get(&route.upstream));
        let all = upstream.iter().flat_map(|upstream| &upstream.ask).chain(&tool.ask);
        all.map(|Ask { when, approvers, count, .. }| (when, approvers, count)).collect::<Vec<_>>()
    });
    let asks_less = old_asks.iter().any(|rule| !new_asks.contains(rule));
    let changes_state = before.effect.changes_state() || after.effect.changes_state();
    let reads_more = match &after.kind {
        ToolKind::Data(data) => before.kind != after.kind || new.sources.reach_further(&old.sources, data),
        ToolKind::Route(_) => before.route().is_none(),
    };
    let [old_groups, new_groups] = [(old, before), (new, after)].map(|(manifest, tool)| {
        let upstream = tool.route().and_then(|route| manifest.upstreams.get(&route.upstream));
        [&tool.groups[..], upstream.map_or(&[], |upstream| &upstream.groups)]
    });
    let is_wider = |(was, is): (&[String], &[String])| {
        !was.is_empty() && (is.is_empty() || is.iter().any(|group| !was.contains(group)))
    };
    let has_new_callers = old_groups.into_iter().zip(new_groups).any(is_wider)
        || after.surfaces.iter().any(|surface| !before.surfaces.contains(surface))
        || (after.is_in_edition(new.edition.as_deref()) && !before.is_in_edition(old.edition.as_deref()));
    reads_more
        || asks_less
        || checks_fewer_destinations(before.sends_to.as_ref(), after.sends_to.as_ref())
        || (changes_state && binds_less(before.target.as_deref(), after.target.as_deref()))
        || (has_new_callers && !after.is_harmless())
        || before.admin != after.admin
        || (changes_state && (was != is || old_rules != new_rules))
}

fn checks_fewer_destinations(before: Option<&SendsTo>, after: Option<&SendsTo>) -> bool {
    match (before, after) {
        (None, _) | (_, Some(SendsTo::Anyone)) => false,
        (Some(SendsTo::Arguments(was)), Some(SendsTo::Arguments(is))) => was.iter().any(|path| !is.contains(path)),
        (Some(_), _) => true,
    }
}

/// Whether a held call would be bound to another object, or to fewer of its fields.
fn binds_less(before: Option<&Target>, after: Option<&Target>) -> bool {
    let (Some(before), Some(after)) = (before, after) else { return before.is_some() };
    let [old_pins, new_pins] = [before, after].map(|it| Vec::from_iter(it.name.iter().chain(&it.show).chain(&it.pin)));
    let [was, is] =
        [before, after].map(|it| (&it.get, &it.call, &it.query, &it.headers, it.is_parent, it.may_be_absent));
    was != is || old_pins.iter().any(|field| !new_pins.contains(field))
}

fn moved_upstreams(old: &Manifest, new: &Manifest) -> Vec<String> {
    let binding = |manifest: &Manifest, name: &str| manifest.upstreams.get(name)?.credential_binding();
    let has_moved = |name: &&String| binding(old, name).zip(binding(new, name)).is_some_and(|(was, is)| was != is);
    new.upstreams.keys().filter(has_moved).cloned().collect()
}

fn changed_settings(old: &Manifest, new: &Manifest) -> Vec<String> {
    // Spelled out, so that a new top-level key does not compile until it is compared.
    let Manifest {
        workspace: _,
        tools: _,
        edition,
        limits,
        audit,
        assistant,
        sources,
        upstreams,
        schemas,
        groups,
        sign_up,
        notify,
        trust,
    } = new;
    let keys = [
        ("edition", *edition != old.edition),
        ("limits", *limits != old.limits),
        ("audit", *audit != old.audit),
        ("assistant", *assistant != old.assistant),
        ("schemas", *schemas != old.schemas),
        ("upstreams", *upstreams != old.upstreams),
        ("groups", *groups != old.groups),
        ("sign_up", *sign_up != old.sign_up),
        ("notify", *notify != old.notify),
        ("trust", *trust != old.trust),
        ("databases", sources.databases != old.sources.databases),
        ("logs", sources.logs != old.sources.logs),
    ];
    keys.into_iter().filter(|(_, changed)| *changed).map(|(key, _)| key.to_owned()).collect()
}
