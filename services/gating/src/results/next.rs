//! The call that gives what follows an answer, whether the app paged it or toolgate cut it.

use serde_json::{Map, Value, json};
use toolgate_manifest::{Arguments, SKIP_ARGUMENT};
use toolgate_policy::{Tool, Wrapper};

/// All of it is empty if there is no such call.
#[derive(Clone, Default)]
pub(super) struct NextCall {
    /// The tool's own.
    pub arguments_json: String,
    /// `{ name, arguments }`, as the client is to send it.
    pub call_json: String,
    pub in_words: String,
}

impl NextCall {
    /// The same call again, passing over `items`.
    pub(super) fn skipping(tool: &Tool, arguments_json: &str, wrapper: Option<Wrapper>, items: u64) -> Option<Self> {
        let mut arguments = without_skip(arguments_json)?;
        arguments.insert(SKIP_ARGUMENT.into(), items.into());
        Some(Self::new(tool, wrapper, arguments))
    }

    /// The app's next page. `None` unless its arguments fit the tool's schema and differ from the present ones.
    pub(super) fn of_page(
        tool: &Tool,
        arguments_json: &str,
        wrapper: Option<Wrapper>,
        changes: Vec<(String, String)>,
    ) -> Option<Self> {
        let present = without_skip(arguments_json)?;
        let mut next = present.clone();
        for (name, text) in changes {
            // A query has no types, so the schema says whether `2` is a number.
            let literal = text.parse().ok().filter(|value: &Value| value.is_number() || value.is_boolean());
            next = [Value::String(text)].into_iter().chain(literal).find_map(|value| {
                let mut tried = next.clone();
                tried.insert(name.clone(), value);
                let arguments = Arguments::parse(&serde_json::to_string(&tried).ok()?).ok()?;
                tool.check_schema(&arguments).is_ok().then_some(tried)
            })?;
        }
        (next != present).then(|| Self::new(tool, wrapper, next))
    }

    fn new(tool: &Tool, wrapper: Option<Wrapper>, arguments: Map<String, Value>) -> Self {
        let own = Value::Object(arguments);
        let (name, arguments) = match wrapper {
            Some(wrapper) => (wrapper.name(), &json!({ "name": tool.name, "arguments": own })),
            None => (tool.name.as_str(), &own),
        };
        Self {
            arguments_json: own.to_string(),
            call_json: json!({ "name": name, "arguments": arguments }).to_string(),
            in_words: format!("call {name} with these arguments: {arguments}"),
        }
    }
}

fn without_skip(arguments_json: &str) -> Option<Map<String, Value>> {
    let mut arguments = Arguments::parse(arguments_json).ok()?;
    arguments.remove(SKIP_ARGUMENT);
    arguments.as_value().as_object().cloned()
}
