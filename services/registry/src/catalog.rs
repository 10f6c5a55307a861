//! A workspace's manifest and switches as they stood at one moment, for gating and for operators.

use std::collections::HashSet;

use tokio::task::spawn_blocking;
use toolgate_manifest::{Confirm, Manifest, Tool};
use toolgate_proto::{
    Effect, GetCatalogRequest, GetCatalogResponse, ListToolSwitchesRequest, ListToolSwitchesResponse, Named, Risk,
    Scope, Surface, ToolSwitch, Workspace,
};

use crate::{
    Records,
    actor::Actor,
    failure::{Failure, Result},
    names::check_text,
    workspaces::unknown_workspace,
};

/// One statement, so that it sees one moment. Tool names hold no line break, so one can separate them.
const CATALOG: &str = "
    SELECT w.catalog_revision, w.manifest_revision, w.read_only,
           CASE WHEN w.manifest_revision = $2 THEN '' ELSE m.whole END,
           COALESCE((
               SELECT string_agg(tool, '\n' ORDER BY tool) FROM switches
               WHERE workspace = $1 AND enabled = 1 AND removed = 0
           ), '')
    FROM workspaces w JOIN manifests m ON m.workspace = w.name
    WHERE w.name = $1";

impl Records {
    pub(crate) async fn get_catalog(&self, request: GetCatalogRequest) -> Result<GetCatalogResponse> {
        check_text("a workspace's name", &request.workspace)?;
        let catalog = self.catalog(&request.workspace, request.known_manifest_revision).await?;
        Ok(catalog.ok_or_else(|| unknown_workspace(&request.workspace))?)
    }

    pub(crate) async fn list_tool_switches(
        &self,
        actor: &Actor,
        request: ListToolSwitchesRequest,
    ) -> Result<ListToolSwitchesResponse> {
        let workspace = self.managed_workspace(actor, &request.workspace).await?.name;
        let catalog = self.get_catalog(GetCatalogRequest { workspace, known_manifest_revision: 0 }).await?;
        spawn_blocking(move || {
            let manifest = Manifest::from_stored(&catalog.manifest_json).map_err(Failure::internal)?;
            let enabled: HashSet<_> = catalog.enabled_tools.iter().collect();
            let tools = manifest.tools.into_iter().map(|(name, tool)| switch_of(enabled.contains(&name), name, tool));
            let edition = manifest.edition.unwrap_or_default();
            let workspace = Workspace { name: manifest.workspace, edition, read_only: catalog.read_only };
            Ok(ListToolSwitchesResponse { workspace: Some(workspace), tools: tools.collect() })
        })
        .await?
    }

    pub(crate) async fn catalog(&self, workspace: &str, known_revision: u64) -> Result<Option<GetCatalogResponse>> {
        let select = sqlx::query_as(CATALOG).bind(workspace).bind(known_revision.cast_signed());
        let row: Option<(i64, i64, i64, String, String)> = select.fetch_optional(self.database.reader()).await?;
        Ok(row.map(|(catalog_revision, manifest_revision, read_only, manifest_json, enabled)| GetCatalogResponse {
            catalog_revision: catalog_revision.cast_unsigned(),
            manifest_revision: manifest_revision.cast_unsigned(),
            manifest_json,
            enabled_tools: enabled.lines().map(str::to_owned).collect(),
            read_only: read_only != 0,
        }))
    }
}

fn switch_of(enabled: bool, name: String, tool: Tool) -> ToolSwitch {
    ToolSwitch {
        name,
        enabled,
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
