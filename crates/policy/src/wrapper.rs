//! The two tools through which a large catalog is called. A call is unwrapped before step 1, so that every step,
//! confirmation and record applies once, to the tool inside.

use serde::Deserialize;
use serde_json::value::RawValue;
use toolgate_domain::Effect;

use crate::{refusal::Refusal, text::cut_short};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    Read,
    Change,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inner<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl Wrapper {
    pub const ALL: [Self; 2] = [Self::Read, Self::Change];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "call_read_tool",
            Self::Change => "call_change_tool",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|wrapper| wrapper.name() == name)
    }

    /// The wrapper that calls tools with this effect.
    pub fn of(effect: Effect) -> Self {
        if effect.changes_state() { Self::Change } else { Self::Read }
    }

    /// The inner tool's name and arguments. They stay the caller's own text, so they mean what a direct call's would.
    pub(crate) fn inner(self, arguments_json: &str) -> Result<(String, &str), Refusal> {
        let inner = match arguments_json.trim_start().starts_with('{') {
            true => serde_json::from_str::<Inner>(arguments_json).map_err(|error| cut_short(&error.to_string(), 200)),
            false => Err("its arguments are not an object".into()),
        };
        let fault = match inner {
            Ok(inner) if Self::named(&inner.name).is_some() => "a wrapper cannot call a wrapper".into(),
            Ok(Inner { name, arguments }) => return Ok((name, arguments.map_or("", RawValue::get))),
            Err(fault) => fault,
        };
        Err(Refusal::invalid(format!(
            "{} takes `name`, a tool's name, and `arguments`, an object with all of that tool's arguments, \
             `confirm` included: {fault}",
            self.name()
        )))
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
            assert_eq!(Wrapper::Read.inner(&sent), Ok(("get".into(), inner)));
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
            let refusal = Wrapper::Change.inner(sent).unwrap_err().to_string();
            assert!(refusal.starts_with("call_change_tool takes") && refusal.contains(cause), "{sent}");
        }
    }
}
