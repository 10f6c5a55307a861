//! The two tools through which a large catalog is called. They are taken off before step 1, so that every step,
//! confirmation and record applies once, to the tool inside.

use serde::Deserialize;
use serde_json::{json, value::RawValue};
use toolgate_manifest::{Risk, Surface};
use toolgate_proto as pb;

use crate::{caller::wire, policy::Admitted, refusal::Refusal, text::cut_short, tool::Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wrapper {
    Read,
    Change,
}

/// A call with its wrapper, if it had one, taken off.
pub(crate) struct Unwrapped<'a> {
    pub name: String,
    /// The caller's own text, so that it means what it would in a direct call.
    pub arguments_json: &'a str,
    pub way: Way,
}

/// How a call came.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Direct,
    Through(Wrapper),
    /// In a wrapper that cannot be read. It is limited and recorded under the wrapper's name.
    Malformed(Refusal),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inside<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

pub(crate) fn take_off<'a>(name: &str, arguments_json: &'a str) -> Unwrapped<'a> {
    let as_sent = |way| Unwrapped { name: name.into(), arguments_json, way };
    let Some(wrapper) = Wrapper::named(name) else { return as_sent(Way::Direct) };
    let inside = match arguments_json.trim_start().starts_with('{') {
        true => serde_json::from_str::<Inside>(arguments_json).map_err(|error| cut_short(&error.to_string(), 200)),
        false => Err("its arguments are not an object".into()),
    };
    let fault = match inside {
        Ok(inside) if Wrapper::named(&inside.name).is_some() => "a wrapper cannot call a wrapper".into(),
        Ok(Inside { name, arguments }) => {
            return Unwrapped { name, arguments_json: arguments.map_or("", RawValue::get), way: Way::Through(wrapper) };
        }
        Err(fault) => fault,
    };
    as_sent(Way::Malformed(Refusal::invalid(format!(
        "{name} takes `name`, a tool's name, and `arguments`, an object with all of that tool's arguments, \
         `confirm` included: {fault}"
    ))))
}

impl Way {
    pub(crate) fn check_form(&self) -> Result<(), Refusal> {
        if let Self::Malformed(refusal) = self { Err(refusal.clone()) } else { Ok(()) }
    }

    /// It takes an admitted tool, so that its refusal tells nothing of a hidden one.
    pub(crate) fn check_effect(&self, tool: Admitted<'_>) -> Result<(), Refusal> {
        let right = Wrapper::of(&tool);
        match self {
            Self::Through(wrapper) if *wrapper != right => {
                let does = if right == Wrapper::Read { "only reads" } else { "changes things" };
                Err(Refusal::invalid(format!("{} {does}, so call it with {}", tool.name, right.name())))
            }
            _ => Ok(()),
        }
    }
}

impl Wrapper {
    pub(crate) const ALL: [Self; 2] = [Self::Read, Self::Change];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Read => "call_read_tool",
            Self::Change => "call_change_tool",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|wrapper| wrapper.name() == name)
    }

    pub(crate) fn of(tool: &Tool) -> Self {
        if tool.effect.changes_state() { Self::Change } else { Self::Read }
    }

    /// `None` if it has nothing to call among `tools`. Otherwise it is marked as the riskiest of those that it has.
    pub(crate) fn listing(self, tools: &[Admitted<'_>], surface: Surface) -> Option<pb::Tool> {
        let own = || tools.iter().filter(|tool| Self::of(tool) == self);
        let riskiest = own().max_by_key(|tool| tool.effect.risk() == Risk::High)?;
        let (title, does) = match self {
            Self::Read => ("Reading from the app", "only reads"),
            Self::Change => ("Making a change in the app", "changes something"),
        };
        let mut description = format!(
            "Call one of the app's tools that {does}. Find it with search_tools, and get its arguments from \
             describe_tool."
        );
        let releases = || own().filter_map(|tool| tool.release(surface));
        if releases().any(|release| release.is_two_phase()) {
            description.push_str(
                " Some tools first return a preview. Once the person agrees to it, repeat the call with \
                 `confirm: true` inside `arguments`.",
            );
        }
        let input = json!({
            "type": "object",
            "properties": {
                "name": { "type": "string", "description": "The tool's name" },
                "arguments": { "type": "object", "additionalProperties": true, "description": "The tool's arguments" },
            },
            "required": ["name"],
            "additionalProperties": false,
        });
        Some(pb::Tool {
            name: self.name().into(),
            title: title.into(),
            description,
            domain: "toolgate".into(),
            effect: wire::<pb::Effect>(riskiest.effect.name()),
            input_schema_json: input.to_string(),
            read_only: self == Self::Read,
            destructive: riskiest.effect.risk() == Risk::High,
            asks_first: releases().next().is_some(),
            wraps: true,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inner_arguments_are_the_callers_own_text() {
        let exact = r#"{"id": 18446744073709551615, "id": 1.10}"#;
        for (sent, inner) in [
            (format!(r#"{{"arguments":{exact},"name":"get"}}"#), exact),
            (r#"{"name":"get"}"#.into(), ""),
            (r#" {"name":"get","arguments":null}"#.into(), ""),
        ] {
            let call = take_off("call_read_tool", &sent);
            assert_eq!((&*call.name, call.arguments_json, call.way), ("get", inner, Way::Through(Wrapper::Read)));
        }
    }

    #[test]
    fn a_wrapper_that_could_be_read_two_ways_is_refused() {
        for (sent, cause) in [
            ("", "not an object"),
            (r#"["get",{}]"#, "not an object"),
            ("{}", "missing field `name`"),
            (r#"{"name":7}"#, "expected a string"),
            (r#"{"name":"a","name":"b"}"#, "duplicate field `name`"),
            (r#"{"name":"a","arguments":null,"arguments":{}}"#, "duplicate field `arguments`"),
            (r#"{"name":"a","confirm":true}"#, "unknown field `confirm`"),
            (r#"{"name":"call_read_tool"}"#, "cannot call a wrapper"),
        ] {
            let call = take_off("call_change_tool", sent);
            assert_eq!(call.name, "call_change_tool");
            assert!(call.way.check_form().unwrap_err().to_string().contains(cause), "{sent}");
        }
    }
}
