//! Every change that can make a leased answer stale waits out the lease, on a timer that the test releases by hand.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tonic::Status;
use toolgate_clock::ManualClock;
use toolgate_keys::MasterKey;
use toolgate_proto::{self as pb, audit_service_server::AuditService, registry_service_server::RegistryService};
use toolgate_rpc::credentials::{OperatorToken, ServiceToken};
use toolgate_store::{Location, on_every_database};

use super::{Config, Registry};
use crate::{lease::Timer, oauth::OauthSettings, secrets::digest};

on_every_database!(no_change_returns_within_the_lease_even_when_repeated);

/// How long a change asked to sleep, and the sender that wakes it.
type Sleep = (Duration, oneshot::Sender<()>);

struct ManualTimer(mpsc::UnboundedSender<Sleep>);

#[async_trait::async_trait]
impl Timer for ManualTimer {
    async fn sleep(&self, duration: Duration) {
        let (wake, woken) = oneshot::channel();
        self.0.send((duration, wake)).unwrap();
        woken.await.unwrap();
    }
}

/// Refuses every record at once, so that each stays in the outbox and only the timer can hold a change up.
struct RefusingAudit;

impl AuditService for RefusingAudit {}

struct Fixture {
    registry: Arc<Registry>,
    sleeps: mpsc::UnboundedReceiver<Sleep>,
}

impl Fixture {
    async fn start(location: &Location) -> Self {
        let (service, clock) = (ServiceToken::new(&"s".repeat(32)).unwrap(), ManualClock::at_noon());
        let config = Config {
            location: location.clone(),
            master_key: MasterKey::new(&"m".repeat(32)).unwrap(),
            operator: OperatorToken::new(&"o".repeat(32)).unwrap(),
            ratelimit: toolgate_ratelimit::Ratelimit::in_memory(service.clone(), clock.clone()),
            service,
            audit: Arc::new(RefusingAudit),
            public_url: "https://toolgate.test".parse().unwrap(),
            provider: None,
            oauth: OauthSettings::default(),
            clock,
        };
        let (timer, sleeps) = mpsc::unbounded_channel();
        Self { registry: Registry::start_with_timer(config, Box::new(ManualTimer(timer))).await.unwrap(), sleeps }
    }

    async fn committed_records(&self) -> i64 {
        let count = sqlx::query_scalar("SELECT COUNT(*) FROM outbox");
        count.fetch_one(self.registry.state.database.reader()).await.unwrap()
    }

    /// Runs a change, which must sleep. Returns for how long, and whether it had committed a record by then.
    async fn sleep_of<T>(&mut self, name: &str, change: impl Future<Output = Result<T, Status>>) -> (Duration, bool) {
        let (before, mut change) = (self.committed_records().await, pin!(change));
        let (duration, wake) = tokio::select! {
            answer = &mut change => panic!("{name} returned without waiting: {:?}", answer.map(drop)),
            sleep = self.sleeps.recv() => sleep.unwrap(),
        };
        let committed = self.committed_records().await > before;
        assert!(change.as_mut().now_or_never().is_none(), "{name} returned before its wait was over");
        wake.send(()).unwrap();
        change.await.unwrap();
        (duration, committed)
    }
}

fn manifest(url: &str) -> String {
    let tool = json!({ "description": "A tool.", "effect": "read", "request": { "method": "GET", "path": "/p" } });
    let upstream = json!({ "url": url, "identity": { "type": "credential", "scheme": "Bearer" } });
    json!({ "workspace": "acme", "upstreams": { "cms": upstream }, "tools": { "get": tool, "find": tool } }).to_string()
}

async fn no_change_returns_within_the_lease_even_when_repeated(location: &Location) {
    let mut fixture = Fixture::start(location).await;
    let registry = fixture.registry.clone();
    macro_rules! call {
        ($token:ident, $method:ident, $request:ident { $($field:ident: $value:expr),* }) => {{
            let mut message = pb::$request::default();
            $(message.$field = $value.into();)*
            registry.$method(registry.$token.request(message))
        }};
    }
    let first = call!(operator, apply_manifest, ApplyManifestRequest { manifest: manifest("https://cms.test/api") });
    fixture.sleep_of("apply_manifest", first).await;
    call!(operator, add_user, AddUserRequest { name: "editor" }).await.unwrap();
    let made = call!(operator, create_token, CreateTokenRequest { user: "editor", scope: pb::Scope::Read });
    let pb::CreateTokenResponse { token, secret, .. } = made.await.unwrap().into_inner();
    let resolved = call!(service, resolve_token, ResolveTokenRequest { token_sha256: digest(&secret) }).await;
    let (lease, id) = (Duration::from_millis(resolved.unwrap().get_ref().lease_ms.into()), token.unwrap().id);

    macro_rules! assert_waits {
        ($token:ident, $method:ident, $($request:tt)+) => {
            // The wait must begin after the commit. A repeat has nothing to commit, and must wait all the same.
            for commits in [true, false] {
                let name = stringify!($method);
                let (duration, committed) = fixture.sleep_of(name, call!($token, $method, $($request)+)).await;
                assert!(duration >= lease, "{name} waited only {duration:?}");
                assert!(committed || !commits, "{name} waited before its commit");
            }
        };
    }
    assert_waits!(operator, revoke_token, RevokeTokenRequest { id: &id });
    assert_waits!(operator, set_credential, SetCredentialRequest { user: "editor", upstream: "cms", credential: "x" });
    assert_waits!(operator, set_user_role, SetUserRoleRequest { name: "editor", admin: true });
    assert_waits!(operator, set_user_disabled, SetUserDisabledRequest { name: "editor", disabled: true });
    assert_waits!(operator, set_tool_switches, SetToolSwitchesRequest { names: ["get".to_owned()], enabled: false });
    assert_waits!(operator, set_read_only, SetReadOnlyRequest { read_only: true });
    assert_waits!(operator, apply_manifest, ApplyManifestRequest { manifest: manifest("https://cms.test/v2") });
    assert_waits!(service, trip_tool, TripToolRequest { workspace: "acme", tool: "find" });
}
