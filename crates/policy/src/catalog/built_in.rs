//! The definitions of toolgate's own tools. They pass the same steps as a manifest's; gating answers them.

use serde_json::{Value, json};
use toolgate_domain::Surface;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    DescribeCapabilities,
    SearchTools,
    DescribeTool,
    GetCurrentResource,
    SuggestNextSteps,
    GetAnalyticsChart,
}

pub(super) struct Definition {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub surfaces: &'static [Surface],
    pub input: Value,
}

impl BuiltIn {
    pub const ALL: [Self; 6] = [
        Self::DescribeCapabilities,
        Self::SearchTools,
        Self::DescribeTool,
        Self::GetCurrentResource,
        Self::SuggestNextSteps,
        Self::GetAnalyticsChart,
    ];
    pub const DEFAULT_SEARCH_LIMIT: u64 = 10;
    pub const MOST_QUERY_CHARACTERS: usize = 2000;
    pub const MOST_CHART_SERIES: usize = 4;

    pub(super) fn definition(self) -> Definition {
        match self {
            Self::DescribeCapabilities => Definition {
                name: "describe_capabilities",
                title: "Checking what I can do",
                description: "Say whom you act as, your scope and limits, which tools you may call and which of them ask \
                              first, and what the app itself says of this user's privileges.",
                surfaces: &Surface::ALL,
                input: json!({ "type": "object", "properties": {} }),
            },
            Self::SearchTools => Definition {
                name: "search_tools",
                title: "Searching tools",
                description: "Find tools that you may call, by words in their name, description or arguments. Best \
                              matches come first.",
                surfaces: &Surface::ALL,
                input: json!({
                    "type": "object",
                    "properties": {
                        "query": {
                            "type": "string",
                            "maxLength": Self::MOST_QUERY_CHARACTERS,
                            "description": "What you want to do, in a few words or a sentence, such as: create a page",
                        },
                        "limit": { "type": "integer", "minimum": 1, "maximum": 50, "default": Self::DEFAULT_SEARCH_LIMIT },
                    },
                    "required": ["query"],
                }),
            },
            Self::DescribeTool => Definition {
                name: "describe_tool",
                title: "Looking a tool up",
                description: "Give a tool's whole description, the schema of its arguments, and the tool to call it with.",
                surfaces: &Surface::ALL,
                input: json!({
                    "type": "object",
                    "properties": {
                        "name": { "type": "string", "description": "A name from search_tools" },
                        "definition": { "type": "string", "description": "Only if a long schema left one of its $defs out" },
                    },
                    "required": ["name"],
                }),
            },
            Self::GetCurrentResource => Definition {
                name: "get_current_resource",
                title: "Reading what is in view",
                description: "Read the page or other resource that the person is looking at now. Use it for \"this page\".",
                surfaces: &[Surface::Assistant],
                input: json!({ "type": "object", "properties": {} }),
            },
            Self::SuggestNextSteps => Definition {
                name: "suggest_next_steps",
                title: "Suggesting next steps",
                description: "Offer the person two to six short things that they might ask next. Each is shown as a button \
                              that sends its text as their message.",
                surfaces: &[Surface::Assistant],
                input: json!({
                    "type": "object",
                    "properties": {
                        "suggestions": {
                            "type": "array",
                            "minItems": 2,
                            "maxItems": 6,
                            "items": { "type": "string", "minLength": 1, "maxLength": 80 },
                        },
                    },
                    "required": ["suggestions"],
                }),
            },
            Self::GetAnalyticsChart => Definition {
                name: "get_analytics_chart",
                title: "Drawing a chart",
                description: "Show the person a chart. Name a tool that reads rows, with its arguments: it is called, and its \
                              rows are drawn.",
                surfaces: &[Surface::Assistant],
                input: json!({
                    "type": "object",
                    "properties": {
                        "tool": { "type": "string", "maxLength": 64, "description": "The read tool that gives the rows" },
                        "arguments": { "type": "object", "description": "That tool's arguments" },
                        "x": { "type": "string", "description": "The field that labels a row; by default the first text field" },
                        "y": {
                            "type": "array",
                            "maxItems": Self::MOST_CHART_SERIES,
                            "items": { "type": "string" },
                            "description": "The numeric fields to draw; by default the first four",
                        },
                        "kind": { "type": "string", "enum": ["line", "bar"] },
                        "title": { "type": "string", "maxLength": 80 },
                    },
                    "required": ["tool"],
                }),
            },
        }
    }
}
