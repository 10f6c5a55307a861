//! A workspace's tools and switches at one revision. It is immutable, so a call sees one state throughout.

use std::{collections::HashSet, sync::Arc};

use indexmap::IndexMap;
use toolgate_destinations::Patterns;
use toolgate_manifest::{
    self as manifest, ArgumentDetail, AssistantSettings, Channel, DataTool, Groups, Limits, Manifest, Surface,
    ToolKind, Trust,
};

mod asks;
mod built_in;
mod listed;
mod route;
mod rules;
mod searched;
mod sending;
mod target;
mod tool;

pub(crate) use asks::Asks;
pub use built_in::BuiltIn;
pub use route::{Route, Upstream};
pub(crate) use rules::{CompiledRule, Rules};
pub use target::ToolTarget;
pub use tool::{Confirmation, Kind, Tool};

pub struct Catalog {
    pub definitions: Arc<Definitions>,
    pub enabled: HashSet<String>,
    pub read_only: bool,
}

/// The part that only an `apply` changes. Catalogs share it, so a switch recompiles nothing.
pub struct Definitions {
    pub edition: Option<String>,
    pub limits: Limits,
    pub groups: Groups,
    pub argument_detail: ArgumentDetail,
    pub records_targets: bool,
    pub notify: Vec<Channel>,
    /// The groups that any `ask` rule names.
    pub approver_groups: HashSet<String>,
    pub assistant: AssistantSettings,
    pub upstreams: IndexMap<String, Arc<Upstream>>,
    pub databases: IndexMap<String, Arc<Database>>,
    /// The built-in ones come first.
    pub tools: IndexMap<String, Box<Tool>>,
    /// Whether any tool parks over MCP, where a client gets its result by repeating the call.
    pub has_repeats: bool,
    pub trust: Trust,
    /// Whether any caller can become exposed.
    pub can_expose: bool,
    pub(crate) known: Arc<Patterns>,
    /// The routes on which apps report a user's privileges.
    pub(crate) privilege_routes: Vec<Route>,
}

pub struct Database {
    pub name: String,
    pub settings: manifest::Database,
}

impl Definitions {
    pub fn new(manifest: Manifest) -> Self {
        let can_expose = manifest.can_expose();
        let mut upstreams = IndexMap::new();
        let mut privilege_routes = Vec::new();
        for (name, mut settings) in manifest.upstreams {
            let privileges = settings.privileges.take();
            let upstream = Arc::new(Upstream {
                name: name.clone(),
                origin: settings.origin(),
                binding: settings.credential_binding(),
                settings,
            });
            privilege_routes.extend(privileges.map(|route| Route::new(upstream.clone(), route.request, route.result)));
            upstreams.insert(name, upstream);
        }
        let database = |(name, settings): (String, _)| (name.clone(), Arc::new(Database { name, settings }));
        let databases: IndexMap<_, _> = manifest.sources.databases.into_iter().map(database).collect();
        let log = |name: String| manifest.sources.logs.get(&name).map(|path| (name, path.clone()));

        let shared = listed::Shared::new(manifest.schemas);
        let app_tools = manifest.tools.into_iter().filter_map(|(name, tool)| {
            let kind = match tool.kind.clone() {
                ToolKind::Route(route) => {
                    let upstream = upstreams.get(&route.upstream)?.clone();
                    Kind::Route(Box::new(Route::new(upstream, route.request, route.result)))
                }
                ToolKind::Data(DataTool::Schema(name)) => Kind::SqlSchema(databases.get(&name)?.clone()),
                ToolKind::Data(DataTool::Query(name)) => Kind::SqlQuery(databases.get(&name)?.clone()),
                ToolKind::Data(DataTool::Logs(names)) => Kind::Logs(names.into_iter().map(log).collect::<Option<_>>()?),
            };
            Some(Tool::from_manifest(name, tool, shared.clone(), kind))
        });
        let tools = BuiltIn::ALL.into_iter().map(Tool::built_in).chain(app_tools);
        let tools: IndexMap<_, _> = tools.map(|tool| (tool.name.clone(), Box::new(tool))).collect();
        Self {
            edition: manifest.edition,
            limits: manifest.limits,
            groups: manifest.groups,
            argument_detail: manifest.audit.arguments,
            records_targets: manifest.audit.targets,
            notify: manifest.notify,
            approver_groups: tools
                .values()
                .flat_map(|tool| tool.ask_rules())
                .flat_map(|it| it.approvers.clone())
                .collect(),
            assistant: manifest.assistant,
            has_repeats: tools.values().any(|tool| tool.may_park_on(Surface::Mcp)),
            known: Arc::new(Patterns::new(manifest.trust.known.iter().map(String::as_str))),
            trust: manifest.trust,
            can_expose,
            tools,
            upstreams,
            databases,
            privilege_routes,
        }
    }
}

impl Catalog {
    /// Whether a call of `tool` can park because its caller has read untrusted text.
    pub fn asks_when_exposed(&self, tool: &Tool) -> bool {
        self.definitions.can_expose && tool.may_do_harm()
    }

    /// Any tool by name, whoever may call it.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.definitions.tools.get(name).map(AsRef::as_ref)
    }
}
