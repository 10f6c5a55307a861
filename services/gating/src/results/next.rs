//! The call that gives what follows an answer, whether the app paged it or toolgate cut it.

use serde_json::{Value, json};
use toolgate_manifest::{Arguments, Described, SKIP_ARGUMENT};
use toolgate_policy::{Tool, Wrapper};

use super::paging::Changes;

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
        let mut arguments = as_checked(tool, arguments_json)?;
        arguments.insert(SKIP_ARGUMENT, items.into());
        Some(Self::new(tool, wrapper, arguments))
    }

    /// The app's next page. `None` unless its arguments fit the tool's schema and differ from the present ones.
    pub(super) fn of_page(
        tool: &Tool,
        arguments_json: &str,
        wrapper: Option<Wrapper>,
        changes: Changes,
    ) -> Option<Self> {
        let present = as_checked(tool, arguments_json)?;
        let mut next = present.clone();
        for (name, text) in changes {
            let Some(text) = text else {
                next.remove(&name);
                continue;
            };
            // A query has no types, so the schema says whether `2` is a number.
            let literal = text.parse().ok().filter(|value: &Value| value.is_number() || value.is_boolean());
            next = [Value::String(text)].into_iter().chain(literal).find_map(|value| {
                let mut tried = next.clone();
                tried.insert(&name, value);
                // Read as the gate will read it, which refuses a number that a float would round.
                let tried = Arguments::parse(&tried.as_value().to_string()).ok()?;
                tool.check_schema(&tried).is_ok().then_some(tried)
            })?;
        }
        (next != present).then(|| Self::new(tool, wrapper, next))
    }

    fn new(tool: &Tool, wrapper: Option<Wrapper>, mut arguments: Arguments) -> Self {
        tool.to_listed(&mut arguments);
        let described = Described::of(&arguments, None);
        let own = described.as_ref().map_or(arguments.as_value(), |described| &described.value);
        let (name, arguments) = match wrapper {
            Some(wrapper) => (wrapper.name(), &json!({ "name": tool.name, "arguments": own })),
            None => (tool.name.as_str(), own),
        };
        // A file is not repeated, and without it the call cannot be sent as it stands.
        if described.is_some() {
            let in_words = format!("call {name} with these arguments, giving each file whole again: {arguments}");
            return Self { in_words, ..Self::default() };
        }
        Self {
            arguments_json: own.to_string(),
            call_json: json!({ "name": name, "arguments": arguments }).to_string(),
            in_words: format!("call {name} with these arguments: {arguments}"),
        }
    }
}

/// The call's arguments in the form that the tool's schema and template have.
fn as_checked(tool: &Tool, arguments_json: &str) -> Option<Arguments> {
    let mut arguments = Arguments::parse(arguments_json).ok()?;
    arguments.remove(SKIP_ARGUMENT);
    tool.to_original(&mut arguments).ok()?;
    Some(arguments)
}
