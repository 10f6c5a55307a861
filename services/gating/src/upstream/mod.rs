//! What calls are sent to. Each kind of upstream prepares a request, sends it once, and says what became of it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::Instant;
use toolgate_clock::SharedClock;
use toolgate_domain::Effect;
use toolgate_policy::{self as policy, Definitions, Refusal};

use self::{
    http::{Client, HttpUpstream},
    sql::Database,
};
use crate::{peers::unavailable, records::Recorded, results::Outcome};

mod file;
pub(crate) mod http;
pub(crate) mod logs;
pub(crate) mod mcp;
pub(crate) mod sql;

/// A permitted request that is ready to be sent.
#[async_trait]
pub(crate) trait Prepared: Send {
    /// The longest that `send` may take. If a change has no outcome soon after that, audit marks it `unknown`.
    fn timeout(&self) -> Duration;

    /// Only the recorder makes a `Recorded`, so a change cannot be sent before its record or claim is durable.
    async fn send(self: Box<Self>, recorded: Recorded) -> Delivery;
}

/// Says whether a call may still be sent.
#[async_trait]
pub(crate) trait StopCheck: Sync {
    /// From when a stop may have returned that the last check did not see.
    fn due(&self) -> Instant;

    async fn check(&self) -> Result<(), Refusal>;
}

/// What became of a request.
pub(crate) enum Delivery {
    /// The gate kept it back at the last moment.
    Stopped(Refusal),
    /// The upstream provably did not receive it.
    NotSent(Fault),
    /// The upstream may have received it, and no answer came.
    Lost(Fault),
    Answered(Outcome),
}

pub(crate) struct Fault {
    /// For the caller.
    message: String,
    /// For the log.
    summary: String,
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self { message, summary: String::new() }
    }
}

impl Delivery {
    pub(crate) fn outcome(self, effect: Effect) -> Outcome {
        match self {
            Self::Answered(outcome) => outcome,
            Self::Stopped(refusal) => {
                let summary =
                    Some(refusal.summary()).filter(|it| !it.is_empty()).unwrap_or("stopped before it was sent");
                Outcome::failed(refusal.clone(), summary.into())
            }
            Self::Lost(Fault { message, summary }) if effect.changes_state() => {
                Outcome::failed(Refusal::OutcomeUnknown(message), summary)
            }
            Self::NotSent(Fault { message, summary }) | Self::Lost(Fault { message, summary }) => {
                Outcome::failed(Refusal::UpstreamFailed(message), summary)
            }
        }
    }
}

/// The connections and slots of one manifest's upstreams, by name. Nothing is opened before a call.
pub(crate) struct Upstreams {
    apps: HashMap<String, HttpUpstream>,
    databases: HashMap<String, Database>,
}

impl Upstreams {
    pub(crate) fn new(definitions: &Arc<Definitions>, client: &Client, clock: &SharedClock) -> Self {
        let (apps, databases) = (definitions.upstreams.iter(), definitions.databases.iter());
        let open = |app: &Arc<policy::Upstream>| {
            let server = app.settings.is_mcp().then(|| mcp::Server::new(definitions, &app.name, clock.clone()));
            HttpUpstream::new(app.clone(), client, server)
        };
        Self {
            apps: apps.map(|(name, app)| (name.clone(), open(app))).collect(),
            databases: databases.map(|(name, database)| (name.clone(), Database::new(database.clone()))).collect(),
        }
    }

    pub(crate) fn app(&self, upstream: &policy::Upstream) -> Result<&HttpUpstream, Refusal> {
        self.apps.get(&upstream.name).ok_or_else(|| unavailable("catalog", "a tool's upstream is missing"))
    }

    pub(crate) fn database(&self, database: &policy::Database) -> Result<&Database, Refusal> {
        self.databases.get(&database.name).ok_or_else(|| unavailable("catalog", "a tool's database is missing"))
    }
}
