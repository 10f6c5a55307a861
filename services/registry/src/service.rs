//! Starts and stops the registry and its background tasks.

use std::{sync::Arc, time::Duration};

use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};
use toolgate_clock::SharedClock;
use toolgate_keys::MasterKey;
use toolgate_limits::FairSemaphore;
use toolgate_rpc::{
    Lifecycle, Readiness,
    credentials::{OperatorToken, ServiceToken},
};
use toolgate_store::Location;
use url::Url;

use crate::{
    db, keyring,
    lease::{Timer, TokioTimer},
    limits::Limits,
    oauth::{AuthorizationServer, OauthSettings},
    outbox::Outbox,
    scim::Provisioning,
    secrets::MAX_CONCURRENT_LOOK_UPS,
    sign_in::{ProviderSettings, SignIn},
    state::State,
    upkeep::{LastUse, keep_sweeping},
    witness::Witness,
};

const PAUSE_CHECK_TIMEOUT: Duration = Duration::from_millis(1500);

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
    pub(crate) operator: OperatorToken,
    pub(crate) service: ServiceToken,
    pub(crate) state: Arc<State>,
    pub(crate) sign_in: Arc<SignIn>,
    pub(crate) oauth: Arc<AuthorizationServer>,
    pub(crate) scim: Arc<Provisioning>,
    pub(crate) tasks: TaskTracker,
    /// Ends the background tasks, on a drain or a drop.
    stop: DropGuard,
}

impl Registry {
    /// Opens the database and the keyring. Audit need not be up.
    pub async fn start(config: Config) -> anyhow::Result<Arc<Self>> {
        Self::start_with_timer(config, Box::new(TokioTimer)).await
    }

    async fn start_with_timer(config: Config, lease_timer: Box<dyn Timer>) -> anyhow::Result<Arc<Self>> {
        let Config { location, master_key, operator, service, audit, ratelimit, public_url, provider, oauth, clock } =
            config;
        let database = db::open(&location).await?;
        let keyring = master_key.open_keyring(&keyring::load_or_make(&database, &master_key).await?)?;
        database.reserve().await;
        let installation: String = keyring.digest("", b"installation").chars().take(16).collect();
        let state = Arc::new(State {
            witness: Witness::new(ratelimit.clone(), service.clone(), &installation),
            has_served: false.into(),
            limits: Limits::new(ratelimit, service.clone(), installation),
            keyring,
            outbox: Outbox::new(database.clone(), audit.clone(), service.clone()),
            audit,
            service: service.clone(),
            last_use: LastUse::new(database.clone()),
            secret_look_ups: FairSemaphore::new(MAX_CONCURRENT_LOOK_UPS),
            lease_timer,
            database,
            clock,
        });
        let scim = Arc::new(Provisioning::new(state.clone(), &public_url));
        let sign_in = Arc::new(SignIn::new(state.clone(), public_url, provider)?);
        let oauth = Arc::new(AuthorizationServer::new(state.clone(), oauth));

        if let Some(cause) = state.installation().await?.pause_cause {
            tracing::warn!(cause, "paused: no call or sign-in is served until an operator runs `toolgate resume`");
        }
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let (shared, stopped) = (state.clone(), stop.clone());
        tasks.spawn(async move {
            let sweeping = keep_sweeping(&shared.database, &shared.clock, &stopped);
            tokio::join!(
                shared.outbox.run(&stopped),
                shared.last_use.run(&stopped),
                sweeping,
                shared.watch_for_losses(&stopped)
            )
        });
        Ok(Arc::new(Self { operator, service, state, sign_in, oauth, scim, tasks, stop: stop.drop_guard() }))
    }

    /// Fails during a pause. The registry itself stays ready, since the operator has to reach it.
    pub fn pause_check(&self) -> Arc<dyn Lifecycle> {
        Arc::new(PauseCheck(self.state.clone()))
    }
}

struct PauseCheck(Arc<State>);

#[async_trait::async_trait]
impl Lifecycle for PauseCheck {
    async fn readiness(&self) -> Readiness {
        // If the database fails, the registry's own check says how.
        let cause =
            tokio::time::timeout(PAUSE_CHECK_TIMEOUT, self.0.why_paused()).await.ok().and_then(Result::ok).flatten();
        cause.map_or(Ok(()), |cause| Err(format!("paused until `toolgate resume`, because {cause}")))
    }
}

#[async_trait::async_trait]
impl Lifecycle for Registry {
    async fn readiness(&self) -> Readiness {
        self.state.database.check().await.map_err(|trouble| format!("the registry's database {trouble}"))
    }

    async fn drain(&self) {
        self.stop.token().cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.state.database.close().await;
    }
}

#[cfg(test)]
mod tests;
