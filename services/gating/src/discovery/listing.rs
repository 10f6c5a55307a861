//! Which tools a caller is shown: each one or, past `limits.listed_tools`, a few with which to find and call them.

use serde_json::{Value, json};
use toolgate_domain::{Effect, Risk, Surface};
use toolgate_manifest::SKIP_ARGUMENT;
use toolgate_policy::{Admitted, BuiltIn, Caller, Catalog, Confirmation, Wrapper, admit, callable};

/// The most tools that model APIs take in one request.
const MODEL_TOOLS: usize = 128;
const CONFIRM_ARGUMENT: &str = "Leave this out at first, to get a preview. Send true, with the same arguments, only \
    after the person has seen that preview and agreed.";
const MAY_ASK: &str = "Some calls of this tool wait for approval. The answer then says what to do.";
const ABOUT_SKIP: &str = "Only when a cut answer asks for it: how many of its items to pass over.";

/// A tool as a client sees it.
#[derive(Clone)]
pub(crate) struct ListedTool {
    pub name: String,
    pub title: String,
    pub description: String,
    pub domain: String,
    pub effect: Effect,
    pub input_schema_json: String,
    pub asks_first: bool,
    pub is_wrapper: bool,
}

/// The tools among `names` that the caller may call, by name.
pub(crate) fn named(caller: &Caller, catalog: &Catalog, mut names: Vec<String>) -> impl Iterator<Item = ListedTool> {
    names.sort();
    names.dedup();
    names.into_iter().filter_map(|name| Some(ListedTool::new(admit(catalog, caller, &name).ok()?, caller.surface)))
}

/// Every tool that the caller may call, however many there are.
pub(crate) fn all(caller: &Caller, catalog: &Catalog) -> impl Iterator<Item = ListedTool> {
    callable(catalog, caller).map(|tool| ListedTool::new(tool, caller.surface))
}

/// What stands in for a large catalog: the built-in tools, and the wrappers that have something to call.
pub(super) fn compact(caller: &Caller, catalog: &Catalog) -> impl Iterator<Item = ListedTool> {
    let built_in = catalog.definitions.tools.keys().take(BuiltIn::ALL.len());
    let built_in =
        built_in.filter_map(|name| Some(ListedTool::new(admit(catalog, caller, name).ok()?, caller.surface)));
    let tools: Vec<_> = app_tools(caller, catalog).collect();
    built_in.chain(Wrapper::ALL.into_iter().filter_map(move |wrapper| ListedTool::wrapper(wrapper, &tools)))
}

pub(super) fn is_large(caller: &Caller, catalog: &Catalog) -> bool {
    let most = catalog.definitions.limits.listed_tools as usize;
    let most = match caller.surface {
        Surface::Assistant => most.min(MODEL_TOOLS - BuiltIn::ALL.len()),
        Surface::Mcp => most,
    };
    app_tools(caller, catalog).nth(most).is_some()
}

/// The manifest's tools that the caller may call.
pub(super) fn app_tools<'a>(caller: &Caller, catalog: &'a Catalog) -> impl Iterator<Item = Admitted<'a>> {
    callable(catalog, caller).filter(|tool| !tool.is_built_in())
}

impl ListedTool {
    pub(super) fn new(tool: Admitted<'_>, surface: Surface) -> Self {
        let confirmation = tool.confirmation();
        Self {
            name: tool.name.clone(),
            title: tool.title.clone(),
            description: match confirmation {
                Some(confirmation) => {
                    format!("{}\n\n{}", tool.description.trim_end(), how_it_asks(confirmation, surface))
                }
                None if tool.ask_rules().is_empty() => tool.description.clone(),
                None => format!("{}\n\n{MAY_ASK}", tool.description.trim_end()),
            },
            domain: tool.domain.clone(),
            effect: tool.effect,
            input_schema_json: input_schema(tool).to_string(),
            asks_first: confirmation.is_some(),
            is_wrapper: false,
        }
    }

    /// `None` if the wrapper has nothing to call among `tools`. It gets the effect of the riskiest tool that it has.
    fn wrapper(wrapper: Wrapper, tools: &[Admitted<'_>]) -> Option<Self> {
        let own = || tools.iter().filter(|tool| Wrapper::of(tool.effect) == wrapper);
        let riskiest = own().max_by_key(|tool| tool.effect.risk() == Risk::High)?;
        let (title, does) = match wrapper {
            Wrapper::Read => ("Reading from the app", "only reads"),
            Wrapper::Change => ("Making a change in the app", "changes something"),
        };
        let mut description = format!(
            "Call one of the app's tools that {does}. Find it with search_tools, and get its arguments from \
             describe_tool."
        );
        let confirmations = || own().filter_map(|tool| tool.confirmation());
        if confirmations().any(Confirmation::is_two_phase) {
            description.push_str(
                " Some tools first return a preview. Once the person agrees to it, repeat the call with \
                 `confirm: true` inside `arguments`.",
            );
        }
        let input_schema = json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The tool's name" },
                "arguments": { "type": "object", "additionalProperties": true, "description": "The tool's arguments" },
            },
            "required": ["name"],
            "additionalProperties": false,
        });
        Some(Self {
            name: wrapper.name().into(),
            title: title.into(),
            description,
            domain: "toolgate".into(),
            effect: riskiest.effect,
            input_schema_json: input_schema.to_string(),
            asks_first: confirmations().next().is_some(),
            is_wrapper: true,
        })
    }
}

/// With the arguments that toolgate adds.
pub(super) fn input_schema(tool: Admitted<'_>) -> Value {
    let mut schema = tool.listed_input();
    if tool.confirmation().is_some_and(Confirmation::is_two_phase)
        && let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut)
    {
        properties.insert("confirm".into(), json!({ "type": "boolean", "description": CONFIRM_ARGUMENT }));
    }
    if tool.takes_skip()
        && let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut)
    {
        properties.insert(SKIP_ARGUMENT.into(), json!({ "type": "integer", "description": ABOUT_SKIP }));
    }
    if let Some(root) = schema.as_object_mut() {
        root.insert("additionalProperties".into(), false.into());
    }
    schema
}

fn how_it_asks(confirmation: Confirmation, surface: Surface) -> &'static str {
    match (confirmation, surface) {
        (Confirmation::LocalPreview | Confirmation::DryRun, _) => {
            "This takes two calls. The first changes nothing and returns a preview to show to the person. Once they \
             agree, repeat the call with `confirm: true`."
        }
        (Confirmation::Approval, Surface::Assistant) => {
            "The person is shown this call, and it runs only if they approve."
        }
        (Confirmation::Approval, Surface::Mcp) => {
            "This returns a link at which the person approves it. Repeat the call afterwards to get its result."
        }
    }
}
