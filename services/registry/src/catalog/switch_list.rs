//! A workspace's tools with their switches, for operators and the console.
//!
//! The list is stored as protobuf, and nothing here decides anything by it, so it stays in that form.

use std::collections::HashSet;

use prost::Message;
use toolgate_manifest::{Confirm, Manifest, Tool};
use toolgate_proto::{self as pb, ListToolSwitchesResponse, ToolSwitch};

use super::workspaces::{Workspace, unknown_workspace};
use crate::{
    actor::Actor,
    failure::{Failure, Result},
    state::State,
};

/// One statement, so that it sees one moment.
const LIST: &str = "
    SELECT w.edition, w.read_only, m.tool_list, COALESCE((
               SELECT string_agg(tool, '\n') FROM switches WHERE workspace = $1 AND enabled = 1
           ), '')
    FROM workspaces w JOIN manifests m ON m.workspace = w.name
    WHERE w.name = $1";

impl State {
    pub(crate) async fn list_tool_switches(
        &self,
        actor: &Actor,
        workspace: &str,
    ) -> Result<(Workspace, Vec<ToolSwitch>)> {
        let name = self.managed_workspace(actor, workspace).await?.name;
        let row = sqlx::query_as(LIST).bind(&name).fetch_optional(self.database.reader()).await?;
        let (edition, read_only, stored, enabled): (String, i64, Vec<u8>, String) =
            row.ok_or_else(|| unknown_workspace(&name))?;

        let mut tools = ListToolSwitchesResponse::decode(stored.as_slice()).map_err(Failure::internal)?.tools;
        let enabled: HashSet<_> = enabled.lines().collect();
        for tool in &mut tools {
            tool.enabled = enabled.contains(tool.name.as_str());
        }
        Ok((Workspace { name, edition, read_only: read_only != 0 }, tools))
    }
}

/// The list with every switch off. It is stored beside the manifest, which is slow to parse when large.
pub(super) fn stored_tool_list(manifest: &Manifest) -> Vec<u8> {
    let tools = manifest.tools.iter().map(|(name, tool)| switch_of(name, tool)).collect();
    ListToolSwitchesResponse { workspace: None, tools }.encode_to_vec()
}

fn switch_of(name: &str, tool: &Tool) -> ToolSwitch {
    ToolSwitch {
        name: name.to_owned(),
        enabled: false,
        effect: pb::Effect::encode(tool.effect),
        risk: pb::Risk::encode(tool.effect.risk()),
        scope: pb::Scope::encode(tool.least_scope()),
        surfaces: tool.surfaces.iter().copied().map(pb::Surface::encode).collect(),
        admin_only: tool.admin,
        confirm: tool.confirm.as_ref().map(Confirm::name).unwrap_or_default().to_owned(),
        exemption: if let Some(Confirm::Exempt(reason)) = &tool.confirm { reason.clone() } else { String::new() },
        domain: tool.domain.clone().unwrap_or_default(),
        title: tool.title.clone().unwrap_or_default(),
        description: tool.description.clone(),
    }
}
