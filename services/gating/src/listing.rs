//! Which tools a caller is shown: each one or, past `limits.listed_tools`, a few with which to find and call them.

use toolgate_manifest::Surface;
use toolgate_proto as pb;

use crate::{
    built_in::BuiltIn,
    directory::Standing,
    policy::{self, Admitted},
    tool::Kind,
    wrapper::Wrapper,
};

/// The most tools that model APIs take in one request.
const MODEL_TOOLS: usize = 128;

pub(crate) fn list(standing: &Standing, request: &pb::ListToolsRequest) -> Vec<pb::Tool> {
    let Standing { caller, catalog, .. } = standing;
    let show = |tool: Admitted<'_>| tool.listing(caller.surface);
    let admit = |name: &str| policy::admit(catalog, caller, name).ok();
    if !request.names.is_empty() {
        let mut names: Vec<_> = request.names.iter().collect();
        names.sort();
        names.dedup();
        return names.into_iter().filter_map(|name| admit(name)).map(show).collect();
    }
    if request.all || !is_large(standing) {
        return policy::callable(catalog, caller).map(show).collect();
    }
    let built_in = catalog.definitions.tools.keys().take(BuiltIn::ALL.len()).filter_map(|name| admit(name));
    let tools: Vec<_> = app_tools(standing).collect();
    let wrappers = Wrapper::ALL.into_iter().filter_map(|wrapper| wrapper.listing(&tools, caller.surface));
    built_in.map(show).chain(wrappers).collect()
}

pub(crate) fn is_large(standing: &Standing) -> bool {
    let most = standing.catalog.definitions.limits.listed_tools as usize;
    let most = match standing.caller.surface {
        Surface::Assistant => most.min(MODEL_TOOLS - BuiltIn::ALL.len()),
        Surface::Mcp => most,
    };
    app_tools(standing).nth(most).is_some()
}

/// The manifest's tools that the caller may call.
pub(crate) fn app_tools(standing: &Standing) -> impl Iterator<Item = Admitted<'_>> {
    policy::callable(&standing.catalog, &standing.caller).filter(|tool| !matches!(tool.kind, Kind::BuiltIn(_)))
}
