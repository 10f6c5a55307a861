//! A tool's `require` rules, after those of its upstream. They are compiled at first use, once per manifest.

use std::sync::{Arc, OnceLock};

use toolgate_manifest::{CompileError, Condition, Lookup, Rule};

use super::route::Upstream;
use crate::refusal::Refusal;

pub(crate) struct Rules {
    written: Vec<Rule>,
    upstream: Option<Arc<Upstream>>,
    compiled: OnceLock<Result<Vec<CompiledRule>, CompileError>>,
}

pub(crate) struct CompiledRule {
    pub condition: Condition,
    /// What the rule reads first, and from where.
    pub lookup: Option<(Lookup, Arc<Upstream>)>,
    pub otherwise: String,
}

impl Rules {
    /// `None` if there are no rules, so that such a tool's calls do no work for them.
    pub(super) fn of(own: &[Rule], upstream: Option<&Arc<Upstream>>) -> Option<Arc<Self>> {
        let shared = upstream.iter().flat_map(|upstream| &upstream.settings.require);
        let written: Vec<_> = shared.chain(own).cloned().collect();
        (!written.is_empty())
            .then(|| Arc::new(Self { written, upstream: upstream.cloned(), compiled: OnceLock::new() }))
    }

    pub(crate) fn written(&self) -> &[Rule] {
        &self.written
    }

    /// In the order of `written`.
    pub(crate) fn compiled(&self) -> Result<&[CompiledRule], Refusal> {
        let compile = |rule: &Rule| {
            let lookup = (self.upstream.clone())
                .and_then(|upstream| Some(Lookup::of_rule(rule, &upstream.settings)?.map(|get| (get, upstream))));
            let condition = Condition::compile(&rule.that)?;
            Ok(CompiledRule { condition, lookup: lookup.transpose()?, otherwise: rule.otherwise.trim().into() })
        };
        let compiled = self.compiled.get_or_init(|| self.written.iter().map(compile).collect());
        compiled.as_deref().map_err(Refusal::broken_catalog)
    }
}
