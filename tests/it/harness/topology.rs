//! The two ways to run toolgate, and what each service needs when it runs alone.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// `serve all` on a new data folder.
    Embedded,
    /// One process per service, on a new PostgreSQL database and the test Redis.
    Separate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Audit,
    Ratelimit,
    Registry,
    Gating,
    Assistant,
    Gateway,
}

impl Service {
    pub const ALL: &[Self] =
        &[Self::Audit, Self::Ratelimit, Self::Registry, Self::Gating, Self::Assistant, Self::Gateway];

    pub fn named(name: &str) -> Self {
        *Self::ALL.iter().find(|service| service.name() == name).unwrap()
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn url_variable(self) -> String {
        format!("TOOLGATE_{}_URL", self.name().to_uppercase())
    }

    /// The services that it calls.
    pub(super) fn peers(self) -> &'static [Self] {
        match self {
            Self::Audit | Self::Ratelimit => &[],
            Self::Registry => &[Self::Audit, Self::Ratelimit],
            Self::Gating => &[Self::Registry, Self::Ratelimit, Self::Audit],
            Self::Assistant => &[Self::Gating, Self::Ratelimit],
            Self::Gateway => &[Self::Gating, Self::Assistant, Self::Registry],
        }
    }

    /// The stores and secrets that it is given, without `TOOLGATE_`. It must start with no others.
    pub(super) fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Audit => &["DATABASE_URL", "AUDIT_KEY", "OPERATOR_TOKEN", "SERVICE_TOKEN"],
            Self::Ratelimit => &["REDIS_URL", "SERVICE_TOKEN"],
            Self::Registry => &["DATABASE_URL", "OPERATOR_TOKEN", "SERVICE_TOKEN", "MASTER_KEY"],
            Self::Gating => &["REDIS_URL", "OPERATOR_TOKEN", "SERVICE_TOKEN", "MASTER_KEY"],
            Self::Assistant => &["DATABASE_URL", "SERVICE_TOKEN"],
            Self::Gateway => &[],
        }
    }
}

/// Makes tests `embedded::CASE` and `separate::CASE` of each `async fn CASE(topology: Topology)`. Use it once a file.
macro_rules! on_every_topology {
    ($($case:ident),+ $(,)?) => {
        mod embedded {$(
            #[tokio::test]
            async fn $case() {
                super::$case($crate::harness::Topology::Embedded).await
            }
        )+}
        mod separate {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL and Redis: run scripts/test"]
            async fn $case() {
                super::$case($crate::harness::Topology::Separate).await
            }
        )+}
    };
}
pub(crate) use on_every_topology;
