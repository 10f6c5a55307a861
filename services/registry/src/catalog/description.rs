//! Says in words how a manifest's groups, sign-up, upstreams and marks change, since those decide who reaches what.

use serde_json::{Map, Value, json};
use toolgate_manifest::{Group, Manifest};

use crate::names::listed;

pub(super) fn describe(old: &Manifest, new: &Manifest) -> Vec<String> {
    let groups = new.groups.0.keys().chain(old.groups.0.keys().filter(|name| !new.groups.lists(name)));
    let groups = groups.filter_map(|name| {
        let [was, is] = [old, new].map(|manifest| manifest.groups.0.get(name));
        (was != is).then(|| format!("group {name}: from {} to {}", gives(was), gives(is)))
    });
    let cap = match (old.groups.is_empty(), new.groups.is_empty()) {
        (true, false) => Some("a member of no listed group now reaches nothing".into()),
        (false, true) => Some("with no `groups`, everyone may now have any scope".into()),
        _ => None,
    };
    let upstreams = new.upstreams.keys().chain(old.upstreams.keys().filter(|name| !new.upstreams.contains_key(*name)));
    let upstreams = upstreams.filter_map(|name| {
        let [was, is] = [old, new].map(|manifest| json!(manifest.upstreams.get(name)));
        Some(format!("upstream {name}: {}", difference(&was, &is)?))
    });
    let sign_up = difference(&json!(old.sign_up), &json!(new.sign_up)).map(|words| format!("sign_up: {words}"));
    let is_trusted_now = |name: &&String| {
        let [was, is] = [old, new].map(|manifest| manifest.tools.get(*name).map(|tool| manifest.is_untrusted(tool)));
        (was, is) == (Some(true), Some(false))
    };
    let trusted: Vec<_> = new.tools.keys().filter(is_trusted_now).collect();
    let trusted = (!trusted.is_empty()).then(|| format!("no longer untrusted: {}", listed(trusted)));
    groups.chain(cap).chain(sign_up).chain(upstreams).chain(trusted).collect()
}

fn gives(group: Option<&Group>) -> String {
    let Some(Group { scope, admin, auditor }) = group else { return "no access".into() };
    let roles = [(admin, " and admin"), (auditor, " and auditor")].into_iter().filter(|(has, _)| **has);
    roles.fold(scope.name().into(), |words, (_, role)| words + role)
}

fn difference(was: &Value, is: &Value) -> Option<String> {
    let changed = |was: &Map<_, _>, is: &Map<_, _>| {
        let keys = is.keys().chain(was.keys().filter(|key| !is.contains_key(*key)));
        keys.filter(|key| was.get(*key) != is.get(*key)).cloned().collect::<Vec<_>>().join(", ")
    };
    let identity = is.pointer("/identity/type").and_then(Value::as_str);
    match (was.as_object(), is.as_object()) {
        _ if was == is => None,
        (Some(was), Some(is)) => Some(format!("changed in {}", changed(was, is))),
        (None, _) => Some(identity.map_or("added".into(), |identity| format!("added, with the identity {identity}"))),
        (_, None) => Some("removed".into()),
    }
}
