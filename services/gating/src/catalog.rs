//! A workspace's tools and switches, as they stood at one revision. Immutable, so a call sees one state throughout.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use indexmap::IndexMap;
use toolgate_manifest::{ArgumentDetail, AssistantSettings, Limits, Manifest, ToolKind};

use crate::{
    built_in::{BuiltIn, SearchIndex},
    data::Sources,
    tool::{Kind, Route, Tool, Upstream},
};

pub(crate) struct Catalog {
    pub revision: u64,
    pub definitions: Arc<Definitions>,
    pub enabled: HashSet<String>,
    pub read_only: bool,
}

/// The part that only an `apply` changes. Catalogs share it, so a switch recompiles nothing.
pub(crate) struct Definitions {
    pub revision: u64,
    pub edition: Option<String>,
    pub limits: Limits,
    pub argument_detail: ArgumentDetail,
    pub assistant: AssistantSettings,
    /// The built-in ones come first.
    pub tools: IndexMap<String, Arc<Tool>>,
    /// Made at the first search.
    pub search_index: OnceLock<SearchIndex>,
    pub privilege_routes: Vec<Route>,
}

impl Definitions {
    pub(crate) fn new(revision: u64, manifest: Manifest) -> Self {
        let mut upstreams = HashMap::new();
        let mut privilege_routes = Vec::new();
        for (name, mut settings) in manifest.upstreams {
            let privileges = settings.privileges.take();
            let upstream = Arc::new(Upstream::new(name.clone(), settings));
            privilege_routes.extend(privileges.map(|route| Route::new(upstream.clone(), route.request, route.result)));
            upstreams.insert(name, upstream);
        }
        let shared = Arc::new(manifest.schemas);
        let sources = Sources::new(manifest.sources);
        let app_tools = manifest.tools.into_iter().filter_map(|(name, tool)| {
            let kind = match tool.kind.clone() {
                ToolKind::Route(route) => {
                    let upstream = upstreams.get(&route.upstream)?.clone();
                    Kind::Route(Box::new(Route::new(upstream, route.request, route.result)))
                }
                ToolKind::Data(data) => Kind::Data(sources.tool(data)?),
            };
            Some(Tool::from_manifest(name, tool, shared.clone(), kind))
        });
        let tools = BuiltIn::ALL.into_iter().map(BuiltIn::tool).chain(app_tools);
        Self {
            revision,
            edition: manifest.edition,
            limits: manifest.limits,
            argument_detail: manifest.audit.arguments,
            assistant: manifest.assistant,
            tools: tools.map(|tool| (tool.name.clone(), Arc::new(tool))).collect(),
            search_index: OnceLock::new(),
            privilege_routes,
        }
    }
}
