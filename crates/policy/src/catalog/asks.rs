//! A tool's `ask` rules, after those of its upstream. They are compiled at first use, once per manifest.

use std::sync::{Arc, OnceLock};

use toolgate_manifest::{Ask, CompileError, Condition};

use super::route::Upstream;
use crate::refusal::Refusal;

pub(crate) struct Asks {
    pub written: Vec<Ask>,
    conditions: OnceLock<Result<Vec<Option<Condition>>, CompileError>>,
}

impl Asks {
    /// `None` if there are no rules, so that such a tool's calls do no work for them.
    pub(super) fn of(own: &[Ask], upstream: Option<&Arc<Upstream>>) -> Option<Arc<Self>> {
        let shared = upstream.iter().flat_map(|upstream| &upstream.settings.ask);
        let written: Vec<_> = shared.chain(own).cloned().collect();
        (!written.is_empty()).then(|| Arc::new(Self { written, conditions: OnceLock::new() }))
    }

    /// In the order of `written`.
    pub(crate) fn conditions(&self) -> Result<&[Option<Condition>], Refusal> {
        let compile = |rule: &Ask| rule.when.as_deref().map(Condition::compile_on_target).transpose();
        let conditions = self.conditions.get_or_init(|| self.written.iter().map(compile).collect());
        conditions.as_deref().map_err(Refusal::broken_catalog)
    }

    pub(crate) fn use_target(&self) -> Result<bool, Refusal> {
        Ok(self.conditions()?.iter().flatten().any(Condition::uses_response))
    }
}
