//! The services that spans belong to. Each has its own `service.name`, also when they share a process.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Gateway,
    Assistant,
    Gating,
    Registry,
    Ratelimit,
    Audit,
}

impl Service {
    const ALL: [Self; 6] = [Self::Gateway, Self::Assistant, Self::Gating, Self::Registry, Self::Ratelimit, Self::Audit];

    /// A process that is not named after one service hosts them all.
    pub(crate) fn in_process(process: &str) -> Vec<Self> {
        let only = Self::ALL.into_iter().find(|service| service.name() == process);
        only.map_or_else(|| Self::ALL.into(), |service| vec![service])
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gateway => "toolgate-gateway",
            Self::Assistant => "toolgate-assistant",
            Self::Gating => "toolgate-gating",
            Self::Registry => "toolgate-registry",
            Self::Ratelimit => "toolgate-ratelimit",
            Self::Audit => "toolgate-audit",
        }
    }

    /// The other services only join traces, or every background poll of them would be a trace of its own.
    pub(crate) fn begins_traces(self) -> bool {
        matches!(self, Self::Gateway | Self::Assistant | Self::Gating)
    }
}
