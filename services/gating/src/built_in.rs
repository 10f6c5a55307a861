//! The tools that have no route. They pass the same steps as any other, and are recorded alike.

use std::sync::OnceLock;

use serde_json::{Map, Value};
use toolgate_manifest::{Arguments, Effect, Scope, Surface};

use crate::{
    call::Call,
    outcome::Outcome,
    tool::{Kind, Tool},
};

mod capabilities;
mod chart;
mod current_resource;
mod describe;
mod next_steps;
mod search;

pub(crate) use search::Index as SearchIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BuiltIn {
    DescribeCapabilities,
    SearchTools,
    DescribeTool,
    GetCurrentResource,
    SuggestNextSteps,
    GetAnalyticsChart,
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
    pub(crate) const ALL: [Self; 6] = [
        Self::DescribeCapabilities,
        Self::SearchTools,
        Self::DescribeTool,
        Self::GetCurrentResource,
        Self::SuggestNextSteps,
        Self::GetAnalyticsChart,
    ];

    pub(crate) fn tool(self) -> Tool {
        let definition = match self {
            Self::DescribeCapabilities => capabilities::definition(),
            Self::SearchTools => search::definition(),
            Self::DescribeTool => describe::definition(),
            Self::GetCurrentResource => current_resource::definition(),
            Self::SuggestNextSteps => next_steps::definition(),
            Self::GetAnalyticsChart => chart::definition(),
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
            guard: None,
            rules: None,
            input: definition.input,
            shared: Default::default(),
            schema: OnceLock::new(),
            kind: Kind::BuiltIn(self),
        }
    }

    pub(crate) async fn run(self, call: &Call<'_>, arguments: &Arguments) -> Outcome {
        let output = match self {
            Self::DescribeCapabilities => Ok(capabilities::describe(call.gate, call.standing).await),
            Self::SearchTools => Ok(search::search(call.standing, arguments)),
            Self::DescribeTool => describe::describe(call.standing, arguments),
            Self::GetCurrentResource => current_resource::read(call).await,
            Self::SuggestNextSteps => Ok(next_steps::suggest(arguments)),
            Self::GetAnalyticsChart => chart::draw(call, arguments).await,
        };
        output.map_or_else(Outcome::from, |output| Outcome::succeeded(output, String::new()))
    }
}

/// What one tool says of another.
fn brief(tool: &Tool, surface: Surface) -> Map<String, Value> {
    Map::from_iter([
        ("name".into(), tool.name.as_str().into()),
        ("effect".into(), tool.effect.name().into()),
        ("asksFirst".into(), tool.release(surface).is_some().into()),
    ])
}
