//! The part of a decision that needs no arguments: steps 2 to 6, and what step 8 will require.
//!
//! `decide` begins here. Lists of tools and the consent page, which have no arguments, stop here.

use std::ops::Deref;

use toolgate_domain::Surface;

use crate::{
    caller::Caller,
    catalog::{BuiltIn, Catalog, Confirmation, Kind, Tool},
    refusal::Refusal,
    text::short_name,
};

/// A tool that has passed steps 2 to 6 for a caller.
#[derive(Clone, Copy)]
pub struct Admitted<'a> {
    tool: &'a Tool,
    confirmation: Option<Confirmation>,
}

impl<'a> Admitted<'a> {
    /// The tool, for as long as its catalog lives.
    pub fn get(self) -> &'a Tool {
        self.tool
    }

    /// What this caller's call needs before it runs. `None` if it runs at once.
    pub fn confirmation(self) -> Option<Confirmation> {
        self.confirmation
    }
}

impl Deref for Admitted<'_> {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        self.tool
    }
}

pub fn admit<'a>(catalog: &'a Catalog, caller: &Caller, name: &str) -> Result<Admitted<'a>, Refusal> {
    admit_to_surface(caller)?;
    // Visibility comes first, so that no later refusal reveals a tool outside this token's scope.
    let tool = catalog.definitions.tools.get(name);
    let tool = tool.filter(|tool| {
        tool.surfaces.contains(&caller.surface) && caller.scope() >= Some(tool.least_scope) && tool.is_open_to(caller)
    });
    let tool = tool.ok_or_else(|| Refusal::UnknownTool(short_name(name)))?;

    let edition = catalog.definitions.edition.as_ref();
    if tool.editions.as_ref().is_some_and(|editions| edition.is_none_or(|edition| !editions.contains(edition))) {
        return Err(Refusal::Edition(name.into()));
    }
    if catalog.read_only && tool.effect.changes_state() {
        return Err(Refusal::ReadOnly(name.into()));
    }
    if !tool.is_built_in() && !catalog.enabled.contains(name) {
        return Err(Refusal::Disabled(name.into()));
    }
    if tool.admin_only && !caller.role.admin {
        return Err(Refusal::AdminOnly(name.into()));
    }
    Ok(Admitted { tool, confirmation: tool.confirmation_on(caller.surface) })
}

/// The assistant surface is closed to all but administrators, whatever they ask for.
pub fn admit_to_surface(caller: &Caller) -> Result<(), Refusal> {
    match caller.surface {
        Surface::Assistant if !caller.role.admin => Err(Refusal::AdminOnly("the assistant".into())),
        Surface::Assistant | Surface::Mcp => Ok(()),
    }
}

/// Every tool that the caller may call, in the manifest's order. `describe_tool` is left out, because it is only
/// offered in place of this list.
pub fn callable<'a>(catalog: &'a Catalog, caller: &Caller) -> impl Iterator<Item = Admitted<'a>> {
    let admitted = catalog.definitions.tools.keys().filter_map(|name| admit(catalog, caller, name).ok());
    admitted.filter(|tool| !matches!(tool.kind, Kind::BuiltIn(BuiltIn::DescribeTool)))
}
