//! A workspace's tools with their switches, for operators and the console.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use toolgate_manifest::{Confirm, Manifest, Tool};
use toolgate_proto::{
    Effect, GetCatalogRequest, ListToolSwitchesRequest, ListToolSwitchesResponse, Named, Risk, Scope, Surface,
    ToolSwitch, Workspace,
};

use crate::{
    Records,
    actor::Actor,
    failure::{Failure, Result},
};

/// The manifest that was listed last. The console asks for it on every page of tools, and a large one is slow to read.
#[derive(Default)]
pub(crate) struct LastListed(Mutex<Option<Arc<Listed>>>);

/// What a manifest revision fixes. The switches are read anew each time.
struct Listed {
    workspace: String,
    revision: u64,
    edition: String,
    tools: Vec<ToolSwitch>,
}

impl Records {
    pub(crate) async fn list_tool_switches(
        &self,
        actor: &Actor,
        request: ListToolSwitchesRequest,
    ) -> Result<ListToolSwitchesResponse> {
        let name = self.managed_workspace(actor, &request.workspace).await?.name;
        let known = self.last_listed.0.lock().clone().filter(|listed| listed.workspace == name);
        let known_manifest_revision = known.as_ref().map_or(0, |listed| listed.revision);
        let catalog = self.get_catalog(GetCatalogRequest { workspace: name.clone(), known_manifest_revision }).await?;
        let (revision, stored) = (catalog.manifest_revision, catalog.manifest_json);
        let listed = match known.filter(|listed| listed.revision == revision) {
            Some(listed) => listed,
            None => Arc::new(spawn_blocking(move || Listed::read(revision, &stored)).await??),
        };
        *self.last_listed.0.lock() = Some(listed.clone());

        let enabled: HashSet<_> = catalog.enabled_tools.iter().collect();
        let tools =
            listed.tools.iter().map(|tool| ToolSwitch { enabled: enabled.contains(&tool.name), ..tool.clone() });
        let workspace = Workspace { name, edition: listed.edition.clone(), read_only: catalog.read_only };
        Ok(ListToolSwitchesResponse { workspace: Some(workspace), tools: tools.collect() })
    }
}

impl Listed {
    fn read(revision: u64, stored: &str) -> Result<Self> {
        let Manifest { workspace, edition, tools, .. } = Manifest::from_stored(stored).map_err(Failure::internal)?;
        let tools = tools.into_iter().map(|(name, tool)| switch_of(name, tool)).collect();
        Ok(Self { workspace, revision, edition: edition.unwrap_or_default(), tools })
    }
}

fn switch_of(name: String, tool: Tool) -> ToolSwitch {
    ToolSwitch {
        name,
        enabled: false,
        effect: on_the_wire::<Effect>(tool.effect.name()),
        risk: on_the_wire::<Risk>(tool.effect.risk().name()),
        scope: on_the_wire::<Scope>(tool.least_scope().name()),
        surfaces: tool.surfaces.iter().map(|surface| on_the_wire::<Surface>(surface.name())).collect(),
        admin_only: tool.admin,
        confirm: tool.confirm.as_ref().map(Confirm::name).unwrap_or_default().to_owned(),
        exemption: if let Some(Confirm::Exempt(reason)) = tool.confirm { reason } else { String::new() },
        domain: tool.domain.unwrap_or_default(),
        title: tool.title.unwrap_or_default(),
        description: tool.description,
    }
}

/// The manifest's enums and the API's share their names.
fn on_the_wire<T: Named + Into<i32>>(name: &str) -> i32 {
    T::from_name(name).map(Into::into).unwrap_or_default()
}
