//! A registry on a manual clock, and short ways to call it.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tonic::{Code, Request, Status};
use toolgate_clock::ManualClock;
use toolgate_ids::sha256;
use toolgate_keys::MasterKey;
use toolgate_proto::{
    ApplyManifestResponse, Caller, CreateTokenResponse, GetCatalogResponse, RedeemSignInLinkRequest,
    ResolveTokenResponse, Scope,
};
use toolgate_registry::{Config, MIGRATIONS, OauthSettings, Registry};
use toolgate_rpc::credentials::{OperatorToken, ServiceToken};
use toolgate_store::{Database, Location};

use crate::{
    audit_stand_in::AuditStandIn,
    oauth_flow::{UNUSED_CLIENTS, Web},
};

/// Calls a method with the named token and the given fields of its request.
macro_rules! call {
    ($token:ident, $($rest:tt)+) => {
        send_as!($crate::fixture::$token(), $($rest)+)
    };
}

/// The same with a bearer token's text.
macro_rules! with {
    ($bearer:expr, $($rest:tt)+) => {
        send_as!(toolgate_proto::Bearer::new($bearer).unwrap(), $($rest)+)
    };
}

macro_rules! send_as {
    ($credential:expr, $fixture:expr, $method:ident $(, $field:ident: $value:expr)* $(,)?) => {
        async {
            #[allow(unused_imports, reason = "a method belongs to one of the two")]
            use toolgate_proto::{registry_service_server::RegistryService, sign_in_service_server::SignInService};
            $crate::fixture::send(
                |message| $fixture.registry.$method($credential.request(message)),
                |_message| { $(_message.$field = $value.into();)* },
            )
            .await
        }
    };
}

pub async fn send<M: Default, T, F: Future<Output = Result<tonic::Response<T>, Status>>>(
    method: impl FnOnce(M) -> F,
    fill: impl FnOnce(&mut M),
) -> Result<T, Status> {
    let mut message = M::default();
    fill(&mut message);
    method(message).await.map(tonic::Response::into_inner)
}

pub fn operator() -> OperatorToken {
    OperatorToken::new(&"o".repeat(32)).unwrap()
}

pub fn service() -> ServiceToken {
    ServiceToken::new(&"s".repeat(32)).unwrap()
}

pub fn master_key(filler: &str) -> MasterKey {
    MasterKey::new(&filler.repeat(32)).unwrap()
}

pub fn tool(effect: &str) -> Value {
    let method = if effect == "read" { "GET" } else { "POST" };
    let request = json!({ "method": method, "path": "/p" });
    json!({ "description": "A tool.", "effect": effect, "upstream": "cms", "request": request })
}

/// Workspace `acme`, with a read named `get` and a write named `save`.
pub fn manifest() -> Value {
    json!({
        "workspace": "acme",
        "upstreams": {
            "cms": { "url": "https://cms.test/api", "identity": { "type": "credential", "scheme": "Bearer" } },
            "wiki": { "url": "https://wiki.test", "identity": { "type": "credential", "scheme": "Basic" } },
            "shop": { "url": "https://shop.test", "identity": { "type": "assertion", "audience": "shop" } },
        },
        "tools": { "get": tool("read"), "save": tool("write") },
    })
}

pub fn edited(mut manifest: Value, edit: impl FnOnce(&mut Value)) -> Value {
    edit(&mut manifest);
    manifest
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(answer: Result<T, Status>, code: Code, words: &str) {
    let status = answer.unwrap_err();
    assert!(status.code() == code && status.message().contains(words), "{status:?} is not {code:?} with {words:?}");
}

pub struct Fixture {
    pub registry: Arc<Registry>,
    pub clock: Arc<ManualClock>,
    pub audit: Arc<AuditStandIn>,
    pub web: Arc<Web>,
    location: Location,
}

impl Fixture {
    pub async fn with_key(location: &Location, filler: &str) -> anyhow::Result<Self> {
        Self::start(location, filler, ManualClock::at_noon(), Arc::default()).await
    }

    pub async fn empty(location: &Location) -> Self {
        Self::with_key(location, "m").await.unwrap()
    }

    /// With `manifest()` applied, and the user `editor`.
    pub async fn acme(location: &Location) -> Self {
        let fixture = Self::empty(location).await;
        fixture.apply(&manifest()).await;
        call!(operator, fixture, add_user, name: "editor").await.unwrap();
        fixture
    }

    pub async fn replica(&self) -> Self {
        Self::start(&self.location, "m", self.clock.clone(), self.audit.clone()).await.unwrap()
    }

    async fn start(
        location: &Location,
        filler: &str,
        clock: Arc<ManualClock>,
        audit: Arc<AuditStandIn>,
    ) -> anyhow::Result<Self> {
        let web = Arc::new(Web::default());
        let config = Config {
            location: location.clone(),
            master_key: master_key(filler),
            operator: operator(),
            service: service(),
            audit: audit.clone(),
            ratelimit: toolgate_ratelimit::Ratelimit::in_memory(service(), clock.clone()),
            public_url: "https://toolgate.test".parse().unwrap(),
            provider: None,
            oauth: OauthSettings { documents: web.clone(), unused_clients: UNUSED_CLIENTS, ..OauthSettings::default() },
            clock: clock.clone(),
        };
        Ok(Self { registry: Registry::start(config).await?, clock, audit, web, location: location.clone() })
    }

    pub async fn apply(&self, manifest: &Value) -> ApplyManifestResponse {
        call!(operator, self, apply_manifest, manifest: manifest.to_string()).await.unwrap()
    }

    pub async fn switch(&self, names: &[&str], enabled: bool) -> Result<Vec<String>, Status> {
        let names: Vec<_> = names.iter().map(ToString::to_string).collect();
        call!(operator, self, set_tool_switches, names: names, enabled: enabled).await.map(|answer| answer.changed)
    }

    pub async fn catalog(&self) -> GetCatalogResponse {
        call!(service, self, get_catalog, workspace: "acme").await.unwrap()
    }

    /// A token for `editor`, made a millisecond after the one before it.
    pub async fn token(&self) -> CreateTokenResponse {
        self.clock.advance(Duration::from_millis(1));
        call!(operator, self, create_token, workspace: "acme", user: "editor", scope: Scope::Content).await.unwrap()
    }

    pub async fn resolve(&self, token: &CreateTokenResponse) -> Result<ResolveTokenResponse, Status> {
        call!(service, self, resolve_token, token_sha256: sha256(token.secret.as_bytes())).await
    }

    pub async fn holder(&self, token: &str) -> Result<Caller, Status> {
        let resolved = call!(service, self, resolve_token, token_sha256: sha256(token.as_bytes())).await?;
        Ok(resolved.context.unwrap().caller.unwrap())
    }

    /// The code of a sign-in link.
    pub async fn link(&self, user: &str) -> String {
        let url = call!(operator, self, create_sign_in_link, workspace: "acme", user: user).await.unwrap().url;
        url.strip_prefix("https://toolgate.test/console/sign-in/link?code=").unwrap().into()
    }

    /// Gives the session's bearer token.
    pub async fn redeem(&self, code: &str, address: &str) -> Result<String, Status> {
        use toolgate_proto::sign_in_service_server::SignInService;
        let request =
            RedeemSignInLinkRequest { client_address: address.into(), code: code.into(), ..Default::default() };
        Ok(self.registry.redeem_sign_in_link(Request::new(request)).await?.into_inner().session.unwrap().bearer)
    }

    /// A session that begins a millisecond after the one before it.
    pub async fn session(&self, user: &str) -> String {
        self.clock.advance(Duration::from_millis(1));
        self.redeem(&self.link(user).await, "").await.unwrap()
    }

    /// Waits for a new replica's first sweep to remove the row of one of `editor`'s tokens.
    pub async fn until_swept(&self, token_id: &str) {
        let replica = self.replica().await;
        until(async || call!(service, replica, resolve_user, name: "editor", token_id: token_id).await.is_err()).await;
    }
}

/// Direct access to the registry's tables.
pub async fn database(location: &Location) -> Database {
    Database::open(location, "registry", MIGRATIONS).await.unwrap()
}

pub async fn until(is_so: impl AsyncFn() -> bool) {
    let polling = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.unwrap();
}

pub fn id(token: &CreateTokenResponse) -> &str {
    &token.token.as_ref().unwrap().id
}
