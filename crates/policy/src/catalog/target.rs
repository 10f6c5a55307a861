//! A tool's `target`. It is compiled at first use, once per manifest.

use std::sync::{Arc, OnceLock};

use toolgate_manifest::{self as manifest, Arguments, CompileError};

use super::route::Upstream;
use crate::refusal::Refusal;

pub struct ToolTarget {
    pub written: manifest::Target,
    /// Its fields that the tool's request sends.
    pub(crate) sent: Vec<String>,
    pub(crate) upstream: Arc<Upstream>,
    get: OnceLock<Result<manifest::Lookup, CompileError>>,
}

impl ToolTarget {
    pub(super) fn new(written: manifest::Target, request: &manifest::Request, upstream: Arc<Upstream>) -> Self {
        Self { written, sent: request.target_fields(), upstream, get: OnceLock::new() }
    }

    pub(crate) fn request(&self, arguments: &Arguments) -> Result<http::Request<String>, Refusal> {
        let get = self.get.get_or_init(|| manifest::Lookup::of_target(&self.written, &self.upstream.settings));
        get.as_ref().map_err(Refusal::broken_catalog)?.build(arguments).map_err(Refusal::invalid)
    }
}
