//! `describe_capabilities`: who the caller is and what they may do.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolgate_manifest::{Arguments, Effect, Surface};

use super::{Definition, brief};
use crate::{
    Parts, call::PATIENCE, directory::Standing, dispatch::dispatch, listing, outcome::Output, policy, refusal::Refusal,
    text::short_name, tool::Route,
};

const MOST_DOMAINS: usize = 50;

pub(super) fn definition() -> Definition {
    Definition {
        name: "describe_capabilities",
        title: "Checking what I can do",
        description: "Say whom you act as, your scope and limits, which tools you may call and which of them ask \
                      first, and what the app itself says of this user's privileges.",
        surfaces: &Surface::ALL,
        input: json!({ "type": "object", "properties": {} }),
    }
}

pub(super) async fn describe(gate: &Parts, standing: &Standing) -> Output {
    let Standing { caller, catalog, .. } = standing;
    let callable: Vec<_> = policy::callable(catalog, caller).collect();
    let mut limits = Map::from_iter([("callsPerMinute".into(), catalog.definitions.limits.calls_per_minute.into())]);
    let (key, overview) = if listing::is_large(standing) {
        ("toolsByDomain", counts_by_domain(standing))
    } else {
        let own = callable.iter().filter_map(|tool| Some((tool.name.clone(), tool.calls_per_minute?)));
        limits.insert("toolCallsPerMinute".into(), own.collect());
        ("tools", callable.iter().map(|tool| brief(tool, caller.surface)).collect())
    };
    let mut privileges = Map::new();
    for route in &catalog.definitions.privilege_routes {
        let account = read_privileges(gate, standing, route).await;
        privileges
            .insert(route.upstream.name.clone(), account.unwrap_or_else(|why| json!({ "error": why.to_string() })));
    }
    let description = json!({
        "user": caller.user,
        "workspace": caller.workspace,
        "admin": caller.admin,
        "scope": caller.scope.name(),
        "surface": caller.surface.name(),
        "readOnlyMode": catalog.read_only,
        "limits": limits,
        "toolCount": callable.len(),
        key: overview,
        "privileges": privileges,
    });
    Output::json(description.to_string(), None)
}

/// The largest domains by name, and all else as `(other)`.
fn counts_by_domain(standing: &Standing) -> Value {
    let mut counts = IndexMap::<String, usize>::new();
    for tool in listing::app_tools(standing) {
        *counts.entry(short_name(&tool.domain)).or_default() += 1;
    }
    let unnamed = counts.shift_remove("").unwrap_or_default();
    counts.sort_by_key(|_, count| Reverse(*count));
    let other = unnamed + counts.values().skip(MOST_DOMAINS).sum::<usize>();
    counts.into_iter().take(MOST_DOMAINS).chain((other > 0).then(|| ("(other)".into(), other))).collect()
}

async fn read_privileges(gate: &Parts, standing: &Standing, route: &Route) -> Result<Value, Refusal> {
    let request = gate.identities.attach(standing, &route.upstream, route.build(&Arguments::default())?)?;
    let seat = route.upstream.seats.take(&standing.caller, Instant::now() + PATIENCE).await?;
    let output = dispatch(&gate.app, &seat, route, Effect::Read, request).await.answer?;
    Ok(serde_json::from_str(&output.text).unwrap_or(Value::String(output.text)))
}
