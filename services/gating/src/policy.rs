//! Steps 2 to 6: one pure function of caller, tool and switches. Listing, calling and explaining all use it.

use std::{ops::Deref, sync::Arc};

use toolgate_manifest::Surface;

use crate::{
    built_in::BuiltIn,
    caller::Caller,
    catalog::Catalog,
    refusal::Refusal,
    text::short_name,
    tool::{Kind, Tool},
};

/// Proof that a tool passed steps 2 to 6 for a caller. Only this module makes one.
#[derive(Clone, Copy)]
pub(crate) struct Admitted<'a>(&'a Arc<Tool>);

impl<'a> Admitted<'a> {
    /// The tool, for as long as its catalog lives.
    pub(crate) fn get(self) -> &'a Tool {
        self.0
    }
}

impl Deref for Admitted<'_> {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        self.0
    }
}

pub(crate) fn admit<'a>(catalog: &'a Catalog, caller: &Caller, name: &str) -> Result<Admitted<'a>, Refusal> {
    admit_to_surface(caller)?;
    // Visibility comes first, so that no later refusal reveals a tool outside this token's scope.
    let tool = catalog.definitions.tools.get(name);
    let tool = tool.filter(|tool| tool.surfaces.contains(&caller.surface) && caller.scope >= tool.least_scope);
    let tool = tool.ok_or_else(|| Refusal::UnknownTool(short_name(name)))?;

    let edition = catalog.definitions.edition.as_ref();
    if tool.editions.as_ref().is_some_and(|editions| edition.is_none_or(|edition| !editions.contains(edition))) {
        return Err(Refusal::Edition(name.into()));
    }
    if catalog.read_only && tool.effect.changes_state() {
        return Err(Refusal::ReadOnly(name.into()));
    }
    if !matches!(tool.kind, Kind::BuiltIn(_)) && !catalog.enabled.contains(name) {
        return Err(Refusal::Disabled(name.into()));
    }
    if tool.admin_only && !caller.admin {
        return Err(Refusal::AdminOnly(name.into()));
    }
    Ok(Admitted(tool))
}

/// The assistant surface is closed to all but administrators, whatever they ask for.
pub(crate) fn admit_to_surface(caller: &Caller) -> Result<(), Refusal> {
    match caller.surface {
        Surface::Assistant if !caller.admin => Err(Refusal::AdminOnly("the assistant".into())),
        Surface::Assistant | Surface::Mcp => Ok(()),
    }
}

/// Every tool that the caller may call, in the manifest's order. `describe_tool` only stands in for such a list, so
/// it is not on it.
pub(crate) fn callable<'a>(catalog: &'a Catalog, caller: &'a Caller) -> impl Iterator<Item = Admitted<'a>> {
    let admitted = catalog.definitions.tools.keys().filter_map(|name| admit(catalog, caller, name).ok());
    admitted.filter(|tool| !matches!(tool.kind, Kind::BuiltIn(BuiltIn::DescribeTool)))
}

#[cfg(test)]
mod tests;
