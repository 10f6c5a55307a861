//! `describe_capabilities`: who the caller is and what they may do.

use serde_json::{Map, Value, json};
use toolgate_manifest::{Arguments, Effect, Surface};

use super::{Definition, brief};
use crate::{Parts, directory::Standing, dispatch::dispatch, outcome::Output, policy, refusal::Refusal, tool::Route};

const MOST_TOOLS: usize = 200;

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
    let tool_limits: Map<_, _> =
        callable.iter().filter_map(|tool| Some((tool.name.clone(), tool.calls_per_minute?.into()))).collect();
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
        "limits": { "callsPerMinute": catalog.definitions.limits.calls_per_minute, "toolCallsPerMinute": tool_limits },
        "toolCount": callable.len(),
        "tools": callable.iter().take(MOST_TOOLS).map(|tool| brief(tool, caller.surface)).collect::<Vec<_>>(),
        "privileges": privileges,
    });
    Output::json(description.to_string(), None)
}

async fn read_privileges(gate: &Parts, standing: &Standing, route: &Route) -> Result<Value, Refusal> {
    let request = gate.identities.attach(standing, &route.upstream, route.build(&Arguments::default())?)?;
    let output = dispatch(&gate.app, route, Effect::Read, request).await.answer?;
    Ok(serde_json::from_str(&output.text).unwrap_or(Value::String(output.text)))
}
