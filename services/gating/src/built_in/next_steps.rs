//! `suggest_next_steps`: short messages that a chat shows as chips.

use serde_json::json;
use toolgate_manifest::{Arguments, Surface};

use super::Definition;
use crate::outcome::Output;

pub(super) fn definition() -> Definition {
    Definition {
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
    }
}

pub(super) fn suggest(arguments: &Arguments) -> Output {
    Output::json(arguments.as_value().to_string(), None)
}
