//! What a grant could call, for the consent page. It asks the same policy as a listing and a call do.

use toolgate_manifest::Surface;
use toolgate_proto as pb;

use crate::{
    caller::{Caller, IncompleteCaller, wire},
    directory::Standing,
    policy,
    tool::{Release, Tool},
};

pub(crate) fn preview(person: &Standing, scope: pb::Scope) -> Result<pb::PreviewGrantResponse, IncompleteCaller> {
    let grant = Caller::try_from(pb::Caller {
        scope: scope.into(),
        surface: pb::Surface::Mcp.into(),
        kind: pb::TokenKind::Grant.into(),
        ..person.caller.clone().into()
    })?;
    let tools = policy::callable(&person.catalog, &grant).map(|tool| pb::GrantedTool {
        name: tool.name.clone(),
        title: tool.title.clone(),
        domain: tool.domain.clone(),
        access: access(&tool).into(),
        risk: wire::<pb::Risk>(tool.effect.risk().name()),
    });
    Ok(pb::PreviewGrantResponse { tools: tools.collect(), read_only: person.catalog.read_only })
}

fn access(tool: &Tool) -> pb::Access {
    match tool.release(Surface::Mcp) {
        Some(Release::Approval) => pb::Access::PersonApproves,
        Some(Release::LocalPreview | Release::RoutePreview) => pb::Access::ClientConfirms,
        None if tool.effect.changes_state() => pb::Access::Changes,
        None => pb::Access::Reads,
    }
}
