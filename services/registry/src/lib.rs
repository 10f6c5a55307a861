//! Workspaces, tools, users, tokens, switches and stored credentials.
//!
//! Nothing is cached here: every answer comes from the database, so any number of replicas agree.

mod actor;
mod apply;
mod catalog;
mod change;
mod columns;
mod credentials;
mod difference;
mod failure;
mod keyring;
mod last_use;
mod limits;
mod names;
mod oauth;
mod outbox;
mod own;
mod paging;
mod presented;
mod restored;
mod rpc;
mod sign_in;
mod standing;
mod sweep;
mod switch_list;
mod switches;
mod tokens;
mod users;
mod web;
mod workspaces;

use std::{sync::Arc, time::Duration};

use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use toolgate_clock::SharedClock;
use toolgate_keys::{Keyring, MasterKey};
use toolgate_limits::FairSemaphore;
use toolgate_rpc::{
    Lifecycle,
    credentials::{OperatorToken, ServiceToken},
};
use toolgate_store::{Database, Location, Migration};
use url::Url;

use crate::{last_use::LastUse, limits::Limits, outbox::Outbox, sign_in::Provider};
pub use crate::{
    oauth::{Document, Documents, OauthSettings, Redirects},
    restored::record_restore,
    sign_in::ProviderSettings,
};

pub const MIGRATIONS: &[Migration] = &[
    Migration { name: "registry", sql: include_str!("../migrations/1_registry.sql") },
    Migration { name: "sign_in", sql: include_str!("../migrations/2_sign_in.sql") },
    Migration { name: "oauth", sql: include_str!("../migrations/3_oauth.sql") },
];

/// How long a transaction may take before its connection is taken for silent.
const CHANGE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Config {
    pub location: Location,
    pub master_key: MasterKey,
    pub operator: OperatorToken,
    pub service: ServiceToken,
    pub audit: toolgate_proto::Audit,
    pub ratelimit: toolgate_proto::Ratelimit,
    /// Where people reach the gateway.
    pub public_url: Url,
    /// Without one, people sign in by link alone.
    pub provider: Option<ProviderSettings>,
    pub oauth: OauthSettings,
    pub clock: SharedClock,
}

pub struct Registry {
    operator: OperatorToken,
    service: ServiceToken,
    records: Arc<Records>,
    tasks: TaskTracker,
    /// Ends the background tasks, on a drain or a drop.
    stop: DropGuard,
}

/// What the methods work on, once their caller is known. Each subject's module adds its own.
struct Records {
    database: Database,
    clock: SharedClock,
    keyring: Keyring,
    outbox: Outbox,
    last_use: LastUse,
    limits: Limits,
    presented: FairSemaphore,
    public_url: Url,
    provider: Option<Provider>,
    oauth: OauthSettings,
}

impl Registry {
    /// Opens the database and the keyring. Audit need not be up.
    pub async fn start(config: Config) -> anyhow::Result<Arc<Self>> {
        let Config { location, master_key, operator, service, audit, ratelimit, public_url, provider, oauth, clock } =
            config;
        let database = Database::open(&location, "registry", MIGRATIONS).await?;
        let keyring = master_key.open_keyring(&keyring::load_or_make(&database, &master_key).await?)?;
        let records = Arc::new(Records {
            limits: Limits::new(ratelimit, service.clone(), &keyring),
            keyring,
            outbox: Outbox::new(database.clone(), audit, service.clone()),
            last_use: LastUse::new(database.clone()),
            presented: FairSemaphore::new(presented::LOOK_UPS),
            public_url,
            provider: provider.map(Provider::new).transpose()?,
            oauth,
            database,
            clock,
        });

        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let (shared, stopped) = (records.clone(), stop.clone());
        tasks.spawn(async move {
            tokio::join!(shared.outbox.run(&stopped), shared.last_use.run(&stopped), shared.keep_sweeping(&stopped))
        });
        Ok(Arc::new(Self { operator, service, records, tasks, stop: stop.drop_guard() }))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Registry {
    async fn is_ready(&self) -> bool {
        self.records.database.answers().await
    }

    async fn drain(&self) {
        self.stop.token().cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.records.database.close().await;
    }
}
