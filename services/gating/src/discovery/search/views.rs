//! Which tools a caller may search. Admitting 10,000 tools costs more than searching them, so the answer is kept.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use toolgate_domain::{Scope, Surface};
use toolgate_manifest::Role;
use toolgate_policy::{Caller, Catalog, callable};
use toolgate_search::Visible;

use crate::discovery::listing;

/// Each takes a byte for every tool.
const MOST_VIEWS: usize = 128;

/// The views of one catalog, the oldest first. A switch makes a new catalog, which starts with none.
#[derive(Default)]
pub(crate) struct SearchViews(Mutex<VecDeque<(Access, Arc<View>)>>);

pub(super) struct View {
    pub visible: Visible,
    pub is_large: bool,
}

/// All that `admit` reads of a caller.
#[derive(PartialEq)]
struct Access {
    surface: Surface,
    token_scope: Scope,
    role: Role,
    groups: Vec<String>,
}

impl SearchViews {
    pub(super) fn of(&self, caller: &Caller, catalog: &Catalog) -> Arc<View> {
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
        // `callable` keeps the order of the definitions, so one pass pairs them up.
        let mut callable = callable(catalog, caller).peekable();
        let visible = catalog.definitions.tools.keys().map(|name| callable.next_if(|it| it.name == *name).is_some());
        Self { visible: visible.collect(), is_large: listing::is_large(caller, catalog) }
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
