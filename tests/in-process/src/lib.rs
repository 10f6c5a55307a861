//! The real services inside the test's own process, for a test that must control their time or their faults.
#![expect(clippy::unwrap_used, reason = "a failure here fails the test")]

use std::sync::Arc;

use serde_json::Value;
use toolgate_audit::Audit;
use toolgate_clock::ManualClock;
use toolgate_gating::{Gate, HeldIn};
use toolgate_keys::{Keyring, MasterKey};
use toolgate_proto::{self as pb, Surface, registry_service_server::RegistryService};
use toolgate_ratelimit::Ratelimit;
use toolgate_registry::Registry;
use toolgate_rpc::credentials::{OperatorToken, ServiceToken};
use toolgate_store::Location;

const PUBLIC_URL: &str = "https://toolgate.test";

/// Audit and the registry, to which a test adds replicas of gating.
pub struct InProcess {
    pub clock: Arc<ManualClock>,
    pub operator: OperatorToken,
    pub service: ServiceToken,
    pub audit: Arc<Audit>,
    pub registry: Arc<Registry>,
    master_key: MasterKey,
}

impl InProcess {
    pub async fn start(location: &Location) -> Self {
        let operator = OperatorToken::new(&"o".repeat(32)).unwrap();
        let service = ServiceToken::new(&"s".repeat(32)).unwrap();
        let (master_key, clock) = (MasterKey::new(&"m".repeat(32)).unwrap(), ManualClock::at_noon());
        let audit = Audit::start(toolgate_audit::Config {
            location: location.clone(),
            key: toolgate_proof::SigningKey::derive(&"k".repeat(32)).unwrap(),
            operator: operator.clone(),
            service: service.clone(),
            clock: clock.clone(),
            shutdown: Default::default(),
        });
        let audit = audit.await.unwrap();
        let registry = Registry::start(toolgate_registry::Config {
            ratelimit: Ratelimit::in_memory(service.clone(), clock.clone()),
            public_url: PUBLIC_URL.parse().unwrap(),
            provider: None,
            oauth: Default::default(),
            location: location.clone(),
            master_key: master_key.clone(),
            operator: operator.clone(),
            service: service.clone(),
            audit: audit.clone(),
            clock: clock.clone(),
        });
        Self { registry: registry.await.unwrap(), clock, operator, service, audit, master_key }
    }

    pub fn ratelimit_in_memory(&self) -> pb::Ratelimit {
        Ratelimit::in_memory(self.service.clone(), self.clock.clone())
    }

    pub async fn start_gate(&self, held: HeldIn, ratelimit: pb::Ratelimit) -> Arc<Gate> {
        self.start_gate_on(self.audit.clone(), held, ratelimit).await
    }

    /// A gate that reaches the log through `audit`.
    pub async fn start_gate_on(&self, audit: pb::Audit, held: HeldIn, ratelimit: pb::Ratelimit) -> Arc<Gate> {
        let config = toolgate_gating::Config {
            master_key: self.master_key.clone(),
            operator: self.operator.clone(),
            service: self.service.clone(),
            registry: self.registry.clone(),
            ratelimit,
            audit,
            held,
            public_url: PUBLIC_URL.parse().unwrap(),
            clock: self.clock.clone(),
            shutdown: Default::default(),
        };
        Gate::start(config).await.unwrap()
    }

    pub async fn keyring(&self) -> Keyring {
        let answer = self.registry.get_keyring(self.service.request(pb::GetKeyringRequest {})).await.unwrap();
        self.master_key.open_keyring(&answer.into_inner().sealed_keyring).unwrap()
    }

    pub async fn apply(&self, manifest: Value) {
        let request = self.operator.request(pb::ApplyManifestRequest { manifest: manifest.to_string() });
        self.registry.apply_manifest(request).await.unwrap();
    }

    pub async fn switch(&self, names: Vec<String>, enabled: bool) {
        let request = pb::SetToolSwitchesRequest { names, enabled, ..Default::default() };
        self.registry.set_tool_switches(self.operator.request(request)).await.unwrap();
    }

    /// Adds the administrator `admin`.
    pub async fn add_admin(&self) {
        let admin = pb::AddUserRequest { name: "admin".into(), admin: true, ..Default::default() };
        self.registry.add_user(self.operator.request(admin)).await.unwrap();
    }

    /// A new token of `admin`, with the scope `full`.
    pub async fn token(&self, surface: Surface) -> pb::CreateTokenResponse {
        let (scope, surface) = (pb::Scope::Full.into(), surface.into());
        let request = pb::CreateTokenRequest { user: "admin".into(), scope, surface, ..Default::default() };
        self.registry.create_token(self.operator.request(request)).await.unwrap().into_inner()
    }
}
