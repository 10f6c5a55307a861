//! Why a chat's latest answer is unfinished.

use toolgate_proto as pb;

/// Stored in clear, so it holds nothing that a person, a model or an app wrote.
#[derive(Default)]
pub(crate) struct Unfinished {
    pub code: String,
    pub message: String,
}

impl Unfinished {
    pub(super) fn stored(code: String, message: String) -> Option<Self> {
        (!code.is_empty()).then_some(Self { code, message })
    }

    pub(super) fn interrupted() -> Self {
        Self { code: "interrupted".into(), message: "the assistant was interrupted before it finished".into() }
    }
}

impl From<Unfinished> for pb::RunFailed {
    fn from(Unfinished { code, message }: Unfinished) -> Self {
        Self { code, message }
    }
}
