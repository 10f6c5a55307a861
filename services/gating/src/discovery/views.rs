//! What callers with the same access see of a catalog. Admitting 10,000 tools costs more than any answer about them,
//! so the result is kept.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;
use toolgate_domain::{Scope, Surface};
use toolgate_manifest::Role;
use toolgate_policy::{Admitted, Caller, Catalog, admit, callable};
use toolgate_search::Visible;

use super::{
    capabilities,
    listing::{self, ListedTool},
};

/// Each takes a byte for every tool.
const MOST_VIEWS: usize = 128;

/// The views of one catalog, the oldest first. A switch makes a new catalog, which starts with none.
#[derive(Default)]
pub(crate) struct Views(Mutex<VecDeque<(Access, Arc<View>)>>);

pub(crate) struct View {
    pub(super) visible: Visible,
    pub(super) tool_count: usize,
    /// The positions of the caller's tools among the definitions, unless there is a summary.
    positions: Vec<usize>,
    /// Set if the caller has too many tools to list.
    pub(super) summary: Option<Summary>,
}

/// What stands in for a large catalog.
pub(super) struct Summary {
    listed: Vec<ListedTool>,
    pub(super) tools_by_domain: Value,
}

/// All that `admit` reads of a caller.
#[derive(PartialEq)]
struct Access {
    surface: Surface,
    token_scope: Scope,
    role: Role,
    groups: Vec<String>,
}

impl Views {
    pub(crate) fn of(&self, caller: &Caller, catalog: &Catalog) -> Arc<View> {
        let access = Access::of(caller, catalog);
        if let Some((_, view)) = self.0.lock().iter().find(|(known, _)| *known == access) {
            return view.clone();
        }
        let view = Arc::new(View::of(caller, catalog));
        let mut views = self.0.lock();
        if views.len() == MOST_VIEWS {
            views.pop_front();
        }
        views.push_back((access, view.clone()));
        view
    }
}

impl View {
    fn of(caller: &Caller, catalog: &Catalog) -> Self {
        let summary = listing::is_large(caller, catalog).then(|| Summary {
            listed: listing::compact(caller, catalog).collect(),
            tools_by_domain: capabilities::counts_by_domain(caller, catalog),
        });
        let tool_count = callable(catalog, caller).count();
        let listed = callable(catalog, caller).take_while(|_| summary.is_none());
        let positions = listed.filter_map(|tool| catalog.definitions.tools.get_index_of(&tool.name)).collect();
        // `callable` keeps the order of the definitions, so one pass pairs them up.
        let mut callable = callable(catalog, caller).peekable();
        let visible = catalog.definitions.tools.keys().map(|name| callable.next_if(|it| it.name == *name).is_some());
        Self { visible: visible.collect(), tool_count, positions, summary }
    }

    /// Every tool that the caller may call, unless there is a summary.
    pub(super) fn tools<'a>(&self, caller: &Caller, catalog: &'a Catalog) -> impl Iterator<Item = Admitted<'a>> {
        self.positions
            .iter()
            .filter_map(|&place| admit(catalog, caller, catalog.definitions.tools.get_index(place)?.0).ok())
    }

    /// The caller's list of tools.
    pub(crate) fn list(&self, caller: &Caller, catalog: &Catalog) -> Vec<ListedTool> {
        match &self.summary {
            Some(summary) => summary.listed.clone(),
            None => self.tools(caller, catalog).map(|tool| ListedTool::new(tool, caller.surface)).collect(),
        }
    }
}

impl Access {
    fn of(caller: &Caller, catalog: &Catalog) -> Self {
        // Spelled out, so that a new field must say whether it changes what a caller sees.
        let Caller { surface, token_scope, role, groups, workspace: _, user: _, owner: _, agents: _ } = caller;
        // If the manifest lists any groups, a tool can name only those.
        let listed = &catalog.definitions.groups;
        let groups = groups.iter().filter(|group| listed.is_empty() || listed.lists(group)).cloned().collect();
        Self { surface: *surface, token_scope: *token_scope, role: *role, groups }
    }
}
