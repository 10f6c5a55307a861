//! What a grant could call, for the consent page: the part of `decide` that needs no arguments, for every tool.

use toolgate_domain::{Scope, Surface};
use toolgate_manifest::Identity;
use toolgate_policy::{Admitted, Caller, Confirmation, callable};
use toolgate_proto as pb;

use crate::callers::CallerContext;

pub(super) fn preview_grant(person: &CallerContext, scope: Scope) -> pb::PreviewGrantResponse {
    let grant = Caller { token_scope: scope, surface: Surface::Mcp, ..person.caller.clone() };
    let tools = callable(person.catalog(), &grant).map(|tool| pb::GrantedTool {
        name: tool.name.clone(),
        title: tool.title.clone(),
        domain: tool.domain.clone(),
        access: access(tool).into(),
        risk: pb::Risk::encode(tool.effect.risk()),
        is_untrusted: tool.is_untrusted(),
        asks_when_exposed: person.catalog().asks_when_exposed(&tool),
    });
    // Tools that are switched on later are included in a grant, so every upstream that the person may use counts.
    let upstreams = person.catalog().definitions.upstreams.values();
    let shared = upstreams.filter_map(|upstream| match &upstream.settings.identity {
        Identity::Shared { because, .. } if upstream.settings.is_open_to(&grant.groups) => {
            Some(pb::SharedAccount { upstream: upstream.name.clone(), because: because.clone() })
        }
        _ => None,
    });
    let (read_only, is_always_exposed) = (person.catalog().read_only, person.catalog().definitions.trust.always);
    pb::PreviewGrantResponse { tools: tools.collect(), read_only, shared_accounts: shared.collect(), is_always_exposed }
}

fn access(tool: Admitted<'_>) -> pb::Access {
    match tool.confirmation() {
        Some(Confirmation::Approval) => pb::Access::PersonApproves,
        Some(Confirmation::LocalPreview | Confirmation::DryRun) => pb::Access::ClientConfirms,
        None if tool.effect.changes_state() => pb::Access::Changes,
        None => pb::Access::Reads,
    }
}
