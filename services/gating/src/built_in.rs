//! The tools that have no route. They pass the same steps as any other, and are recorded alike.

use std::sync::OnceLock;

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, Effect, Scope, Surface};

use crate::{
    Parts,
    directory::Standing,
    outcome::Outcome,
    tool::{Kind, Tool},
};

mod capabilities;
mod search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BuiltIn {
    DescribeCapabilities,
    SearchTools,
}

/// How a built-in tool is listed.
struct Definition {
    name: &'static str,
    title: &'static str,
    description: &'static str,
    surfaces: &'static [Surface],
    input: Value,
}

impl BuiltIn {
    pub(crate) const ALL: [Self; 2] = [Self::DescribeCapabilities, Self::SearchTools];

    pub(crate) fn tool(self) -> Tool {
        let definition = match self {
            Self::DescribeCapabilities => capabilities::definition(),
            Self::SearchTools => search::definition(),
        };
        Tool {
            name: definition.name.into(),
            title: definition.title.into(),
            description: definition.description.into(),
            domain: "toolgate".into(),
            effect: Effect::Read,
            least_scope: Scope::Read,
            surfaces: definition.surfaces.into(),
            admin_only: false,
            editions: None,
            calls_per_minute: None,
            audit_values: Vec::new(),
            input: definition.input,
            schema: OnceLock::new(),
            kind: Kind::BuiltIn(self),
        }
    }

    pub(crate) async fn run(self, gate: &Parts, standing: &Standing, arguments: &Arguments) -> Outcome {
        let output = match self {
            Self::DescribeCapabilities => capabilities::describe(gate, standing).await,
            Self::SearchTools => search::search(standing, arguments),
        };
        Outcome::succeeded(output, String::new())
    }
}

/// What both tools say of another.
fn brief(tool: &Tool) -> Value {
    json!({ "name": tool.name, "effect": tool.effect.name(), "asksFirst": tool.asks_first() })
}
