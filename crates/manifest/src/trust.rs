//! The marks by which a manifest says which text is untrusted, and where a call sends things.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Manifest, ResultShape, Tool, Upstream};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trust {
    /// Destinations that never ask, and patterns for them.
    pub known: Vec<String>,
    /// How long a user stays exposed on their MCP tokens after the last untrusted answer.
    pub forget_after: Duration,
    /// Whether every caller counts as exposed.
    pub always: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SendsTo {
    Anyone,
    /// Each is an argument's name, or a path with dots into one.
    Arguments(Vec<String>),
}

impl Default for Trust {
    fn default() -> Self {
        Self { known: Vec::new(), forget_after: Duration::from_hours(12), always: false }
    }
}

impl Trust {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl ResultShape {
    /// Its own word, or else its upstream's.
    pub fn is_untrusted(&self, upstream: Option<&Upstream>) -> bool {
        self.untrusted.unwrap_or(upstream.is_some_and(|upstream| upstream.untrusted))
    }
}

impl Manifest {
    pub fn is_untrusted(&self, tool: &Tool) -> bool {
        let upstream = tool.route().and_then(|route| self.upstreams.get(&route.upstream));
        tool.result().is_some_and(|result| result.is_untrusted(upstream))
    }

    /// Whether any caller can become exposed.
    pub fn can_expose(&self) -> bool {
        let has_untrusted_text = |upstream: &Upstream| {
            upstream.untrusted || upstream.privileges.as_ref().is_some_and(|it| it.result.is_untrusted(None))
        };
        self.trust.always
            || self.upstreams.values().any(has_untrusted_text)
            || self.tools.values().any(|tool| self.is_untrusted(tool))
    }

    /// What is valid in the marks, and yet probably not what their author wants.
    pub fn warnings(&self) -> Vec<String> {
        let untrusted = self.tools.iter().filter(|(_, tool)| self.is_untrusted(tool));
        let vouching = untrusted.filter_map(|(name, tool)| {
            let fields = Some(&tool.result()?.vouches).filter(|fields| !fields.is_empty())?.join("`, `");
            Some(format!(
                "tool `{name}` is untrusted and vouches for `{fields}`, so whoever can write that field becomes known; \
                 remove `vouches` unless only your own people can"
            ))
        });
        let is_idle = !self.can_expose() && self.tools.values().any(|tool| tool.sends_to.is_some());
        let idle = "no answer is marked `untrusted`, so `sends_to` stops nothing; mark the tools that give outsiders' \
            text, or set `trust.always`";
        vouching.chain(is_idle.then(|| idle.into())).collect()
    }
}
