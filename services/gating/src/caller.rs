//! Who is calling, as the registry vouches for them.

use toolgate_manifest::{Scope, Surface};
use toolgate_proto::{self as pb, Named};

#[derive(Clone, Debug)]
pub(crate) struct Caller {
    pub workspace: String,
    pub user: String,
    pub admin: bool,
    pub token_id: String,
    pub token_label: String,
    pub scope: Scope,
    pub surface: Surface,
    pub kind: pb::TokenKind,
}

#[derive(Debug, thiserror::Error)]
#[error("a caller needs a scope and a surface")]
pub(crate) struct IncompleteCaller;

impl TryFrom<pb::Caller> for Caller {
    type Error = IncompleteCaller;

    fn try_from(caller: pb::Caller) -> Result<Self, IncompleteCaller> {
        let scope = Scope::ALL.into_iter().find(|scope| scope.name() == caller.scope().name());
        let surface = Surface::ALL.into_iter().find(|surface| surface.name() == caller.surface().name());
        let (scope, surface) = scope.zip(surface).ok_or(IncompleteCaller)?;
        let kind = caller.kind();
        let pb::Caller { workspace, user, admin, token_id, token_label, .. } = caller;
        Ok(Self { workspace, user, admin, token_id, token_label, scope, surface, kind })
    }
}

impl From<Caller> for pb::Caller {
    fn from(Caller { workspace, user, admin, token_id, token_label, scope, surface, kind }: Caller) -> Self {
        let (scope, surface) = (wire::<pb::Scope>(scope.name()), wire::<pb::Surface>(surface.name()));
        Self { workspace, user, admin, token_id, token_label, scope, surface, kind: kind.into() }
    }
}

/// The wire number of the manifest value with this name.
pub(crate) fn wire<E: Named + Into<i32>>(name: &str) -> i32 {
    E::from_name(name).map_or(0, Into::into)
}
